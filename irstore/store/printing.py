"""Print stored units and modules."""

from collections.abc import Iterator

from ..syntax.printer import MEMBERS, Printer
from ..syntax.spelling import aliases_named
from .frame import alias_lines, resource_parts
from .nodes import Container, Nodes, Unit, units_of


def print_unit(nodes: Nodes, unit: Unit, depth: int = 0, *, hollow: bool = False) -> str:
    return Printer(nodes.body).function(unit.body, unit.symbol, nodes.locations(unit.locations)[0], depth, hollow)


def definitions_of(nodes: Nodes, unit: Unit) -> list[bytes]:
    return unit.definitions + nodes.locations(unit.locations)[1]


def still_named(nodes: Nodes, definitions: list[bytes], texts: list[str]) -> list[bytes]:
    """Without the aliases that a rewrite left unused."""
    if not definitions:
        return []
    names = aliases_named(*texts)
    found = {digest: nodes.get(digest, "alias", "resource") for digest in definitions}
    used = [
        digest
        for digest, node in found.items()
        if node[1] in names or (node[0] == "resource" and any(node[3] in text for text in texts))
    ]
    return sorted(used, key=lambda digest: found[digest][:-1])


def print_module(nodes: Nodes, digest: bytes) -> Iterator[bytes]:
    root, resources = nodes.module(digest)
    units = list(units_of(root))
    nodes.session.prefetch([id for unit in units for id in (unit.body, unit.locations) if id])
    yield alias_lines(nodes, (each for unit in units for each in definitions_of(nodes, unit)))
    yield from _print_member(nodes, root, 0)
    for part in resource_parts(nodes, resources):
        yield part if isinstance(part, bytes) else nodes.session.get(part[0])


def _print_member(nodes: Nodes, member: Unit | Container, depth: int) -> Iterator[bytes]:
    if isinstance(member, Unit):
        yield print_unit(nodes, member, depth).encode()
        nodes.forget_bodies()
        return
    header, trailer = print_unit(nodes, member.shell, depth, hollow=True).split(MEMBERS)
    yield header.encode()
    for each in member.members:
        yield from _print_member(nodes, each, depth + 1)
    yield trailer.encode()
