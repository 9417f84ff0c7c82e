"""Random edits in sequence, against one store. IRSTORE_EDITS sets how many."""

import random

import pytest
from runner.edits import Model
from support import amount

from irstore import run
from irstore.runner.engine import Engine
from irstore.runner.world import World
from irstore.store.hashing import key_of


def check_edits(store, count, seed):
    model = Model(random.Random(seed))
    run(model.text(), model.pipeline(), store=store, passes=model.passes())
    kinds = set()
    for _ in range(count):
        kind, expected = model.edit()
        kinds.add(kind)

        warm = run(model.text(), model.pipeline(), store=store, passes=model.passes())

        assert warm.text == run(model.text(), model.pipeline(), passes=model.passes()).text, kind
        numbers = {each.name: each.number for each in model.functions}
        assert {numbers[name] for name in warm.recomputed} == {each.number for each in expected}, kind
    return kinds


def test_edits_recompute_what_they_must_and_no_more(store):
    kinds = check_edits(store, amount("EDITS", 150), seed=1)
    assert len(kinds) == 17


def without_answers(kind):
    answer = World.answer
    return World, "answer", lambda self, asked, name: True if asked == kind else answer(self, asked, name)


@pytest.mark.parametrize(
    "sabotage",
    [
        without_answers("alias"),
        (Engine, "function_key", lambda self, stage, unit: key_of(stage.key, unit.body)),
        (Engine, "function_key", lambda self, stage, unit: key_of(stage.name, unit.body, unit.definitions)),
        (World, "answer", lambda self, kind, name, answer=World.answer: (answer(self, kind, name) or [0])[:1] * 3 if kind == "symbol" and name in self.scope.symbols else answer(self, kind, name)),
    ],
    ids=["aliases", "resources", "the code of a pass", "whether a global is written"],
)  # fmt: skip
def test_the_check_fails_with_a_part_of_the_key_taken_out(store, monkeypatch, sabotage):
    monkeypatch.setattr(*sabotage)
    with pytest.raises(AssertionError, match="_miss_"):
        check_edits(store, 150, seed=1)
