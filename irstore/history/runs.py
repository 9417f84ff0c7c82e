"""Runs, and why they recomputed what they did."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import StoreError
from ..store.database import Database

Record = dict[str, Any]
_MOST_LISTED = 20  # functions with one reason, before they are counted instead


def records(database: Database, query: str, parameters: Sequence[object] | Mapping[str, object] = ()) -> list[Record]:
    with database.reading() as connection:
        cursor = connection.execute(query, parameters)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]


def find_run(database: Database, run_id: int | None) -> Record:
    """The latest, without an id."""
    found = records(database, "SELECT * FROM run_log WHERE id = coalesce(?, (SELECT max(id) FROM run_log))", [run_id])
    if not found:
        raise StoreError(f"the store {database.path} has no run{'s' if run_id is None else f' {run_id}'}")
    return found[0]


def explain(database: Database, run_id: int | None = None) -> Record:
    run = find_run(database, run_id)
    query = "SELECT symbol, scope, op, line, cause, reason FROM functions WHERE run_id = ? AND NOT reused"
    shown = {name: run[name] for name in ("command", "input", "pipeline", "regions", "regions_reused", "note")}
    return {"run": run["id"], **shown, "recomputed": records(database, query + " ORDER BY position", [run["id"]])}


def name_of(member: Record) -> str:
    if member["symbol"] is None:
        return f"the {member['op']}" + (f" at line {member['line']}" if member["line"] else "")
    return "@" + "::".join(filter(None, (member["scope"], member["symbol"])))


def explanation_lines(explanation: Record, everything: bool = False) -> list[str]:
    lines = ["Run {run} of {input}: reused {regions_reused} of {regions} regions.".format_map(explanation)]
    if explanation["command"] == "exec" and explanation["note"]:
        lines.append(explanation["note"])
    by_reason: dict[str, list[Record]] = {}
    for member in explanation["recomputed"]:
        by_reason.setdefault(member["reason"], []).append(member)
    for reason, members in by_reason.items():
        if everything or len(members) <= _MOST_LISTED:
            lines += [f"{name_of(member)}: {reason}" for member in members]
        else:
            lines.append(f"{name_of(members[0])} and {len(members) - 1} more: {reason}")
    return lines
