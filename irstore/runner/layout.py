"""A file's members in order, each with its module; and the checks on their symbols."""

import re
from collections.abc import Iterator, Sequence

from ..dialects import by_name
from ..errors import InputError, brief
from ..store.nodes import Container, Unit
from ..syntax.outline import Piece
from ..syntax.source import Source
from .members import Member
from .world import Scope


class Layout:
    """A module comes before its members. The outermost one lies in a scope of its own."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.scopes: list[Scope] = []  # around each
        self.inner: dict[int, Scope] = {}  # of each that is a module

    def add(self, piece: Piece, scope: Scope) -> None:
        position = len(self.pieces)
        self.pieces.append(piece)
        self.scopes.append(scope)
        scope.members.append(position)
        if piece.members is not None:
            inner = self.inner[position] = Scope(scope)
            inner.shell = position
            for member in piece.members:
                self.add(member, inner)

    def tree(self, units: Sequence[Unit | None], position: int = 0) -> Unit | Container:
        unit, inner = units[position], self.inner.get(position)
        assert unit
        if inner is None:
            return unit
        return Container(
            unit,
            [
                self.tree(units, each) if each in self.inner else member
                for each in inner.members
                if (member := units[each])
            ],
        )

    def texts(self, members: Sequence[Member], position: int = 0) -> Iterator[bytes]:
        header, *trailer = members[position].texts
        yield header
        for each in self.inner[position].members if trailer else ():
            yield from self.texts(members, each) if each in self.inner else members[each].texts
        yield from trailer

    def first_lines(self, source: Source, members: Sequence[Member]) -> list[int]:
        """Only the gaps between members are counted: the rest is known from the cache."""
        lines, line, offset = [], source.first_line, 0
        for piece, member in zip(self.pieces, members, strict=True):
            if piece.spans:
                start, end = piece.spans[0]
                line += source.data.count(b"\n", offset, start)
                offset = start if piece.members or piece.implicit else end
            lines.append(line)
            line += member.newlines if piece.spans and offset > piece.spans[0][0] else 0
        return lines

    def check_symbols(self, source: Source, members: Sequence[Member]) -> None:
        for shell, scope in self.inner.items():
            defined: set[str | None] = set()
            for position in scope.members:
                member = members[position]
                if member.defines and (symbol := member.before[0]):
                    if symbol in defined:
                        raise self._error(source, position, symbol, "is defined twice")
                    defined.add(symbol)
            if members[shell].op in by_name.MODULES and any(members[each].callees for each in scope.members):
                defined.update(members[each].before[0] for each in scope.members)
                for position in scope.members:
                    for callee in members[position].callees:
                        if callee not in defined:
                            raise self._error(source, position, callee, "is not defined in this module")

    def _error(self, source: Source, position: int, symbol: str, what: str) -> InputError:
        start, end = self.pieces[position].spans[0]
        found = re.compile(rb'[@"]+' + re.escape(symbol.encode()) + rb"(?![\w$.])").search(source.data, start, end)
        return source.error(f"the symbol @{brief(symbol)} {what}", found.start() if found else start)
