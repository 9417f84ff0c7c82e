"""`irstore run` on every model, beside the canonicalizer of the compiler that reads it."""

import re
from functools import partial

from harness import CANONICALIZE, IREE_OPT, IRSTORE, MLIR_OPT, Bench, row, seconds

UPSTREAM = ["zoo.dealloc", "zoo.linalg", "mobilebert.affine", "resnet50.debuginfo"]
IREE = ["nets.flow", "nets.executable-sources", "nets.codegen", "llama.flow.debuginfo"]


def edit_middle_function(text: str) -> str:
    headers = list(re.finditer(r"(?m)^( *)(?:func|util)\.func .*\{\n", text))
    header = headers[len(headers) // 2]
    return f'{text[: header.end()]}{header[1]}  "test.edited"() : () -> ()\n{text[header.end() :]}'


def one_round(bench: Bench, name: str, _: int) -> dict[str, float]:
    model, out = bench.model(name), bench.folder / "out.mlir"
    edited = bench.write("edited.mlir", edit_middle_function(model.read_text()))
    peer = [MLIR_OPT, CANONICALIZE] if name in UPSTREAM else [IREE_OPT, "--canonicalize"]
    locations = ["--mlir-print-debuginfo"] if name.endswith("debuginfo") else []
    figures = {"peer": seconds(*peer, *locations, model, "-o", out)}
    run = (IRSTORE, "run", "--db", bench.new_store(), "-o", out)
    for work, path in (("empty", model), ("unchanged", model), ("edited", edited)):
        out.unlink()
        figures[work] = seconds(*run, path)
    return figures


def measure(bench: Bench) -> None:
    if not IREE_OPT:
        raise SystemExit("the models need iree-opt: pip install iree-base-compiler, or set IREE_OPT")
    for name in UPSTREAM + IREE:
        median = bench.medians(partial(one_round, bench, name))
        peer = median.pop("peer")
        ratios = ", ".join(f"{work} {time / peer:.2f}" for work, time in median.items())
        row(f"`{name}`, {bench.model(name).stat().st_size / 1e6:.1f} MB", f"of the peer's {peer:.2f} s: {ratios}")
