"""Runs programs before and after their pass, and compares what the runs show."""

import itertools
import sqlite3
from bisect import bisect_left
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import irstore

from .generators import generate
from .generators.builder import INDEX_BITS, Program
from .interpreter import InvalidRunError, load_modules, observe

BATCH = 50  # programs in one input; a run of irstore costs far more than a small function does


class Case(NamedTuple):
    program: Program
    expected: dict  # what each valid run shows, by its number


class Difference(NamedTuple):
    program: Program
    reason: str
    after: str = ""

    def __str__(self):
        return f"// {self.program.name}, {self.program.pipeline}: {self.reason}\n{self.program.module}// becomes\n{self.after}"


@dataclass
class Tally:
    programs: int = 0
    runs: int = 0
    fired: Counter = field(default_factory=Counter)  # programs, by rewrite
    differences: list = field(default_factory=list)


def valid_cases(family, seed, count, portable=False):
    """The family's first programs that have a valid run."""
    cases, numbers = [], itertools.count()
    while missing := min(BATCH, count - len(cases)):
        programs = [generate(family, seed, next(numbers), portable) for _ in range(missing)]
        modules = load_modules("".join(each.module for each in programs))
        for program in programs:
            expected = {}
            for run, bits in enumerate(INDEX_BITS):
                try:
                    expected[run] = observe(modules[program.name], program.name, program.inputs[run], bits)
                except InvalidRunError:
                    continue
            if expected:
                cases.append(Case(program, expected))
    return cases


def _disagreement(case, members):
    program = case.program
    for run, expected in case.expected.items():
        try:
            actual = observe(members, program.name, program.inputs[run], INDEX_BITS[run], may_share=False)
        except InvalidRunError as error:
            return f"run {run} is no longer valid: {error}"
        for part, value in expected.items():
            if actual[part] != value:
                return f"run {run} has {part} {actual[part]}, not {value}"
    return None


def _fired(store, run_id, texts):
    """Each rewrite once for each text that it fired in."""
    ends = list(itertools.accumulate(text.count("\n") for text in texts))
    with closing(sqlite3.connect(store.path)) as connection:
        steps = connection.execute("SELECT DISTINCT rewrite, line FROM rewrites WHERE run_id = ?", [run_id]).fetchall()
    return [rewrite for rewrite, _ in {(rewrite, bisect_left(ends, line)) for rewrite, line in steps}]


def _compare_batch(cases, store, tally):
    texts, pipeline = [case.program.module for case in cases], cases[0].program.pipeline
    try:
        result = irstore.run("".join(texts), pipeline, store=store)
        modules = load_modules(result.text)
    except Exception as error:  # a crash, or output that does not verify, is a finding too
        if len(cases) == 1:
            tally.differences.append(Difference(cases[0].program, f"{type(error).__name__}: {error}"))
        else:
            _compare_batch(cases[: len(cases) // 2], store, tally)
            _compare_batch(cases[len(cases) // 2 :], store, tally)
        return
    tally.fired.update(_fired(store, result.run_id, texts))
    for case in cases:
        if reason := _disagreement(case, modules[case.program.name]):
            tally.differences.append(Difference(case.program, reason, irstore.run(case.program.module, pipeline).text))


def compare(cases, store, tally=None):
    tally = tally or Tally()
    tally.programs += len(cases)
    tally.runs += sum(len(case.expected) for case in cases)
    for pipeline in sorted({case.program.pipeline for case in cases}):
        same = [case for case in cases if case.program.pipeline == pipeline]
        for start in range(0, len(same), BATCH):
            _compare_batch(same[start : start + BATCH], store, tally)
    return tally
