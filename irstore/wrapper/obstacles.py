"""What, in the tool's input or output, keeps a call from being spliced exactly."""

import re
from collections.abc import Iterator, Sequence

from ..errors import TextError
from ..syntax.lexer import closing
from ..syntax.outline import Resource
from ..syntax.source import BYTECODE_MAGIC
from ..syntax.spelling import possible_aliases
from .calls import CacheWhole, Call
from .printed import DISTINCT

# The end of a file, with the blobs taken out.
_RESOURCE_SECTION = re.compile(
    rb"\{-#\s*dialect_resources:\s*\{\s*builtin:\s*\{(?:\s*[\w$.-]+:\s*(?:,|(?=\})))+\}\s*\}\s*#-\}\s*"
)


def check_input(data: bytes) -> None:
    if data.startswith(BYTECODE_MAGIC) or b"\0" in data:
        raise CacheWhole("the input is not text")
    if b"\r" in data and re.search(rb"\r(?!\n)", data):
        raise CacheWhole("the input has a line that ends in a carriage return alone")
    if b"distinct[" in data:
        raise CacheWhole(DISTINCT)
    if b'struct<"' in data and len(structs := set(_bodies(r'struct<(?=("[^"]*"),)', data))) > len(dict(structs)):
        raise CacheWhole("a named struct is written in two ways")


def check_call(command: Sequence[str], done: Call) -> None:
    if done.status or done.stderr:
        raise CacheWhole("the tool printed diagnostics, which name lines of the input")
    if b"<stdin>" in done.stdout:
        raise CacheWhole("a pass put locations into the output")
    if any("unregistered" in flag for flag in command) and any(
        possible_aliases(body) for _, body in _bodies(r"[#!][\w.]+<", done.stdout)
    ):
        raise CacheWhole("the text of an unregistered attribute or type may name an alias")


def _bodies(opening: str, data: bytes) -> Iterator[tuple[str, str]]:
    """For each match, which ends in a `<`: its last group, and the text in the brackets."""
    text = data.decode("latin-1")
    try:
        for match in re.finditer(opening, text):
            yield match[match.lastindex or 0], text[match.end() : closing(text, match.end() - 1, comments=False)]
    except TextError:
        raise CacheWhole("the brackets of a type or attribute cannot be matched") from None


def has_only_blobs(data: bytes, resources: Sequence[Resource]) -> bool:
    if (start := data.find(b"{-#")) < 0:
        return True
    cuts = [start, *(edge for each in resources for edge in each.span), len(data)]
    rest = b"".join([data[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)])
    return bool(_RESOURCE_SECTION.fullmatch(rest)) and len({each.key for each in resources}) == len(resources)
