"""Reuse below the function and per pass, and the reasons that `explain` gives."""

import json
import re
from pathlib import Path

import pytest
from support import EXAMPLE, cli, function, model, padding, patches_the_reader, rewritten

import irstore
from irstore import run
from irstore.history.runs import explain
from irstore.syntax import printer, reader

ARGUMENTS = "%x: f32, %out: memref<f32>, %n: index"


def loops(*sizes, before=""):
    each = "  scf.for %i = %n to %n step %n {{\n    %dead = memref.alloc() : memref<{}xf32>\n{}  }}\n"
    return function(
        before + "".join(each.format(size, padding(200 + 2 * n)) for n, size in enumerate(sizes)) + "  return",
        ARGUMENTS,
    )


def reasons(store):
    return [(each["symbol"], each["reason"]) for each in explain(store.database)["recomputed"]]


def test_an_edit_in_one_loop_recomputes_that_loop(store):
    first = run(loops(1, 2, 3, 4), store=store)

    warm = run(loops(1, 9, 3, 4), store=store, verify_cache=True)

    assert (first.regions, warm.regions_reused, warm.rewrites) == (5, 3, 4)
    assert warm.ops_visited == 5 + 203
    assert reasons(store) == [("f", "the loop at line 205 changed")]


@patches_the_reader
def test_an_unchanged_loop_is_neither_read_nor_printed(store, monkeypatch):
    run(loops(1, 2, 3, 4), store=store)
    calls = []
    for owner, name in ((reader.Reader, "_blocks"), (printer.Printer, "region")):
        original = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *arguments, name=name, original=original: calls.append(name) or original(*arguments)
        )

    run(loops(1, 2, 3, 4).replace("%p7 = arith.mulf", "%p7 = arith.addf", 1), store=store)

    assert calls == ["_blocks", "_blocks", "region"]  # the function's body, and the one loop


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: loops(1, 2, before="  %p3 = arith.addf %x, %x : f32\n"), "defined twice"),
        (lambda text: text.replace("%x: f32", "%x: f64"), "type f64 as f32"),
    ],
)
def test_a_skipped_loop_is_still_checked_against_its_surroundings(store, edit, message):
    run(loops(1, 2), store=store)
    with pytest.raises(irstore.InputError, match=message):
        run(edit(loops(1, 2)), store=store)


def test_a_skipped_region_is_still_checked_against_the_types_after_it(store):
    branch = f'%r = "scf.if"(%p) ({{\n{padding(200)}    "scf.yield"(%x) : (f32) -> ()\n}}, {{}}) : (i1) -> f32\nreturn'
    text = function(branch, "%p: i1, %x: f32, %out: memref<f32>")
    run(text, store=store)
    with pytest.raises(irstore.InputError, match=r"gives a f32 where the 'scf\.if' around it has a f64"):
        run(text.replace("(i1) -> f32", "(i1) -> f64"), store=store)


def test_a_constant_that_a_loop_needs_goes_to_the_function():
    text = loops(1).replace(
        "%dead = memref.alloc() : memref<1xf32>",
        "%k = arith.constant 2.5 : f32\n    memref.store %k, %out[] : memref<f32>",
    )
    assert rewritten(text).splitlines()[2] == "    %0 = arith.constant 2.5 : f32"


def test_a_new_last_pass_reuses_the_earlier_ones(store):
    run(EXAMPLE, "cleanup-buffer-alloc-view", store=store)
    run(EXAMPLE, "cleanup-buffer-alloc-view,dealloc-canonicalize", store=store)

    with store.database.reading() as connection:
        steps = connection.execute("SELECT DISTINCT pass, cached FROM rewrites WHERE run_id = 2").fetchall()
    assert sorted(steps) == [("cleanup-buffer-alloc-view", 1), ("dealloc-canonicalize", 0)]
    assert reasons(store)[0][1].startswith("the pipeline changed")


