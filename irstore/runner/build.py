"""Take a file through the pipeline member by member, reusing each whose text and reads are known."""

import gc
from collections.abc import Callable
from typing import NamedTuple

from ..errors import Error, InputError, RewriteError, TextError
from ..store.hashing import digest_of, key_of
from ..store.nodes import Nodes, Unit
from ..store.session import Batch, Session
from ..syntax.limits import allow_deep_recursion
from ..syntax.outline import Outline, outline
from ..syntax.source import Source
from . import pool
from .cache import Cache
from .engine import Engine
from .layout import Layout
from .members import Journey, LineError, Member, Report
from .memo import Memo, Stale
from .pipeline import CORE, Pipeline, Stage
from .reading import PieceReader, PieceText
from .settings import Settings
from .world import AliasTexts, Scope, World


class Phase(NamedTuple):
    """Stages that need nothing of other members once they start, and so go to workers together."""

    stages: list[Stage]
    is_first: bool
    is_last: bool


class _Done(NamedTuple):
    members: dict[int, tuple[Member, Report]]
    failures: dict[int, Error]
    written: Batch
    problem: str | None
    is_damaged: bool


def build_file(
    source: Source, pipeline: Pipeline, session: Session, cache: Cache | None, settings: Settings
) -> "Build":
    allow_deep_recursion()
    source = source.cleaned()
    for guess in (True, False):
        try:
            build = Build(pipeline, session, cache, settings, source, outline(source.data, guess))
            build.run()
            return build
        except TextError as error:
            if not guess:
                raise source.error(error.message, error.offset) from None
        except InputError:
            if not guess:
                raise
    raise AssertionError


