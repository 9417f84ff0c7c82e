"""Commands on the history of runs."""

import click

from irstore.history import runs

from . import common

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@click.argument("run", type=int, required=False)
@click.option("--all", "everything", is_flag=True, help="List every function, however many share a reason.")
@json_option
@common.db_option
def explain(run: int | None, everything: bool, as_json: bool, db: str | None) -> None:
    """Say what a run recomputed, and why. Without RUN, the latest.

    \b
    Example:
      irstore explain --json
    """
    explanation = runs.explain(common.open_store(db).database, run)
    if as_json:
        common.write_json("-", explanation)
    else:
        click.echo("\n".join(runs.explanation_lines(explanation, everything)))
