"""What the generators share: text, names, arguments, and a checksum that makes values observable."""

from contextlib import contextmanager
from typing import NamedTuple

# Each program runs once for each entry, with an `index` of that many bits.
INDEX_BITS = (64, 64, 32)
PADDING = 140  # ops; enough to make a region a node of its own in the store


class Program(NamedTuple):
    name: str  # of its function, and the prefix of its other symbols
    pipeline: str
    text: str
    argument_types: list
    result_types: list
    inputs: list  # the arguments of each run

    @property
    def module(self):
        return f"module @{self.name} {{\n{self.text}}}\n"


def listed(items):
    return ", ".join(map(str, items))


def dimensions(shape):
    return "".join(f"{'?' if size is None else size}x" for size in shape)


class Builder:
    """With `portable`, a generator keeps to what real compilers still read and give the same meaning."""

    def __init__(self, random, name, portable):
        self.random, self.name, self.portable = random, name, portable
        self.legacy = not portable and self.chance(0.25)
        self.lines, self.members, self.arguments, self.results = [], {}, [], []
        self.count = self.depth = 0
        self.isolated = False  # the function's arguments are out of reach
        self.checksum = None

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def recent(self, values):
        """Mostly one of the latest, so that ops form the chains that rewrites match."""
        return values[-1 - int(self.random.expovariate(0.6)) % len(values)]

    def steps(self, weights, count):
        for name in self.random.choices(list(weights), list(weights.values()), k=count):
            getattr(self, name)()

    def fresh(self):
        self.count += 1
        return f"%v{self.count}"

    def emit(self, text):
        self.lines.append(text)

    def value(self, text):
        name = self.fresh()
        self.emit(f"{name} = {text}")
        return name

    def values(self, count, text):
        names = [self.fresh() for _ in range(count)]
        self.emit(f"{listed(names)} = {text}" if names else text)
        return names

    def argument(self, type, make):
        """`make` is called for each run."""
        self.arguments.append((self.fresh(), type, [make() for _ in INDEX_BITS]))
        return self.arguments[-1][0]

    def constant(self, value, type):
        return self.value(
            f"arith.constant {str(bool(value)).lower()}" if type == "i1" else f"arith.constant {value} : {type}"
        )

    def index(self, value, known=0.7):
        """A constant, or the same number where no pass can see it."""
        return (
            self.constant(value, "index")
            if self.isolated or self.chance(known)
            else self.argument("index", lambda: value)
        )

    def indices(self, values, known=0.7):
        return listed(self.index(each, known) for each in values)

    def inside(self, size):
        """An index at either end, or rarely just outside."""
        return (
            self.pick(-1, size)
            if not self.portable and self.chance(0.01)
            else self.pick(0, size - 1, self.random.randrange(size))
        )

    def condition(self, known=0.25):
        if self.isolated or self.chance(known):
            return self.constant(self.pick(0, 1), "i1")
        return self.argument("i1", lambda: self.pick(0, -1))

    def symbol(self, suffix, definition):
        """Add a member to the module once. `@@` in it stands for its name."""
        name = f"@{self.name}_{suffix}"
        self.members.setdefault(name, definition.replace("@@", name))
        return name

    def observe(self, value, type="i32"):
        """Mix an integer into the checksum. Unlike a call, this stands in the way of no rewrite."""
        if type != "i32":
            cast = {"index": "index_cast", "i64": "trunci"}.get(type, "extui")
            value = self.value(f"arith.{cast} {value} : {type} to i32")
        if self.checksum:
            scaled = self.value(f"arith.muli {self.checksum}, {self.constant(31, 'i32')} : i32")
            value = self.value(f"arith.addi {scaled}, {value} : i32")
        self.checksum = value

    def report(self):
        external = self.symbol("report", "func.func private @@(i32)")
        self.emit(f"func.call {external}({self.checksum or self.constant(0, 'i32')}) : (i32) -> ()")

    @contextmanager
    def scope(self, *pools):
        lengths = [len(pool) for pool in pools]
        self.depth += 1
        yield
        self.depth -= 1
        for pool, length in zip(pools, lengths, strict=True):
            del pool[length:]

    def control_flow(self, body, *pools):
        """An `scf.if` or `scf.for` around `body()`. What that adds to the pools goes out of scope."""
        if self.depth >= 2:
            return
        start = self.checksum or self.constant(1, "i32")

        def region(checksum):
            self.checksum = checksum
            with self.scope(*pools):
                body()
            for _ in range(PADDING if self.chance(0.08) else 0):
                self.checksum = self.value(f"arith.addi {self.checksum}, {start} : i32")
            self.emit(f"scf.yield {self.checksum} : i32")

        if self.chance(0.6):
            result = self.value(f"scf.if {self.condition()} -> (i32) {{")
            region(start)
            self.emit("} else {")
            if self.chance(0.4):
                region(start)
            else:
                self.emit(f"scf.yield {start} : i32")
        else:
            bounds = f"{self.index(0)} to {self.index(self.pick(0, 1, 2, 2, 2))} step {self.index(1, 1)}"
            carried = self.fresh()
            result = self.value(f"scf.for {self.fresh()} = {bounds} iter_args({carried} = {start}) -> (i32) {{")
            region(carried)
        self.emit("}")
        self.checksum = result

    def finish(self, pipeline):
        results = [*self.results, (self.checksum or self.constant(0, "i32"), "i32")]
        types = [type for _, type in results]
        signature = listed(f"{name}: {type}" for name, type, _ in self.arguments)
        lines = [
            *self.members.values(),
            f"func.func @{self.name}({signature}) -> ({listed(types)}) {{",
            *self.lines,
            f"return {listed(name for name, _ in results)} : {listed(types)}",
            "}\n",
        ]
        inputs = [[values[run] for _, _, values in self.arguments] for run in range(len(INDEX_BITS))]
        return Program(self.name, pipeline, "\n".join(lines), [type for _, type, _ in self.arguments], types, inputs)
