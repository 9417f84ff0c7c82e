"""The command group. A command's module is imported only when it is run or listed."""

import os
import sys
from importlib import import_module
from typing import Any

import click

import irstore
from irstore.errors import Error, InputError, RewriteError, UsageError

_MODULES = {
    "run": "running",
    "exec": "wrapping",
    "passes": "running",
    "add": "modules",
    "show": "modules",
    "rm": "modules",
    "export": "modules",
    "import": "modules",
    "explain": "history",
    "log": "history",
    "diff": "history",
    "blame": "history",
    "sql": "history",
    "report": "history",
    "stats": "history",
    "gc": "upkeep",
    "fsck": "upkeep",
}


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"{__package__}.{_MODULES[cmd_name]}")
        return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # as when piped into `head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(1)
        except OSError as error:
            click.echo(f"irstore: error: {error.filename or 'output'}: {error.strerror}", err=True)
            ctx.exit(1)
        except Error as error:
            click.echo(error if isinstance(error, InputError | RewriteError) else f"irstore: error: {error}", err=True)
            ctx.exit(2 if isinstance(error, UsageError) else 1)


@click.group("irstore", cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(irstore.__version__, prog_name="irstore")
@click.version_option(
    os.path.join(os.path.dirname(irstore.__file__), "cmake"),
    "--cmake-dir",
    message="%(version)s",
    help="Print the folder of Irstore.cmake and exit.",
)
@click.option("--db", metavar="PATH", help="The store, as each command's own --db.")
def main(db: str | None) -> None:
    """Rewrite MLIR incrementally, and keep the history of every rewrite.

    \b
    Example:
      irstore run model.mlir -o model.opt.mlir
    """
