"""Run a past run's passes again on one function, to see each step. Rewriting is deterministic."""

import copy
import difflib
import json
from collections import Counter
from collections.abc import Iterator, Sequence

from .. import api
from ..errors import Error, UsageError
from ..ir.graph import Operation, Value
from ..module import Module
from ..runner.build import Build, Phase
from ..runner.cache import Cache
from ..runner.engine import Engine
from ..runner.inputs import StoredInput
from ..runner.members import Journey
from ..runner.memo import Memo
from ..runner.pipeline import CORE, Pipeline, Stage
from ..runner.settings import Settings
from ..store.decoding import decode_whole
from ..store.encoding import encode_function
from ..store.nodes import Nodes
from ..syntax.limits import allow_deep_recursion
from ..syntax.printer import Printer
from .runs import Record, find_run, records

_MARK = "\1"


def pipeline_of(run: Record, load: Sequence[str]) -> Pipeline:
    if run["command"] != "run":
        raise Error(f"run {run['id']} is a call of another tool, which does not tell its rewrites")
    try:
        pipeline = Pipeline(run["pipeline"], load)
    except UsageError as error:
        raise Error(f"to replay run {run['id']}, give its passes with --load: {error}") from None
    then = json.loads(run["code"])
    if changed := [name for name, code in pipeline.code.items() if not code.hex().startswith(then[name])]:
        what = "irstore itself" if CORE in changed else f"the code of pass {', '.join(changed)}"
        raise Error(f"{what} has changed since run {run['id']}, so its steps cannot be replayed; run it again")
    return pipeline


def state_after(store: api.Store, name: str, module: str | None, run_id: int | None, load: Sequence[str]) -> Module:
    """Within `default`, its passes run once each, in order, up to that one."""
    given = store.module(module) if module else None
    if given and run_id is None:
        query = "SELECT max(id) AS id FROM run_log WHERE command = 'run' AND ? IN (input_hash, output_hash)"
        run_id = records(store.database, query, [given.hash])[0]["id"]
    if given and run_id is None:
        pipeline = Pipeline("default", load)
    else:
        run = find_run(store.database, run_id)
        pipeline, given = pipeline_of(run, load), store.module(run["input_hash"])
    earlier: list[str] = []
    for stage in pipeline.stages:
        names = [each.name for each in stage.passes]
        if name == stage.name or name in names:
            earlier += [stage.name] if name == stage.name else map(str, stage.passes[: names.index(name) + 1])
            return api.run(given, ",".join(earlier), load=load).module
        earlier.append(stage.name)
    raise UsageError(f"the pipeline {pipeline.text} has no pass '{name}'")


class Replay:
    """Of the function at one position of a run."""

    def __init__(self, store: api.Store, run: Record, position: int, load: Sequence[str]) -> None:
        allow_deep_recursion()
        pipeline, cache = pipeline_of(run, load), Cache(store.database)
        self.nodes = Nodes(cache.session())
        self.position = position
        input = StoredInput(self.nodes, store.module(run["input_hash"]).digest)
        self._build = Build(input, self.nodes, pipeline, cache, Settings())
        self._journey = self._build.journey(position, self._build.input.read(position, self._build.memo)())
        self._journey.engine = Engine(
            pipeline, self.nodes, Memo(self.nodes.session, input.world.answer, False), input.world
        )

    def patches(self, steps: range) -> Iterator[tuple[int, list[str]]]:
        """For each of these steps, counted from 1, a unified diff."""
        before: tuple[int, list[str]] = -1, []
        for stage, journey in self._stages():
            whole = _advanced(journey, stage, None)
            for step in range(max(steps.start, len(journey.steps) + 1), min(steps.stop, len(whole.steps) + 1)):
                old = before[1] if before[0] == step - 1 else self._lines(_advanced(journey, stage, step - 1))
                before = step, self._lines(_advanced(journey, stage, step))
                yield step, list(difflib.unified_diff(old, before[1], lineterm="", n=2))[2:]

    def blame(self, step_count: int) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
        """The output's lines, each with the step that made its op; and the input's ops that are gone, likewise."""
        original = copy.copy(self._journey)
        for _ in self._stages(step_count):
            pass
        journey = self._journey
        labels = [f"{number} {step[1]}" for number, step in enumerate(journey.steps, 1)]
        made = [
            (labels[~origin] if origin is not None and origin < 0 else "", line)
            for origin, line in self._marked(journey)
        ]
        last_step = {step[4]: label for step, label in zip(journey.steps, labels, strict=True)}
        kept = set(journey.origins)
        erased = [
            (last_step.get(origin, "with another op"), line.strip())
            for origin, line in self._marked(original)
            if origin is not None and origin not in kept
        ]
        return made, erased

    def _stages(self, limit: int | None = None) -> Iterator[tuple[Stage, Journey]]:
        """Each stage, with the function as it stands before it. The other members follow only if it needs them."""
        build, groups = self._build, self._build.stage_groups()
        for index, stages in enumerate(groups):
            if index:
                build.run_phase(Phase(groups[index - 1], index == 1, False))
                build.before_phase(stages[0])
            build.input.world.scope = build.input.layout.scopes[self.position]
            for stage in stages:
                yield stage, self._journey
                self._journey = _advanced(self._journey, stage, limit)

    def _named(self, journey: Journey) -> tuple[bytes, list[Operation]]:
        """Values are named after where they came from, so that a step changes only the lines that it touches."""
        root = decode_whole(journey.unit.body, self.nodes)
        ops, made = [root, *root.walk()], Counter[int]()

        def name(position: int) -> str:
            origin = journey.origins[position]
            made[origin] += 1
            return f"%v{origin}" if origin >= 0 else f"%step{~origin + 1}" + f"_{made[origin]}" * (made[origin] > 1)

        for op in ops:
            arguments: list[Value] = [each for region in op.regions for each in region.bound]
            for value in arguments + [
                each for region in op.regions for block in region.blocks for each in block.arguments
            ]:
                value.name = value.name or name(value.origin)
            stem = name(op.origin) if op.results and op.results[0].name is None else None
            for index, value in enumerate(op.results if stem else ()):
                value.name = f"{stem}#{index}" if len(op.results) > 1 else stem
        return encode_function(root, self.nodes)[0], ops

    def _lines(self, journey: Journey) -> list[str]:
        return Printer(self.nodes.body).function(self._named(journey)[0], journey.unit.symbol, [], 0).splitlines()

    def _marked(self, journey: Journey) -> list[tuple[int | None, str]]:
        """Each line, with the origin of the op that starts on it. The marks are printed in place of locations."""
        digest, ops = self._named(journey)
        marks = [""] * len(journey.origins)
        for op in ops:
            marks[op.origin] = f"{_MARK}{journey.origins[op.origin]}"
        lines: list[tuple[int | None, str]] = []
        opened: dict[int, int] = {}  # by indentation: the line on which the latest op started
        for line in Printer(self.nodes.body).function(digest, journey.unit.symbol, marks, 0).splitlines():
            text, _, origin = line.partition(" " + _MARK)
            indent = len(text) - len(text.lstrip())
            if not text.lstrip().startswith(("}", "^")):
                opened[indent] = len(lines)
            lines.append((None, text))
            if origin:
                start = opened.get(indent, len(lines) - 1)
                lines[start] = int(origin), lines[start][1]
        return lines


def _advanced(journey: Journey, stage: Stage, limit: int | None) -> Journey:
    after = copy.copy(journey)
    after.steps, after.keys = list(journey.steps), []
    after.run(stage, limit)
    return after
