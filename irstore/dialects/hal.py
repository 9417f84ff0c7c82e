"""IREE's bindings, and the loads from them."""

from ..ir.declare import Op, attribute, operand, operand_list, optional_operand, result
from ..ir.form import READ
from ..ir.types import INDEX


class Subspan(Op, name="hal.interface.binding.subspan"):
    offset = optional_operand(type=INDEX)
    dims = operand_list(type=INDEX)
    result = result()

    # Their notation differs between versions, and no rewrite looks into them.
    layout = attribute("verbatim")
    set = attribute("verbatim")
    binding = attribute("verbatim")
    descriptor_type = attribute("verbatim")
    alignment = attribute("verbatim")
    flags = attribute("verbatim", stored_as="descriptor_flags")

    syntax = (
        "[? layout ( $layout ) ?] [? set ( $set ) ?] binding ( $binding ) [? type ( $descriptor_type ) ?]"
        " [? alignment ( $alignment ) ?] [? offset ( $offset ) ?] [? flags ( $flags ) ?] attr-dict"
        " : type($result) [? { $dims } ?]",
        "[? set ( $set ) ?] binding ( $binding ) [? type ( $descriptor_type ) ?] offset ( $offset )"
        " alignment ( $alignment ) attr-dict : type($result) [? { $dims } ?]",
    )


class DispatchLoad(Op, name="iree_tensor_ext.dispatch.tensor.load", older=["flow.dispatch.tensor.load"]):
    source = operand(effect=READ)
    source_dims = operand_list(type=INDEX)
    offsets = operand_list(type=INDEX)
    sizes = operand_list(type=INDEX)
    strides = operand_list(type=INDEX)
    result = result()
    static_offsets = attribute()
    static_sizes = attribute()
    static_strides = attribute()

    syntax = (
        "$source, offsets = mixed($offsets, $static_offsets), sizes = mixed($sizes, $static_sizes),"
        " strides = mixed($strides, $static_strides) attr-dict"
        " : type($source) [? { $source_dims } ?] -> type($result)"
    )
