"""`run` and `passes`."""

from typing import Any

import click

from irstore import api
from irstore.errors import UsageError

from . import common


@click.command()
@click.argument("input")
@common.output_option
@click.option(
    "-p",
    "--passes",
    "pipeline",
    default="default",
    metavar="PASS,PASS",
    show_default=True,
    help="`none` only reads and prints. Options are PASS{key=value}.",
)
@click.option("--no-cache", is_flag=True, help="Compute from scratch, and touch no store.")
@click.option("--verify-cache", is_flag=True, help="Recompute what was reused, and fail on a difference.")
@click.option("--verify-each", is_flag=True, help="Run the verifier after each pass. Reuses nothing.")
@click.option("--split-input-file", is_flag=True, help="Treat the parts between `// -----` lines as separate inputs.")
@click.option("--stats-json", metavar="FILE", help="Write what was reused and recomputed.")
@common.load_option
@common.tool_option
@common.jobs_option
@common.db_option
def run(
    input: str,
    output: str,
    no_cache: bool,
    stats_json: str | None,
    tool: str | None,
    jobs: int | None,
    db: str | None,
    **options: Any,
) -> None:
    """Run passes over INPUT, recomputing only what changed. `-` is standard input.

    \b
    Example:
      irstore run model.mlir -p default -o model.opt.mlir
    """
    if output.endswith(".mlirbc") and not tool:
        raise UsageError("writing bytecode needs --tool, with a compiler such as mlir-opt")
    data, path = common.read_input(input, tool)
    store = None if no_cache else common.open_store(db)
    result = api.run(data, store=store, path=path, jobs=jobs or common.core_count(), **options)
    chunks = result.chunks
    if tool and output.endswith(".mlirbc"):
        from irstore.bytecode import to_bytecode

        chunks = [to_bytecode(tool, result.output, output)]
    common.write_output(output, chunks)
    if stats_json:
        common.write_json(stats_json, result.stats())
    for error in result.errors:
        click.echo(error, err=True)
    if result.errors:
        raise SystemExit(1)


@click.command()
@common.load_option
@common.db_option
def passes(load: tuple[str, ...], db: str | None) -> None:
    """List the passes and their rewrites.

    \b
    Example:
      irstore passes --load my_pass.py
    """
    from irstore.runner.pipeline import Pipeline
    from irstore.runner.plugins import installed_passes

    pipeline = Pipeline("none", load, installed_passes())
    click.echo(f"default: {', '.join(pipeline.builtin.DEFAULT)}, repeated until nothing changes")
    for each in map(pipeline.definition, pipeline.names()):
        click.echo(f"\n{each.name}: {each.summary}".removesuffix(": "))
        for name, doc in each.described():
            click.echo(f"  {name:<35} {doc}".rstrip())
