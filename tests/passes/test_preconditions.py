"""Programs at the edge of a rewrite's preconditions, beyond the FileCheck cases."""

import pytest
from support import function, padding, rewritten

import irstore
from irstore.dialects import bufferization, memref
from irstore.rewrite import Pass, rewrite

M = "memref<4xf32>"
ARGUMENTS = f"%m: {M}, %other: {M}, %t: tensor<4xf32>, %i: index, %x: f32, %p: i1, %out: memref<f32>"
STORE = f"memref.store %x, {{}}[%i] : {M}"


def loop(body):
    return f"scf.for %k = %i to %i step %i {{\n{body}\n}}"


def big_loop(body):
    return loop(f"{padding(200, buffer='%private')}{body}")


BETWEEN = {
    "nothing": ("", True),
    "a store to a fresh buffer": (STORE.format("%fresh"), True),
    "a store to a fresh buffer in a big loop": (big_loop(STORE.format("%fresh")), True),
    "a store to another argument": (STORE.format("%other"), False),
    "a store through a view": (f"%v = memref.cast %m : {M} to memref<?xf32>\nmemref.store %x, %v[%i] : memref<?xf32>", False),
    "a store to a selected buffer": (f"%s = arith.select %p, %m, %fresh : {M}\n{STORE.format('%s')}", False),
    "a store in a loop": (loop(STORE.format("%m")), False),
    "a store in a big loop": (big_loop(STORE.format("%m")), False),
    "a fill": (f"linalg.fill ins(%x : f32) outs(%m : {M})", False),
    "a fill of a fresh buffer": (f"linalg.fill ins(%x : f32) outs(%fresh : {M})", True),
    "an affine store": (f"affine.store %x, %m[0] : {M}", False),
    "a free in a branch": (f"scf.if %p {{\nmemref.dealloc %other : {M}\n}}", False),
    "a free in a big loop": (big_loop(f"memref.dealloc %other : {M}"), False),
    "an unknown op": ("some.op", False),
    "a writable tensor": (f'%w = bufferization.to_tensor %m restrict writable : {M} to tensor<4xf32>\n%u = tensor.insert %x into %w[%i] : tensor<4xf32>\n%e = tensor.extract %u[%i] : tensor<4xf32>\nmemref.store %e, %private[] : memref<f32>', False),
}  # fmt: skip
PROLOGUE = f"%fresh = memref.alloc() : {M}\n%private = memref.alloc() : memref<f32>\n"


@pytest.mark.parametrize(("between", "fires"), BETWEEN.values(), ids=BETWEEN)
def test_a_clone_is_elided_only_if_nothing_between_can_tell(between, fires):
    body = f"""{PROLOGUE}%c = bufferization.clone %m : {M} to {M}
        {between}
        %r = memref.load %c[%i] : {M}
        memref.dealloc %c : {M}
        return %r : f32"""
    assert ("bufferization.clone" not in rewritten(function(body, ARGUMENTS, "f32"))) == fires


@pytest.mark.parametrize(("between", "fires"), BETWEEN.values(), ids=BETWEEN)
def test_a_buffer_stands_for_its_tensor_only_while_it_is_unchanged(between, fires):
    body = f"""{PROLOGUE}%read = bufferization.to_tensor %m : {M} to tensor<4xf32>
        {between}
        %b = bufferization.to_buffer %read : tensor<4xf32> to {M}
        return %b : {M}"""
    assert ("to_buffer" not in rewritten(function(body, ARGUMENTS, M))) == fires


def in_a_branch(lines, type, filler=0):
    """The last line defines `%{}`, which here comes out of a branch."""
    yielded = f"{padding(filler, tag='q')}{lines.format('inner')}\nscf.yield %inner : {type}"
    return f"%{{}} = scf.if %p -> ({type}) {{{{\n{yielded}\n}}}} else {{{{\n{yielded}\n}}}}"


