"""The `// RUN:` commands of MLIR's own tests. IRSTORE_RUN_STRIDE=1 takes all, and -s prints how each went."""

import json
import re
import shlex
import subprocess
from collections import Counter
from pathlib import Path

from support import COMMAND, amount, corpus, tool


def commands():
    for path in sorted(corpus("upstream").rglob("*.mlir")):
        lines = "\n".join(re.findall(r"// *RUN: *(.*)", path.read_text(errors="replace"))).replace("\\\n", " ")
        for line in lines.splitlines():
            words = shlex.split(
                re.sub(r" 2>&1| \d?> *\S+", "", re.split(r"\s\|\s|\|(?= *(?:FileCheck|mlir-opt))", line)[0])
            )
            if words[:1] == ["mlir-opt"] and "%s" in words and not any("%" in word for word in words if word != "%s"):
                yield [tool("mlir-opt-22"), *(str(path) if word == "%s" else word for word in words[1:] if word != "<")]


def outcome(command, timeout=None):
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=timeout)
    return done.returncode, done.stdout, done.stderr


def test_the_same_bytes_and_status_on_an_empty_store_and_a_full_one():
    modes, different = Counter(), []
    for command in list(commands())[:: amount("RUN_STRIDE", 25)]:
        try:
            expected = outcome(command, timeout=10)
        except subprocess.TimeoutExpired:
            modes["the plain tool hangs"] += 1
            continue
        ours = [outcome([*COMMAND, "exec", "--stats-json", "stats.json", "--", *command]) for _ in range(2)]
        if ours == [expected] * 2:
            modes[json.loads(Path("stats.json").read_text())["mode"]] += 1
        elif any(outcome(command) != expected for _ in range(500)):  # some differ once in dozens of runs
            modes["the plain tool varies"] += 1
        else:
            different.append(command)
    print(dict(modes))
    assert different == []
    assert modes["cached whole"]
