"""The ops that may overwrite a buffer through the tensor that `to_tensor ... writable` made of it."""

from ..dialects.bufferization import AllocTensor, AnyMaterialize, ToBuffer, ToTensor
from ..ir.graph import Operation, Value

_READERS = frozenset({"tensor.dim", "tensor.rank", "tensor.extract", *AllocTensor.names})
_VIEWS = frozenset(
    {"tensor.cast", "tensor.extract_slice", "tensor.expand_shape", "tensor.collapse_shape", "tensor.reshape"}
    | {*ToBuffer.names}
)


def overwriters(source: ToTensor) -> list[Operation]:
    """Its users and theirs in turn, since a tensor that is made in place has the same buffer."""
    found: dict[Operation, None] = {}
    seen, waiting = {source.result}, [source.result]
    while waiting:
        value = waiting.pop()
        for user in value.users:
            if _only_reads(user, value):
                continue
            ends_block = user.next is None and not user.results
            if not (ends_block or user.name in _VIEWS or isinstance(user, ToTensor)):
                found[user] = None
            made = _passed_on(user) + (_passed_on(user.parent) if ends_block and user.parent else [])
            waiting += (new := [each for each in made if each not in seen and not _is_scalar(each)])
            seen.update(new)
    return list(found)


def _only_reads(user: Operation, value: Value) -> bool:
    if value.type.startswith("memref<"):  # writes to a buffer are effects like any other
        return not isinstance(user, ToTensor)
    return user.name in _READERS or (isinstance(user, AnyMaterialize) and user.destination is not value)


def _passed_on(op: Operation) -> list[Value]:
    """A function's arguments are its caller's, and get nothing from its body."""
    inner = [value for region in op.regions for value in region.arguments] if op.block else []
    return [*op.results, *inner, *(value for block in op.successors for value in block.arguments)]


def _is_scalar(value: Value) -> bool:
    return bool(value.type) and not value.type.startswith(("tensor<", "memref<", "!"))