PLACES = {
    "beside it": lambda line, type: line,
    "far from it": lambda line, type: padding(50, tag=type[0] + "a") + line + "\n" + padding(50, tag=type[0] + "b"),
    "in a branch": in_a_branch,
    "in a big region": lambda line, type: in_a_branch(line, type, 200),
}


@pytest.mark.parametrize("around", [str, loop, big_loop])
@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
@pytest.mark.parametrize(
    ("source", "freed", "read", "fires"),
    [
        ("%m", "%c", "%c", False),
        ("%m", "%m", "%m", False),
        ("%local", "%local", "%local", False),
        ("%fresh", "%fresh", "%fresh", False),
        ("%m", "%m", "%other", False),
        ("%m", "%c", "%other", True),
    ],
)
def test_a_dealloc_stays_if_it_keeps_a_tensors_buffer_apart(source, freed, read, fires, place, around):
    to_tensor = place(f"%{{}} = bufferization.to_tensor {read} : {M} to tensor<4xf32>", "tensor<4xf32>").format("read")
    to_buffer = place(f"%{{}} = bufferization.to_buffer %read : tensor<4xf32> to {M}", M).format("b")
    clone = f"%c = bufferization.clone {source} : {M} to {M}"
    first, second = (clone, to_tensor) if read == "%c" else (to_tensor, clone)
    body = f"""%local = memref.alloc() : {M}
        {STORE.format("%local")}
        {first}
        {second}
        %e = memref.load %c[%i] : {M}
        memref.dealloc {freed} : {M}
        {to_buffer}
        {STORE.format(source if freed == "%c" else "%c")}
        some.use %b, %e"""
    text = function(f"{PROLOGUE}{around(body)}\nreturn", ARGUMENTS)
    assert ("bufferization.clone" not in rewritten(text.replace("%out[", "%private["))) == fires


def test_a_dealloc_goes_if_every_to_buffer_comes_before_it():
    body = f"""%b = bufferization.to_buffer %t : tensor<4xf32> to {M}
        some.use %b
        %c = bufferization.clone %b : {M} to {M}
        %read = bufferization.to_tensor %c : {M} to tensor<4xf32>
        memref.dealloc %c : {M}
        return %read : tensor<4xf32>"""
    assert "bufferization.clone" not in rewritten(function(body, ARGUMENTS, "tensor<4xf32>"))


@pytest.mark.parametrize("filler", [0, 200])
@pytest.mark.parametrize(("later", "fires"), [("", True), (STORE.format("%b"), False)])
def test_a_store_later_in_a_loop_comes_before_the_next_load(filler, later, fires):
    sums = "".join(f"%s{n + 1} = arith.addf %s{n}, %s{n} : f32\n" for n in range(filler))
    body = f"""%b = bufferization.to_buffer %t : tensor<4xf32> to {M}
        %r = scf.for %k = %i to %i step %i iter_args(%a = %x) -> (f32) {{
          %s0 = memref.load %b[%i] : {M}
          {sums}{later}
          scf.yield %s{filler} : f32
        }}
        return %r : f32"""
    assert ("tensor.extract" in rewritten(function(body, ARGUMENTS, "f32"))) == fires


def test_an_opaque_region_gets_no_new_use_of_an_outer_value():
    body = f"""%b = bufferization.to_buffer %t read_only : tensor<4xf32> to {M}
        some.task {{
          %r = memref.load %b[%i] : {M}
          some.sink %r : f32
        }}
        return"""
    assert "memref.load" in rewritten(function(body, ARGUMENTS))


def test_a_name_that_an_opaque_op_may_bind_again_is_unknown_inside_it():
    body = f"""%no = arith.constant false
        some.isolated (%no : i1) {{
          bufferization.dealloc (%m : {M}) if (%no)
        }}
        return"""
    assert "bufferization.dealloc (" in rewritten(function(body, ARGUMENTS))


