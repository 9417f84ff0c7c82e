"""All that a function can read outside itself: aliases, resources and the symbols of its module."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..store.hashing import digest_of, key_of
from ..store.nodes import Unit
from ..syntax.limits import MAX_ALIAS_DEPTH
from ..syntax.outline import Span
from ..syntax.source import Source
from ..syntax.spelling import aliases_named


class Scope:
    """One module or executable."""

    def __init__(self, parent: "Scope | None" = None, shell: int = -1, name: str = "") -> None:
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.shell = shell  # the position of its own op among the members of the file
        self.members: list[int] = []
        self.names: list[str] = [*parent.names, name] if parent else []  # of its op and those around it
        self.symbols: dict[str, Unit] = {}
        self.written: set[str] = set()
        self.mutable: set[str] = set()


class AliasTexts(Mapping[str, str]):
    def __init__(self, source: Source, spans: dict[str, Span]) -> None:
        self._source = source
        self._spans = spans

    def __getitem__(self, name: str) -> str:
        return self._source.decode(*self._spans[name])

    def __contains__(self, name: object) -> bool:
        return name in self._spans

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)


class World:
    def __init__(self, aliases: Mapping[str, str], resources: dict[str, bytes]) -> None:
        self.aliases = aliases
        self.resources = resources  # each one's node, by its key
        self.scope = Scope()  # that of the function at hand
        self._aliases: dict[str, bytes | None] = {}

    def answer(self, kind: str, name: str) -> Any:
        """Something that changes whenever the thing asked about does."""
        if kind == "alias":
            return self._aliases.get(name) or self._alias(name, 0)
        if kind == "resource":
            return self.resources.get(name)
        if kind == "containers":
            return self.scope.names
        unit = self.scope.symbols.get(name)
        return unit and [
            key_of(unit.body, unit.definitions).hex(),
            name in self.scope.written,
            name in self.scope.mutable,
        ]

    def _alias(self, name: str, depth: int) -> bytes | None:
        if name not in self._aliases and name in self.aliases and depth <= MAX_ALIAS_DEPTH:
            self._aliases[name] = None  # while in progress: a cycle is the reader's to report
            text = self.aliases[name]
            inner = [self._alias(each, depth + 1) for each in sorted(aliases_named(text))]
            self._aliases[name] = key_of(text, inner) if inner else digest_of(text.encode())
        return self._aliases.get(name)
