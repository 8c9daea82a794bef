"""`pairlearn demo`."""

from pathlib import Path

import click

from pairlearn._cli import options


@click.command(short_help="Run both tasks on bundled data, and leave example files.")
@options.file(
    "--out",
    "folder",
    default="pairlearn-demo",
    metavar="FOLDER",
    help="Where to leave the files.  [default: pairlearn-demo]",
)
def demo(folder: Path) -> None:
    """Learn a regressor and a classifier from simulated pairs, beside models that get the labels.

    The data are scikit-learn's diabetes and digits tables. The files and the models stay in the
    folder, beside a simulated survey, battles, replies, essays and flats for the other commands.
    """
    from pairlearn._cli import example_data

    example_data.run(folder)
