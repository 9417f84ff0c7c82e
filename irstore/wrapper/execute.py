"""One wrapped call: from the cache whole, spliced from members, run and stored whole, or run as it is."""

import os
import re
import sqlite3
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

from ..errors import Error, MissingObjectError
from ..files import write_atomically
from ..runner import recording
from ..runner.cache import Cache
from ..runner.pipeline import CORE, source_fingerprint
from ..runner.whole_file import get_all, get_list, put_list
from ..store.hashing import digest_of, key_of, pack, unpack
from ..store.session import ENTRIES, LOCAL, TEXTS
from . import command as commands
from .calls import CacheWhole, Call, PassThrough, call, call_to_file
from .tool import describe, find_program

SPLIT, WHOLE, AS_IT_IS = "split", "cached whole", "passed through"
_PLACE = re.compile(rb"(?m)^(.*?):\d+:\d+: (?:error|warning|remark|note): ")


class Execution:
    """Writes what the tool would have written. `run` returns its exit status, negative for a signal."""

    def __init__(self, arguments: Sequence[str], cache: Cache, verify: bool = False) -> None:
        self.arguments = list(arguments)
        self.cache = cache
        self.verify = verify
        self.session = cache.session()
        self.mode, self.reason = AS_IT_IS, ""
        self.regions, self.regions_reused = 1, 0
        self.recomputed: list[str] = []
        self._stdin: bytes | None = None
        self._input, self._flags = "", self.arguments
        self._hashes: tuple[str | None, str | None] = None, None
        self._code = {CORE: source_fingerprint("wrapper", "syntax", "store")}
        self._listing: int | None = None
        self._root: bytes | None = None
        self._record_members: Callable[[sqlite3.Connection, int, recording.Run], None] | None = None

    def run(self) -> int:
        started, path = time.time(), find_program(self.arguments[0])
        if path is None:
            raise Error(f"cannot find the program {self.arguments[0]}")
        try:
            status = self._cached(path)
        except PassThrough as reason:
            self.mode, self.reason, self.regions, self.regions_reused, self.recomputed = AS_IT_IS, str(reason), 1, 0, []
            self._listing = self._root = self._record_members = None
            status = self._as_it_is()
        self.cache.commit(self.session, [lambda connection: self._record(connection, started)])
        return status

    def stats(self) -> dict[str, object]:
        counts = {"regions": self.regions, "regions_reused": self.regions_reused, "recomputed": self.recomputed}
        return counts | {"ops_visited": 0, "rewrites": 0, "mode": self.mode, "reason": self.reason}

    def _as_it_is(self) -> int:
        import subprocess

        return subprocess.run(self.arguments, input=self._stdin, close_fds=False, check=False).returncode

    def _cached(self, path: str) -> int:
        arguments = commands.expand_response_files(self.arguments[1:])
        if any(map(_is_not_utf8, arguments)):
            raise PassThrough("an argument is not UTF-8")
        self.tool = tool = describe(path, commands.plugin_flags(arguments), self.session)
        self.command = command = commands.parse(arguments, tool)
        self._input, self._flags = command.input, [os.path.basename(path), *command.flags]
        self._code["tool"] = tool.identity
        pipeline, pipeline_key = commands.expanded_pipeline(tool, command, self.session)
        data = self._read_input()
        setting = key_of(self._code[CORE], tool.identity, command.named)
        shared = key_of(setting, input_hash := digest_of(data), command.output == "-")
        keys = [shared, key_of(shared, command.input)]  # for output that names the input
        try:
            results = self._recall(keys)
        except MissingObjectError:
            results = None
        if results is None:
            results = self._compute(data, pipeline, setting, keys, [tool.key, pipeline_key])
        stdout, stderr, output = results
        if self.verify:
            self._verify(
                Call(0, b"".join(stdout), b"".join(stderr), None if command.output == "-" else b"".join(output))
            )
        if command.output != "-":
            try:
                write_atomically(command.output, output)
            except OSError:
                raise PassThrough("the output cannot be written") from None
        for stream, chunks in ((sys.stderr, stderr), (sys.stdout, stdout)):
            stream.buffer.writelines(chunks)
            stream.buffer.flush()
        self._hashes = input_hash.hex(), self._hashes[1]
        return 0

    def _read_input(self) -> bytes:
        if self.command.input == "-" and not sys.stdin.isatty():
            self._stdin = sys.stdin.buffer.read()
            return self._stdin
        if not os.path.isfile(self.command.input) or not os.access(self.command.input, os.R_OK):
            raise PassThrough("the input is not a readable file")
        with open(self.command.input, "rb") as file:
            return file.read()

    def _recall(self, keys: list[bytes]) -> list[list[bytes]] | None:
        self.session.prefetch(keys, ENTRIES)
        for key in keys:
            if known := self.session.entry(key):
                lists, _, mode, reason, regions, listing = unpack(known)
                if listing is None or self.cache.query(partial(recording.has_listing, listing=listing)):
                    results = [get_all(self.session, get_list(self.session, each)) for each in lists]
                    self.mode, self.reason, self.regions, self.regions_reused = mode, reason, regions, regions
                    self._root, self._listing, self._hashes = key, listing, (None, key_of(lists).hex())
                    return results
        return None

    def _compute(
        self, data: bytes, pipeline: str, setting: bytes, keys: list[bytes], used: list[bytes]
    ) -> list[list[bytes]]:
        to_file = self.command.output != "-"
        try:
            chunks, member_keys = self._splice(data, pipeline, setting)
            results, key, used = [[], [], chunks] if to_file else [chunks, [], []], keys[0], used + member_keys
        except (CacheWhole, MissingObjectError) as reason:
            self.mode, self.reason = WHOLE, str(reason)
            done = self._plain()
            if done.status:
                raise PassThrough("the tool failed") from None
            own = b"<stdin>" if self.command.input == "-" else os.fsencode(self.command.input)
            if any(place != own and not place.startswith(b"within split at ") for place in _PLACE.findall(done.stderr)):
                raise PassThrough("a diagnostic may quote a file other than the input") from None
            results = [[done.stdout], [done.stderr], [done.output or b""]]
            key = keys[self._names_input(done)]
        lists = [put_list(self.session, [self.session.put(chunk, TEXTS) for chunk in each]) for each in results]
        entry = [lists, put_list(self.session, used), self.mode, self.reason, self.regions, self._listing]
        self.session.put_entry(key, pack(entry), ENTRIES if self.mode == WHOLE else LOCAL)
        self._root, self._hashes = key, (None, key_of(lists).hex())
        return results

    def _splice(self, data: bytes, pipeline: str, setting: bytes) -> tuple[list[bytes], list[bytes]]:
        anchors = commands.nested_anchors(self.command, pipeline, self.tool)
        from ..runner.pool import manual_collection
        from . import history
        from .splice import Splicer

        earlier = self.session.take_written()
        try:
            with manual_collection():
                splicer = Splicer(data, [self.tool.path, *self.command.flags], setting, anchors, self.session)
                spliced = splicer.run(while_waiting=self.cache.prepare)
        except CacheWhole:
            self.session.take_written()  # nothing of a splice that failed its checks is kept
            raise
        finally:
            self.session.absorb(earlier)
        targets = [member for member in spliced.members if member.is_target]
        sent = [member.facts for member in targets if member.was_sent]
        self.mode, self.regions, self.regions_reused = SPLIT, len(targets), len(targets) - len(sent)
        self.recomputed = sorted({name for facts in sent for name in facts.functions or [facts.symbol or ""] if name})
        listing = history.listing_for(spliced.members)
        self._listing = listing.id
        self._record_members = lambda connection, id, run: history.insert_members(
            connection, id, run, listing, spliced.members
        )
        return spliced.chunks, spliced.keys

    def _plain(self) -> Call:
        """The tool on the user's own input, but not yet onto the user's output."""
        command = [self.arguments[0], *self.command.flags]
        if self.command.output == "-":
            return call([*command, self.command.input], self._stdin)
        return call_to_file(command, [self.command.input], self._stdin)

    def _names_input(self, done: Call) -> bool:
        """By the end of its file name, which no escaping changes."""
        plain_end = re.search(rb"[\w .+-]*$", os.fsencode(self.command.input))
        ends = [b"<stdin>"] if self.command.input == "-" else [plain_end[0] if plain_end else b""]
        return any(end in part for end in ends for part in done[1:] if part)

    def _verify(self, ours: Call) -> None:
        first = self._plain()
        if first != ours:
            if self._plain() != first:
                raise Error("the tool is at fault: two plain runs of this command gave different results")
            raise Error(
                f"irstore is at fault: two plain runs of this command agree, and differ from its result ({self.mode})"
            )

    def _record(self, connection: sqlite3.Connection, started: float) -> None:
        run = recording.Run(
            recording.timestamp(started),
            "exec",
            recording.storable(self._input),
            recording.storable(" ".join(self._flags)),
            recording.code_json(self._code),
            *self._hashes,
            time.time() - started,
            self.regions,
            self.regions_reused,
            0,
            self._listing,
            recording.storable(f"{self.mode}: {self.reason}") if self.reason else None,
        )
        run_id = recording.insert_run(connection, run)
        if self._root:
            recording.touch_root(connection, self._root)
        if self._record_members:
            self._record_members(connection, run_id, run)


def _is_not_utf8(argument: str) -> bool:
    return recording.storable(argument) != argument
