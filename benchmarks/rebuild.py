"""`irstore run` on the zoo, beside `mlir-opt`'s canonicalizer."""

import filecmp
import json

from harness import CANONICALIZE, IRSTORE, MLIR_OPT, Bench, against, edit_median_function, peak_megabytes, row, seconds

TEN_LINES = """\
func.func @first(%input: memref<4xf32>) -> f32 {
  %zero = arith.constant 0 : index
  %scratch = memref.alloc() : memref<4xf32>
  %copy = bufferization.clone %input : memref<4xf32> to memref<4xf32>
  %element = memref.load %copy[%zero] : memref<4xf32>
  %twice = arith.addf %element, %element : f32
  memref.dealloc %copy : memref<4xf32>
  memref.dealloc %scratch : memref<4xf32>
  return %twice : f32
}
"""


def measure(bench: Bench) -> None:
    zoo, out, stats = bench.model("zoo.dealloc"), bench.folder / "out.mlir", bench.folder / "stats.json"
    small = bench.write("small.mlir", TEN_LINES)
    text = zoo.read_text()

    def one_round(number: int) -> dict[str, float]:
        store = bench.new_store()
        run = (IRSTORE, "run", "--db", store, "-o", out)
        figures = {"peer": seconds(MLIR_OPT, CANONICALIZE, zoo, "-o", out), "empty": seconds(*run, zoo)}
        out.unlink()
        figures["unchanged"] = seconds(*run, zoo)
        edited, name = edit_median_function(text, number)
        path, size = bench.write("edited.mlir", edited), store.stat().st_size
        figures["edited"] = seconds(*run, path, "--stats-json", stats)
        figures["growth"] = store.stat().st_size - size
        assert json.loads(stats.read_text())["recomputed"] == [name]
        if number == 0:
            seconds(IRSTORE, "run", "--no-cache", path, "-o", bench.folder / "clean.mlir")
            assert filecmp.cmp(out, bench.folder / "clean.mlir", shallow=False)
        seconds(*run, small)
        return figures | {
            "small": seconds(*run, small),
            "small peer": seconds(MLIR_OPT, CANONICALIZE, small, "-o", out),
        }

    median = bench.medians(one_round)
    row("Unchanged input", against(median["unchanged"], median["peer"]))
    row("One function edited", against(median["edited"], median["peer"]))
    row("Empty store, default pipeline", against(median["empty"], median["peer"]))
    row("A ten-line file, cached", against(median["small"], median["small peer"]))

    ours = peak_megabytes(IRSTORE, "run", "--db", bench.new_store(), zoo, "-o", out)
    peer = peak_megabytes(MLIR_OPT, CANONICALIZE, zoo, "-o", out)
    row("Peak memory, empty store, all processes", f"{ours:.0f} MB, beside {peer:.0f} MB: {ours / peer:.2f} times")

    store = bench.new_store()
    seconds(IRSTORE, "add", "--db", store, zoo)
    seconds(MLIR_OPT, "--strip-debuginfo", "--emit-bytecode", zoo, "-o", out)
    ours, peer = store.stat().st_size / 1e6, out.stat().st_size / 1e6
    row("Store after `add`", f"{ours:.2f} MB, beside {peer:.2f} MB of bytecode: {ours / peer:.2f} times")
    row("Growth of the store per edited run", f"{median['growth'] / 1000:.0f} KB")
