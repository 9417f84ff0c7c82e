import re

import pytest
from support import EXAMPLE, compile_with, function, model, padding, printed

import irstore

# Each is printed exactly as it is written here.
CANONICAL = {
    "blocks": """  func.func @f(%arg0: i1, %arg1: i32) -> i32 {
    cf.br ^bb2
  ^bb1(%arg2: i32):
    %0 = arith.addi %arg2, %1 : i32
    return %0 : i32
  ^bb2:
    %1 = arith.muli %arg1, %arg1 : i32
    cf.cond_br %arg0, ^bb1(%1 : i32), ^bb1(%arg1 : i32)
  }
""",
    "generic": """  "some.op"() <{a = 1 : i32}> ({
  ^bb0(%arg0: f32):
    %0:2 = "some.pair"(%arg0) : (f32) -> (f32, i1)
    "some.end"(%0#1) : (i1) -> ()
  }, {}) {b = "}// {"} : () -> ()
""",
    "names that an opaque op defines or binds": """  func.func @f(%0: index) {
    %first, %rest:2 = some.op %0
    some.loop %arg0 = %first to %rest#1 {
      some.use %arg0
    }
    return
  }
""",
    "a dialect's own text": '  some.op {a = #some.attr<a,   b>, t = !some.type<"x" , 2>}\n',
    "locations": """  func.func @f(%arg0: i32 loc("a":1:2)) {
    return loc(callsite("f"("a":3:4) at fused["b":5:6, unknown]))
  } loc(unknown)
""",
    "a quoted symbol": '  func.func private @"a b/é"()\n',
    "nested modules": "  module @inner attributes {some.flag} {\n    module {}\n  }\n  module {}\n",
    "values at the top level": '  %0 = "some.source"(%1) : (i32) -> i32\n  %1 = "some.source"(%0) : (i32) -> i32\n',
}


@pytest.mark.parametrize("members", CANONICAL.values(), ids=CANONICAL)
def test_canonical_text_prints_as_it_is(members):
    assert printed(members) == printed(f"module {{\n{members}}}\n") == f"module {{\n{members}}}\n"


@pytest.mark.parametrize("rest", ["^next : i32", "^next: !some.type", "^next(%x : i32) : (i32) -> ()"])
def test_a_successor_that_starts_a_line_is_no_label(rest):
    wrapped, whole = (function(f"some.br %x to{gap}{rest}\n^next: return", "%x: i32") for gap in ("\n  ", " "))
    assert printed(wrapped) == printed(whole)


def test_results_used_in_an_affine_map_keep_separate_names():
    body = "%a, %b = affine.delinearize_index %i into (2, 2) : index, index\naffine.store %x, %m[%b, %a] : memref<2x2xf32>\nreturn"
    assert "[%1, %0]" in printed(function(body, "%i: index, %x: f32, %m: memref<2x2xf32>"))


def test_aliases_are_inlined_or_named_by_content_but_kept_inside_a_dialects_text():
    text = "#m = affine_map<(d0) -> (d0)>\n#n = 1 : i32\n#unused = 2\n!t = memref<2xf32>\nsome.op #n {a = #m, b = #some.attr<#n>} : !t\n"
    output = printed(text)
    named = re.search(r"some.op (#\w+)", output)[1]
    assert output == (
        f"{named} = 1 : i32\n#n = 1 : i32\nmodule {{\n"
        f"  some.op {named} {{a = affine_map<(d0) -> (d0)>, b = #some.attr<#n>}} : memref<2xf32>\n}}\n"
    )
    assert printed(output) == output


