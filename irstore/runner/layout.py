"""A file's members in order, each with its module."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from ..store.nodes import Container, Unit
from .world import Scope

T = TypeVar("T")


class Layout:
    """A module comes before its members. The outermost one lies in a scope of its own."""

    def __init__(self) -> None:
        self.scopes: list[Scope] = []  # around each member
        self.inner: dict[int, Scope] = {}  # of each that is a module

    def add_tree(self, root: T, members_of: Callable[[T], Sequence[T] | None], name_of: Callable[[T], str]) -> list[T]:
        """Returns the members by position. `name_of` gives the name of a module's op."""
        flat: list[T] = []

        def add(members: Sequence[T], scope: Scope) -> None:
            for member in members:
                scope.members.append(position := len(flat))
                flat.append(member)
                self.scopes.append(scope)
                if (inner := members_of(member)) is not None:
                    self.inner[position] = Scope(scope, position, name_of(member))
                    add(inner, self.inner[position])

        add([root], Scope())
        return flat

    def tree(self, units: Sequence[Unit | None], position: int = 0) -> Unit | Container:
        """Without the members that are None."""
        unit, inner = units[position], self.inner.get(position)
        assert unit
        if inner is None:
            return unit
        members = [
            self.tree(units, each) if each in self.inner else member
            for each in inner.members
            if (member := units[each])
        ]
        return Container(unit, members)

    def in_text_order(self, texts: Sequence[Sequence[T]], position: int = 0) -> Iterator[T]:
        """A module has two texts, before and after its members."""
        header, *trailer = texts[position]
        yield header
        for each in self.inner[position].members if position in self.inner else ():
            yield from self.in_text_order(texts, each) if each in self.inner else texts[each]
        yield from trailer

    def paths(self, symbols: Sequence[str | None]) -> list[str]:
        """For each member, the names of the modules around it below the outermost, joined by `::`."""
        known = {self.scopes[0]: ""}
        for shell, scope in self.inner.items():
            known[scope] = "::".join(filter(None, (known[self.scopes[shell]], (shell and symbols[shell]) or None)))
        return [known[scope] for scope in self.scopes]
