"""The result for one member of a module, and the work that makes it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..dialects import by_name
from ..ir.graph import Operation, discard
from ..ir.text import join_short, symbol_name
from ..rewrite.driver import StepError
from ..rewrite.editor import Step, by_kind
from ..rewrite.regions import rebase
from ..store import printing
from ..store.encoding import texts_in
from ..store.nodes import Unit
from ..store.session import TEXTS
from ..syntax.forms import form_for, op_name
from ..syntax.printer import MEMBERS
from .engine import Engine, Work, position_of
from .memo import Stale
from .pipeline import CORE, Stage
from .region_memory import RememberingPrinter


class Member(NamedTuple):
    """Stored as a list, so its units come back as lists too."""

    op: str
    before: Sequence[Any]  # a Unit
    after: Sequence[Any] | None  # None once a rewrite has erased it
    defines: bool = False
    callees: Sequence[str] = ()
    newlines: int = 0
    regions: int = 0
    ops_before: int = 0
    census: str = ""  # JSON: its ops before, by name
    ops_after: int = 0
    rewrites: int = 0
    trace: bytes | None = None
    lines: bytes | None = None  # each position's line in the input, while passes remain
    texts: Sequence[bytes] = ()  # once printed, in parts; a module has one before its members and one after
    aliases: Sequence[bytes] = ()  # that the text needs
    keys: Sequence[bytes] = ()  # of the entries behind it, which stay as long as it does


class Report(NamedTuple):
    """Of a member that was not found whole in the cache."""

    recomputed: Sequence[str] = ()
    ran: bool = False
    visited: int = 0
    regions: Sequence[tuple[bytes, int, str]] = ()  # each big one that was computed; its op's line and name
    computed_steps: Sequence[tuple[int, int]] = ()
    stale: Stale | None = None


class LineError(Exception):
    """A rewrite failed, on this line of the member."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message, line)


class Journey:
    """One member's way through some stages. Origins are positions at its start, or `~step`."""

    def __init__(
        self, engine: Engine, member: Member, lines: list[int], locations: list[str], op: Operation | None
    ) -> None:
        assert member.after
        self.engine = engine
        self.member = member
        self.unit = Unit(*member.after)
        self.origins: Sequence[int] = range(len(lines))
        self.steps: list[Step] = []
        self.work = Work()
        self.keys = list(member.keys)
        self.lines = lines
        self.locations = locations
        self.stale: Stale | None = None
        self._op = op

    def run(self, stage: Stage, limit: int | None = None) -> None:
        engine, first, since = self.engine, len(self.steps), len(self.engine.memo.asked)
        try:
            outcome, work = engine.run(stage, self.unit, self._op, None if limit is None else limit - first)
        except StepError as error:
            origin = rebase(error.origin, self.origins, 0) if error.origin >= 0 else 0
            raise LineError(error.message, self.lines[position_of(origin, self.steps)]) from error.__cause__
        self._op = None
        origins = self.origins
        self.keys += outcome.keys
        self.work.include(work, origins, first)
        if isinstance(origins, range):
            self.steps += outcome.steps
            self.origins = outcome.origins or origins
        else:
            self.steps += [(*step[:4], rebase(step[4], origins, first)) for step in outcome.steps]
            self.origins = (
                [rebase(origin, origins, first) for origin in outcome.origins] if outcome.origins else origins
            )
        if outcome.origins:
            symbols = engine.world.scope.symbols
            read = [symbols[name] for kind, name in engine.memo.asked[since:] if kind == "symbol" and name in symbols]
            self.change(outcome.body, [each for unit in read for each in unit.definitions])

    def change(self, body: bytes, borrowed: list[bytes]) -> None:
        """`borrowed` are the definitions that text taken from other members may need."""
        nodes = self.engine.nodes
        definitions = list(dict.fromkeys(self.unit.definitions + borrowed))
        if definitions:
            definitions = printing.still_named(nodes, definitions, texts_in(nodes.bodies(body)))
        self.unit = self.unit._replace(body=body, definitions=definitions)

    def finish(self, depth: int | None, hollow: bool = False) -> Member:
        """Prints it, at `depth`, if no passes remain."""
        nodes, member, unit = self.engine.nodes, self.member, self.unit
        discard(self._op)
        places: list[int] = []
        for step in self.steps:
            places.append(step[4] if step[4] >= 0 else places[~step[4]])
        positions, locations = self.origins, self.locations
        if self.steps and (locations or depth is None):
            positions = [origin if origin >= 0 else places[~origin] for origin in positions]
        if locations and not isinstance(positions, range):
            locations = [locations[position] for position in positions]
            needed = printing.still_named(nodes, nodes.locations(unit.locations)[1], join_short(locations, "\n"))
            unit = unit._replace(locations=nodes.put_locations(locations, needed))
        member = member._replace(after=unit, ops_after=nodes.body(unit.body).ops, **self._traced(places))
        if depth is None:
            return member._replace(lines=nodes.put("lines", [self.lines[each] for each in positions]), keys=self.keys)
        printer = RememberingPrinter(nodes, self.engine.memo, self.engine.pipeline.code[CORE])
        parts = printer.parts(unit.body, unit.symbol, locations, depth, hollow)
        parts = "".join(parts).split(MEMBERS) if hollow else parts
        texts = [nodes.session.put(part.encode(), TEXTS) for part in parts]
        aliases = printing.definitions_of(nodes, unit)
        return member._replace(texts=texts, aliases=aliases, lines=None, keys=self.keys + printer.keys)

    def _traced(self, places: list[int]) -> dict[str, Any]:
        if not self.steps:
            return {}
        nodes, lines, locations = self.engine.nodes, self.lines, self.locations
        _, kinds, rows = nodes.get(self.member.trace, "trace") if self.member.trace else (None, [], [])
        kinds, indices = by_kind(self.steps, kinds)
        located = [locations[place] or None for place in places] if locations else [None] * len(places)
        rows += zip(indices, map(lines.__getitem__, places), located, strict=True)
        return {"trace": nodes.put("trace", kinds, rows), "rewrites": len(rows)}

    def report(self) -> Report:
        work, first = self.work, self.member.rewrites
        computed, start = [], 0
        for steps in [*sorted(work.reused_steps, key=lambda each: (each.start, each.stop)), range(len(self.steps), 0)]:
            if steps.start > start:
                computed.append((first + start, first + steps.start - 1))
            start = max(start, steps.stop)
        visited = len({origin for origin in work.visited if origin >= 0})
        firsts = {each.origin: each for each in reversed(work.regions) if each.origin >= 0}
        regions = [(digest, self.lines[origin], op) for digest, origin, op in firsts.values()]
        return Report(self._functions() if work.ran else [], work.ran, visited, regions, computed, self.stale)

    def _functions(self) -> list[str]:
        if not by_name.is_container(self.member.op):
            return [self.unit.symbol] if self.unit.symbol else []
        forms = [form for body in self.engine.nodes.bodies(self.unit.body) for form in body.forms]
        functions = (
            form_for(template, count) for template, count, _ in forms if by_name.is_function(op_name(template))
        )
        return [symbol_name(form.attributes["sym_name"]) for form in functions if "sym_name" in form.attributes]