def test_the_dealloc_of_mlir_17_is_left_alone():
    body = f"%r:2 = bufferization.dealloc (%m, %m : {M}, {M}) if (%p, %p)\nreturn %r#1 : i1"
    assert "(%arg0, %arg0 :" in rewritten(function(body, ARGUMENTS, "i1"))


def test_an_op_without_results_or_with_lasting_effects_is_never_dead():
    body = f"""%r = scf.if %p -> (f32) {{
          {STORE.format("%m")}
          scf.yield %x : f32
        }} else {{
          scf.yield %x : f32
        }}
        %dead = math.exp %x : f32
        %unknown = some.op %x : f32
        return"""
    output = rewritten(function(body, ARGUMENTS))
    assert ("scf.if" in output, "math.exp" in output, "some.op" in output) == (True, False, True)


@pytest.mark.parametrize(
    ("type", "a", "op", "b", "expected"),
    [
        ("i8", -128, "divsi {}", -1, None), ("i8", -128, "remsi {}", -1, None), ("i8", -7, "divsi {}", 2, "-3"),
        ("i8", -7, "floordivsi {}", 2, "-4"), ("i8", -7, "ceildivsi {}", 2, "-3"), ("i8", -7, "remsi {}", 2, "-1"),
        ("i8", 7, "divui {} exact", 2, None), ("i8", 1, "shli {}", 8, None), ("i8", 1, "shli {}", -1, None),
        ("i8", 64, "shli {} overflow<nsw>", 1, None), ("i8", 64, "shli {} overflow<nuw>", 1, "-128"),
        ("i8", 3, "shrsi {} exact", 1, None), ("i8", -2, "shrui {}", 1, "127"), ("i8", 1, "subi {} overflow<nuw>", 2, None),
        ("i1", 1, "maxsi {}", 0, "0"), ("index", -2, "divui {}", 2, None), ("index", 65536, "muli {}", 65536, None),
        ("index", -2, "addi {}", 5, "3"),
    ],
)  # fmt: skip
def test_integer_arithmetic_folds_unless_it_is_undefined(type, a, op, b, expected):
    body = f"%a = arith.constant {a} : {type}\n%b = arith.constant {b} : {type}\n%r = arith.{op.format('%a, %b')} : {type}\nreturn %r : {type}"
    output = rewritten(function(body, results=type), "simplify")
    assert (output.split("constant ")[1].split()[0] if output.count("arith.") == 1 else None) == expected


def test_a_branch_stays_if_inlining_would_define_a_kept_name_twice():
    body = "%yes = arith.constant true\nscf.if %yes {{\n%name = some.op\n}}\n{} = some.op\nreturn"
    assert ["scf.if" in rewritten(function(body.format(name))) for name in ("%name", "%other")] == [True, False]


@pytest.mark.parametrize(
    ("other", "folds"),
    [
        ("", True),
        ("util.initializer {\n%k = some.op : i32\nutil.global.store %k, @g : i32\nutil.return\n}", False),
        (function("%p = util.global.address @g : !util.ptr<i32>\nsome.op %p\nreturn", name="leak"), False),
        ("some.export @g", False),
        ("#named = [@g]\nsome.op {symbols = #named}", False),
        ("module @inner {\nutil.global private mutable @g : i32\n" + function("util.global.store %x, @g : i32\nreturn", "%x: i32") + "}", True),
    ],
)  # fmt: skip
def test_a_global_is_folded_only_if_nothing_may_write_it(other, folds):
    text = f"util.global private @g = 5 : i32\n{other}\n" + function(
        "%x = util.global.load @g : i32\nreturn %x : i32", results="i32"
    )
    assert ("util.global.load" not in rewritten(text, "flow-canonicalize")) == folds


KERNEL = function(
    "%k = arith.constant dense<[7, 8]> : tensor<2xi32>\nreturn %k : tensor<2xi32>", results="tensor<2xi32>"
)


