"""Results, each remembered with everything outside its key that it read."""

from collections.abc import Callable
from typing import Any

from ..store.hashing import pack, unpack
from ..store.session import ENTRIES, Session

_VARIANTS = 4  # kept under one key, for builds that switch between configurations

Question = tuple[str, str]  # a kind, such as "alias" or "symbol", and a name
Stale = tuple[str, str, Any, Any]  # a question, the answer then, and the answer now


class Memo:
    def __init__(self, session: Session, answer: Callable[[str, str], Any], enabled: bool) -> None:
        self.session = session
        self.enabled = enabled
        self.asked: list[Question] = []  # a computation's reads are those asked while it ran
        self.stale: Stale | None = None  # why the latest result that was found did not apply
        self._answer = answer

    def ask(self, kind: str, name: str = "") -> Any:
        self.asked.append((kind, name))
        return self._answer(kind, name)

    def prefetch(self, keys: list[bytes]) -> None:
        if self.enabled:
            self.session.prefetch(keys, ENTRIES)

    def lookup(self, key: bytes, group: int = ENTRIES) -> Any:
        """None on a miss."""
        data = self.session.entry(key, group) if self.enabled else None
        if data is None:
            return None
        stale = None
        for reads, value in unpack(data):
            for kind, name, then in reads:
                if (now := self._answer(kind, name)) != then:
                    stale = stale or (kind, name, then, now)
                    break
            else:
                self.asked += [(kind, name) for kind, name, _ in reads]
                return value
        self.stale = self.stale or stale
        return None

    def store(self, key: bytes, value: object, since: int, group: int = ENTRIES) -> None:
        """`since` is how long `asked` was when the computation began."""
        if self.enabled:
            reads = [[kind, name, self._answer(kind, name)] for kind, name in sorted(set(self.asked[since:]))]
            earlier = self.session.entry(key, group)
            others = [variant for variant in unpack(earlier) if variant[0] != reads] if earlier else []
            self.session.put_entry(key, pack([[reads, value], *others[: _VARIANTS - 1]]), group)
