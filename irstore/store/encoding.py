"""Between the graph and flat bodies. docs/format.md describes the layout."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import attrgetter

from ..ir.body import NUMBER_ARGUMENTS, SEPARATE_RESULTS, Body, Code
from ..ir.form import ARGUMENT, OPERAND, REGION, SUCCESSOR, Form
from ..ir.graph import Block, Operation, Region, Seal, Value, dismantle, flatten
from ..syntax.forms import form_for, op_name
from .nodes import Nodes

# A region with this many ops of its own is a node of its own. Part of the format: it changes hashes.
BIG_REGION = 128
_form_of, _name_of = attrgetter("form"), attrgetter("name")


def encode_function(op: Operation, nodes: Nodes, op_count: int | None = None) -> tuple[bytes, list[int]]:
    """Its digest, and the origin of each position. Seals its big regions, in place.

    `op_count`, if known, is at least the number of its ops.
    """
    if op_count is None or op_count >= BIG_REGION:
        for region in op.regions:
            _seal_inside(region, nodes)
    encoder = _Encoder(nodes)
    return encoder.finish([[None, encoder.ops(op)]], names_externals=True), encoder.origins


def seal_region(region: Region, nodes: Nodes) -> Seal:
    _seal_inside(region, nodes)
    return _seal(region, nodes)


def _seal_inside(region: Region, nodes: Nodes) -> int:
    """Returns how many ops are left unsealed."""
    count = 0
    for block in region.open_blocks:
        op = block.first
        while op is not None:
            count += 1
            for inner in op.regions:
                size = _seal_inside(inner, nodes)
                if size < BIG_REGION:
                    count += size
                else:
                    _seal(inner, nodes)
            op = op.next
    return count


def _seal(region: Region, nodes: Nodes) -> Seal:
    encoder = _Encoder(nodes)
    digest = encoder.finish(encoder.blocks(region), names_externals=False)
    captures = [value for value in encoder.externals if value not in encoder.numbers]
    region.seal = Seal(region, digest, captures, encoder.origins)
    region.open_blocks = []
    dismantle(encoder.done)
    return region.seal


class _Encoder:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.numbers: dict[Value, int] = {}
        self.externals: dict[Value, int] = {}
        self.forms: dict[Form, int] = {}
        self.entries: dict[tuple[str, int, bool], int] = {}
        self.types: dict[str, int] = {}
        self.block_numbers: dict[Block, int] = {}
        self.origins: list[int] = []
        self.done: list[Operation] = []
        self.inner_ops = 0
        self.children: list[bytes] = []
        self.naming = 0

    def finish(self, code: Code, names_externals: bool) -> bytes:
        numbers = self.numbers
        forward = [(numbers[value], index) for value, index in self.externals.items() if value in numbers]
        named = numbers.items() if set(map(_name_of, numbers)) - {None} else ()
        names = [(number, value.name) for value, number in named if value.name is not None]
        if names_externals:
            names += [
                (~index, value.name) for value, index in self.externals.items() if value.name and value not in numbers
            ]
        counts = Counter(map(self.forms.__getitem__, map(_form_of, self.done)))
        body = Body(
            list(self.entries),
            list(map(counts.__getitem__, range(len(self.entries)))),
            list(self.types),
            code,
            len(self.externals),
            forward,
            names,
            len(numbers),
            len(self.origins),
            len(self.done) + self.inner_ops,
            self.children,
            self.naming
            | NUMBER_ARGUMENTS * any(name.startswith("%arg") for _, name in names)
            | SEPARATE_RESULTS * any(form.may_hold_map for form in self.forms),
        )
        return self.nodes.put_body(body)

    def define(self, values: Iterable[Value]) -> None:
        numbers = self.numbers
        for value in values:
            numbers[value] = len(numbers)

    def references(self, values: list[Value]) -> list[int]:
        numbers, externals = self.numbers, self.externals
        count = len(numbers)
        return [
            numbers[value] - count if value in numbers else externals.setdefault(value, len(externals))
            for value in values
        ]

    def blocks(self, region: Region) -> Code:
        code: Code = []
        for block in region.open_blocks:
            types = None
            if code or block.arguments or (block.first is None and self._shows_empty(block)):
                types = [self.types.setdefault(value.type, len(self.types)) for value in block.arguments]
                self.define(block.arguments)
                self.origins += [value.origin for value in block.arguments]
            elif block.first is None:
                return []
            code.append([types, self.ops(block.first)])
        return code

    @staticmethod
    def _shows_empty(block: Block) -> bool:
        return block.labelled or block.region.op.form.style.generic or len(block.region.open_blocks) > 1

    def ops(self, op: Operation | None) -> Code:
        """From this op to the end of its block."""
        numbers, forms, add_origin = self.numbers, self.forms, self.origins.append
        code = []
        while op is not None:
            self.done.append(op)
            add_origin(op.origin)
            index = forms.get(op.form)
            if index is None:
                entry = (op.form.template, op.form.result_count, op.form.may_shadow)
                index = forms[op.form] = self.entries.setdefault(entry, len(self.entries))
            if op.regions or op.successors:
                code.append(self._structure(op, index))
            else:
                encoded, count = [index], len(numbers)
                for value in op.operands:
                    number = numbers.get(value)
                    encoded.append(
                        self.externals.setdefault(value, len(self.externals)) if number is None else number - count
                    )
                code.append(encoded)
            for value in op.results:
                numbers[value] = len(numbers)
            op = op.next
        return code

    def _structure(self, op: Operation, index: int) -> Code:
        for region in op.regions:
            self.define(region.bound)
        encoded: Code = [index, *self.references(op.operands)]
        encoded += [self._block_number(block) for block in op.successors]
        for region in op.regions:
            self.origins += [value.origin for value in region.bound]
            self.define(region.echoes)
            if seal := region.seal:
                inner = self.nodes.body(seal.digest)
                self.children.append(seal.digest)
                self.inner_ops += inner.ops
                self.naming |= inner.naming
                self.origins += seal.origins
                encoded.append([seal.digest, self.references(seal.operands)])
            else:
                encoded.append(self.blocks(region))
        return encoded

    def _block_number(self, block: Block) -> int:
        if block not in self.block_numbers:
            self.block_numbers.update((each, number) for number, each in enumerate(block.region.open_blocks))
        return self.block_numbers[block]


def decode_function(body: Body, nodes: Nodes) -> Operation:
    """Each op's origin is its position."""
    region = Region()
    _Decoder(body, nodes, [], range(body.size)).blocks(region, body.code)
    op = region.open_blocks[0].first
    assert op
    region.open_blocks[0].remove(op)
    return op


