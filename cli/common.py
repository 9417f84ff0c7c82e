"""Options and input handling that commands share."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from irstore.api import Store
from irstore.files import write_atomically
from irstore.syntax.source import BYTECODE_MAGIC, check_size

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


def open_store(db: str | None) -> Store:
    context = click.get_current_context()
    return context.with_resource(Store(db or context.find_root().params.get("db"), warn=warn))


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
            data = file.read()
    if tool and data.startswith(BYTECODE_MAGIC):
        from irstore.bytecode import to_text

        data = to_text(tool, data, path)
    return data, path


def write_output(path: str, chunks: list[bytes]) -> None:
    if path == "-":
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
    else:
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
