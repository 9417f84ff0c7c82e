"""The store as a run uses it: whatever goes wrong with it costs a warning, never the output."""

import sqlite3
from collections.abc import Callable, Sequence

from ..errors import StoreError
from ..store.database import Database
from ..store.packs import insert_packs
from ..store.session import Session

_LOCK_SECONDS = 5.0


class Cache:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.problem: str | None = None  # why the store is not being used
        self.is_damaged = False

    def session(self) -> Session:
        return Session(self._fetch)

    def before_fork(self) -> None:
        """A connection must not cross a fork. Each side opens its own when it next needs one."""
        self.database.close()

    def query(self, ask: Callable[[sqlite3.Connection], bool]) -> bool:
        def attempt() -> bool:
            with self.database.reading() as connection:
                return ask(connection)

        return bool(self.database.exists() and self._attempt(attempt))

    def commit(self, session: Session, record: Callable[[sqlite3.Connection], None]) -> None:
        def attempt() -> bool:
            packs = self.database.pack(session.take_written())
            with self.database.writing() as connection:
                insert_packs(connection, packs)
                record(connection)
            return True

        self._attempt(attempt)

    def warning(self) -> str | None:
        if self.problem:
            return f"{self.problem}; this run was not cached"
        if self.is_damaged or self.database.reader.damaged:
            return f"the store {self.database.path} is damaged, so some results were recomputed; run `irstore fsck`"
        return None

    def _fetch(self, ids: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        self._attempt(lambda: found.update(self.database.fetch(ids)))
        return found

    def _attempt(self, action: Callable[[], bool | None]) -> bool | None:
        if self.problem:
            return None
        patience, self.database.lock_seconds = self.database.lock_seconds, _LOCK_SECONDS
        try:
            return action()
        except StoreError as error:
            self.problem = str(error)
            return None
        finally:
            self.database.lock_seconds = patience
