"""IREE's bindings, and loads and stores of parts of them."""

from typing import NamedTuple

from .machine import bracketed, op
from .values import Tensor, block, check, position, row_major, shaped, width, with_sizes


class Binding(NamedTuple):
    cells: dict  # by element; one that was never written holds its own position
    start: int
    shape: tuple
    writable: bool

    def positions(self, offsets, sizes, strides):
        packed = row_major(self.shape)
        return [self.start + position(each, self.shape, packed) for each in block(offsets, sizes, strides)]


@op("hal.interface.binding.subspan")
def subspan(machine, op, *_):
    offset, dims = machine.fields(op, "offset", "dims")
    type = op.results[0].type
    cells = machine.bindings.setdefault(op.attributes["binding"], {})
    return Binding(cells, (offset or 0) * 8 // width(shaped(type).element), with_sizes(type, dims), "write" in type)


@op("iree_tensor_ext.dispatch.tensor.load flow.dispatch.tensor.load")
def load(machine, op, binding, *rest):
    offsets, sizes, strides = bracketed(op, [binding, *rest])
    return Tensor(sizes, [binding.cells.get(at, at) for at in binding.positions(offsets, sizes, strides)])


@op("iree_tensor_ext.dispatch.tensor.store flow.dispatch.tensor.store")
def store(machine, op, tensor, binding, *rest):
    check(binding.writable, "store to a readonly binding")
    positions = binding.positions(*bracketed(op, [tensor, binding, *rest]))
    binding.cells.update(zip(positions, tensor.data, strict=True))
