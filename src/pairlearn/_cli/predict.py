"""`pairlearn predict`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError

if TYPE_CHECKING:
    from pairlearn._files.inputs.files import Inputs


@click.command(short_help="Predict a value or a class for each item.")
@options.model
@options.items
@click.option(
    "--interval",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="COVERAGE",
    help="Add bounds that hold the value with this probability, such as 0.9.",
)
@options.id_column
@options.table_output
@options.reading(answers=False)
def predict(
    files: "Inputs",
    model_path: Path,
    items_path: Path,
    interval: float | None,
    id_column: str | None,
    output: Path | None,
) -> None:
    """Write a table of predictions, with one row for each row of ITEMS, in the same order.

    A large CSV or Parquet file, or a folder of Parquet files, is read a part at a time.
    """
    from pairlearn._cli.predictions import predictions
    from pairlearn._estimators.regressor import PairRegressor
    from pairlearn._estimators.uncoupled import UncoupledRegressor
    from pairlearn._files.formats.output import check_destination
    from pairlearn._files.formats.sources import STANDARD
    from pairlearn._files.formats.writers import table_stream
    from pairlearn._files.model_file import Model, load

    if output:
        check_destination(output, [model_path, items_path])
    model: Model = load(model_path)
    if interval is not None and isinstance(model, UncoupledRegressor):
        raise InputError(
            f"{model_path} holds a {type(model).__name__}, which has no intervals. Leave "
            "--interval out, or fit again without --method."
        )
    if interval is not None and not isinstance(model, PairRegressor):
        raise InputError(
            f"{model_path} predicts classes, so --interval does not apply. Leave it out: each "
            "class comes with its probability."
        )
    items, output = files.new_items(items_path, model._encoder, id_column), output or STANDARD
    terminal.write({output: table_stream(predictions(model, items, interval), output)})
