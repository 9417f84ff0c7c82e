"""Print the CPU time of a first run by one installed irstore over that by another. Linux only.

The two run at once on one core, so both meet the same noise, and a change of 1% shows even on a shared machine.
"""

import argparse
import filecmp
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import ENVIRONMENT


def ratio(before: Path, after: Path, input: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"{folder}/before.mlir", f"{folder}/after.mlir"]
        processes = [
            subprocess.Popen([command, "run", input, "-j", "1", "-o", output, "--db", f"{output}.db"], env=ENVIRONMENT)
            for command, output in zip((before, after), outputs, strict=True)
        ]
        ends = [os.wait4(process.pid, 0) for process in processes]
        if any(status for _, status, _ in ends) or not filecmp.cmp(*outputs, shallow=False):
            raise SystemExit("a run failed, or the two outputs differ")
    old, new = (usage.ru_utime + usage.ru_stime for _, _, usage in ends)
    return new / old


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path, help="the `irstore` command of one environment")
    parser.add_argument("after", type=Path, help="that of the other")
    parser.add_argument("input", type=Path, help="a large MLIR file")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    ratios = [ratio(arguments.before, arguments.after, arguments.input) for _ in range(arguments.rounds)]
    print(f"{statistics.median(ratios):.3f} times its CPU time, from {min(ratios):.3f} to {max(ratios):.3f}")


if __name__ == "__main__":
    main()
