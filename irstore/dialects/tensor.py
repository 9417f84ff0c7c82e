"""The `tensor` ops that rewrites match or make, and what they share with their `memref` twins."""

from ..ir.checks import (
    Tensor,
    compatible_shapes,
    element_of,
    one_per_dimension,
    one_per_dynamic_size,
    same_element_type,
)
from ..ir.declare import Op, attribute, operand, operand_list, result
from ..ir.types import INDEX


class AnyCast(Op):
    source = operand()
    result = result()

    syntax = "$source attr-dict : type($source) to type($result)"
    checks = (same_element_type(source, result), compatible_shapes(source, result))


class AnyDim(Op):
    source = operand()
    index = operand(type=INDEX)
    result = result(type=INDEX)

    syntax = "attr-dict $source, $index : type($source)"


class Regroup(Op):
    """A `collapse_shape` or `expand_shape`."""

    source = operand()
    output_shape = operand_list(type=INDEX)
    result = result()
    reassociation = attribute("word")
    static_output_shape = attribute()

    syntax = (
        "$source $reassociation [? output_shape mixed($output_shape, $static_output_shape) ?] attr-dict"
        " : type($source) into type($result)"
    )


class Cast(AnyCast, name="tensor.cast"):
    source = operand(Tensor)
    result = result(Tensor)


class Dim(AnyDim, name="tensor.dim"):
    source = operand(Tensor)


class CollapseShape(Regroup, name="tensor.collapse_shape"):
    source = operand(Tensor)
    result = result(Tensor)


class ExpandShape(Regroup, name="tensor.expand_shape"):
    source = operand(Tensor)
    result = result(Tensor)


class Empty(Op, name="tensor.empty"):
    sizes = operand_list(type=INDEX)
    result = result(Tensor)

    syntax = "( $sizes ) attr-dict : type($result)"
    checks = (one_per_dynamic_size(sizes, result),)


class Extract(Op, name="tensor.extract"):
    tensor = operand(Tensor)
    indices = operand_list(type=INDEX)
    result = result(type=element_of(tensor))

    syntax = "$tensor [ $indices ] attr-dict : type($tensor)"
    checks = (one_per_dimension(indices, tensor),)
