"""`run` and `passes`."""

import os
from typing import Any

import click

import irstore
from irstore import files
from irstore.errors import InputError, RewriteError, UsageError
from irstore.runner.result import Result

from . import common


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "-o", "--output", "outputs", metavar="OUT", multiple=True, help="One for each input. [default: standard output]"
)
@click.option("--output-dir", metavar="DIR", help="Write each output here, under its input's file name.")
@click.option("--depfile", metavar="FILE", help="Write a Make rule that lists the files of loaded passes.")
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
@click.option(
    "--max-rewrites", type=click.IntRange(min=0), metavar="N", help="Stop after N rewrites, to bisect. Reuses nothing."
)
@click.option("--split-input-file", is_flag=True, help="Treat the parts between `// -----` lines as separate inputs.")
@click.option("--stats-json", metavar="FILE", help="Write what was reused and recomputed.")
@common.load_option
@common.tool_option
@common.jobs_option
@common.db_option
def run(
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    output_dir: str | None,
    depfile: str | None,
    no_cache: bool,
    stats_json: str | None,
    tool: str | None,
    jobs: int | None,
    db: str | None,
    **options: Any,
) -> None:
    """Run passes over each INPUT, recomputing only what changed. `-` is standard input.

    \b
    Example:
      irstore run model.mlir -p default -o model.opt.mlir
    """
    outputs = _outputs_for(inputs, outputs, output_dir)
    if not tool and any(output.endswith(".mlirbc") for output in outputs):
        raise UsageError("writing bytecode needs --tool, with a compiler such as mlir-opt")
    store, results, errors = None, {}, list[InputError | RewriteError]()
    for input, output in zip(inputs, outputs, strict=True):
        data, path = common.read_input(input, tool)
        store = None if no_cache else store or common.open_store(db)
        try:
            with common.progress_bar(path) as progress:
                result = results[output] = irstore.run(
                    data, store=store, path=path, jobs=jobs or common.core_count(), progress=progress, **options
                )
        except (InputError, RewriteError) as error:
            errors.append(error)
            continue
        errors += result.errors
        if tool and output.endswith(".mlirbc"):
            from irstore.bytecode import to_bytecode

            result.chunks = [to_bytecode(tool, result.output, output)]
        common.write_output(output, result.chunks)
    if stats_json and results:
        common.write_json(stats_json, Result.combined(list(results.values())).stats())
    if depfile and results:
        common.write_output(depfile, [files.depfile(output, result.dependencies) for output, result in results.items()])
    for each in errors:
        click.echo(each, err=True)
    if errors:
        raise SystemExit(1)


def _outputs_for(inputs: tuple[str, ...], outputs: tuple[str, ...], folder: str | None) -> tuple[str, ...]:
    if folder is not None:
        outputs += tuple(os.path.join(folder, os.path.basename(input)) for input in inputs)
    if len(set(outputs := outputs or ("-",))) != len(inputs) or len(outputs) != len(inputs):
        raise UsageError("each input needs an output of its own: give one -o for each, or --output-dir")
    if folder:
        os.makedirs(folder, exist_ok=True)
    return outputs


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