def test_an_edit_that_an_early_pass_erases_stops_there(store):
    pipeline = "cleanup-buffer-alloc-view,bufferization-canonicalize"
    run(EXAMPLE, pipeline, store=store)
    run(EXAMPLE.replace("alloc() : memref<4xf32>", "alloc() : memref<9xf32>"), pipeline, store=store)

    with store.database.reading() as connection:
        assert connection.execute("SELECT pass FROM pass_times WHERE run = 2").fetchall() == [
            ("cleanup-buffer-alloc-view",)
        ]


READER = "#tag = 1 : i32\nutil.global private @k = 1 : i32\n" + function(
    "%x = util.global.load @k : i32\nsome.op %x {tag = #tag}\nreturn", name="g"
)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("@k = 1", "@k = 2", "reads @k, whose value changed"),
        ("private @k", "private mutable @k", "reads @k, which is now mutable"),
        ("private @k", "private @other", "reads @k, which no longer exists"),
        ("func.func", "some.writer {to = @k}\nfunc.func", "reads @k, which is now written"),
        ("#tag = 1", "#tag = 2", "uses the alias #tag, whose value changed"),
        ("some.op", "some.other", "its body changed"),
    ],
)
def test_each_miss_has_its_reason(store, old, new, reason):
    run(READER, "flow-canonicalize", store=store)
    assert reasons(store) == [("g", "the store had no earlier run")]
    run(READER.replace(old, new), "flow-canonicalize", store=store)
    assert reasons(store) == [("g", reason)]


def test_explain_names_the_pass_whose_code_changed():
    source = "from irstore.rewrite import *\nfrom irstore.ir.graph import Operation\n@rewrite\ndef nothing(op: Operation, rw): {}\nPASS = Pass('mine', [nothing])"
    for body in ("pass", "return"):
        Path("mine.py").write_text(source.format(body))
        cli("run", "-", "--load", "mine.py", "-p", "default,mine", input=EXAMPLE)

    assert cli("explain").stdout.splitlines()[1:] == [
        f"@{name}: the code of pass mine changed" for name in ("first_element", "release")
    ]
    assert json.loads(cli("explain", "1", "--json").stdout)["recomputed"][0]["cause"] == "first-run"


def test_an_edit_to_one_executable_recomputes_its_function(store):
    text = model("nets.executable-sources")
    run(text, store=store)
    edited = text.replace(
        "%c196608 = arith.constant 196608 : index\n          %c589824",
        "%c196608 = arith.constant 64 : index\n          %c589824",
        1,
    )

    assert run(edited, store=store, verify_cache=True).recomputed == ["mobilebert_dispatch_1_slow_memcpy"]


def test_shifted_line_numbers_recompute_nothing(store):
    text = model("resnet50.debuginfo")
    first = run(text, store=store)

    warm = run(re.sub(r'":(\d+):', lambda match: f'":{int(match[1]) + 7}:', text), store=store, verify_cache=True)

    assert warm.recomputed == []
    assert warm.text == re.sub(r'":(\d+):', lambda match: f'":{int(match[1]) + 7}:', first.text)


def test_a_function_is_loaded_replaced_and_run_without_the_rest(store):
    store.add(EXAMPLE, "example")
    module = store.module("example")
    run(module, store=store)

    edited = module.replace("release", module.function("release").replace("false", "true"))
    result = run(edited, store=store, verify_cache=True)

    text = EXAMPLE.replace("constant false", "constant true")
    assert module.symbols() == ["first_element", "release"]
    assert [op.name for op in module.load("release").walk()] == ["arith.constant", "bufferization.dealloc", "return"]
    assert (edited.hash, result.text, result.recomputed) == (irstore.read(text).hash, rewritten(text), ["release"])
    assert store.show(result.input_hash) == edited.text
    assert "clone" not in result.module.function("first_element")


def test_a_nested_symbol_is_named_by_its_path():
    module = irstore.read(f"module @a {{\n{loops(1)}}}\nmodule @b {{\n{function('return')}}}")
    assert module.symbols() == ["a::f", "b::f"]
    assert len(module.load("a::f").walk()) == 203
    with pytest.raises(irstore.Error, match="could be a::f or b::f"):
        module.function("f")
