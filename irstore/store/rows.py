"""Insert many rows at once."""

import sqlite3
from collections.abc import Sequence
from itertools import chain

_PER_STATEMENT = 50  # half the time of one row each, and within any SQLite's limit on parameters


def insert_rows(connection: sqlite3.Connection, insert: str, marks: str, rows: Sequence[Sequence[object]]) -> None:
    """`insert` is the statement up to `VALUES`, and `marks` is one row of it."""
    whole = len(rows) - len(rows) % _PER_STATEMENT
    if whole:
        groups = ([*chain(*rows[start : start + _PER_STATEMENT])] for start in range(0, whole, _PER_STATEMENT))
        connection.executemany(f"{insert} VALUES {', '.join([marks] * _PER_STATEMENT)}", groups)
    connection.executemany(f"{insert} VALUES {marks}", rows[whole:])
