"""Remember how each shape of small region read. A model has thousands, such as the bodies of
`linalg.generic`, that differ only in the names of their values.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..ir.form import Form
from ..ir.graph import Block, Operation, Region, Value
from .lines import split_names
from .scopes import Scopes

# Whole lines without braces, strings or comments, and then the closing brace.
_SMALL = re.compile(r'(?:\n *+[\w%^][^\n{}"/]{0,300}+){1,24}+\n *+\}', re.ASCII)


class _Line(NamedTuple):
    form: Form
    indent: int
    operands: slice  # of the region's value names; the name before them is the result's


class _Recipe(NamedTuple):
    label_indent: int | None
    argument_types: list[str]
    lines: list[_Line]
    definitions: int


class SmallRegions:
    def __init__(self) -> None:
        self._recipes: dict[str, _Recipe] = {}

    def learn(self, text: str, start: int, end: int, block: Block, ops: Sequence[Operation]) -> None:
        """The block is all of its region, and each op is a line that needed nothing but its form."""
        match = _SMALL.match(text, start)
        if not match or match.end() != end or "loc" in match[0] or any(len(op.results) > 1 for op in ops):
            return
        indents = [len(line) - len(line.lstrip()) for line in match[0].split("\n")[1:-1]]
        label_indent = indents.pop(0) if match[0].lstrip().startswith("^") else None
        if len(indents) != len(ops):
            return
        lines, position = [], len(block.arguments)
        for op, indent in zip(ops, indents, strict=True):
            first = position + len(op.results)
            lines.append(_Line(op.form, indent, slice(first, position := first + len(op.operands))))
        parts = split_names(match[0])
        if len(parts) == 2 * position + 1:
            definitions = len(block.arguments) + sum(len(op.results) for op in ops)
            types = [value.type for value in block.arguments]
            self._recipes["\0".join(parts[::2])] = _Recipe(label_indent, types, lines, definitions)

    def read(self, text: str, start: int, region: Region, scopes: Scopes, offsets: list[int]) -> int | None:
        """Its end. None, with nothing changed, unless its shape is known and its names are ordinary."""
        match = _SMALL.match(text, start)
        if not match:
            return None
        parts = split_names(match[0])
        recipe = self._recipes.get("\0".join(parts[::2]))
        if recipe is None:
            return None
        label_indent, types, lines, definitions = recipe
        names, outer, origin = parts[1::2], scopes.values, len(offsets)
        local: dict[str, Value] = {}
        block, offset, starts, ops = Block(region), start, [], []
        if label_indent is not None:
            offset += 1 + label_indent
            starts = [offset] * len(types)
        for name, type in zip(names, types):  # noqa: B905 (the arguments are only the first names)
            value = local[name] = Value(type)
            value.origin = origin
            origin += 1
            block.arguments.append(value)
        for form, indent, used in lines:
            operands = []
            for name in names[used]:
                if (operand := local.get(name) or outer.get(name)) is None:
                    return None
                operands.append(operand)
            ops.append(op := form.op_class(form, operands, origin))
            origin += 1
            block.append(op)
            starts.append(offset := text.find("\n", offset) + 1 + indent)
            if form.result_count:
                local[names[used.start - 1]] = op.results[0]
        if len(local) != definitions or not outer.keys().isdisjoint(local):
            return None
        region.open_blocks.append(block)
        offsets += starts
        scopes.ops += ops
        return match.end()
