"""The run that a miss is judged against."""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from .recording import Run


class Reason(NamedTuple):
    cause: str  # a word to group by
    text: str


class Earlier(NamedTuple):
    """The latest run of the same input, or else of any."""

    pipeline: str
    code: dict[str, str]
    bodies: dict[tuple[str, str | None], list[bytes]]  # by scope and symbol


def earlier_run(connection: sqlite3.Connection, run: Run, symbols: Sequence[str | None], run_id: int) -> Earlier | None:
    latest = """SELECT pipeline, code, listing FROM run_log
                WHERE id < :id AND listing NOT NULL AND command = :command {} ORDER BY id DESC LIMIT 1"""
    found = [
        connection.execute(latest.format(also), {"id": run_id, **run._asdict()}).fetchone()
        for also in ("AND input = :input", "")
    ]
    if not (row := found[0] or found[1]):
        return None
    query = """SELECT m.scope, m.symbol, m.input_hash FROM listing_parts p JOIN part_members m ON m.part = p.part
               WHERE p.listing = ? AND (m.symbol IS NULL OR m.symbol IN (SELECT value FROM json_each(?)))"""
    bodies: dict[tuple[str, str | None], list[bytes]] = {}
    for scope, symbol, body in connection.execute(query, (row[2], json.dumps(symbols))):
        bodies.setdefault((scope, symbol), []).append(body)
    return Earlier(row[0], json.loads(row[1]), bodies)
