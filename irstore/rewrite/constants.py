"""Where constants go: the start of the nearest function, closure or opaque op."""

from functools import lru_cache

from ..dialects import arith, by_name
from ..ir.attributes import as_constant, identity
from ..ir.graph import Block, Operation
from .editor import Editor


def home_of(op: Operation) -> Block:
    assert op.block
    block = op.block
    while not block.region.op.form.holds_constants and block.region.op.block:
        block = block.region.op.block
    return block if block.region.op.form.name in by_name.ENTRY_ONLY_BRANCHES else block.region.open_blocks[0]


def is_plain_constant(op: Operation) -> bool:
    return type(op) is arith.Constant and len(op.form.attributes) == 1


@lru_cache(maxsize=4096)
def constant_key(attribute: str) -> object:
    constant = as_constant(attribute)
    return identity(constant) if constant else attribute


class Pool:
    """The constants at the start of one block."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self._by_key: dict[object, Operation] = {}
        self._placed: list[Operation] = []
        for op in block:
            if not is_plain_constant(op):
                break
            self._by_key.setdefault(constant_key(op.form.attributes["value"]), op)
            self._placed.append(op)

    def find(self, attribute: str) -> Operation | None:
        op = self._by_key.get(constant_key(attribute))
        return op if op and op.block else None

    def add(self, op: Operation, editor: Editor) -> None:
        """Put a new constant, or move one, after those already here."""
        while self._placed and self._placed[-1].block is None:
            self._placed.pop()
        following = self._placed[-1].next if self._placed else self.block.first
        if op.block is None:
            editor.insert(op, self.block, following)
        elif op is not following:
            editor.move(op, self.block, following)
        self._by_key[constant_key(op.form.attributes["value"])] = op
        self._placed.append(op)
