"""IREE's own tests of its folders, from January 2021."""

import pytest
from support import corpus, rows

import irstore
from irstore import run

FOLDS = {
    "dispatch_region_folding": {"dceOperandsAndResults": "closure-drop-unused-results closure-merge-duplicate-operands"},
    "stream_folding": {
        "fragmentDedupCaptures": "closure-merge-duplicate-operands",
        "removeUnusedCapture": "closure-drop-unused-operands",
        "removeUnusedDupCapture": "closure-drop-unused-operands",
        "removeUnusedResult": "closure-drop-unused-results closure-merge-duplicate-operands",
    },
    "variable_folding": {
        "v_initialized": "inline-constant-initializer",
        "fold_immutable_const": "fold-immutable-global-load",
        "nop_load_store": "erase-redundant-global-store",
        "fold_load_indirect": "propagate-load-address",
        "fold_store_indirect": "propagate-store-address",
    },
}  # fmt: skip


def canonicalized(path, store):
    result = run(path.read_text(), "flow-canonicalize", store=store, split_input_file=True)
    assert result.errors == []
    return result.text


def test_every_file_is_read(store):
    paths = sorted(corpus("iree-legacy/2021-01-flow").glob("*.mlir"))
    assert len(paths) == 9
    assert all(canonicalized(path, store) for path in paths)


@pytest.mark.parametrize("name", FOLDS)
def test_the_folds_are_made(name, store):
    canonicalized(corpus(f"iree-legacy/2021-01-flow/{name}.mlir"), store)
    fired = rows(store, "SELECT DISTINCT symbol, rewrite FROM rewrites WHERE rewrite != 'erase-dead-op'")
    assert set(fired) == {(symbol, rewrite) for symbol, names in FOLDS[name].items() for rewrite in names.split()}


def test_only_the_reshape_that_changes_a_shape_is_left_of_the_tensor_ops(store):
    output = canonicalized(corpus("iree-legacy/2021-01-flow/tensor_folding.mlir"), store)
    assert output.count("flow.tensor.") == 1
    assert "dense<[[[18, 19, 2], [20, 21, 5], [22, 23, 8]], [[24, 25, 11], [26, 27, 14], [28, 29, 17]]]>" in output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("flow.variable @g dense<1> : tensor<i32>\nfunc @f(%x: tensor<i32>) {\n  flow.variable.store %x, @g : tensor<i32>\n  return\n}", "3:27: error: the symbol @g is not mutable"),
        ("flow.variable @g init(@f) : i32\nfunc @f(i32) -> i32", "1:23: error: the symbol @f must take nothing"),
        ("flow.variable @g init(@f) : i32\nfunc @f() -> f32", "return the variable's type"),
        ('"flow.variable"() {sym_name = "g", type = i32, initializer = @f, initial_value = 1 : i32} : () -> ()', "cannot have both"),
    ],
)  # fmt: skip
def test_a_variable_is_verified(text, message):
    with pytest.raises(irstore.InputError, match=message):
        irstore.read(text)
