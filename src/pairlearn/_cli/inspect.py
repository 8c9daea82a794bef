"""`pairlearn inspect`."""

import json
from pathlib import Path

import click

from pairlearn._cli import options, terminal


@click.command(short_help="Describe a model file.")
@options.model
@options.as_json
def inspect(model_path: Path, as_json: bool) -> None:
    """Show what a MODEL was fitted on, what it chose, and which columns it needs."""
    from pairlearn._cli.summary import describe, facts, list_columns
    from pairlearn._files.model_file import load

    model = load(model_path)
    if as_json:
        click.echo(json.dumps(facts(model), indent=2))
    else:
        terminal.say(f"{describe(model)}\n{list_columns(model)}")
