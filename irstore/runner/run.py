"""One run: try the whole file, else build it; then check, store and record what came out."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..errors import Error, InputError, MissingObjectError
from ..store.hashing import digest_of, key_of, pack, unpack
from ..store.session import LOCAL, Session
from ..syntax.source import SPLIT_MARKER, Source
from . import recording
from .cache import Cache
from .pipeline import Pipeline
from .result import Result
from .settings import Settings
from .whole_file import Whole, get_all, get_list

if TYPE_CHECKING:
    from .build import Build
    from .products import Products

Builder = Callable[[Session, Cache | None], "Build"]


class Runner:
    def __init__(self, pipeline: Pipeline, cache: Cache | None, settings: Settings, verify_cache: bool = False) -> None:
        self.pipeline = pipeline
        self.cache = cache
        self.settings = settings
        self.verify_cache = verify_cache
        self.session = cache.session() if cache else Session()
        self._records: list[Callable[[sqlite3.Connection], None]] = []

    def run_file(self, source: Source, split: bool = False) -> Result:
        result = self._run_splits(source) if split else self._run_source(source)
        return self._commit(result)

    def run_stored(self, name: str, identity: bytes, builder: Builder) -> Result:
        return self._commit(self._run(name, key_of("stored", identity, self.pipeline.key), builder))

    def _commit(self, result: Result) -> Result:
        def record_all(connection: sqlite3.Connection) -> None:
            for record in self._records:
                record(connection)

        if self.cache and self._records:
            self.cache.commit(self.session, record_all)
        result.dependencies = self.pipeline.files
        return result

    def _run_splits(self, source: Source) -> Result:
        total, results = Result(), []
        for index, piece in enumerate(source.cleaned().split()):
            total.chunks += [b"\n" + SPLIT_MARKER + b"\n"] if index else []
            try:
                results.append(self._run_source(piece))
            except InputError as error:
                total.errors.append(error)
            else:
                total.chunks += results[-1].chunks
        for name in ("regions", "regions_reused", "ops_visited", "rewrites"):
            setattr(total, name, sum(getattr(each, name) for each in results))
        total.recomputed = sorted({name for each in results for name in each.recomputed})
        return total

    def _run_source(self, source: Source) -> Result:
        def builder(session: Session, cache: Cache | None) -> Build:
            from .build import build_file

            return build_file(source, self.pipeline, session, cache, self.settings)

        return self._run(source.path, key_of(digest_of(source.data), source.first_line, self.pipeline.key), builder)

    def _run(self, name: str, key: bytes, builder: Builder) -> Result:
        started, result = time.time(), Result()
        products = None
        try:
            whole = self._known_whole(key)
            if whole:
                result.chunks = get_all(self.session, get_list(self.session, whole.texts))
            else:
                whole = (products := self._build(builder, self.session, self.cache, result)).whole
        except MissingObjectError:
            # Damage, or a `gc` at work. Start again, reading nothing, and store it all afresh.
            if not self.cache:
                raise
            fresh = Session()
            whole = (products := self._build(builder, fresh, self.cache, result)).whole
            self.session.absorb(fresh.take_written())
        if self.verify_cache and self.cache:
            self._verify(name, builder, result, whole)

        result.input_hash, result.output_hash = whole.input.hex(), whole.output.hex()
        result.regions, result.rewrites = whole.regions, whole.rewrites
        result.regions_reused = whole.regions
        for miss in products.misses if products else ():
            computed = max(report.ran + len(report.regions) for report in miss.reports)
            result.regions_reused -= min(miss.regions, computed)
            result.ops_visited += max(report.visited for report in miss.reports)
            result.recomputed += [symbol for report in miss.reports for symbol in report.recomputed]
        result.recomputed = sorted(set(result.recomputed))
        if products and self.settings.max_rewrites is not None:
            key = key_of(key, self.settings.max_rewrites)
        if products:
            self.session.put_entry(key, pack(whole), LOCAL)
        self._records.append(
            lambda connection: self._record(connection, name, key, started, seconds, whole, products, result)
        )
        seconds = time.time() - started
        return result

    def _known_whole(self, key: bytes) -> Whole | None:
        data = self.cache and self.settings.may_reuse and self.session.entry(key, LOCAL)
        if not data or not self.cache:
            return None
        whole = Whole(*unpack(data))
        return whole if self.cache.query(lambda connection: recording.has_listing(connection, whole.listing)) else None

    def _build(self, builder: Builder, session: Session, cache: Cache | None, result: Result) -> Products:
        from .pool import manual_collection

        with manual_collection():
            from .products import products_of

            products = products_of(builder(session, cache))
            result.chunks = get_all(session, products.texts)
            if cache:
                _fetch_new_traces(cache, session, products)
        return products

    def _verify(self, name: str, builder: Builder, result: Result, whole: Whole) -> None:
        clean = Result()
        expected = self._build(builder, Session(), None, clean).whole
        if clean.output != result.output:
            pairs = zip(result.output.splitlines(), clean.output.splitlines(), strict=False)
            line = next((number for number, (one, other) in enumerate(pairs, 1) if one != other), 1)
            raise Error(f"the cached output for {name} differs from a clean run's, first at line {line}")
        if (whole.input, whole.output, whole.listing) != (expected.input, expected.output, expected.listing):
            raise Error(f"the cached modules or history for {name} differ from a clean run's")

    def _record(
        self,
        connection: sqlite3.Connection,
        name: str,
        key: bytes,
        started: float,
        seconds: float,
        whole: Whole,
        products: Products | None,
        result: Result,
    ) -> None:
        code = ", ".join(f'"{each}": "{fingerprint.hex()[:16]}"' for each, fingerprint in self.pipeline.code.items())
        limit = self.settings.max_rewrites
        run = recording.Run(
            recording.timestamp(started),
            "run",
            recording.storable(name),
            self.pipeline.text,
            f"{{{code}}}",
            result.input_hash,
            result.output_hash,
            seconds,
            result.regions,
            result.regions_reused,
            result.rewrites,
            whole.listing,
            None if limit is None else f"--max-rewrites {limit}",
        )
        result.run_id = recording.insert_run(connection, run)
        recording.touch_root(connection, key)
        if products:
            recording.insert_listing(connection, products.listing, self.session)
            recording.insert_computed_steps(connection, result.run_id, products.misses)


def _fetch_new_traces(cache: Cache, session: Session, products: Products) -> None:
    """Now, while a missing one can still be made again, and not in the middle of the write."""
    parts = products.listing.parts

    def narrow(connection: sqlite3.Connection) -> bool:
        nonlocal parts
        parts = recording.new_parts(connection, products.listing)
        return True

    cache.query(narrow)
    get_all(session, [trace for part in parts for row in part.rows if (trace := row[-1])])
