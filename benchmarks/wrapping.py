"""`irstore exec` on the zoo, beside the tool that it wraps."""

import filecmp

from harness import IRSTORE, MLIR_OPT, Bench, against, edit_median_function, row, seconds

PASSES = (
    "canonicalize,buffer-deallocation-simplification,canonicalize,cse,convert-linalg-to-loops,canonicalize,"
    "loop-invariant-code-motion,cse"
)


def measure(bench: Bench) -> None:
    text, ours, theirs = (
        bench.model("zoo.dealloc").read_text(),
        bench.folder / "ours.mlir",
        bench.folder / "theirs.mlir",
    )
    # Every function's dialects are in the key, so the edit must bring no new one: the zoo has cf.assert.
    tool = (MLIR_OPT, f"--pass-pipeline=builtin.module(func.func({PASSES}))", bench.folder / "in.mlir", "-o")

    def one_round(number: int) -> dict[str, float]:
        wrapped, figures = (IRSTORE, "exec", "--db", bench.new_store(), "--", *tool, ours), {}
        for name, input in (("empty", text), ("edited", edit_median_function(text, number)[0])):
            bench.write("in.mlir", input)
            figures[f"{name} peer"], figures[name] = seconds(*tool, theirs), seconds(*wrapped)
            assert filecmp.cmp(ours, theirs, shallow=False)
        return figures

    median = bench.medians(one_round)
    row("`exec`, one function edited", against(median["edited"], median["edited peer"]))
    row("`exec`, empty store", against(median["empty"], median["empty peer"]))
