"""Through the command line, as declarations last for the life of a process."""

import json
import os
from functools import partial
from pathlib import Path

import pytest
from support import EXAMPLE, cli, function, functions, printed, rows

import irstore
from irstore.dialects import arith
from irstore.ir.attributes import Constant
from irstore.rewrite import Pass, rewrite

HEADER = """
from irstore.dialects import arith, memref
from irstore.ir.attributes import Constant
from irstore.rewrite import Pass, Rewriter, rewrite
"""
RAISE_TO = f"""{HEADER}from limits import FLOOR

@rewrite
def raise_to_floor(op: arith.Constant, rw: Rewriter):
    floor = FLOOR + int(rw.options["extra"])
    if rw.integer_of(op.result) < floor:
        rw.replace(op, rw.constant(Constant.of_integer(floor, "i32")))

PASS = Pass("mine", [raise_to_floor], options={{"extra": "0"}})
"""
TEXT = function("  %k = arith.constant 1 : i32\n  return %k : i32", results="i32")


def run_mine(source, pipeline="mine", text=TEXT, *flags):
    Path("mine.py").write_text(source)
    Path("in.mlir").write_text(text)
    return cli("run", "in.mlir", "--load", "mine.py", "-p", pipeline, "--stats-json", "stats.json", *flags)


def recomputed():
    return json.loads(Path("stats.json").read_text())["recomputed"]


def test_results_follow_the_file_its_imports_and_its_options():
    Path("limits.py").write_text("FLOOR = 5")
    assert "constant 5" in run_mine(RAISE_TO).stdout
    assert ("constant 5" in run_mine(RAISE_TO).stdout, recomputed()) == (True, [])
    assert "constant 7" in run_mine(RAISE_TO, "mine{extra=2}").stdout
    assert "constant 10" in run_mine(RAISE_TO.replace("FLOOR +", "2 * FLOOR +")).stdout
    Path("limits.py").write_text("FLOOR = 60")
    assert "constant 60" in run_mine(RAISE_TO).stdout


def test_a_pass_in_another_folder_has_the_same_key():
    source = f"""{HEADER}from irstore.ir.checks import same_as
from irstore.ir.declare import Op, operand, result

class Twice(Op, name="toy.twice"):
    value = operand()
    result = result(type=same_as(value))

@rewrite
def drop(op: Twice, rw: Rewriter):
    rw.replace(op, op.value)

PASS = Pass("mine", [drop])
"""
    run_mine(source)
    assert recomputed() == ["f"]
    os.renames("mine.py", "moved/other.py")
    cli("run", "in.mlir", "--load", "moved/other.py", "-p", "mine", "--stats-json", "stats.json", check=True)
    assert recomputed() == []


def test_a_rewrite_that_fails_on_one_split_stops_no_other():
    source = f"{HEADER}@rewrite\ndef broken(op: arith.Constant, rw):\n    1 / 0\nPASS = Pass('mine', [broken])"
    done = run_mine(source, "mine", TEXT + "// -----\nfunc.func private @other()\n", "--split-input-file")
    assert (done.returncode, "@other" in done.stdout, "ZeroDivisionError" in done.stderr) == (1, True, True)


def test_declaring_an_op_changes_what_the_built_in_passes_may_do():
    text = function("  %r = toy.answer : i32\n  return")
    declaration = 'from irstore.ir.declare import *\nclass Answer(Op, name="toy.answer"):\n  result = result()\n  syntax = ": type($result)"\n'
    assert "toy.answer" in run_mine("", "default", text).stdout
    assert "toy.answer" not in run_mine(declaration, "default", text).stdout
    assert "toy.answer" in run_mine(declaration + "  effects = 2\n", "default", text).stdout


@pytest.mark.parametrize(
    ("body", "flags", "message"),
    [
        ("1 / 0", [], "the rewrite broken of the pass mine raised ZeroDivisionError"),
        ("rw.replace(op, rw.rebuild(op))", [], "the rewrite broken of the pass mine never settles"),
        ("rw.erase(op)", [], "its results are still used"),
    ],
)
def test_a_broken_rewrite_is_named_with_its_op(body, flags, message):
    done = run_mine(
        f"{HEADER}@rewrite\ndef broken(op: arith.Constant, rw):\n    {body}\nPASS = Pass('mine', [broken])",
        "mine",
        TEXT,
        *flags,
    )

    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("in.mlir:2:3: error: on this 'arith.constant' op")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_verify_each_names_the_pass_that_made_invalid_ir():
    source = f"{HEADER}@rewrite\ndef retype(op: arith.Constant, rw):\n    if op.result.type == 'i32': rw.replace(op, rw.index(1))\nPASS = Pass('mine', [retype])"
    done = run_mine(source, "mine", TEXT, "--verify-each")
    assert done.returncode == 1
    assert "in.mlir:3:3: error: after the pass mine, this 'return' op uses a value of type index as i32" in done.stderr


def test_a_file_that_does_not_load_gets_its_line():
    assert "cannot load mine.py:2: NameError" in run_mine("\nnonsense").stderr