ODD_BUT_VALID = {
    "a location in a comment": function("%a = arith.addi %x, %x : i32 // was loc(#gone)\nreturn", "%x: i32"),
    "unnamed results": function("bufferization.dealloc (%m : memref<f32>) if (%p) retain (%m : memref<f32>)\nreturn", "%m: memref<f32>, %p: i1"),
    "a quoted key": '"func.func"() <{function_type = () -> (), "sym_name" = "g", sym_visibility = "private"}> ({}) : () -> ()\n' + function("call @g() : () -> ()\nreturn"),
    "false as a memory space": function("return %m : memref<4xf32>", "%m: memref<4xf32, false>", "memref<4xf32>"),
    "zeros before a result's number": function('%r:2 = "some.pair"() : () -> (i1, i32)\nreturn %r#01, %r#00 : i32, i1', results="(i32, i1)"),
    "statements of emitc": """emitc.func @f(%p: i1, %n: index) {
  %v = "emitc.variable"() <{value = #emitc.opaque<"">}> : () -> !emitc.lvalue<i32>
  if %p {
  }
  %a = arith.addi %n, %n : index
  if %p {
  }
  %t = arith.constant true
  for %i = %n to %n step %n {
  }
  %k = arith.constant 1 : i32
  do {
    verbatim ";"
  } while {
    %r = expression %p : (i1) -> i1 {
      %q = logical_not %p : i1
      yield %q : i1
    }
    yield %r : i1
  }
  return
}""",
    "a clause in the column of an op that binds names": function("""  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n)
  threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n)
  dynamic_shared_memory_size %s {
    "some.use"(%a, %j) : (index, index) -> ()
    gpu.terminator
  }
  return""", "%n: index, %s: i32"),
    "an alias of digits in a dialect's text": "!0 = i32\nfunc.func private @f(!llvm.struct<(!0)>)\n",
}  # fmt: skip


@pytest.mark.parametrize("text", ODD_BUT_VALID.values(), ids=ODD_BUT_VALID)
def test_odd_text_comes_back_as_the_same_ir(text):
    assert compile_with("mlir-opt-22", printed(text)) == compile_with("mlir-opt-22", text)


def test_a_loop_of_stablehlo_as_the_compiler_prints_it():
    loop = """%r = stablehlo.while(%i = %x) : tensor<i1>
         cond {
          stablehlo.return %i : tensor<i1>
        } do {
          stablehlo.return %i : tensor<i1>
        }
        return %r : tensor<i1>"""
    text = compile_with("iree-opt", function(loop, "%x: tensor<i1>", "tensor<i1>"))
    assert compile_with("iree-opt", printed(text)) == text


@pytest.mark.parametrize("name", ["0", "12", "a", "_", "$a", "-a", "a-1"])
@pytest.mark.parametrize("inner", ["", "!outer = memref<4x!§>\n"])
def test_an_edit_to_an_alias_of_any_name_is_seen(store, name, inner):
    text = f"!§ = f32\n{inner}func.func private @f({'!outer' if inner else '!§'})\n".replace("§", name)
    irstore.run(text, store=store)
    assert "f64" in irstore.run(text.replace("f32", "f64"), store=store).text


def test_resources_are_kept():
    section = '\n{-#\n  dialect_resources: {\n    builtin: {\n      blob: "0x0400000001000000"\n    }\n  }\n#-}\n'
    text = "module {\n  some.op {a = dense_resource<blob> : tensor<1xi32>}\n}\n"
    assert printed(text + " ".join(section.split())) == text + section


RICH = """#map = affine_map<(d0) -> (d0)>
func.func @f(%m: memref<4xf32, strided<[1], offset: ?>>, %n: index) -> f32 {
  %zero = arith.constant -0.0 : f32
  linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%m : memref<4xf32, strided<[1], offset: ?>>) {
  ^bb0(%out: f32):
    linalg.yield %zero : f32
  }
  %sum = scf.for %i = %n to %n step %n iter_args(%acc = %zero) -> (f32) {
    %x = memref.load %m[%i] : memref<4xf32, strided<[1], offset: ?>>
    %next = math.fma %x, %x, %acc : f32
    scf.yield %next : f32
  }
  cf.br ^exit
^exit:
  return %sum : f32
}
"""
SPELLINGS = {
    "renamed values": lambda text: re.sub(r"%(\w+)", r"%other_\1", text),
    "renamed blocks and aliases": lambda text: text.replace("^exit", "^bb7").replace("#map", "#identity"),
    "comments": lambda text: text.replace("\n", ' // %x = { "\n// }\n'),
    "no indentation": lambda text: re.sub(r"(?m)^ +", "", text),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "carriage returns alone": lambda text: "// comment\r" + text.replace("\n", "\r"),
    "tabs": lambda text: text.replace("  ", "\t"),
    "one line": lambda text: text.replace("\n", " "),
    "wrapped": lambda text: re.sub(r" (: |outs|to |iter_args|-> )", r"\n // why\n\1", text),
    "a token to a line": lambda text: text.replace(" ", "\n"),
    "extra spaces": lambda text: re.sub(r"([(),\[\]])", r" \1 ", text).replace("4xf32", "4 x f32"),
    "CRLF, a byte-order mark and no final newline": lambda text: "\ufeff" + text.strip().replace("\n", "\r\n"),
}


