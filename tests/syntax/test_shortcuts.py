"""The reader remembers lines and leaves. What it makes of one must not depend on what came before."""

import itertools

import pytest
from support import cli, function, patches_the_reader, printed, rewritten, rows

import irstore
from irstore.syntax.known_leaves import KnownLeaves
from irstore.syntax.similar import SimilarLines

ALIASES = "#map = affine_map<(d0) -> (d0)>\n#other = affine_map<(d0) -> (0)>\n#text = [1, 2]\n!t = memref<1xf32>\n"
VARIABLES = ["memref<1xf32>", "memref<2 x f32>", "tensor<?xi8, #text>", "dense<1>", "#map", "#other", "#text", "#none"]
VARIABLES += ["@f", "@a.b", "memref<2xf32, strided<[1]>>", "memref<2xf32, #map>", "vector<4xf32>", "memref<(>"]
LINES = [
    "some.op §, §",
    'some.op "§" !t, §',
    "some.op !foo.bar<§> §",
    "some.op x§ // §",
    "some.op §[1] -§(2)",
    "%0 = memref.alloc() {a = §} : §",
    '"some.op"() {a = §} : () -> §',
    "some.op § {\n  inner.op\n} §",
    "scf.if %p {\n  inner.op\n} {a = §, b = §}",
]


def outcome(text):
    try:
        return printed(text)
    except irstore.InputError as error:
        return str(error)


@patches_the_reader
@pytest.mark.parametrize("line", LINES)
def test_a_similar_line_reads_as_if_it_were_scanned(monkeypatch, line):
    texts = [
        ALIASES
        + "".join(function(line.replace("§", each) + "\nreturn", "%p: i1", name=f"f{n}") for n, each in enumerate(pair))
        for pair in itertools.product(VARIABLES, repeat=2)
    ]
    quick = list(map(outcome, texts))
    monkeypatch.setattr(SimilarLines, "segment", lambda *_: None)

    assert quick == list(map(outcome, texts))


@pytest.mark.parametrize(
    ("valid", "invalid"),
    [
        ("%y = arith.constant 0 : index", "%y#0 = arith.constant 0 : index"),
        ("%y, %z:2 = some.op", "%y #1, %z:2 = some.op"),
        ("%y, %z = some.op", "%y, %z#1 = some.op"),
        ("some.op loc(unknown)", "some.op\1"),
    ],
)
def test_a_bad_line_is_refused_even_after_a_good_one_like_it(valid, invalid):
    for earlier in ("other.op", valid):
        text = function(f"{earlier}\nreturn", name="g") + function(f"cf.br ^next\n^next:\n{invalid}\nreturn")

        with pytest.raises(irstore.InputError) as error:
            printed(text)
        assert invalid in text.splitlines()[error.value.line - 1]


def test_long_lists_read_as_short_ones_do():
    text = function(
        "%r:2 = some.pair\nsome.op(%r#0, %r#1, %r, %x, %x : i1, i1, i1, memref<f32>, memref<f32>, memref<f32>, i16)",
        "%x: i1",
    )
    assert printed(text) == printed(text.replace(", ", " ,  "))


def generic(body, location=""):
    return (
        "linalg.generic {indexing_maps = [affine_map<() -> ()>], iterator_types = []} outs(%m : memref<i32>) {\n"
        f"^bb0(%out: i32):\n{body}\n}}{location}\n"
    )


def with_leaves(*bodies, arguments="%m: memref<i32>, %a: i32, %b: i32, %f: f32"):
    return function("%zero = arith.constant 0 : i32\n" + "".join(map(generic, bodies)) + "return", arguments)


SUM = "%s = arith.addi %out, § : i32\nlinalg.yield %s : i32"


@patches_the_reader
@pytest.mark.parametrize("second", ["%a", "%b", "%zero", "%out", "%f", "%s", "%undefined"])
@pytest.mark.parametrize("result", ["%s", "%other", "%b", "%s#0"])
def test_a_known_leaf_reads_as_if_it_were_new(monkeypatch, second, result):
    text = with_leaves(SUM.replace("§", "%a"), SUM.replace("%s", result).replace("§", second))
    quick = outcome(text)
    monkeypatch.setattr(KnownLeaves, "read", lambda *_: None)

    assert quick == outcome(text)


def test_rewrites_reach_into_a_leaf_and_know_its_lines(store):
    text = with_leaves(SUM.replace("§", "%a"), SUM.replace("§", "%zero"))

    output = rewritten(text, store=store)

    assert (output.count("arith.addi"), output.count("arith.constant")) == (1, 0)
    assert rows(store, "SELECT line FROM rewrites WHERE op = 'arith.addi'") == [(10,)]


@pytest.mark.parametrize(("addend", "additions"), [(0, 0), (1, 3)])
def test_each_copy_of_a_leaf_that_captures_nothing_is_rewritten(addend, additions):
    body = f"%k = arith.constant {addend} : i32\n" + SUM.replace("§", "%k")

    assert rewritten(with_leaves(body, body, body)).count("arith.addi") == additions


def test_the_copies_of_a_leaf_that_needs_no_rewrite_are_not_visited():
    one, three = (irstore.run(with_leaves(*[SUM.replace("§", "%out")] * count)) for count in (1, 3))

    assert three.ops_visited - one.ops_visited == 2  # the ops that hold them


def test_a_leaf_keeps_its_locations_and_yields_to_kept_names():
    body = SUM.replace("§", "%in0").replace("i32\n", 'i32 loc("here":1:2)\n')
    text = function("%in0 = some.value : i32\n" + generic(body) + "return", "%m: memref<i32>")

    output = printed(text)

    assert output.count("%in0") == 2
    assert 'i32 loc("here":1:2)' in output
    assert printed(output) == output


def test_leaves_are_exported_and_outlive_a_collection(store, tmp_path):
    text = with_leaves(SUM.replace("§", "%a"), SUM.replace("§", "%b"))
    store.add(text, "kept")
    assert cli("gc", "--max-size", "0", "--db", store.path).returncode == 0

    with irstore.Store(tmp_path / "other.db") as other:
        assert other.show(other.import_module(store.export_module("kept"))) == printed(text)
