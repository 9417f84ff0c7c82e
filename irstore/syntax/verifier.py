"""The checks that span ops: types at uses, returns, and dominance.

What concerns one op alone is checked once per form, from its declaration.
"""

from collections.abc import Iterator, Sequence

from ..dialects import by_name, scf
from ..dialects.builtin import Function, Terminator
from ..dialects.util import Initializer
from ..errors import brief
from ..ir.graph import Block, Operation, Region, Value
from ..ir.types import different_types
from .boundaries import doubt_about
from .cursor import Cursor, Mismatch
from .directives import RETURNED
from .lexer import tokenize

Fault = tuple[Operation, str]


def find_fault(root: Operation, ops: Sequence[Operation], has_forward_uses: bool = True) -> Fault | None:
    """`ops` are those in `root`, and itself. Text without forward uses can break dominance only across blocks."""
    has_blocks = False
    for op in ops:
        if operands := op.operands:
            types, index = op.form.operand_types, 0
            for value in operands:
                expected = types[index]
                index += 1  # noqa: SIM113 (this loop is hot, and enumerate is slower for short lists)
                if expected and value.type != expected and different_types(value.type, expected):
                    return op, f"uses a value of type {brief(value.type)} as {brief(expected)}"
        if regions := op.regions:
            for region in regions:
                has_blocks = has_blocks or len(region.open_blocks) > 1
            if type(op) is not Operation and (fault := next(_terminator_faults(op), None)):
                return fault
    return _dominance_fault(root, ops) if has_blocks or has_forward_uses else None


def _terminator_faults(op: Operation) -> Iterator[Fault]:
    if isinstance(op, Function) and op.function_type.startswith("("):
        try:
            types = op.form.types
            expected, ending = types[RETURNED] if RETURNED in types else _returned(op.function_type), "return"
        except Mismatch:
            yield op, "has a 'function_type' that is no function type"
            return
    elif isinstance(op, scf.If | scf.For):
        expected, ending = op.form.result_types, "scf.yield"
    else:
        return
    for region in op.regions:
        for block in region.open_blocks:
            last = block.last
            if not isinstance(last, Terminator) or not last.name.endswith(ending):
                continue
            given = last.form.operand_types
            if len(given) != len(expected):
                yield (
                    last,
                    f"gives {len(given)} values, but the '{op.form.name}' around it has {len(expected)} results",
                )
            for have, want in zip(given, expected, strict=False):
                if different_types(have, want):
                    yield last, f"gives a {brief(have)} where the '{op.form.name}' around it has a {brief(want)}"


def _returned(function_type: str) -> list[str]:
    cursor = Cursor(tokenize(function_type), 0)
    cursor.types_until_closed()
    cursor.expect("->")
    return cursor.result_types()


def _runs_in_order(region: Region) -> bool:
    """Otherwise it may be a graph, where a use can come before its definition."""
    op = region.op
    is_known = isinstance(op, Function | Initializer) or by_name.is_transparent(op.form.name)
    return is_known or op.form.name in by_name.CLOSURES or len(region.open_blocks) > 1


def _dominance_fault(root: Operation, ops: Sequence[Operation]) -> Fault | None:
    order: dict[Operation, int] = {}
    homes: dict[Value, Block] = {}
    spans: dict[Block, tuple[int, int]] = {}
    for region in [region for op in ops for region in op.regions]:
        spans |= _dominator_spans(region.open_blocks)
        for block in region.open_blocks:
            order.update((op, index) for index, op in enumerate(block))
            homes.update(dict.fromkeys(block.arguments, block))

    def dominates(value: Value, op: Operation) -> bool:
        home = value.op.block if value.op else homes.get(value)
        if home is None:
            return True
        while op.block and op.block.region is not home.region:
            op = op.block.region.op
        if op.block is None:
            return False
        if op.block is not home:
            # Nothing is required of a block that cannot be reached.
            (start, end), inner = spans.get(home, (0, 0)), spans.get(op.block)
            return inner is None or start <= inner[0] < end
        return value.op is None or home not in spans or order[value.op] < order[op] or not _runs_in_order(home.region)

    for op in ops:
        captured = [value for region in op.regions if region.seal for value in region.seal.operands]
        used = captured if op.form.may_shadow or op.form.name in by_name.MODULES else [*op.operands, *captured]
        if op is not root and not all(dominates(value, op) for value in used):
            return op, "uses a value whose definition does not dominate it" + doubt_about(op)
    return None


def _dominator_spans(blocks: list[Block]) -> dict[Block, tuple[int, int]]:
    """For each reachable block, the interval that holds the starts of the blocks it dominates."""
    if len(blocks) < 2:
        return dict.fromkeys(blocks, (0, 1))
    order = _reverse_postorder(blocks[0])
    rank = {block: index for index, block in enumerate(order)}
    sources: list[list[int]] = [[] for _ in order]
    for block in order:
        for successor in _successors(block):
            sources[rank[successor]].append(rank[block])

    parents = {0: 0}
    changed = True
    while changed:
        changed = False
        for index in range(1, len(order)):
            parent, *others = [source for source in sources[index] if source in parents]
            for other in others:
                while parent != other:
                    parent, other = (parents[parent], other) if parent > other else (parent, parents[other])
            changed = changed or parents.get(index) != parent
            parents[index] = parent

    sizes = [1] * len(order)
    for index in range(len(order) - 1, 0, -1):
        sizes[parents[index]] += sizes[index]
    starts, free = [0] * len(order), [1] * len(order)
    for index in range(1, len(order)):
        starts[index] = free[parents[index]]
        free[parents[index]] += sizes[index]
        free[index] = starts[index] + 1
    return {block: (starts[index], starts[index] + sizes[index]) for block, index in rank.items()}


def _successors(block: Block) -> Sequence[Block]:
    return block.last.successors if block.last else ()


def _reverse_postorder(entry: Block) -> list[Block]:
    seen, finished, stack = {entry}, [], [(entry, iter(_successors(entry)))]
    while stack:
        block = next((each for each in stack[-1][1] if each not in seen), None)
        if block is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(block)
            stack.append((block, iter(_successors(block))))
    return finished[::-1]
