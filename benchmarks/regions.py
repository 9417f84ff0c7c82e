"""Reuse below the function, and through the library."""

import json
import time

from harness import IRSTORE, Bench, against, edit_median_function, row, seconds

import irstore


def loops(count: int, ops: int, edit: int = 0) -> str:
    """One function of loops that all differ. Each has a sum with zero and an unused allocation to rewrite."""
    lines = [
        "func.func @loops(%m: memref<?xi32>, %n: index) {",
        "  %c0 = arith.constant 0 : index",
        "  %c1 = arith.constant 1 : index",
    ]
    for loop in range(count):
        lines += [
            "  scf.for %i = %c0 to %n step %c1 {",
            "    %zero = arith.constant 0 : i32",
            f"    %k = arith.constant {loop + 2 + (1000 * edit if loop == count // 2 else 0)} : i32",
            "    %unused = memref.alloc() : memref<4xf32>",
            "    %x = memref.load %m[%i] : memref<?xi32>",
            "    %v0 = arith.addi %x, %zero : i32",
            *(
                f"    %v{n + 1} = arith.{('muli', 'xori', 'addi')[(n + loop) % 3]} %v{n}, %k : i32"
                for n in range(ops - 6)
            ),
            f"    memref.store %v{ops - 6}, %m[%i] : memref<?xi32>",
            "  }",
        ]
    return "\n".join([*lines, "  return", "}", ""])


def measure(bench: Bench) -> None:
    out, stats = bench.folder / "out.mlir", bench.folder / "stats.json"

    def first_and_edited(first: str, edited: str) -> dict[str, float]:
        run, figures = (IRSTORE, "run", "--db", bench.new_store(), "-o", out, "--stats-json", stats), {}
        seconds(*run, bench.write("in.mlir", ""))  # creating the store is no part of what reuse saves
        for name, text in (("first", first), ("edited", edited)):
            figures[name] = seconds(*run, bench.write("in.mlir", text))
            figures[f"{name} ops"] = json.loads(stats.read_text())["ops_visited"]
        return figures

    bert = bench.model("mobilebert.affine").read_text()
    middle = bert.index("arith.addf", len(bert) // 2)
    for work, texts in {
        "One of 300 loops of 160 ops edited": (loops(300, 160), loops(300, 160, edit=1)),
        "One loop of `mobilebert.affine` edited": (bert, bert[:middle] + bert[middle:].replace("addf", "subf", 1)),
    }.items():
        median = bench.medians(lambda _, texts=texts: first_and_edited(*texts))
        visited = median["edited ops"] / median["first ops"]
        row(
            f"{work}, beside the first run",
            f"{against(median['edited'], median['first'])}; {visited:.1%} of the ops visited",
        )

    zoo = bench.model("zoo.dealloc")

    def through_the_library(number: int) -> dict[str, float]:
        path = bench.new_store()
        first = seconds(IRSTORE, "run", "--db", path, zoo, "-o", out, "--stats-json", stats)
        edited, name = edit_median_function(zoo.read_text(), number)
        text = irstore.read(edited, jobs=2).function(name)
        with irstore.Store(path) as store:
            start = time.perf_counter()
            module = store.module(json.loads(stats.read_text())["input_hash"])
            replaced = module.replace(name, text)
            assert replaced.hash != module.hash
            replacing = time.perf_counter() - start
            irstore.run(module, store=store)
            start = time.perf_counter()
            assert irstore.run(replaced, store=store).recomputed == [name]
            return {"first": first, "replace": replacing, "run": time.perf_counter() - start}

    median = bench.medians(through_the_library)
    for work, name in (
        ("open the zoo, replace a function, get the hash", "replace"),
        ("run the pipeline again", "run"),
    ):
        row(f"In Python: {work}", f"{median[name]:.3f} s: {median[name] / median['first']:.2%} of a first run")
