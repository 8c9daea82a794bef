"""`pairlearn predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError

if TYPE_CHECKING:
    from pairlearn._io.files import Inputs


@click.command(short_help="Predict a value or a class for each item.")
@options.model
@options.items
@click.option(
    "--interval",
    type=options.FRACTION,
    metavar="COVERAGE",
    help="Add bounds that hold the value with this probability, such as 0.9.",
)
@options.id_column
@options.table_output
@options.reading(answers=False)
@options.pretrained(fitted=True)
def predict(
    files: "Inputs",
    pretrained: dict[str, Any],
    model_path: Path,
    items_path: Path,
    interval: float | None,
    id_column: str | None,
    output: Path | None,
) -> None:
    """Write a table of predictions, with one row for each row of ITEMS, in the same order.

    A large CSV or Parquet file, or a folder of Parquet files, is read a part at a time.
    """
    from pairlearn._cli.options import load_model
    from pairlearn._cli.results import predictions
    from pairlearn._io.formats.sources import STANDARD
    from pairlearn._io.output import check_destinations
    from pairlearn._io.writers import table_stream

    check_destinations([output], [model_path, items_path])
    result = load_model(model_path, files, pretrained)._ready
    if interval is not None and not (result.has_classes or result.is_default):
        raise InputError(
            f"{model_path} holds a {result.estimator}, which has no intervals. Leave "
            "--interval out, or fit again without --method."
        )
    if interval is not None and result.has_classes:
        raise InputError(
            f"{model_path} predicts classes, so --interval does not apply. Leave it out: each "
            "class comes with its probability."
        )
    items, output = files.new_items(items_path, result.encoder, id_column), output or STANDARD
    terminal.write({output: table_stream(predictions(result, items, interval), output)})
