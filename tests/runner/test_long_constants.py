"""A long constant is kept apart from the text around it, so that the store holds it once."""

import os
import random

import pytest
from support import function, padding, printed, rewritten

import irstore
from irstore.store import fsck
from irstore.store.space import collect

SIZE = 200_000
TYPE = f"tensor<{SIZE}xi8>"


def literal(seed):
    return f'dense<"0x{random.Random(seed).randbytes(SIZE).hex()}">'


def using(value, edit=0):
    return function(f"  %k = arith.constant {value} : {TYPE}\n  some.use %k, {edit}\n  return")


@pytest.mark.parametrize(
    "text",
    [
        using("VALUE"),
        using("VALUE").replace(TYPE, f'{TYPE} loc("weights")'),
        function(f'%k = "arith.constant"() <{{value = VALUE : {TYPE}}}> : () -> {TYPE}\nsome.use %k\nreturn'),
        function(f"%a:2 = some.op %x {{a = VALUE : {TYPE}, b = VALUE : {TYPE}}}\nsome.use %a#1\nreturn", "%x: i1"),
        f"memref.global constant @g : memref<{SIZE}xi8> = VALUE\n",
        f"module attributes {{a.b = VALUE : {TYPE}}} {{\n{using('VALUE')}}}\n",
        f"%k = arith.constant VALUE : {TYPE}\nsome.use %k\n",
        function(
            f"scf.if %p {{\n%k = arith.constant VALUE : {TYPE}\nsome.use %k\n{padding(200)}}}\nreturn",
            "%p: i1, %x: f32, %out: memref<f32>",
        ),
    ],
)
def test_it_prints_as_a_short_one_does(text, store):
    long, short = literal(0), 'dense<"0x00">'
    expected = printed(text.replace("VALUE", short)).replace(short, long)
    for _ in ("computed", "reused"):
        assert rewritten(text.replace("VALUE", long), "none", store=store) == expected


def test_equal_ones_merge_and_others_do_not():
    lines = [f"%k{n} = arith.constant {literal(seed)} : {TYPE}\nsome.use %k{n}\n" for n, seed in enumerate([0, 1, 0])]
    text = rewritten(function("".join(lines) + "return"))
    assert (text.count(literal(0)), text.count(literal(1))) == (1, 1)


def test_it_is_stored_once_however_often_its_function_is_edited(store):
    for edit in range(3):
        irstore.run(using(literal(0), edit), store=store)
    assert os.path.getsize(store.path) < 1.9 * SIZE


def test_one_in_a_big_region_is_not_stored_again_by_an_edit_outside(store):
    region = f"  scf.if %p {{\n    some.op {{a = {literal(0)} : {TYPE}}}\n{padding(200)}  }}\n"
    sizes = []
    for edit in range(3):
        irstore.run(function(f"{region}  some.use {edit}\n  return", "%p: i1, %x: f32, %out: memref<f32>"), store=store)
        sizes.append(os.path.getsize(store.path))
    assert sizes[-1] - sizes[0] < SIZE / 2


def test_a_kept_module_holds_on_to_one_that_a_run_stored(store):
    text = using(literal(0))
    irstore.run(text, store=store)
    store.add(text, "kept")
    assert collect(store.database, 0).evicted == 1
    assert fsck.check(store.database) == []
    assert store.show("kept") == printed(text)


def test_an_alias_beside_it_is_defined_in_the_output():
    text = function(f"some.op {{a = {literal(0)} : {TYPE}, b = #long}}\nreturn")
    assert '= [1, "two"]\n' in printed(f'#long = [1, "two"]\n{text}')


@pytest.mark.parametrize("string", ['"a>b"', r'"a\">b"', r'"a\\"', '""'])
def test_a_string_ends_where_its_escapes_say(string):
    resources = f"{{-#\n  a: {{\n    b: {{\n      c: {string}\n    }}\n  }}\n#-}}\n"
    text = printed(function(f'some.op #a.b<{string}, "]">\nreturn') + resources)
    assert f'#a.b<{string}, "]">\n' in text
    assert text.endswith(resources)


@pytest.mark.parametrize("text", ['some.op dense<"0x\n">', 'some.op dense<"0x\\">', '{-# a: {b: {c:"0x\n"}} #-}'])
def test_a_string_that_does_not_end_is_an_error(text):
    with pytest.raises(irstore.InputError, match="1:15: error: this string does not end"):
        printed(text)
