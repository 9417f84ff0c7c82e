"""A module as a few numbers, and random edits to it that say what they should recompute."""

import random
from dataclasses import dataclass, field

from irstore.dialects import arith
from irstore.ir.attributes import Constant
from irstore.rewrite import Pass, rewrite

MEMREF = "memref<4xi32>"
# What a loop may hold, beyond its padding. Some of these reach across its boundary.
LOOP_EXTRAS = [
    "",
    f"%$e = memref.load %$buffer[%$i] : {MEMREF}\nmemref.store %$e, %$own[%$i] : {MEMREF}",
    f"%$e = bufferization.clone %$m : {MEMREF} to {MEMREF}\nmemref.dealloc %$e : {MEMREF}",
    f"bufferization.dealloc (%$m : {MEMREF}) if (%$flag)",
    f"scf.if %$flag {{\nmemref.store %$x, %$m[%$i] : {MEMREF}\n}}",
    f"%$e = arith.addi %$x, %$k : i32\nmemref.store %$e, %$m[%$i] : {MEMREF}",
    f"memref.dealloc %$own : {MEMREF}",
]


@dataclass
class Function:
    name: str
    number: int  # makes its body one that no store has seen
    reads: int  # a global
    loops: list[list[int]]  # each one's number and extra
    flag: bool = False
    prefix: str = "a"
    comment: str = ""
    line: int | None = None


@dataclass
class Global:
    value: int
    mutable: bool = False
    written: bool = False
    exists: bool = True


