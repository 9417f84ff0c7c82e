"""A few members in many arrangements, against one store. IRSTORE_LAYOUTS sets how many."""

import random

import pytest
from support import amount, function, rewritten

import irstore

MEMBERS = [
    "func.func private @f()",
    function("return"),
    function("%v = util.global.load @g : i32\nreturn %v : i32", results="i32"),
    function("%v = util.global.load @g : i32\nutil.global.store %v, @g : i32\nreturn", name="h"),
    function("%m = memref.alloc() {a = #tag} : memref<f32>\nsome.use %m\nreturn", name="h"),
    function("%c = arith.constant 1 : i32\n%d = arith.constant 1 : i32 loc(#place)\nsome.use %c, %d\nreturn", name="k"),
    "util.global private @g : i32",
    "util.global private @g = 1 : i32",
    "util.global private mutable @g = 2 : i32",
    "util.initializer {\n%c = arith.constant 3 : i32\nutil.global.store %c, @g : i32\nutil.return\n}",
    "some.op @g",
    "some.op {a = dense_resource<blob> : tensor<1xi8>}",
    "%shared = arith.constant 0 : i32",
]
CONTAINERS = [
    "module {§}",
    "module @m {§}",
    "module attributes {some.tag = #tag} {§} loc(#place)",
    '"builtin.module"() ({§}) : () -> ()',
    '"builtin.module"() ({\n^bb0:\n§}) : () -> ()',
    "flow.executable private @m {§}",
    "some.module @m {§}",
]
ALIASES = ["#tag = [1]\n#place = loc(unknown)\n", '#tag = [2]\n#place = loc("a":1:1)\n']
RESOURCES = ["", *(f'\n{{-# dialect_resources: {{builtin: {{blob: "0x010000000{n}"}}}} #-}}' for n in (1, 2))]
PIPELINES = ["none", "default", "flow-canonicalize", "default,flow-canonicalize,simplify", "flow-to-hal"]


def members(rng, depth):
    listed = [
        rng.choice(CONTAINERS).replace("§", members(rng, depth - 1)) if depth and rng.random() < 0.5 else each
        for each in rng.sample(MEMBERS, rng.choice([0, 1, 1, 2, 3]))
    ]
    gap = rng.choice([" ", "\n", "\n"])
    return gap + "".join(each.strip() + "\n" for each in listed) if listed else gap.strip(" ")


def outcome(text, pipeline, is_read_first, **options):
    try:
        result = irstore.run(irstore.read(text) if is_read_first else text, pipeline, **options)
    except irstore.Error as error:
        return str(error)
    return result.text, result.input_hash, result.output_hash, result.rewrites


def test_any_arrangement_gives_what_a_clean_run_does(store):
    rng, accepted = random.Random(1), 0
    for _ in range(count := amount("LAYOUTS", 400)):
        text = rng.choice(ALIASES) + members(rng, 2) + rng.choice(RESOURCES)
        case = text, rng.choice(PIPELINES), rng.random() < 0.2
        clean = outcome(*case)

        assert outcome(*case, store=store, verify_cache=True) == clean, case
        accepted += isinstance(clean, tuple)
    assert accepted > count / 2


@pytest.mark.parametrize("order", [1, -1])
def test_an_empty_module_is_not_taken_for_one_with_members(store, order):
    texts = ["module {}\n", "module {\n  func.func private @f()\n}\n"][::order]

    assert [rewritten(text, "flow-canonicalize", store=store) for text in texts] == texts
