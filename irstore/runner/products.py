"""What a build leaves behind: its output, its two modules, and its rows of history."""

from collections import Counter
from typing import NamedTuple

from ..store.frame import alias_lines, resource_parts
from ..store.nodes import Unit
from ..store.session import TEXTS
from .build import Build
from .members import Report
from .recording import Listing, Row, listing_of
from .whole_file import Whole, put_list


class Miss(NamedTuple):
    position: int
    line: int | None
    row: Row
    reports: list[Report]  # one for each phase


class Products(NamedTuple):
    whole: Whole
    texts: list[bytes]  # digests
    listing: Listing
    misses: list[Miss]
    nanoseconds: Counter[str]
    rewrites: list[tuple[str, str]]  # of each pass that it could have run


def products_of(build: Build) -> Products:
    nodes, input, members = build.nodes, build.input, build.members
    session, layout = nodes.session, input.layout
    before = nodes.put_module(layout.tree([Unit._make(each.before) for each in members]), input.resources)
    after = nodes.put_module(
        layout.tree([Unit._make(each.after) if each.after else None for each in members]), input.resources
    )
    texts = [session.put(alias_lines(nodes, [each for member in members for each in member.aliases]), TEXTS)]
    texts += layout.in_text_order([member.texts for member in members])
    texts += [
        session.put(part, TEXTS) if isinstance(part, bytes) else part[0]
        for part in resource_parts(nodes, input.resources)
    ]

    lines = input.first_lines(members)
    rows: list[Row] = [
        (
            path,
            each.before[0],
            each.op,
            each.regions,
            each.before[1],
            each.after[1] if each.after else None,
            each.ops_before,
            each.ops_after,
            each.rewrites,
            each.census,
            each.trace,
        )
        for each, path in zip(members, layout.paths([each.before[0] for each in members]), strict=True)
    ]
    listing = listing_of(rows, lines)
    regions, rewrites = sum([each.regions for each in members]), sum([each.rewrites for each in members])
    whole = Whole(before, after, put_list(session, texts), put_list(session, build.keys), listing.id, regions, rewrites)
    misses = [Miss(each, lines[each], rows[each], reports) for each, reports in sorted(build.reports.items())]
    passes = [each.definition for stage in build.pipeline.stages for each in build.pipeline.configured(stage)]
    known = [(each.name, name) for each in passes for name, _ in each.described()]
    return Products(whole, texts, listing, misses, build.nanoseconds, known)
