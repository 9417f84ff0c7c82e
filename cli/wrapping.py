"""`exec`."""

import os
import signal

import click

from irstore import api

from . import common, streams


class _Terminated(BaseException):
    """On its way out, it ends the tool."""


def _terminate(*_: object) -> None:
    raise _Terminated


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="-- TOOL ARGS...", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option("--stats-json", metavar="FILE", help="Write what was reused and recomputed.")
@click.option("--verify-cache", is_flag=True, help="Also run the plain tool, and fail on a difference.")
@common.db_option
def execute(command: tuple[str, ...], stats_json: str | None, verify_cache: bool, db: str | None) -> None:
    """Run mlir-opt, iree-opt or a tool like them through the cache. Output and exit status are the tool's own.

    \b
    Example:
      irstore exec -- mlir-opt in.mlir -o out.mlir \\
          --pass-pipeline='builtin.module(func.func(canonicalize,cse))'
    """
    signal.signal(signal.SIGTERM, _terminate)
    try:
        status, stats = api.execute(command, store=common.open_store(db), verify_cache=verify_cache)
        if stats_json:
            streams.write_json(stats_json, stats)
    except _Terminated:
        status = -signal.SIGTERM
    if status < 0:  # end as the tool ended
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    raise SystemExit(status)
