"""Users' own queries, which can change neither the store nor any other file."""

import csv
import json
import math
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from ..errors import Error
from ..store.database import LOCK_SECONDS, Database

_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_LOOKING_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "function_list"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


class Table(NamedTuple):
    columns: list[str]
    rows: Iterator[Sequence[Any]]


def parameter(text: str) -> str | int:
    """SQLite finds no number equal to a text, unless a column's type tells it to convert."""
    return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) else text


@contextmanager
def query(database: Database, sql: str, parameters: Mapping[str, object]) -> Iterator[Table]:
    with database.reading():
        pass  # checks that it is a store, and rolls back what a crash left
    try:
        uri = Path(database.path).resolve().as_uri() + "?mode=ro"
        with closing(sqlite3.connect(uri, uri=True, timeout=LOCK_SECONDS, isolation_level=None)) as connection:
            connection.set_authorizer(_authorize)
            cursor = connection.execute(sql, dict(parameters))
            yield Table([column[0] for column in cursor.description or ()], ([*map(_plain, row)] for row in cursor))
    except (sqlite3.Error, UnicodeError) as error:
        raise Error(
            f"{error}: only queries that read are allowed" if "authoriz" in str(error) else f"in the query: {error}"
        ) from None


def _authorize(action: int, first: str | None, *_: object) -> int:
    # Using json_each asks to update sqlite_master, which a read-only connection never really does.
    is_harmless = (action, first) == (sqlite3.SQLITE_UPDATE, "sqlite_master") or (
        action == sqlite3.SQLITE_PRAGMA and str(first).lower() in _LOOKING_PRAGMAS
    )
    return sqlite3.SQLITE_OK if action in _READS or is_harmless else sqlite3.SQLITE_DENY


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def write_json(table: Table, out: TextIO) -> None:
    names = [
        name if name not in table.columns[:index] else f"{name}_{index + 1}" for index, name in enumerate(table.columns)
    ]
    rows = [json.dumps(dict(zip(names, row, strict=True))) for row in table.rows]
    out.write("[" + ",\n ".join(rows) + "]\n")


def write_csv(table: Table, out: TextIO, delimiter: str = ",") -> None:
    """Text that a spreadsheet would take for a formula gets a `'` before it."""
    writer = csv.writer(out, delimiter=delimiter, lineterminator="\r\n" if delimiter == "," else "\n")
    for rows in ([table.columns], table.rows):
        writer.writerows([f"'{cell}" if _is_formula(cell) else cell for cell in row] for row in rows)


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)


def table_text(table: Table) -> str:
    """Control characters are shown, not obeyed."""
    from tabulate import tabulate

    def shown(cell: object) -> str:
        text = "" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell)
        return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)

    rows = [[*map(shown, row)] for row in table.rows]
    return tabulate(rows, [*map(shown, table.columns)], disable_numparse=True)
