"""Keeping the store within a size: least recently used results go first."""

import os
import re
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..errors import UsageError
from . import packs
from .database import Database
from .references import reachable
from .session import TEXTS

_ROW_BYTES = 50  # of an object's row, in pages that are partly full
_PACKS_PER_TRANSACTION = 100  # so that builds wait only briefly
_HEADROOM = 0.8  # of the limit, when the store trims itself
_UNITS = {"": 1, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "KI": 2**10, "MI": 2**20, "GI": 2**30, "TI": 2**40}


class Collected(NamedTuple):
    bytes_before: int
    bytes_after: int
    evicted: int  # whole results


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *((?:[KMGT]I?)?)B?", text.strip().upper())
    if not match:
        raise UsageError(f"'{text}' is not a size, such as 500M or 5G")
    return int(float(match[1]) * _UNITS[match[2]])


def trim(database: Database, limit: int) -> None:
    """If what cannot be evicted fills the store, this waits for it to grow by a tenth before it tries again."""
    with database.reading() as connection:
        floor = connection.execute("SELECT max(bytes) FROM last_collection").fetchone()[0] or 0
    if os.path.getsize(database.path) > max(limit, 1.1 * floor):
        collect(database, int(_HEADROOM * limit))


def collect(database: Database, limit: int) -> Collected:
    """Kept modules and history stay, whatever their size."""
    with database.reading():
        before, evicted, slack = os.path.getsize(database.path), 0, 0
    while True:
        collector = _Collector(database)
        evicted += collector.mark(limit - slack)
        collector.sweep()
        size = os.path.getsize(database.path)
        if size <= limit or not collector.roots:
            break
        slack = 2 * slack + size - limit  # sizes after compression were only estimates
    with database.writing() as connection:
        connection.execute("DELETE FROM last_collection")
        connection.execute("INSERT INTO last_collection VALUES (?)", [size])
    return Collected(before, size, evicted)


class _Collector:
    """Other processes go on writing meanwhile. What they write or use after the marking began is left alone."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.live: set[bytes] = set()
        self.roots: dict[bytes, float] = {}
        self._evicted: dict[bytes, float] = {}
        with database.reading() as connection:
            query = """SELECT p.id, p.kind, length(p.data) * 1.0 / max(1, coalesce(o.bytes, 0)), length(p.data), o.count
                       FROM packs p LEFT JOIN (
                           SELECT pack, sum(size) AS bytes, count(*) AS count FROM objects GROUP BY pack
                       ) o ON o.pack = p.id"""
            rows = connection.execute(query).fetchall()
        self._packs = {id: (kind, ratio) for id, kind, ratio, _, _ in rows}
        self._fixed = os.path.getsize(database.path) - sum(size + _ROW_BYTES * (count or 0) for *_, size, count in rows)
        self._bytes = 0.0

    def mark(self, limit: int) -> int:
        with self.database.reading() as connection:
            modules = _kept_modules(connection)
            roots = connection.execute("SELECT id, used_at FROM roots ORDER BY used_at DESC").fetchall()
        self._reach(modules)
        for id, used_at in roots:
            if not self._evicted:
                added = self._reach([id])
                if self._fixed + self._bytes <= limit:
                    self.roots[id] = used_at
                    continue
                self.live.difference_update(added)
            self._evicted[id] = used_at
        return len(self._evicted)

    def sweep(self) -> None:
        with self.database.writing() as connection:
            connection.executemany("DELETE FROM roots WHERE id = ? AND used_at = ?", self._evicted.items())
        held: dict[int, list[bytes]] = {number: [] for number in self._packs}
        with self.database.reading() as connection:
            for id, number in connection.execute("SELECT id, pack FROM objects"):
                held.get(number, []).append(id)
        wasteful = [number for number, ids in held.items() if not ids or not self.live.issuperset(ids)]
        for first in range(0, max(1, len(wasteful)), _PACKS_PER_TRANSACTION):
            with self.database.writing() as connection:
                self._reach(_kept_modules(connection) + [id for (id,) in connection.execute("SELECT id FROM roots")])
                self._repack(
                    connection, {number: held[number] for number in wasteful[first : first + _PACKS_PER_TRANSACTION]}
                )
                for _ in range(connection.execute("PRAGMA freelist_count").fetchone()[0]):
                    connection.execute("PRAGMA incremental_vacuum(1)")

    def _reach(self, roots: Iterable[bytes]) -> list[bytes]:
        return [id for id, _ in reachable(roots, self._fetch, self.live)]

    def _fetch(self, ids: Sequence[bytes]) -> dict[bytes, bytes]:
        """Texts name nothing, so they are counted but not read."""
        with self.database.reading() as connection:
            rows = [
                (*self._packs.get(number, (None, 0)), size, id) for number, _, size, id in packs.locate(connection, ids)
            ]
            self._bytes += sum(_ROW_BYTES + size * ratio for _, ratio, size, _ in rows)
            return self.database.fetch([id for kind, _, _, id in rows if kind != TEXTS])

    def _repack(self, connection: sqlite3.Connection, held: dict[int, list[bytes]]) -> None:
        kept: dict[int, dict[bytes, bytes]] = {}
        for number, ids in held.items():
            still_here = [row[3] for row in packs.locate(connection, ids) if row[0] == number]
            live = [id for id in still_here if id in self.live]
            found = self.database.fetch(live)
            if len(found) == len(live):  # a damaged pack is left for `fsck`
                kept.setdefault(self._packs[number][0], {}).update(found)
                connection.executemany("DELETE FROM objects WHERE id = ?", zip(still_here))
                connection.execute("DELETE FROM packs WHERE id = ?", [number])
        packs.insert_packs(
            connection,
            [pack for kind, objects in kept.items() for pack in packs.make_packs(objects, kind, packs.SMALL)],
        )


def _kept_modules(connection: sqlite3.Connection) -> list[bytes]:
    return [bytes.fromhex(hash) for (hash,) in connection.execute("SELECT hash FROM kept_modules")]


def forget_runs(database: Database, days: float) -> int:
    """Delete the history of the runs older than this, and return how many they were."""
    with database.reading():
        pass  # there must be a store already
    with database.writing() as connection:
        count = connection.execute(
            "DELETE FROM run_log WHERE julianday('now') - julianday(started_at) >= ?", [days]
        ).rowcount
        for table in ("misses", "computed_steps", "pass_times", "run_warnings"):
            connection.execute(f"DELETE FROM {table} WHERE run NOT IN (SELECT id FROM run_log)")
        for table, column, user in (
            ("listing_parts", "listing", "run_log"),
            ("part_members", "part", "listing_parts"),
            ("trace_steps", "trace", "part_members"),
        ):
            connection.execute(
                f"DELETE FROM {table} WHERE {column} NOT IN (SELECT {column} FROM {user} WHERE {column} NOT NULL)"
            )
    return count
