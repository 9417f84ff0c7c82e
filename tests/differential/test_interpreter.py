"""The interpreter refuses each kind of invalid run."""

import pytest
from support import function

from differential.interpreter import InvalidRunError, load_modules, observe

M = "memref<2xi32>"
PRELUDE = f"""
%i = arith.constant 1 : index
%two = arith.constant 2 : index
%x = arith.constant 7 : i32
%y = arith.constant 8 : i32
%m = memref.alloc() : {M}
linalg.fill ins(%x : i32) outs(%m : {M})
%t = bufferization.to_tensor %m : {M} to tensor<2xi32>
"""
FREE = f"memref.dealloc %m : {M}\n"
PART = "memref<1xi32, strided<[1], offset: 1>>"


def run(body, **options):
    text = function(f"{PRELUDE}{body}\n%r = memref.load %m[%i] : {M}\nreturn %r : i32", results="i32")
    (members,) = load_modules(text).values()
    return observe(members, "f", [], **options)["results"]


def write_through_to_buffer(flag=""):
    return f"%b = bufferization.to_buffer %t {flag} : tensor<2xi32> to {M}\nmemref.store %y, %b[%i] : {M}"


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        (FREE, "use after free"),
        (FREE * 2, "double free"),
        (f"memref.store %x, %m[%two] : {M}", "out of bounds"),
        (f"%v = memref.subview %m[1] [1] [1] : {M} to {PART}\nmemref.dealloc %v : {PART}", "partial view"),
        (
            f"%d = memref.cast %m : {M} to memref<?xi32>\n%e = memref.cast %d : memref<?xi32> to memref<3xi32>",
            "is not a",
        ),
        (write_through_to_buffer("read_only"), "read_only"),
        (write_through_to_buffer(), "undefined value"),
    ],
)
def test_invalid_run(body, rule):
    with pytest.raises(InvalidRunError, match=rule):
        run(body)


def test_to_buffer_copies_once_the_memref_has_changed():
    assert run(f"memref.store %x, %m[%i] : {M}\n{write_through_to_buffer()}") == [7]


def test_to_buffer_copies_when_sharing_is_off():
    assert run(write_through_to_buffer(), may_share=False) == [7]