@dataclass
class Model:
    rng: random.Random
    functions: list[Function] = field(default_factory=list)
    globals: list[Global] = field(default_factory=list)
    counter: int = 100
    alias_name: str = "#tag"
    alias: int = 0
    resource: int = 0
    unread: int = 0
    option: int = 0
    code: int = 0

    def __post_init__(self):
        self.globals = [Global(self.fresh()) for _ in range(3)]
        for index in range(4):
            loops = [[self.fresh(), self.rng.randrange(len(LOOP_EXTRAS))] for _ in range(2 * (index == 0))]
            self.functions.append(Function(f"f{self.fresh()}", self.fresh(), index % 3, loops))
        self.uses_alias, self.uses_resource = self.functions[1].number, self.functions[2].number

    def fresh(self):
        self.counter += 1
        return self.counter

    def pipeline(self):
        return f"flow-canonicalize,default,stamp{{option={self.option}}}"

    def passes(self):
        code = self.code

        @rewrite
        def stamp(op: arith.Constant, rw):
            if op.result.type == "i16" and rw.integer_of(op.result) == -1:
                rw.replace(op, rw.constant(Constant.of_integer((code + int(rw.options["option"])) % 30000, "i16")))

        return [Pass("stamp", [stamp], options={"option": "0"})]

    def text(self):
        parts = [f"{self.alias_name} = {self.alias} : i32", f"util.global private @unread = {self.unread} : i32"]
        for index, each in enumerate(self.globals):
            if each.exists:
                parts.append(f"util.global private {'mutable ' * each.mutable}@g{index} = {each.value} : i32")
            if each.written:
                parts.append(f'"some.writer"() {{target = @g{index}}} : () -> ()')
        parts += map(self._function, self.functions)
        parts.append(f'{{-# dialect_resources: {{builtin: {{blob: "0x04000000{self.resource:08X}"}}}} #-}}')
        return "\n".join(parts) + "\n"

    def _function(self, function):
        attributes = f"number = {function.number}"
        attributes += f", tag = {self.alias_name}" * (function.number == self.uses_alias)
        attributes += ", data = dense_resource<blob> : tensor<1xi32>" * (function.number == self.uses_resource)
        lines = [
            f"%$x = util.global.load @g{function.reads} : i32",
            f"%$flag = arith.constant {str(function.flag).lower()}",
            "%$stamp = arith.constant -1 : i16",
            f"%$own = memref.alloc() : {MEMREF}",
            f"%$buffer = bufferization.to_buffer %$t read_only : tensor<4xi32> to {MEMREF}",
            "cf.br ^$next",
            "^$next:",
        ]
        for number, extra in function.loops:
            padding = (f"memref.store %$k, %$own[%$i] : {MEMREF}" for _ in range(130))
            inside = [f"%$k = arith.constant {number} : i32", *padding, *LOOP_EXTRAS[extra].splitlines()]
            lines += ["scf.for %$i = %$n to %$n step %$n {", *("  " + line for line in inside), "}"]
        lines += [f'"some.sink"(%$x, %$stamp) {{{attributes}}} : (i32, i16) -> ()', "return"]
        if function.line is not None:
            lines = [
                line if line[-1] in "{:" else f'{line} loc("file":{function.line + n}:1)'
                for n, line in enumerate(lines)
            ]
        body = "".join(f"  {line}\n" for line in lines) + function.comment
        return f"func.func @{function.name}(%$m: {MEMREF}, %$t: tensor<4xi32>, %$n: index) {{\n{body}}}".replace(
            "$", function.prefix
        )

    def edit(self):
        """Returns the edit's kind, and the functions that must be recomputed: one of each set of equal ones."""
        kind = self.rng.choice(sorted(name for name in dir(self) if name.startswith(("_hit_", "_miss_"))))
        function = self.rng.choice(self.functions)
        return kind, getattr(self, kind)(function) or []

    def _hit_rename_values_and_blocks(self, function):
        function.prefix = f"v{self.fresh()}_"

    def _hit_rename_function(self, function):
        function.name = f"f{self.fresh()}"

    def _hit_rename_alias(self, _):
        self.alias_name = f"#tag{self.fresh()}"

    def _hit_reorder(self, _):
        self.rng.shuffle(self.functions)

    def _hit_comment(self, function):
        function.comment = f"  // {self.fresh()} }}\n"

    def _hit_locations(self, function):
        function.line = self.rng.choice([None, self.fresh()])

    def _hit_unread_symbol(self, _):
        self.unread = self.fresh()

    def _hit_copy_or_drop(self, function):
        if any(other is not function and other.number == function.number for other in self.functions):
            self.functions.remove(function)
        elif len(self.functions) < 6:
            self.functions.append(Function(**vars(function) | {"name": f"f{self.fresh()}"}))

    def _copies(self, function):
        return [other for other in self.functions if other.number == function.number]

    def _miss_body(self, function):
        old, new, flag = function.number, self.fresh(), self.rng.random() < 0.5
        for each in self._copies(function):
            each.number, each.flag = new, flag
        self.uses_alias, self.uses_resource = (
            new if each == old else each for each in (self.uses_alias, self.uses_resource)
        )
        return [function]

    def _miss_loop(self, _):
        function = next(each for each in self.functions if each.loops)
        self.rng.choice(function.loops)[:] = self.fresh(), self.rng.randrange(len(LOOP_EXTRAS))
        return [function]

    def _miss_alias_value(self, _):
        self.alias = self.fresh()
        return [each for each in self.functions if each.number == self.uses_alias]

    def _miss_resource(self, _):
        self.resource = self.fresh()
        return [each for each in self.functions if each.number == self.uses_resource]

    def _readers(self, function):
        return [each for each in self.functions if each.reads == function.reads]

    def _miss_global_value(self, function):
        self.globals[function.reads] = Global(self.fresh())
        return self._readers(function)

    def _miss_global_state(self, function):
        """One way only, from a value that is new: going back to an earlier state would rightly hit."""
        target, state = self.globals[function.reads], self.rng.choice(["mutable", "written"])
        if not target.exists or getattr(target, state):
            return self._miss_global_value(function)
        setattr(target, state, True)
        return self._readers(function)

    def _miss_absent_global(self, function):
        """Its next value then makes it exist."""
        self.globals[function.reads].exists = False
        return [each for reader in self._readers(function) for each in self._miss_body(reader)]

    def _miss_option(self, _):
        self.option = self.fresh()
        return self.functions

    def _miss_code(self, _):
        self.code = self.fresh()
        return self.functions
