"""What a build leaves behind: its output, its two modules, and its rows of history."""

from typing import NamedTuple

from ..store.frame import alias_lines, resource_parts
from ..store.hashing import key_of
from ..store.nodes import Unit, chunk_ends
from ..store.session import TEXTS
from .build import Build
from .recording import Listing, Miss, Part, Row, short_id
from .whole_file import Whole, put_list


class Products(NamedTuple):
    whole: Whole
    texts: list[bytes]  # digests
    listing: Listing
    misses: list[Miss]


def products_of(build: Build) -> Products:
    nodes, layout, members = build.nodes, build.layout, build.members
    session = nodes.session
    before = nodes.put_module(layout.tree([Unit(*member.before) for member in members]), build.resources)
    after = nodes.put_module(
        layout.tree([(member.after and Unit(*member.after)) or None for member in members]), build.resources
    )
    texts = [
        session.put(alias_lines(nodes, [each for member in members if member.after for each in member.aliases]), TEXTS)
    ]
    texts += layout.texts(members)
    texts += [
        session.put(part, TEXTS) if isinstance(part, bytes) else part[0]
        for part in resource_parts(nodes, build.resources)
    ]

    lines = layout.first_lines(build.source, members)
    listing = _listing(build, lines)
    whole = Whole(
        before,
        after,
        put_list(session, texts),
        put_list(session, build.keys),
        listing.id,
        sum(member.regions for member in members),
        sum(member.rewrites for member in members),
    )
    misses = [
        Miss(
            position,
            _scope_path(build, position),
            members[position].before[0],
            members[position].before[1],
            lines[position],
            members[position].regions,
            reports,
        )
        for position, reports in sorted(build.reports.items())
    ]
    return Products(whole, texts, listing, misses)


def _scope_path(build: Build, position: int) -> str:
    """The names of the modules around a member, below the outermost."""
    shell = build.layout.scopes[position].shell
    if shell <= 0:
        return ""
    return "::".join(filter(None, (_scope_path(build, shell), build.members[shell].before[0])))


def _listing(build: Build, lines: list[int]) -> Listing:
    members, scopes = build.members, build.layout.scopes
    paths = {scope: _scope_path(build, scope.members[0]) for scope in {*scopes}}
    ends = chunk_ends([member.before[0] for member in members])
    parts = []
    for start, end in zip([0, *ends], ends, strict=False):
        first = lines[start]
        rows: list[Row] = [
            (
                line - first,
                paths[scope],
                member.before[0],
                member.op,
                member.regions,
                member.before[1],
                member.after[1] if member.after else None,
                member.ops_before,
                member.ops_after,
                member.rewrites,
                member.trace,
            )
            for member, scope, line in zip(members[start:end], scopes[start:end], lines[start:end], strict=True)
        ]
        parts.append(Part(short_id(key_of(rows)), start, first, rows))
    return Listing(short_id(key_of([part[:3] for part in parts])), parts)
