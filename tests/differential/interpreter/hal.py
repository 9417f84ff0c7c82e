"""The `hal` ops that flow-to-hal emits. A buffer is bytes, and a transfer is done once its fence is awaited."""

from .machine import op
from .values import Tensor, check, from_bytes, literal, shaped, to_bytes, width, with_sizes


class Buffer:
    def __init__(self, data, was_read=False):
        self.data, self.was_read = list(data), was_read

    def read(self, offset, length):
        check(0 <= offset <= len(self.data) - length, "out of bounds")
        check(None not in self.data[offset : offset + length], "read of bytes that were never written")
        self.was_read = True
        return bytes(self.data[offset : offset + length])

    def write(self, offset, data):
        check(0 <= offset <= len(self.data) - len(data), "out of bounds")
        # IREE moves loads freely, so this would change what they see.
        check(not self.was_read, "write to a buffer that can be read")
        self.data[offset : offset + len(data)] = data


def _last_type(op):
    return op.form.template.rpartition(" : ")[2].rstrip(")")


def _buffer_of(tensor, op):
    return Buffer(to_bytes(tensor.data, shaped(op.form.template).element), was_read=True)


@op("hal.devices.get hal.device.allocator hal.memory_type hal.buffer_usage util.null util.status.check_ok")
def handle(machine, op, *_):
    return op.name


@op("hal.tensor.export")
def export(machine, op, tensor, *dims):
    check(with_sizes(op.form.template, dims) == tensor.shape, "the dims are untrue")
    return _buffer_of(tensor, op)


@op("hal.tensor.import")
def import_(machine, op, buffer, *dims):
    data = from_bytes(buffer.read(0, len(buffer.data)), shaped(op.form.template).element)
    return Tensor(with_sizes(op.form.template, dims), data)


@op("util.buffer.constant")
def constant(machine, op):
    return _buffer_of(literal(op.form.template.partition(" = ")[2], _last_type(op)), op)


@op("hal.allocator.allocate")
def allocate(machine, op, allocator, affinity, type, usage, length):
    return Buffer([None] * length)


@op("hal.fence.create")
def fence(machine, op, device):
    return {"transfers": []}


@op("hal.device.queue.copy hal.device.queue.update")
def transfer(machine, op, device, affinity, wait, signal, source, source_offset, target, target_offset, length):
    signal["transfers"].append((target, target_offset, source.read(source_offset, length)))


@op("hal.fence.await")
def await_(machine, op, fence, timeout):
    for target, offset, data in fence.pop("transfers"):
        target.write(offset, data)
    return 0


@op("hal.buffer.load")
def load(machine, op, buffer, offset):
    element = _last_type(op)
    return from_bytes(buffer.read(offset, (width(element) + 7) // 8), element)[0]


@op("hal.buffer.store")
def store(machine, op, buffer, offset, value):
    buffer.write(offset, to_bytes([value], _last_type(op)))