@pytest.mark.parametrize("respell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("text", [RICH, EXAMPLE.partition("\n")[2]], ids=["rich", "example"])
def test_spelling_is_not_content(text, respell):
    assert irstore.read(respell(text)).hash == irstore.read(text).hash


def test_content_changes_the_hash():
    edits = [
        ("-0.0", "0.0"),
        ("%x, %x, %acc", "%x, %acc, %x"),
        ("@f", "@g"),
        ("-> (d0)>", "-> (0)>"),
        ("^exit\n", '^exit loc("a")\n'),
    ]
    assert len({irstore.read(RICH.replace(*edit)).hash for edit in [("", ""), *edits]}) == len(edits) + 1


def test_misleading_indentation_changes_nothing():
    text = "module {\n  func.func @f(%p: i1) {\n    scf.if %p {\n  }\n  some.op\n    return\n    }\n  func.func @g() {\n    return\n  }\n}\n"
    assert printed(text) == printed(re.sub(r"(?m)^ +", "", text))


@pytest.mark.parametrize("line", ["some.op : !foo.bar<a)b>", "%r:2 = some.op\nother.op [%r#1<3]"])
def test_indentation_does_not_decide_what_can_be_read(line):
    assert printed(function(line)) == printed(function("  " + line.replace("\n", "\n  ")))


def test_a_cut_inside_a_function_is_not_taken_for_values_at_the_top_level():
    text = (
        "func.func @f(%a: i32) { some.op\n%0 = arith.addi %a, %a : i32\nreturn }\nfunc.func @g(%a: i32) {\nreturn\n}\n"
    )
    assert printed("\n" + text) == printed(text.replace("{ some", "{\nsome"))


def test_a_big_region_prints_and_reads_back_as_the_same_module():
    text = function(f"  scf.if %p {{\n{padding(300)}  }}\n  return", "%p: i1, %x: f32, %out: memref<f32>")
    assert irstore.read(printed(text)).hash == irstore.read(text).hash
    assert compile_with("mlir-opt-22", printed(text)) == compile_with("mlir-opt-22", text)


def test_the_body_of_a_linalg_op_with_an_unfamiliar_op_prints_and_reads_back_as_the_same_module():
    body = (
        "linalg.generic outs(%m : memref<i64>) {\n^bb0(%x: i64):\n%0 = llvm.sub %x, %x : i64\nlinalg.yield %0 : i64\n}"
    )
    text = function(f"{body}\nreturn", "%m: memref<i64>")
    assert irstore.read(printed(text)).hash == irstore.read(text).hash


@pytest.mark.parametrize("named", ["%0", "%0, %0", "%0, %0, %0"])
def test_what_a_region_may_bind_is_not_visible_after_it(named):
    inner = f'%5 = scf.odd {named} {{\nscf.yield\n}}\n"t.use"(%0) : (i32) -> ()\nscf.yield'
    early = f"cf.br ^bb2\n^bb1:\nscf.execute_region {{\n{inner}\n}}\nreturn\n"

    output = irstore.run(function(early + '^bb2:\n%0 = "t.make"() : () -> i32\ncf.br ^bb1')).text

    assert re.findall(r'"t.use"\((%\w+)', output) == re.findall(r'(%\w+) = "t.make"', output) != []


def test_an_empty_file_is_an_empty_module():
    assert printed("") == printed("// nothing\n") == "module {}\n"


MODELS = {
    "mlir-opt-22": "zoo.linalg zoo.dealloc mobilebert.affine resnet50.debuginfo",
    "iree-opt": "nets.flow nets.executable-sources nets.codegen llama.flow.debuginfo",
}


@pytest.mark.parametrize(
    ("compiler", "name"), [(tool, name) for tool, names in MODELS.items() for name in names.split()]
)
def test_a_real_model_comes_back_from_the_store_as_the_same_ir(compiler, name, store):
    text = model(name)
    shown = store.show(store.add(text, jobs=2))

    def as_compiler_sees_it(text):
        flags = ["--mlir-print-op-generic", "--mlir-print-local-scope"] + ["--mlir-print-debuginfo"] * (
            "debuginfo" in name
        )
        return re.sub(r'"<stdin>":\d+:\d+', "", compile_with(compiler, text, *flags))  # where none was written

    assert as_compiler_sees_it(shown).splitlines() == as_compiler_sees_it(text).splitlines()
