"""`pairlearn report`."""

from pathlib import Path

import click

from pairlearn._cli import options, terminal


@click.command(short_help="Write a page that says how far to trust a model.")
@options.model
@click.option("--title", metavar="TEXT", help="A name for the page.")
@options.file("-o", "--output", help="[default: standard output]")
def report(model_path: Path, title: str | None, output: Path | None) -> None:
    """Write one HTML file about a MODEL, which opens offline.

    It gives a verdict, the error to expect, whether more answers would help, the features that
    matter, the judges, and the fit's warnings. It needs no label, and holds no row or id.
    """
    from pairlearn._estimators.saving import load
    from pairlearn._io.formats.sources import STANDARD
    from pairlearn._io.output import check_destinations
    from pairlearn._report import page

    check_destinations([output], [model_path])
    terminal.write({output or STANDARD: [page.encoded(page.report(load(model_path), title=title))]})