def test_an_entry_point_provides_a_pass(tmp_path):
    Path("limits.py").write_text("FLOOR = 5")
    Path("toy_passes.py").write_text(RAISE_TO)
    Path("toy-1.dist-info").mkdir()
    Path("toy-1.dist-info/METADATA").write_text("Name: toy\nVersion: 1\n")
    Path("toy-1.dist-info/entry_points.txt").write_text("[irstore.passes]\nmine = toy_passes:PASS\n")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}

    assert "constant 5" in cli("run", "-", "-p", "mine", input=TEXT, env=environment).stdout
    assert "raise-to-floor" in cli("passes", env=environment).stdout


def test_a_pass_made_in_this_process_is_keyed_by_what_it_closes_over(store):
    def setting_to(value):
        @rewrite
        def set_value(op: arith.Constant, rw):
            if op.result.type == "i32" and rw.integer_of(op.result) != value:
                rw.replace(op, rw.constant(Constant.of_integer(value, "i32")))

        return [Pass("mine", [set_value])]

    for value in (3, 4):
        assert f"constant {value}" in irstore.run(TEXT + EXAMPLE, "mine", store=store, passes=setting_to(value)).text


def setting(value, imports=""):
    """A rewrite that gives each constant the value of this expression."""
    return f"""{HEADER}{imports}
def make(given=None):
    @rewrite
    def set_value(op: arith.Constant, rw):
        {value}
        if rw.integer_of(op.result) != value:
            rw.replace(op, rw.constant(Constant.of_integer(value, "i32")))
    return set_value
"""


USES_RULES = HEADER + "from pack.rules import make\nPASS = Pass('mine', [make()])"
# Files, of which one has the value as `§`.
PLACES = {
    "the loaded file alone": {"mine.py": USES_RULES.replace("make()", "make(iter([§]).__next__().__int__)"), "pack/rules.py": setting("value = given()")},
    "a relative import": {"pack/rules.py": setting("value = get()", "from .numbers import get"), "pack/numbers.py": "get = (§).__int__"},
    "an import in the rewrite": {"pack/rules.py": setting("from late import value"), "late.py": "from later import value", "later.py": "value = §"},
    "a relative import in the rewrite": {"pack/rules.py": setting("from .late import value"), "pack/late.py": "value = §"},
    "a package imported in the rewrite": {"pack/rules.py": setting("from late.inner import value"), "late/inner.py": "value = §"},
}  # fmt: skip


@pytest.mark.parametrize("files", PLACES.values(), ids=PLACES)
def test_an_edit_anywhere_in_a_passs_code_is_seen(files, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    for value, expected in (("5", ["f"]), ("5", []), ("60", ["f"])):
        for name, source in ({"mine.py": USES_RULES} | files).items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(source.replace("§", value))
        flags = ["--load", "mine.py", "-p", "mine", "--stats-json", "stats.json"]
        assert f"constant {value} " in cli("run", "-", *flags, input=TEXT, env=environment).stdout
        assert recomputed() == expected


class Box:
    def __init__(self, value):
        self.value = value


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda value: [value], max),
        (lambda value: {value}, max),
        (lambda value: {"key": [value]}, lambda held: held["key"][0]),
        (lambda value: partial(int, value), lambda held: held()),
        (Box, lambda held: held.value),
    ],
)
def test_a_pass_made_in_this_process_is_keyed_by_what_its_values_hold(store, wrap, unwrap):
    def setting_to(held):
        @rewrite
        def set_value(op: arith.Constant, rw):
            if rw.integer_of(op.result) != unwrap(held):
                rw.replace(op, rw.constant(Constant.of_integer(unwrap(held), "i32")))

        return [Pass("mine", [set_value])]

    for value in (3, 4):
        assert f"constant {value}" in irstore.run(TEXT, "mine", store=store, passes=setting_to(wrap(value))).text


def test_a_type_rule_can_look_at_a_later_field_that_is_absent(tmp_path):
    (tmp_path / "ops.py").write_text(
        'from irstore.ir.declare import *\nclass Pair(Op, name="toy.pair"):\n'
        '  first = operand(type=lambda form: "i32" if form.slots["rest"] else "i64")\n'
        '  rest = operand_list(type="i32")\n  syntax = "$first [? ( $rest ) ?]"\n'
    )
    done = [
        cli(
            "run",
            "-",
            "--no-cache",
            "--load",
            tmp_path / "ops.py",
            input=function("toy.pair %x\nreturn", f"%x: {type}"),
        )
        for type in ("i64", "i32")
    ]

    assert done[0].returncode == 0, done[0].stderr
    assert "uses a value of type i32 as i64" in done[1].stderr


def test_what_a_failed_split_computed_is_stored_if_a_later_one_reuses_it(store):
    @rewrite
    def refuse(op: arith.Select, rw):
        raise irstore.RewriteError("no selects")

    refused = function("%r = arith.select %p, %x, %x : i32\nreturn %r : i32", "%p: i1, %x: i32", "i32", "refused")
    later = functions(3, ops=20)
    text = functions(150, ops=20) + refused + functions(700, ops=20).replace("@f", "@g") + "// -----\n" + later

    result = irstore.run(text, "mine", store=store, passes=[Pass("mine", [refuse])], split_input_file=True, jobs=1)

    assert len(result.errors) == 1
    [(hash,)] = rows(store, "SELECT output_hash FROM runs")
    assert cli("show", hash, "--db", store.path).stdout == printed(later)