def decode_whole(digest: bytes, nodes: Nodes) -> Operation:
    """With its big regions open."""
    op = decode_function(nodes.body(digest), nodes)
    seals: list[Seal] = []
    flatten(op.regions, [], seals)
    for seal in seals:  # the list grows
        seal.region.seal = None
        decode_region(seal.region, nodes.body(seal.digest), nodes, seal.operands, seal.origins)
        flatten([seal.region], [], seals)
    return op


def decode_region(region: Region, body: Body, nodes: Nodes, captures: list[Value], origins: Sequence[int]) -> None:
    _Decoder(body, nodes, captures, origins).blocks(region, body.code)


class _Decoder:
    def __init__(self, body: Body, nodes: Nodes, captures: list[Value], origins: Sequence[int]) -> None:
        self.body = body
        self.nodes = nodes
        self.origins = origins
        self.position = 0
        self.forms = [form_for(template, count) for template, count, _ in body.forms]
        defined_later, given = {external for _, external in body.forward}, iter(captures)
        self.values = [
            (index not in defined_later and next(given, None)) or Value("") for index in range(body.externals)
        ]
        self.users: list[Operation | Seal] = []

    def blocks(self, region: Region, code: Code, outermost: bool = True) -> None:
        blocks = region.open_blocks = [Block(region) for _ in code]
        values, forms, origins, users = self.values, self.forms, self.origins, self.users
        for block, (types, ops) in zip(blocks, code, strict=True):
            if types is not None:
                block.labelled = not types and not ops
                block.arguments = [Value(self.body.types[type]) for type in types]
                values += self._place(block.arguments)
            for encoded in ops:
                form = forms[encoded[0]]
                origin = origins[self.position]
                self.position += 1
                if len(encoded) == form.operand_count + 1:
                    op = form.op_class(form, list(map(values.__getitem__, encoded[1:])), origin)
                else:
                    op = self._structure(form, encoded, origin, blocks)
                values += op.results
                users.append(op)
                block.append(op)
        if outermost:
            self._finish()

    def _place(self, arguments: list[Value]) -> list[Value]:
        for value in arguments:
            value.origin = self.origins[self.position]
            self.position += 1
        return arguments

    def _structure(self, form: Form, encoded: Code, origin: int, blocks: list[Block]) -> Operation:
        values = self.values
        arguments = [Value(type) for type in form.argument_types]
        values += arguments
        end = 1 + form.operand_count
        op = form.op_class(form, [values[each] for each in encoded[1:end]], origin)
        op.successors = [blocks[each] for each in encoded[end : end + form.template.count(SUCCESSOR)]]
        regions, named = [], 0
        for header, code in zip(form.template.split(REGION), encoded[end + len(op.successors) :], strict=False):
            region = Region()
            regions.append(region)
            count = header.count(ARGUMENT)
            region.bound, arguments = self._place(arguments[:count]), arguments[count:]
            named += header.count(OPERAND) if form.may_shadow else 0
            region.echoes = [Value("") for _ in range(named)]
            values += region.echoes
            if code and isinstance(code[0], bytes):
                start = self.position
                self.position += self.nodes.body(code[0]).size
                region.seal = Seal(
                    region, code[0], [values[each] for each in code[1]], self.origins[start : self.position]
                )
                self.users.append(region.seal)
            else:
                self.blocks(region, code, outermost=False)
        op.adopt(regions)
        return op

    def _finish(self) -> None:
        body, values = self.body, self.values
        for number, name in body.names:
            values[~number if number < 0 else body.externals + number].name = name
        if forwarded := {values[external]: values[body.externals + number] for number, external in body.forward}:
            for user in self.users:
                user.operands = [forwarded.get(value, value) for value in user.operands]


def census(digest: bytes, nodes: Nodes) -> Counter[str]:
    """How many ops of each name it holds, those in its big regions included."""
    names: Counter[str] = Counter()
    for body in nodes.bodies(digest):
        for form, count in zip(body.forms, body.counts, strict=True):
            names[op_name(form[0])] += count
    return names


def texts_in(bodies: Iterable[Body]) -> list[str]:
    """Every template and argument type."""
    return [text for body in bodies for text in chain((form[0] for form in body.forms), body.types)]
