"""Ten times the work, on each axis: how many times the time and the memory?"""

import random
import shutil
from collections.abc import Callable, Iterable
from functools import partial

from harness import IRSTORE, Bench, peak_megabytes, row, seconds

import irstore

BUFFER, TENSOR = "memref<4xf32>", "tensor<4xf32>"


def function(lines: Iterable[str], name: str = "f") -> str:
    header = f"func.func @{name}(%m: {BUFFER}, %t: {TENSOR}, %i: index, %x: f32, %p: i1) {{"
    return "\n  ".join([header, *lines, "return\n}\n"])


def each(count: int, *lines: str) -> list[str]:
    """The lines so many times, with `§` numbered."""
    return [line.replace("§", str(number)) for number in range(count) for line in lines]


def functions(count: int) -> str:
    lines = ["%k = arith.constant § : index", f"%a = memref.alloc() : {BUFFER}", f"memref.store %x, %m[%k] : {BUFFER}"]
    return "".join(each(count, function(lines, "f§")))


def block(count: int) -> str:
    """Each clone is far from its dealloc, with writes to other buffers in between."""
    count //= 5
    return function(
        each(count, f"%a§ = memref.alloc() : {BUFFER}", f"%c§ = bufferization.clone %m : {BUFFER} to {BUFFER}")
        + each(count, f"%v§ = memref.load %c§[%i] : {BUFFER}", f"memref.store %v§, %a§[%i] : {BUFFER}")
        + each(count, f"memref.dealloc %c§ : {BUFFER}")
    )


def entries(count: int) -> str:
    """Some are listed twice, some are never freed, and some are never used."""
    count //= 4
    lines = each(
        count,
        f"%a§ = bufferization.clone %m : {BUFFER} to {BUFFER}",
        f"%b§ = memref.alloc() : {BUFFER}",
        f"memref.store %x, %a§[%i] : {BUFFER}",
        "%no§ = arith.constant false",
    )
    memrefs, conditions = ", ".join(each(count, "%a§, %a§, %b§, %m")), ", ".join(each(count, "%p, %no§, %p, %no§"))
    return function(
        [*lines, f"bufferization.dealloc ({memrefs} : {', '.join([BUFFER] * 4 * count)}) if ({conditions})"]
    )


def uses(count: int) -> str:
    """Each load becomes a read of the tensor, if nothing before it wrote the buffer."""
    lines = each(count, f"%v§ = memref.load %b[%i] : {BUFFER}", "%s§ = arith.cmpf oeq, %v§, %x : f32")
    checks = each(count, 'cf.assert %s§, ""')
    return function([f"%b = bufferization.to_buffer %t : {TENSOR} to {BUFFER}", *lines, *checks])


def constant(size: int) -> str:
    type = f"tensor<{size // 2}xi8>"
    return function([f'%k = arith.constant dense<"0x{_digits(size)}"> : {type}', f'"test.use"(%k) : ({type}) -> ()'])


def resource(size: int) -> str:
    type = f"tensor<{size // 2}xi8>"
    text = function([f"%k = arith.constant dense_resource<blob> : {type}", f'"test.use"(%k) : ({type}) -> ()'])
    return text + f'{{-# dialect_resources: {{ builtin: {{ blob: "0x01000000{_digits(size)}" }} }} #-}}\n'


def _digits(size: int) -> str:
    return "".join(random.Random(seed).randbytes(size // 20).hex() for seed in range(10))


AXES: dict[str, tuple[Callable[[int], str], int]] = {
    "Functions in a module": (functions, 2000),
    "Ops in one block": (block, 20_000),
    "Entries in one `dealloc`": (entries, 10_000),
    "Uses of one value": (uses, 10_000),
    "Bytes of a constant": (constant, 50_000_000),
    "Bytes of a resource": (resource, 50_000_000),
}
RUNS = 1000


def measure(bench: Bench) -> None:
    out = bench.folder / "out.mlir"

    def cost(text: str, store: Callable[[], object]) -> dict[str, float]:
        run = (IRSTORE, "run", bench.write("in.mlir", text), "-o", out, "--db")
        time = bench.medians(lambda _: {"time": seconds(*run, store())})
        return time | {"memory": peak_megabytes(*run, store())}

    for work, (make, count) in AXES.items():
        report(work, count, *(cost(make(each), bench.new_store) for each in (count, 10 * count)))

    path, costs = bench.new_store(), []
    for first, last in ((0, RUNS), (RUNS, 10 * RUNS)):
        with irstore.Store(path) as store:
            for number in range(first, last):
                irstore.run(function([f'cf.assert %p, "{number}"']), store=store, path=str(bench.folder / "in.mlir"))
        copy = partial(shutil.copy, path, bench.folder / "copy.db")
        costs.append(cost(function(['cf.assert %p, "edited"']), copy))
    report("Runs in the store, for one more", RUNS, *costs)


def report(work: str, count: int, small: dict[str, float], big: dict[str, float]) -> None:
    row(
        f"{work}: {count:,}, then {10 * count:,}",
        f"{big['time'] / small['time']:.1f} times the time ({big['time']:.2f} s),"
        f" {big['memory'] / small['memory']:.1f} times the memory ({big['memory']:.0f} MB)",
    )
