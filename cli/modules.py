"""Commands on stored modules."""

import click

from . import common


@click.command()
@click.argument("input")
@click.option("--name", help="A name to find it by. It moves from any module that had it.")
@common.tool_option
@common.jobs_option
@common.db_option
def add(input: str, name: str | None, tool: str | None, jobs: int | None, db: str | None) -> None:
    """Store a module, and print its hash.

    \b
    Example:
      irstore add model.mlir --name model
    """
    data, path = common.read_input(input, tool)
    click.echo(common.open_store(db).add(data, name, path=path, jobs=jobs or common.core_count()))


@click.command()
@click.argument("hash_or_name")
@common.output_option
@common.db_option
def show(hash_or_name: str, output: str, db: str | None) -> None:
    """Print a stored module. A unique prefix of its hash is enough.

    \b
    Example:
      irstore show model
    """
    common.write_output(output, list(common.open_store(db).module(hash_or_name).chunks()))
