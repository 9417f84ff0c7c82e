"""Options and input handling that commands share."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from threading import Thread
from typing import Any

import click

import irstore
from irstore.errors import UsageError
from irstore.files import write_atomically
from irstore.syntax.limits import check_size

STDIN = "<stdin>"
_PATIENCE = 1.0

db_option = click.option("--db", metavar="PATH", help="The store. [default: $IRSTORE_DB, else .irstore/store.db]")
tool_option = click.option(
    "--tool", metavar="TOOL", help="The compiler that reads and writes bytecode, such as mlir-opt."
)
jobs_option = click.option("-j", "--jobs", type=click.IntRange(min=1), help="Worker processes. [default: one per core]")
load_option = click.option("--load", metavar="FILE.py", multiple=True, help="Load passes and ops from a file.")
output_option = click.option(
    "-o", "--output", metavar="OUT", default="-", help="Where to write. [default: standard output]"
)


def open_store(db: str | None) -> "irstore.Store":
    context = click.get_current_context()
    store = context.with_resource(irstore.Store(db or context.find_root().params.get("db"), warn=warn))
    store.database.while_importing = _without_dataframes
    return store


@contextmanager
def _without_dataframes() -> Iterator[None]:
    """Left alone, sqlite-utils imports numpy and pandas too, which take three times as long as it does."""
    hidden = [name for name in ("numpy", "pandas") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def warn(message: str) -> None:
    click.echo(f"irstore: warning: {message}", err=True)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def read_input(path: str, tool: str | None) -> tuple[bytes, str]:
    """The input as text, and its name in messages."""
    if path == "-":
        data, path = sys.stdin.buffer.read(), STDIN
    else:
        with open(path, "rb") as file:
            check_size(os.fstat(file.fileno()).st_size, path)
            # Reading a model takes as long as loading the library, and needs no lock.
            (loading := Thread(target=import_module, args=["irstore.api"])).start()
            data = file.read()
            loading.join()
    if tool:
        from irstore.bytecode import to_text
        from irstore.syntax.source import BYTECODE_MAGIC

        data = to_text(tool, data, path) if data.startswith(BYTECODE_MAGIC) else data
    return data, path


def write_output(path: str, chunks: list[bytes]) -> None:
    if path == "-":
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
        return
    from irstore.store.database import is_store

    if is_store(path):
        raise UsageError(f"{path} is a store, and was not overwritten")
    write_atomically(path, chunks, keep_if_same=True)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """On a terminal only, and only once the work has taken a second."""
    started, bars = time.monotonic(), list[Any]()
    with ExitStack() as stack:

        def show(done: int, total: int) -> None:
            if not bars and time.monotonic() - started > _PATIENCE and done < total:
                bars.append(stack.enter_context(click.progressbar(length=100, label=label, file=sys.stderr)))
            for bar in bars:
                bar.update(100 * done // max(total, 1) - bar.pos)

        yield show if sys.stderr.isatty() else None


def write_json(path: str, value: object) -> None:
    import json

    write_output(path, [json.dumps(value, indent=2).encode(), b"\n"])
