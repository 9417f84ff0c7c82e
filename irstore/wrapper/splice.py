"""Send the tool only the members of a module that changed, with what they depend on."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..dialects import by_name
from ..errors import Error
from ..runner.world import AliasTexts, World
from ..store.hashing import digest_of, key_of, pack, unpack
from ..store.session import ENTRIES, TEXTS, Session
from ..syntax.outline import outline
from ..syntax.source import Source
from . import obstacles, printed
from .calls import CacheWhole, call
from .facts import Facts, facts_of, head_of, symbols_in
from .printed import Part


class Member(NamedTuple):
    facts: Facts
    line: int
    input: bytes  # digests of its text before and after
    output: bytes
    is_target: bool  # the passes run on it
    was_sent: bool


class Spliced(NamedTuple):
    chunks: list[bytes]
    members: list[Member]
    keys: list[bytes]


class Splicer:
    def __init__(self, data: bytes, command: list[str], setting: bytes, anchors: set[str], session: Session) -> None:
        """`setting` stands for the tool, its flags, and this code."""
        obstacles.check_input(data)
        self.data = data
        self.command = command
        self.setting = setting
        self.anchors = anchors
        self.session = session
        self.keys: list[bytes] = []
        try:
            self._cut(guess=True)
        except (Error, CacheWhole):
            try:
                self._cut(guess=False)
            except Error as error:
                raise CacheWhole(f"the input cannot be cut into members: {getattr(error, 'message', error)}") from None

    def run(self, while_waiting: Callable[[], None]) -> Spliced:
        keys = self._member_keys()
        self.session.prefetch(keys, ENTRIES)
        self.keys += keys
        stored: list[Any] = [entry and unpack(entry) for entry in map(self.session.entry, keys)]
        missing = [position for position, each in enumerate(stored[1:]) if each is None]
        everything = None

        def fetch_texts() -> None:
            self.session.prefetch([digest for each in stored if each for digest in each[0]], TEXTS)
            while_waiting()

        if missing or stored[0] is None:
            sent = sorted(self._closure([self.shell, *(self.facts[each] for each in missing)]).union(missing or [0]))
            output, results = self._send(sent, fetch_texts)
            everything = output if len(sent) == len(self.facts) else None
            for position, result in zip([-1, *sent], results, strict=True):
                if stored[position + 1] is None:
                    stored[position + 1] = result
                    self.session.put_entry(keys[position + 1], pack(result))

        fetch_texts()
        get = self.session.get
        parts = [Part(get(texts[0]), uses, {name: get(blob) for name, blob in blobs}) for texts, uses, blobs in stored]
        chunks = printed.put_together(parts, [get(each) for each in stored[0][0][1:]], self._naming)
        if everything is not None and not _joins_to(chunks, everything):
            raise CacheWhole("the tool's output cannot be put together again from its members")
        return Spliced(chunks, self._members([each[0][0] for each in stored[1:]], set(missing)), self.keys)

    def _cut(self, guess: bool) -> None:
        data, source = self.data, Source(self.data)
        root, aliases, resources = outline(data, guess)
        if not obstacles.has_only_blobs(data, resources):
            raise CacheWhole("the input has resources other than the blobs of dense_resource")
        self.blobs = {each.key: memoryview(data)[each.span[0] : each.span[1]] for each in resources}
        if not root.members:
            raise CacheWhole("the input is not a module of symbols")
        self.around = [b"module {", b"}"] if root.implicit else [data[slice(*span)] for span in root.spans]
        self.spans = [(piece.spans[0][0], piece.spans[-1][1]) for piece in root.members]
        self.aliases = {name: name.encode() + b" = " + data[start:end] for name, (start, end) in aliases.items()}
        self.last_aliases = {name for name, (start, _) in aliases.items() if start > self.spans[-1][1]}
        self.world = World(AliasTexts(source, aliases), {key: digest_of(blob) for key, blob in self.blobs.items()})
        view = memoryview(data)
        self.digests = [digest_of(view[start:end]) for start, end in self.spans]
        keys = [digest_of(self.setting + digest) for digest in self.digests]
        self.session.prefetch(keys, ENTRIES)
        self.facts: list[Facts] = []
        for key, span in zip(keys, self.spans, strict=True):
            if known := self.session.entry(key):
                self.facts.append(Facts(*unpack(known)))
            else:
                self.facts.append(facts_of(source.decode(*span)))
                self.session.put_entry(key, pack(self.facts[-1]))
        self.keys = keys
        self.shell = facts_of(b" ".join(self.around).decode(errors="replace"))
        self.in_aliases = facts_of(" " + "\n".join(self.world.aliases.values()))
        self.positions = {facts.symbol: position for position, facts in enumerate(self.facts) if facts.symbol}
        if len(self.positions) != sum(facts.symbol is not None for facts in self.facts):
            raise CacheWhole("two members of the module start with the same symbol")
        if not all(facts.is_balanced for facts in self.facts):
            raise CacheWhole("the input cannot be cut into members")
        self.unused_blobs = self.blobs.keys() - self._blobs_named(range(len(self.facts)) if self.blobs else ())
        self._check_order({name: start for name, (start, _) in aliases.items() if name not in self.last_aliases})

    def _check_order(self, alias_starts: dict[str, int]) -> None:
        """The tool is sent these aliases before any member, which must not hide a fault."""
        last_start = max(alias_starts.values(), default=0)
        for (start, _), facts in zip(self.spans, self.facts, strict=True):
            if start < last_start and any(alias_starts.get(name, 0) > start for name in facts.aliases):
                raise CacheWhole("an alias is defined after its use")

    def _blobs_named(self, positions: Iterable[int]) -> set[str]:
        users = (self.shell, *(self.facts[each] for each in positions))
        return {name for facts in users for name in self._resources(facts)}

    def _closure(self, users: Iterable[Facts]) -> set[int]:
        """The members that these name, and those that they name in turn."""
        found: set[int] = set()
        waiting = [name for facts in users for name in self._named(facts)]
        while waiting:
            position = self.positions.get(waiting.pop())
            if position is not None and position not in found:
                found.add(position)
                waiting += self._named(self.facts[position])
        return found

    def _named(self, facts: Facts) -> list[str]:
        return facts.symbols + self.in_aliases.symbols if facts.aliases else facts.symbols

    def _resources(self, facts: Facts) -> list[str]:
        return facts.resources + self.in_aliases.resources if facts.aliases else facts.resources

    def _definitions(self, facts: Facts) -> bytes:
        answers = [self.world.answer("alias", name) for name in facts.aliases]
        answers += [self.world.answer("resource", name) for name in self._resources(facts)]
        answers += [name.encode() for name in facts.aliases if name in self.last_aliases]
        return b"".join([answer or b"-" for answer in answers])

    def _dialects(self) -> list[str]:
        return sorted({name for facts in (self.shell, self.in_aliases, *self.facts) for name in facts.dialects})

    def _member_keys(self) -> list[bytes]:
        """The module's own comes first. It holds the aliases and blobs not in use, so that the tool checks them too."""
        contents = [
            digest_of(digest + self._definitions(facts)) for digest, facts in zip(self.digests, self.facts, strict=True)
        ]

        def needs(facts: Facts) -> bytes:
            return b"".join([contents[each] for each in sorted(self._closure([facts]))]) if self._named(facts) else b""

        shell: list[object] = [self.around, self._definitions(self.shell), needs(self.shell)]
        common = key_of(self.setting, shell, self._dialects())
        unused = [self.world.answer("resource", name) for name in sorted(self.unused_blobs)]
        return [
            key_of(common, list(self.aliases.values()), len(self.last_aliases), unused),
            *(digest_of(common + own + needs(facts)) for own, facts in zip(contents, self.facts, strict=True)),
        ]

    def _send(self, sent: list[int], meanwhile: Callable[[], None]) -> tuple[bytes, list[list[object]]]:
        """The tool's output, and what to store for the module and for each member."""
        aliases = [line for name, line in self.aliases.items() if name not in self.last_aliases]
        # Reading an attribute's name loads its dialect, and an unused alias is never printed.
        loader = "#irstore_dialects = {" + ", ".join(f"{name}.irstore" for name in self._dialects()) + "}"
        view = memoryview(self.data)
        module: list[bytes | memoryview] = [
            self.around[0],
            *(view[self.spans[each][0] : self.spans[each][1]] for each in sent),
            self.around[1],
            *(line for name, line in self.aliases.items() if name in self.last_aliases),
        ]
        needed = self._blobs_named(sent) | self.unused_blobs
        if blobs := [b"%s: %s" % (key.encode(), blob) for key, blob in self.blobs.items() if key in needed]:
            module += [b"{-# dialect_resources: { builtin: {", b",".join(blobs), b"} } #-}"]
        done = call(self.command, b"\n".join([loader.encode(), *aliases, *module]), meanwhile=meanwhile)
        obstacles.check_call(self.command, done)
        header, members, trailer = printed.take_apart(done.stdout)
        heads = [
            head_of(part.text[: part.text.find(b"\n")][:5000].decode(errors="replace").lstrip()) for part in members
        ]
        if [_plain(*head) for head in heads] != [_plain(*self.facts[each][:2]) for each in sent]:
            raise CacheWhole("a pass added, removed or renamed symbols of the module")
        for position, part in zip(sent, members, strict=True):
            facts, named = self.facts[position], symbols_in(part.text.decode(errors="replace"))
            if not self.positions.keys().isdisjoint(named - {facts.symbol, *self._named(facts)}):
                raise CacheWhole("a pass made a member name a symbol that it did not name before")
        return done.stdout, [self._stored(header, *trailer), *map(self._stored, members)]

    def _stored(self, part: Part, *more: bytes) -> list[object]:
        put = self.session.put
        texts = [put(text, TEXTS) for text in (part.text, *more)]
        return [texts, part.uses, [(name, put(blob, TEXTS)) for name, blob in part.blobs.items()]]

    def _naming(self, values: list[bytes]) -> tuple[bytes, list[bytes]]:
        key = key_of(self.setting, "aliases", values)
        self.keys.append(key)
        if (output := self.session.entry(key)) is None:
            done = call(self.command, printed.naming_module(values))
            self.session.put_entry(key, output := done.stdout)
        return printed.read_naming(output, len(values))

    def _members(self, outputs: Sequence[bytes], missing: set[int]) -> list[Member]:
        members, line, offset = [], 1, 0
        for position, (facts, (start, end)) in enumerate(zip(self.facts, self.spans, strict=True)):
            line += self.data.count(b"\n", offset, start)
            name = "builtin.module" if facts.op in by_name.MODULES else facts.op
            is_target = name in self.anchors or ("any" in self.anchors and facts.newlines > 0)
            members.append(
                Member(facts, line, self.digests[position], outputs[position], is_target, position in missing)
            )
            line, offset = line + facts.newlines, end
        return members


def _plain(op: str, symbol: str | None) -> tuple[str, str | None]:
    return op.removeprefix("builtin."), symbol


def _joins_to(chunks: Sequence[bytes], whole: bytes) -> bool:
    offset = 0
    for chunk in chunks:
        if not whole.startswith(chunk, offset):
            return False
        offset += len(chunk)
    return offset == len(whole)
