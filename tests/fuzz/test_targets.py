import random

import pytest
from fuzz.targets import TARGETS, mutated
from support import amount


@pytest.mark.parametrize("name", TARGETS)
def test_mutated_seeds_raise_only_errors_written_for_users(name):
    target, seeds = TARGETS[name]
    rng, crashes = random.Random(name), {}
    for _ in range(amount("MUTATIONS", 1000)):
        data = mutated(rng.choice([rng.choice(seeds), seeds[-1]]), rng)
        try:
            target(data)
        except Exception as error:
            crashes[repr(error)[:60]] = data
    assert crashes == {}
