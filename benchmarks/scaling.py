"""Ten times the work, on each axis: how many times the time and the memory?"""

import random
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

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


def writable(count: int) -> str:
    """Each buffer is behind a writable tensor, and those all flow into one chain of ops."""
    lines = [
        f"%a§ = memref.alloc() : {BUFFER}",
        f"%w§ = bufferization.to_tensor %a§ restrict writable : {BUFFER} to {TENSOR}",
        f"%c§ = bufferization.clone %a§ : {BUFFER} to {BUFFER}",
        f"%v§ = memref.load %c§[%i] : {BUFFER}",
        f"memref.dealloc %c§ : {BUFFER}",
        f"%u§ = tensor.insert %v§ into %w§[%i] : {TENSOR}",
    ]
    count //= len(lines) + 1
    sums = [f"%s{number + 1} = arith.addf %s{number}, %u{number} : {TENSOR}" for number in range(count)]
    return function([*each(count, *lines), f"%s0 = arith.negf %t : {TENSOR}", *sums, f"test.use %s{count}"])


def stores(count: int) -> str:
    """Each store is far from its load, with stores to another global in between."""
    count //= 3
    lines = each(count, "%v§ = util.global.load @g : f32") + each(count, "util.global.store %x, @h : f32")
    declared = "util.global private mutable @g : f32\nutil.global private mutable @h : f32\n"
    return declared + function(lines + each(count, "util.global.store %v§, @g : f32"))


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
    "Ops in one block, with writable tensors": (writable, 10_000),
    "Entries in one `dealloc`": (entries, 10_000),
    "Uses of one value": (uses, 10_000),
    "Bytes of a constant": (constant, 50_000_000),
    "Bytes of a resource": (resource, 50_000_000),
}
RUNS = 1000

Case = tuple[Path, Callable[[], object]]  # an input, and what makes its store


def measure(bench: Bench) -> None:
    for work, (make, count) in AXES.items():
        small, big = bench.write("small.mlir", make(count)), bench.write("big.mlir", make(10 * count))
        report(bench, work, count, (small, bench.new_store), (big, bench.new_store))

    path, input, cases = bench.new_store(), bench.write("in.mlir", function(['cf.assert %p, "edited"'])), []
    for first, last in ((0, RUNS), (RUNS, 10 * RUNS)):
        with irstore.Store(path) as store:
            for number in range(first, last):
                irstore.run(function([f'cf.assert %p, "{number}"']), store=store, path=str(input))
        filled = shutil.copy(path, bench.folder / f"{last}.db")
        cases.append((input, partial(shutil.copy, filled, bench.folder / "copy.db")))
    report(bench, "Runs in the store, for one more", RUNS, *cases)


def report(bench: Bench, work: str, count: int, small: Case, big: Case) -> None:
    def cost(figure: Callable[..., float]) -> dict[str, float]:
        out, cases = bench.folder / "out.mlir", {"small": small, "big": big}.items()
        return {size: figure(IRSTORE, "run", input, "-o", out, "--db", store()) for size, (input, store) in cases}

    time, memory = bench.medians(lambda _: cost(seconds)), cost(peak_megabytes)
    row(
        f"{work}: {count:,}, then {10 * count:,}",
        f"{time['big'] / time['small']:.1f} times the time ({time['big']:.2f} s),"
        f" {memory['big'] / memory['small']:.1f} times the memory ({memory['big']:.0f} MB)",
    )
