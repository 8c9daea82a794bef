"""`pairlearn inspect`."""

import json
from pathlib import Path

import click

from pairlearn._cli import options, terminal


@click.command(short_help="Describe a model file.")
@options.model
@options.as_json
def inspect(model_path: Path, as_json: bool) -> None:
    """Show what a MODEL was fitted on, how far to trust it, and which columns it needs."""
    from pairlearn._estimators.saving import load
    from pairlearn._report.summary import describe, facts, list_columns, list_warnings

    result = load(model_path)._result
    if as_json:
        click.echo(json.dumps(facts(result), indent=2))
    else:
        terminal.say("\n".join([describe(result), *list_warnings(result), list_columns(result)]))
