"""Where a build's members come from: the text of a file, or a module in the graph."""

import re
from collections.abc import Callable, Sequence
from typing import Protocol

from ..dialects import by_name
from ..dialects.builtin import Call
from ..errors import Error, InputError, RewriteError, brief
from ..rewrite.editor import counts_json
from ..store.encoding import census
from ..store.hashing import digest_of, key_of
from ..store.nodes import Container, Nodes, own_unit
from ..syntax.forms import op_name
from ..syntax.outline import Outline, Piece
from ..syntax.source import Source
from .layout import Layout
from .members import Member
from .memo import Memo
from .reading import PieceReader, PieceText, Start, callees_of, is_definition
from .world import AliasTexts, World


class Input(Protocol):
    layout: Layout
    world: World
    resources: list[bytes]

    def keys(self, common: bytes) -> list[bytes]:
        """One for each member, from its content and its depth."""

    def size(self, position: int) -> int:
        """About its bytes of text."""

    def read(self, position: int, memo: Memo) -> Callable[[], Start]:
        """In two steps, so that a group of members can take each together."""

    def first_lines(self, members: Sequence[Member]) -> Sequence[int | None]: ...

    def symbol_error(self, position: int, symbol: str, what: str) -> Error: ...

    def rewrite_error(self, position: int, message: str, line: int) -> Error: ...


class TextInput:
    def __init__(self, source: Source, cuts: Outline, nodes: Nodes, code: bytes) -> None:
        self.source = source
        self.layout = Layout()
        self.pieces = self.layout.add_tree(cuts.root, lambda piece: piece.members, lambda piece: piece.name)
        values = [nodes.session.put(source.data[slice(*each.span)]) for each in cuts.resources]
        self.resources = [
            nodes.put("resource", *each[:3], value) for each, value in zip(cuts.resources, values, strict=True)
        ]
        self.world = World(AliasTexts(source, cuts.aliases), resources_by_key(nodes, self.resources))
        self._reader = PieceReader(source, self.world, nodes, code)

    def keys(self, common: bytes) -> list[bytes]:
        data, keys = memoryview(self.source.data), []
        for piece, scope in zip(self.pieces, self.layout.scopes, strict=True):
            if piece.members is None and not piece.implicit:
                start, end = piece.spans[0]
                keys.append(digest_of(common + digest_of(data[start:end]) + scope.depth.to_bytes(2)))
            else:
                keys.append(key_of(common, scope.depth, piece.members is None, PieceText(self.source, piece).text))
        return keys

    def size(self, position: int) -> int:
        return sum(end - start for start, end in self.pieces[position].spans)

    def read(self, position: int, memo: Memo) -> Callable[[], Start]:
        return self._reader.read(self.pieces[position], memo)

    def first_lines(self, members: Sequence[Member]) -> list[int]:
        """Only the gaps between members are counted: the rest is known from the cache."""
        lines, line, offset, data = [], self.source.first_line, 0, self.source.data
        for piece, member in zip(self.pieces, members, strict=True):
            if piece.spans:
                line += data.count(b"\n", offset, piece.spans[0][0])
                offset = piece.spans[0][0]
            lines.append(line)
            if not _is_around_members(piece):
                line, offset = line + member.newlines, piece.spans[0][1]
        return lines

    def symbol_error(self, position: int, symbol: str, what: str) -> InputError:
        start, end = self.pieces[position].spans[0]
        found = re.compile(rb'[@"]+' + re.escape(symbol.encode()) + rb"(?![\w$.])").search(self.source.data, start, end)
        return self.source.error(f"the symbol @{brief(symbol)} {what}", found.start() if found else start)

    def rewrite_error(self, position: int, message: str, line: int) -> Error:
        spans, data = self.pieces[position].spans, self.source.data
        offset = spans[0][0] if spans else 0
        for _ in range(line):
            offset = data.find(b"\n", offset) + 1
        while data[offset : offset + 1] in (b" ", b"\t"):
            offset += 1
        return RewriteError(str(self.source.error(message, offset)))


def _is_around_members(piece: Piece) -> bool:
    return piece.members is not None or piece.implicit


def resources_by_key(nodes: Nodes, resources: list[bytes]) -> dict[str, bytes]:
    return {nodes.get(digest, "resource")[3].strip('"'): digest for digest in resources}


class StoredInput:
    """It has no text, and so no lines."""

    def __init__(self, nodes: Nodes, digest: bytes) -> None:
        root, self.resources = nodes.module(digest)
        self.layout = Layout()
        members = self.layout.add_tree(
            root,
            lambda member: member.members if isinstance(member, Container) else None,
            lambda member: op_name(nodes.body(own_unit(member).body).forms[0][0]),
        )
        self.units = list(map(own_unit, members))
        self.world = World({}, {})
        self._nodes = nodes

    def keys(self, common: bytes) -> list[bytes]:
        pairs = enumerate(zip(self.units, self.layout.scopes, strict=True))
        return [key_of(common, scope.depth, position in self.layout.inner, unit) for position, (unit, scope) in pairs]

    def size(self, position: int) -> int:
        return 5000

    def read(self, position: int, memo: Memo) -> Callable[[], Start]:
        unit = self.units[position]
        return lambda: Start(unit, [0] * self._nodes.body(unit.body).size, self._nodes.locations(unit.locations)[0])

    def first_lines(self, members: Sequence[Member]) -> list[None]:
        return [None] * len(members)

    def symbol_error(self, position: int, symbol: str, what: str) -> Error:
        return Error(f"the symbol @{brief(symbol)} {what}")

    def rewrite_error(self, position: int, message: str, line: int) -> Error:
        return RewriteError(f"@{self.units[position].symbol}: error: {message}")


def first_member(nodes: Nodes, start: Start, is_container: bool) -> Member:
    """As it is before any pass."""
    digest = start.unit.body
    body = nodes.body(digest)
    name = op_name(body.forms[0][0])
    regions = 0 if is_container or body.ops == 1 else _region_count(nodes, digest)
    names = census(digest, nodes)
    may_call = by_name.is_function(name) and by_name.is_familiar(name) and not names.keys().isdisjoint(Call.names)
    callees = callees_of(nodes, digest) if may_call else []
    defines, counts = is_definition(name), counts_json(names)
    return Member(
        name, start.unit, start.unit, defines, callees, start.newlines, regions, body.ops, counts, keys=start.keys
    )


def _region_count(nodes: Nodes, digest: bytes) -> int:
    return 1 + sum(_region_count(nodes, child) for child in nodes.body(digest).children)


def check_symbols(input: Input, members: Sequence[Member]) -> None:
    """A global may be absent, which rewrites allow for. A callee may not."""
    for shell, scope in input.layout.inner.items():
        defined: set[str | None] = set()
        for position in scope.members:
            if members[position].defines and (symbol := members[position].before[0]):
                if symbol in defined:
                    raise input.symbol_error(position, symbol, "is defined twice")
                defined.add(symbol)
        if members[shell].op in by_name.MODULES:
            defined.update([members[each].before[0] for each in scope.members])
            for position in scope.members:
                for callee in members[position].callees:
                    if callee not in defined:
                        raise input.symbol_error(position, callee, "is not defined in this module")