@pytest.mark.parametrize("pipeline", ["flow-to-hal", "default,flow-to-hal", "flow-canonicalize,flow-to-hal"])
@pytest.mark.parametrize("executable", ["flow.executable private @e", "hal.executable private @e"])
def test_device_code_is_not_lowered_though_the_same_host_code_is(store, pipeline, executable):
    device = f"{executable} {{\nbuiltin.module {{\n{KERNEL}}}\n}}\n"
    host = f"module @e {{\nbuiltin.module {{\n{KERNEL}}}\n}}\n"
    for text in (host, device, host):
        for source in (text, irstore.read(text)):
            assert ("hal.allocator" in rewritten(source, pipeline, store=store)) == (text == host)


def test_a_store_of_another_type_stays_indirect():
    body = """%p = util.global.address @g : !util.ptr<tensor<?xf32>>
        util.global.store.indirect %t, %p : tensor<4xf32> -> !util.ptr<tensor<?xf32>>
        return"""
    text = "util.global private mutable @g : tensor<?xf32>\n" + function(body, "%t: tensor<4xf32>")
    assert "store.indirect" in rewritten(text, "flow-canonicalize")


def test_a_function_in_an_unknown_op_may_mean_another_global():
    load = function("%x = util.global.load @g : i32\nreturn %x : i32", results="i32")
    text = f'util.global private @g = 1 : i32\n"some.table"() ({{\n{load}}}) : () -> ()\n'
    assert "global.load" in rewritten(text, "flow-canonicalize")


T = "tensor<4xf32>"
INSERT = f"%u = tensor.insert %x into {{}}[%i] : {T}"
# What comes before the clone, what comes after it, and whether the clone can go.
THROUGH_A_TENSOR = {
    "a read": ("", f"%u = tensor.extract %w[%i] : {T}", True),
    "a write to another tensor": ("", INSERT.format("%t"), True),
    "a write before": (INSERT.format("%w"), "", True),
    "a write": ("", INSERT.format("%w"), False),
    "a second write": (f"%v = tensor.insert %x into %w[%i] : {T}", INSERT.format("%v"), False),
    "a write to what a branch yields": (f"%v = scf.if %p -> {T} {{\nscf.yield %w : {T}\n}} else {{\nscf.yield %t : {T}\n}}", INSERT.format("%v"), False),
    "a materialization": ("", f"%u = bufferization.materialize_in_destination %t in %w : ({T}, {T}) -> {T}", False),
}  # fmt: skip


@pytest.mark.parametrize("filler", [0, 200])
@pytest.mark.parametrize(("before", "between", "fires"), THROUGH_A_TENSOR.values(), ids=THROUGH_A_TENSOR)
def test_the_users_of_a_writable_tensor_may_write_its_buffer(before, between, fires, filler):
    inner = f"""{padding(filler, buffer="%private")}{before}
        %c = bufferization.clone %m : {M} to {M}
        {between}
        %r = memref.load %c[%i] : {M}
        memref.dealloc %c : {M}
        "some.use"(%u, %r) : ({"f32" if "extract" in between else T}, f32) -> ()"""
    body = f"{PROLOGUE}%w = bufferization.to_tensor %m restrict writable : {M} to {T}\n{loop(inner)}\nreturn"
    assert ("bufferization.clone" not in rewritten(function(body, ARGUMENTS))) == fires


@pytest.mark.parametrize("count", [2, 8, 9, 30])
def test_an_op_that_many_writable_tensors_reach_may_write_the_buffer_of_each(count):
    lines = [f"%s0 = tensor.empty() : {T}"]
    for number in range(count):
        lines += [
            f"%b{number} = memref.alloc() : {M}",
            f"%w{number} = bufferization.to_tensor %b{number} restrict writable : {M} to {T}",
            f"%s{number + 1} = arith.addf %s{number}, %w{number} : {T}",
        ]
    for buffer in (0, count - 1):
        body = f"""%c = bufferization.clone %b{buffer} : {M} to {M}
            {INSERT.format(f"%s{count}")}
            %r = memref.load %c[%i] : {M}
            memref.dealloc %c : {M}
            some.use %u, %r
            return"""
        assert "bufferization.clone" in rewritten(function("\n".join([*lines, body]), ARGUMENTS))


