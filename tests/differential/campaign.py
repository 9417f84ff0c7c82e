"""Compare many generated programs before and after their pass.

Exits with 1 on any difference, or if a rewrite fired in too few programs for that to mean much.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

import irstore.passes

import irstore
from differential.comparison import Tally, compare, valid_cases
from differential.generators import FAMILIES


def rewrite_names():
    """Of the built-in passes, so that a new rewrite fails the campaign until a generator reaches it."""
    passes = [importlib.import_module(f"irstore.passes.{name.replace('-', '_')}").PASS for name in irstore.passes.NAMES]
    return [rewrite.name for each in passes for rewrite in each.on_module + each.rewrites]


def campaign(count, seed):
    tally = Tally()
    with tempfile.TemporaryDirectory() as directory, irstore.Store(Path(directory) / "store.db") as store:
        for position, family in enumerate(FAMILIES):
            compare(valid_cases(family, seed, len(range(position, count, len(FAMILIES)))), store, tally)
    return tally


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10000, help="valid programs to compare")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--least", type=int, default=20, help="programs that each rewrite must fire in")
    options = parser.parse_args(arguments)
    tally, names = campaign(options.count, options.seed), rewrite_names()
    for difference in sorted(tally.differences, key=lambda each: len(each.program.text))[:3]:
        print(difference)
    for name in sorted(names, key=lambda name: -tally.fired[name]):
        print(f"{tally.fired[name]:6}  {name}")
    rare = [name for name in names if tally.fired[name] < options.least]
    if rare:
        print(f"fired in fewer than {options.least} programs: {', '.join(rare)}")
    print(f"{tally.programs} programs, {tally.runs} runs, {len(names)} rewrites, {len(tally.differences)} differences")
    return 1 if rare or tally.differences else 0


if __name__ == "__main__":
    sys.exit(main())
