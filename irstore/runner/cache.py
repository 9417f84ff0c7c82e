"""The store as a run uses it: whatever goes wrong with it costs a warning, never the output."""

import sqlite3
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TypeVar

from ..errors import StoreError
from ..store.database import Database
from ..store.packs import insert_packs
from ..store.session import Session

T = TypeVar("T")

_LOCK_SECONDS = 5.0


class Cache:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._is_off = False
        self._troubles: dict[str, None] = {}

    def session(self) -> Session:
        return Session(self._fetch)

    def before_fork(self) -> None:
        """A connection must not cross a fork. Each side opens its own when it next needs one."""
        self.database.close()

    def prepare(self) -> None:
        """For when this process would only wait: the code that creates a store takes a fifth of a second to load."""
        if not self.database.exists():
            import_module("irstore.store.migrations")

    def query(self, ask: Callable[[sqlite3.Connection], T]) -> T | None:
        """None if there is no store to ask."""

        def attempt() -> T | None:
            if not self.database.exists():
                return None
            with self.database.reading() as connection:
                return ask(connection)

        return self._attempt(attempt)

    def commit(self, session: Session, records: Sequence[Callable[[sqlite3.Connection], None]]) -> None:
        def attempt() -> None:
            packs = self.database.pack(session.take_written())
            with self.database.writing() as connection:
                insert_packs(connection, packs)
                for record in records:
                    record(connection)

        self._attempt(attempt)

    def troubles(self) -> list[str]:
        """Each is worth one warning."""
        if self.database.reader.damaged:
            self.note(
                [f"the store {self.database.path} is damaged, so some results were recomputed; run `irstore fsck`"]
            )
        return list(self._troubles)

    def note(self, troubles: list[str]) -> None:
        """Those that a worker met."""
        self._troubles.update(dict.fromkeys(troubles))

    def _fetch(self, ids: Sequence[bytes]) -> dict[bytes, bytes]:
        return self._attempt(lambda: self.database.fetch(ids)) or {}

    def _attempt(self, action: Callable[[], T]) -> T | None:
        if self._is_off:
            return None
        patience, self.database.lock_seconds = self.database.lock_seconds, _LOCK_SECONDS
        try:
            return action()
        except StoreError as error:
            self._is_off = True
            self.note([f"{error}; this run was not cached"])
            return None
        finally:
            self.database.lock_seconds = patience