class Build:
    def __init__(
        self,
        pipeline: Pipeline,
        session: Session,
        cache: Cache | None,
        settings: Settings,
        source: Source,
        cuts: Outline,
    ) -> None:
        self.pipeline = pipeline
        self.cache = cache
        self.settings = settings
        self.source = source
        self.nodes = Nodes(session)
        self.layout = Layout()
        self.layout.add(cuts.root, Scope())
        self.resources = [
            self.nodes.put("resource", *each[:3], session.put(source.data[slice(*each.span)]))
            for each in cuts.resources
        ]
        by_key = {each.key.strip('"'): digest for each, digest in zip(cuts.resources, self.resources, strict=True)}
        self.world = World(AliasTexts(source, cuts.aliases), by_key)
        self.memo = Memo(session, self.world.answer, enabled=cache is not None and settings.may_reuse)
        self.engine = Engine(pipeline, self.nodes, self.memo, self.world, settings.verify_each)
        self.reader = PieceReader(
            source,
            self.world,
            self.nodes,
            self.memo,
            key_of(pipeline.code[CORE], sorted(pipeline.declarations.items())),
        )
        self.members: list[Member] = []
        self.reports: dict[int, list[Report]] = {}
        self.keys: list[bytes] = []
        self.steps_left = settings.max_rewrites
        self.watch: Callable[[int, Journey], None] | None = None  # sees each member after each phase

    def run(self) -> None:
        for phase in self._phases():
            if not phase.is_first:
                self._before_phase(phase)
            self._run_phase(phase)
            if phase.is_first:
                self.layout.check_symbols(self.source, self.members)

    def _phases(self) -> list[Phase]:
        groups: list[list[Stage]] = [[]]
        for stage in self.pipeline.stages:
            if self.pipeline.configured(stage)[0].definition.reads_symbols:
                groups.append([])
            groups[-1].append(stage)
        return [
            Phase(stages, index == 0, index == len(groups) - 1 and self.settings.prints)
            for index, stages in enumerate(groups)
        ]

    def _before_phase(self, phase: Phase) -> None:
        from . import symbols

        first = self.pipeline.configured(phase.stages[0])[0]
        for scope in self.layout.inner.values() if first.on_module else ():
            applied = symbols.rewrite_module(self.engine, scope, self.members, first, self._resume, self.steps_left)
            self._spend(len(applied))
            for position in applied:
                last = self.members[position].rewrites - 1
                self.reports.setdefault(position, []).append(Report([], False, 0, [], [(last, last)], None))
        symbols.fill_tables(self.engine, self.layout, self.members)

    def _run_phase(self, phase: Phase) -> None:
        layout, memo = self.layout, self.memo
        keys = self._keys(phase)
        memo.prefetch(keys)
        self.keys += keys
        if phase.is_first:
            self.members = [Member("", (), None)] * len(keys)
        sizes: dict[int, int] = {}
        stale: dict[int, Stale | None] = {}
        for position, key in enumerate(keys):
            self.world.scope = layout.scopes[position]
            if (stored := memo.lookup(key)) is not None:
                self.members[position] = Member(*stored)
            elif phase.is_first or self.members[position].after:
                spans = layout.pieces[position].spans
                sizes[position] = sum(end - start for start, end in spans) or 100 * self.members[position].ops_after
                stale[position], memo.stale = memo.stale, None
        memo.asked.clear()

        def work(group: list[int]) -> _Done:
            return self._work(phase, group, keys, stale)

        failures: dict[int, Error] = {}
        groups, earlier = pool.batches(sizes), self.nodes.session.take_written()
        if self.steps_left is not None:
            groups = [[position] for position in sizes]
        parallel = self.steps_left is None and not self.watch and pool.is_worth_forking(sizes, self.settings.jobs)
        if parallel and self.cache:
            self.cache.before_fork()
        written, progress = [earlier], 0
        for done in pool.in_workers(work, groups, self.settings.jobs) if parallel else map(work, groups):
            failures |= done.failures
            written.append(done.written)
            for position, (member, report) in done.members.items():
                self.members[position] = member
                self.reports.setdefault(position, []).append(report)
                progress += sizes[position]
            if self.cache:
                self.cache.problem = self.cache.problem or done.problem
                self.cache.is_damaged |= done.is_damaged
            if self.settings.progress:
                self.settings.progress(progress, sum(sizes.values()))
        for batch in written:
            self.nodes.session.absorb(batch)
        if failures:
            raise failures[min(failures, key=lambda each: (not isinstance(failures[each], InputError), each))]

    def _keys(self, phase: Phase) -> list[bytes]:
        layout, data = self.layout, memoryview(self.source.data)
        declarations = sorted(self.pipeline.declarations.items())
        common = key_of(self.pipeline.code[CORE], [stage.key for stage in phase.stages], phase[1:], declarations)
        if not phase.is_first:
            return [
                key_of(common, scope.depth, member) for scope, member in zip(layout.scopes, self.members, strict=True)
            ]
        keys = []
        for position, (piece, scope) in enumerate(zip(layout.pieces, layout.scopes, strict=True)):
            if piece.members is None and not piece.implicit:
                start, end = piece.spans[0]
                keys.append(digest_of(common + digest_of(data[start:end]) + scope.depth.to_bytes(2)))
            else:
                keys.append(key_of(common, scope.depth, position in layout.inner, PieceText(self.source, piece).text))
        return keys

    def _work(self, phase: Phase, group: list[int], keys: list[bytes], stale: dict[int, Stale | None]) -> _Done:
        memo, members, failures = self.memo, {}, dict[int, Error]()
        started: dict[int, tuple[Journey, list[tuple[str, str]]]] = {}
        for position in group:
            memo.asked = []
            try:
                journey = self._start(position) if phase.is_first else self._resume(self.members[position])
                started[position] = journey, memo.asked
            except InputError as error:
                failures[position] = error
        if phase.stages:
            memo.prefetch(
                [
                    self.engine.function_key(phase.stages[0], each.unit)
                    for each, _ in started.values()
                    if each.member.regions
                ]
            )
        for position, (journey, memo.asked) in started.items():
            self.world.scope, memo.stale = self.layout.scopes[position], stale[position]
            try:
                for stage in phase.stages if journey.member.regions else ():
                    journey.run(stage, self.steps_left)
            except LineError as error:
                failures[position] = self._rewrite_error(position, *error.args)
                failures[position].__cause__ = error.__cause__
                continue
            self._spend(len(journey.steps))
            if self.watch:
                self.watch(position, journey)
            member = journey.finish(self.world.scope.depth if phase.is_last else None, position in self.layout.inner)
            memo.store(keys[position], member, 0)
            members[position] = member, journey.report()
        started.clear()
        self.nodes.forget_bodies()
        gc.collect(0)
        cache = self.cache
        damaged = bool(cache and cache.database.reader.damaged)
        return _Done(members, failures, self.nodes.session.take_written(), cache.problem if cache else None, damaged)

    def _start(self, position: int) -> Journey:
        read = self.reader.read(self.layout.pieces[position])
        body = self.nodes.body(read.unit.body)
        has_code = position not in self.layout.inner and body.ops > 1
        regions = sum(1 for _ in self.nodes.bodies(read.unit.body)) if has_code else 0
        newlines = read.text.text.count("\n")
        member = Member(
            read.op.name,
            read.unit,
            read.unit,
            read.defines,
            read.callees,
            newlines,
            regions,
            body.ops,
            keys=read.keys,
        )
        return Journey(self.engine, member, read.lines(), read.locations, read.op)

    def _resume(self, member: Member) -> Journey:
        assert member.after and member.lines
        locations = self.nodes.locations(Unit(*member.after).locations)[0]
        return Journey(self.engine, member, self.nodes.get(member.lines, "lines")[1], locations, None)

    def _spend(self, steps: int) -> None:
        if self.steps_left is not None:
            self.steps_left -= steps

    def _rewrite_error(self, position: int, message: str, line: int) -> Error:
        spans, data = self.layout.pieces[position].spans, self.source.data
        offset = spans[0][0] if spans else 0
        for _ in range(line):
            offset = data.find(b"\n", offset) + 1
        while data[offset : offset + 1] in (b" ", b"\t"):
            offset += 1
        return RewriteError(str(self.source.error(message, offset)))