def test_an_op_that_a_rewrite_made_may_write_through_a_writable_tensor():
    body = f"""%w = bufferization.to_tensor %m restrict writable : {M} to {T}
        %r = memref.load %m[%i] : {M}
        %u = bufferization.materialize_in_destination %t in %w : ({T}, {T}) -> {T}
        memref.store %r, %m[%i] : {M}
        some.use %u
        return"""
    answers = []

    @rewrite
    def ask_around_a_rebuild(op: bufferization.AnyMaterialize, rw):
        def ask():
            source, load, _, store, *_ = block
            return rw.effects.may_change(load, store, source.memref)

        if not answers:
            block = op.block
            answers.append(ask())
            rw.replace(op, rw.rebuild(op))
            answers.append(ask())

    rewritten(function(body, ARGUMENTS), "ask", passes=[Pass("ask", [ask_around_a_rebuild])])
    assert answers == [True, True]


BUFFER = f"%b = bufferization.to_buffer %t : {T} to {M}\n"
# The pass, the ops, and the type of their result.
INVALID = {
    "a load out of bounds": ("default", f"%k = arith.constant 9 : index\n{BUFFER}%r = memref.load %b[%k] : {M}", "f32"),
    "no such dimension of a buffer": ("default", f"%k = arith.constant 1 : index\n{BUFFER}%r = memref.dim %b, %k : {M}", "index"),
    "no such dimension of a tensor": ("default", f"%k = arith.constant -1 : index\n%u = bufferization.to_tensor %m : {M} to {T}\n%r = tensor.dim %u, %k : {T}", "index"),
    "a negative size": ("default", "%k = arith.constant 0 : index\n%n = arith.constant -3 : index\n%e = tensor.empty(%n) : tensor<?xf32>\n%r = tensor.dim %e, %k : tensor<?xf32>", "index"),
    "a clone of another size": ("default", f"%c = memref.cast %m : {M} to memref<?xf32>\n%r = bufferization.clone %c : memref<?xf32> to memref<5xf32>", "memref<5xf32>"),
    "a negative size in flow": ("flow-to-hal", f"%n = arith.constant -1 : index\n%u = tensor.cast %t : {T} to tensor<?xf32>\n%r = flow.tensor.load %u[%i] : tensor<?xf32>{{%n}}", "f32"),
    "a load of another type": ("flow-canonicalize", "%a = util.global.address @g : !util.ptr<f32>\n%r = util.global.load.indirect %a : !util.ptr<f32> -> f32", "f32"),
}  # fmt: skip


@pytest.mark.parametrize(("pipeline", "ops", "type"), INVALID.values(), ids=INVALID)
def test_an_op_that_is_plainly_invalid_is_left_alone(pipeline, ops, type):
    text = "util.global private @g = 1 : i32\n" + function(f"{ops}\nreturn %r : {type}", ARGUMENTS, type)
    assert rewritten(text, pipeline) == rewritten(text, "none")


def test_a_rebuilt_terminator_keeps_its_location():
    body = f"""%r:2 = flow.dispatch.region -> ({T}, {T}) {{
          flow.return %t, %t : {T}, {T} loc("return")
        }} loc("closure")
        return %r#1 : {T}"""
    assert f': {T} loc("return")' in rewritten(function(body, ARGUMENTS, T), "flow-canonicalize")


def test_a_pass_can_ask_its_own_question_of_the_ops_between_two():
    body = f"{STORE.format('%m')}\n%k = arith.constant 1 : i32\nsome.use %k\n{STORE.format('%other')}\nreturn"
    asked = []

    @rewrite
    def ask(op: memref.Store, rw):
        rw.effects.any_between(op, op.block.last, lambda each: asked.append(each.name))

    rewritten(function(body, ARGUMENTS), "ask", passes=[Pass("ask", [ask])])
    assert asked == ["some.use", "memref.store"]
