"""Attributes are text, in the notation of the generic form. This module reads and writes literals."""

import operator
import re
from functools import lru_cache
from typing import NamedTuple

from . import floats
from .text import split_outside_brackets
from .types import I1, INDEX, Size, integer_width

UNIT = "unit"
_DYNAMIC = -(2**63)
_DENSE = re.compile(r'dense<(?:"[^"]*+(?<!\\)"|[^"<>]*+)>')
_NUMBER = re.compile(r"-?(?:0x[0-9A-Fa-f]+|\d+(?:\.\d*(?:[eE][-+]?\d+)?)?)")


class Constant(NamedTuple):
    """An integer, a float or `dense<...>`, with its type."""

    literal: str
    type: str

    def __str__(self) -> str:
        return self.literal if self.literal in ("true", "false") else f"{self.literal} : {self.type}"

    @property
    def is_dense(self) -> bool:
        return self.literal.startswith("dense<")

    @property
    def integer(self) -> int | None:
        """A scalar integer's value, read as signed: `true` is -1."""
        return _integer(self)

    @classmethod
    def of_integer(cls, value: int, type: str = INDEX) -> "Constant":
        """The value, wrapped to the type's width and spelled as MLIR spells it."""
        value = operator.index(value)  # numpy's integers would overflow
        if type == I1:
            return cls("true" if value & 1 else "false", type)
        width = bit_width(type) or 64
        return cls(str(value % 2**width if type.startswith("ui") else to_signed(value, width)), type)


FALSE = Constant("false", I1)


@lru_cache(maxsize=8192)
def _integer(constant: Constant) -> int | None:
    width = bit_width(constant.type)
    if width is None or "." in constant.literal or constant.is_dense:
        return None
    return to_signed(parse_integer(constant.literal), width)


def bit_width(type: str) -> int | None:
    return 64 if type == INDEX else integer_width(type)


def parse_integer(literal: str) -> int:
    if literal in ("true", "false"):
        return int(literal == "true")
    return int(literal, 16 if "x" in literal else 10)


def to_signed(value: int, width: int) -> int:
    half = (1 << width) >> 1
    return (value + half) % (1 << width) - half


def split_type(attribute: str) -> tuple[str, str | None]:
    """A literal and the type after its colon, or the one that MLIR gives it by default."""
    short = _without_elements(attribute)
    *head, tail = split_outside_brackets(short, ":")
    if len(head) == 1:
        return head[0] if short is attribute else attribute[: len(attribute) - len(short) + len(head[0])], tail
    if attribute in ("true", "false"):
        return attribute, I1
    if _NUMBER.fullmatch(attribute):
        return attribute, "f64" if "." in attribute else "i64"
    return attribute, None


def literal_type(attribute: str) -> str | None:
    """The type that `split_type` gives, without a copy of the literal."""
    return split_type(_without_elements(attribute))[1]


def _without_elements(attribute: str) -> str:
    """Those of a `dense<...>` may be hundreds of megabytes long."""
    dense = _DENSE.match(attribute)
    return "dense<>" + attribute[dense.end() :] if dense else attribute


@lru_cache(maxsize=8192)
def as_constant(attribute: str) -> Constant | None:
    """None for resources, sparse tensors, parameters and all else whose elements are not in the text."""
    literal, type = split_type(attribute)
    if type and (literal in ("true", "false") or literal.startswith("dense<") or _NUMBER.fullmatch(literal)):
        return Constant(literal, type)
    return None


@lru_cache(maxsize=8192)
def identity(constant: Constant) -> tuple[str, int | str]:
    """Equal for constants only if their types and bits are: `0.0` is not `-0.0`."""
    if (integer := constant.integer) is not None:
        return constant.type, integer
    if constant.type in floats.FORMATS and not constant.is_dense and not constant.literal.startswith("-0x"):
        bits = floats.to_bits(constant.literal, constant.type)
        return constant.type, constant.literal if bits is None else bits
    return constant.type, constant.literal


def parse_sizes(attribute: str) -> list[Size]:
    """The entries of `array<i64: ...>`, `dense<[...]> : T` or `[...]`; None marks a dynamic one."""
    listed = attribute.partition(":")[2] if attribute.startswith("array") else attribute.partition("> :")[0]
    numbers = map(int, re.findall(r"(?<![\w-])-?\d+", listed))
    return [None if number == _DYNAMIC else number for number in numbers]


def sizes_attribute(sizes: list[Size], type: str = "i64") -> str:
    listed = ", ".join(str(_DYNAMIC if size is None else size) for size in sizes)
    return f"array<{type}: {listed}>" if listed else f"array<{type}>"
