"""Allocations and views of them, with every access checked.

`to_buffer` may or may not share storage. Rather than try each choice, allocations that may be one form
a group: a write to one makes the others undefined, and a free frees them all. A run that could tell
then observes something undefined, and is invalid.
"""

import math

from .values import block, check, fits, position, row_major


class Allocation:
    def __init__(self, length, count, on_heap=True):
        self.cells = [None] * length
        self.count = count  # of elements; a strided layout has more cells than that
        self.on_heap = on_heap
        self.freed = self.read_only = False
        self.version = 0
        self.tensor = None  # whose storage it may be
        self.group = [self]

    def join(self, other):
        if other.group is not self.group:
            merged = self.group + other.group
            for member in merged:
                member.group = merged

    def forget(self):
        self.cells = [None] * len(self.cells)
        self.version += 1

    def before_write(self):
        check(not self.freed, "use after free")
        check(not self.read_only, "write to a read_only buffer")
        self.version += 1
        for member in self.group:
            if member is not self:
                check(not (self.tensor and member.read_only), "write to a read_only buffer")
                member.forget()
        self._forget_tensors()

    def free(self):
        check(not self.freed, "double free")
        for member in self.group:
            check(member.on_heap, "free of memory that is not on the heap")
            member.freed = True
        self._forget_tensors()

    def _forget_tensors(self):
        if self.tensor:
            for member in self.group:
                if member.tensor:
                    member.tensor.forget()


class View:
    def __init__(self, allocation, offset, shape, strides, is_base=False):
        self.allocation, self.offset, self.shape, self.strides = allocation, offset, tuple(shape), tuple(strides)
        self.is_whole = is_base or math.prod(shape) == allocation.count
        check(is_base or all(0 <= at < len(allocation.cells) for at in self.positions()), "view outside its source")

    def position(self, indices):
        return self.offset + position(indices, self.shape, self.strides)

    def positions(self):
        return [self.position(indices) for indices in block([0] * len(self.shape), self.shape)]

    def has_type(self, type):
        if type.shape is None:
            return True
        strides = row_major(self.shape) if type.strides is None else type.strides
        return fits((*type.shape, *strides, type.offset), (*self.shape, *self.strides, self.offset))

    def load(self, indices):
        check(not self.allocation.freed, "use after free")
        return self.allocation.cells[self.position(indices)]

    def store(self, indices, value):
        self.allocation.before_write()
        self.allocation.cells[self.position(indices)] = value

    def contents(self):
        check(not self.allocation.freed, "use after free")
        return [self.allocation.cells[at] for at in self.positions()]

    def fill(self, shape, values):
        check(shape == self.shape, "copy between different shapes")
        self.allocation.before_write()
        for at, value in zip(self.positions(), values, strict=True):
            self.allocation.cells[at] = value
        return self

    def free(self):
        check(self.is_whole, "free through a partial view")
        self.allocation.free()


def allocate(type, shape, on_heap=True):
    """A dynamic offset is not 0, so that code which assumes the identity layout is caught."""
    packed = row_major(shape)
    strides = [given or default for given, default in zip(type.strides or packed, packed, strict=True)]
    offset = 1 if type.offset is None else type.offset
    length = offset + 1 + sum(max(0, size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    return View(Allocation(length, math.prod(shape), on_heap), offset, shape, strides)
