"""A wrapped call's rows in the history. The tool does not tell its rewrites, so there are none."""

import sqlite3
from collections.abc import Sequence

from ..runner import recording
from ..runner.earlier import Earlier, Reason, earlier_run
from ..store.session import Session
from .splice import Member


def listing_for(members: Sequence[Member]) -> recording.Listing:
    rows: list[recording.Row] = [
        ("", each.facts.symbol, each.facts.op, int(each.is_target), each.input, each.output, None, None, 0, "{}", None)
        for each in members
    ]
    return recording.listing_of(rows, [each.line for each in members])


def insert_members(
    connection: sqlite3.Connection,
    run_id: int,
    run: recording.Run,
    listing: recording.Listing,
    members: Sequence[Member],
) -> None:
    recording.insert_listing(connection, listing, Session())
    sent = {position: each for position, each in enumerate(members) if each.was_sent and each.is_target}
    if sent:
        earlier = earlier_run(connection, run, [each.facts.symbol for each in sent.values()], run_id)
        changed = {each.facts.symbol for each in members if each.was_sent}
        rows = [(run_id, position, *_reason(each, run, earlier, changed)) for position, each in sent.items()]
        connection.executemany("INSERT INTO misses VALUES (?, ?, ?, ?)", rows)


def _reason(member: Member, run: recording.Run, earlier: Earlier | None, changed: set[str | None]) -> Reason:
    if earlier is None:
        return Reason("first-run", "the store had no earlier run")
    bodies = earlier.bodies.get(("", member.facts.symbol))
    if not bodies:
        return Reason("new", "it is new")
    if member.input not in bodies:
        return Reason("edit", "its text changed")
    if run.pipeline != earlier.pipeline:
        return Reason("pipeline", "the tool's flags changed")
    if run.code != recording.code_json({name: bytes.fromhex(each) for name, each in earlier.code.items()}):
        return Reason("code", "the tool, or irstore itself, changed")
    if named := [name for name in member.facts.symbols if name in changed]:
        return Reason("symbol", f"it names @{named[0]}, which was recomputed too")
    return Reason(
        "other", "an alias, the module's attributes or its set of dialects changed, or its result was not in the store"
    )
