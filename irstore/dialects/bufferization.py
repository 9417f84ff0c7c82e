"""The ops between tensors and buffers."""

from ..ir.checks import (
    MemRef,
    Tensor,
    TensorOrMemRef,
    Values,
    compatible_shapes,
    equally_many,
    one_per_dynamic_size,
    same_as,
    same_element_type,
    shape_of,
    tensor_like,
    type_of,
)
from ..ir.declare import (
    Check,
    Op,
    TypeRule,
    attribute,
    flag,
    operand,
    operand_list,
    optional_operand,
    result,
    result_list,
)
from ..ir.form import ALLOCATE, FREE, READ, WRITE, Form
from ..ir.types import I1, INDEX, different_types


def _sizes_or_copy(form: Form) -> str | None:
    if not form.types["copy"]:
        return one_per_dynamic_size(AllocTensor.sizes, AllocTensor.result)(form)
    return "takes no sizes with 'copy'" if form.types["sizes"] else None


class AllocTensor(Op, name="bufferization.alloc_tensor"):
    result = result(Tensor)
    sizes = operand_list(type=INDEX)
    copy = optional_operand(type=same_as(result))
    size_hint = optional_operand(type=INDEX)
    memory_space = attribute()

    syntax = (
        "( $sizes ) [? copy ( $copy ) ?] [? size_hint = $size_hint ?] attr-dict : type($result)",
        "( $sizes ) [? copy ( $copy ) ?] [? size_hint = $size_hint ?] prop-dict attr-dict : type($result)",
    )
    checks = (_sizes_or_copy,)


def _same_shape(tensor: Values, memref: Values) -> Check:
    def check(form: Form) -> str | None:
        one, other = shape_of(form, tensor), shape_of(form, memref)
        return "its two types must have one shape" if one and other and one.shape != other.shape else None

    return check


def _tensor_unless_written(tensor: str, memref: Values) -> TypeRule:
    """Until MLIR 19, the tensor's type was left out."""
    return lambda form: None if form.types.get(tensor) else tensor_like(memref)(form)


class ToBuffer(Op, name="bufferization.to_buffer", older=["bufferization.to_memref"]):
    result = result(MemRef)
    tensor = operand(Tensor, type=_tensor_unless_written("tensor", result))
    read_only = flag()

    syntax = (
        "$tensor $read_only attr-dict : type($tensor) to type($result)",
        "$tensor $read_only attr-dict : type($result)",
    )
    checks = (_same_shape(tensor, result), same_element_type(tensor, result))


class ToTensor(Op, name="bufferization.to_tensor"):
    memref = operand(MemRef, effect=READ)
    result = result(Tensor, type=_tensor_unless_written("result", memref))
    restrict = flag()
    writable = flag()

    syntax = (
        "$memref $restrict $writable attr-dict : type($memref) to type($result)",
        "$memref $restrict $writable attr-dict : type($memref)",
    )
    checks = (_same_shape(result, memref), same_element_type(result, memref))


class AnyMaterialize(Op):
    """Overwrite `destination` with `source`."""

    source = operand(Tensor)
    destination = operand(TensorOrMemRef)
    outputs = result_list(Tensor)

    @classmethod
    def effects_of(cls, form: Form) -> dict[str, int]:
        return {"destination": READ | WRITE if MemRef.holds(type_of(form, cls.destination)) else 0}


def _destination_rules(form: Form) -> str | None:
    destination = type_of(form, Materialize.destination)
    is_memref = MemRef.holds(destination)
    if is_memref != ("writable" in form.attributes):
        return "must be 'writable' exactly when its destination is a memref"
    if form.result_count != (0 if is_memref else 1):
        return "must have a result exactly when its destination is a tensor"
    if different_types(type_of(form, Materialize.outputs), destination):
        return "its result must have the destination's type"
    return None


class Materialize(AnyMaterialize, name="bufferization.materialize_in_destination"):
    restrict = flag()
    writable = flag()

    syntax = (
        "$source in $restrict $writable $destination attr-dict"
        " : ( type($source), type($destination) ) -> results($outputs)"
    )
    checks = (_destination_rules, compatible_shapes(AnyMaterialize.source, AnyMaterialize.destination))


class CopyTensor(AnyMaterialize, name="bufferization.copy_tensor"):
    destination = operand(Tensor, type=same_as(AnyMaterialize.source))
    outputs = result_list(type=same_as(AnyMaterialize.source))

    syntax = "$source, $destination attr-dict : type($source)"


class TensorStore(AnyMaterialize, name="memref.tensor_store"):
    source = operand(Tensor, type=tensor_like(AnyMaterialize.destination))

    syntax = "$source, $destination attr-dict : type($destination)"


class Clone(Op, name="bufferization.clone"):
    source = operand(MemRef, effect=READ)
    result = result(MemRef, effect=ALLOCATE)

    syntax = "$source attr-dict : type($source) to type($result)"


class DeallocTensor(Op, name="bufferization.dealloc_tensor"):
    tensor = operand(Tensor, effect=FREE)

    syntax = "$tensor attr-dict : type($tensor)"


def _result_per_retained(form: Form) -> str | None:
    if form.result_count not in (0, len(form.types["retained"]), len(form.types["memrefs"])):  # 0: unnamed
        return "must have one result for each retained value"
    return None


class Dealloc(Op, name="bufferization.dealloc"):
    memrefs = operand_list(MemRef, effect=FREE)
    conditions = operand_list(type=I1)
    retained = operand_list(MemRef)
    outputs = result_list(type=I1)

    syntax = (
        "[? ( $memrefs : type($memrefs) ) if ( $conditions ) ?] [? retain ( $retained : type($retained) ) ?] attr-dict"
    )
    checks = (equally_many(memrefs, conditions), _result_per_retained)
    effects = FREE

    @property
    def has_current_results(self) -> bool:
        """MLIR 17 had one result per memref, with another meaning."""
        return len(self.results) == len(self.form.slots["retained"])
