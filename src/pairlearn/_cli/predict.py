"""`pairlearn predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal
from pairlearn._errors import InputError

if TYPE_CHECKING:
    from pairlearn._files.inputs import Inputs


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
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="FILE",
    help="CSV, or by its ending .tsv, .xlsx, .parquet or .jsonl.  [default: standard output]",
)
@options.reading(answers=False)
def predict(
    files: "Inputs",
    model_path: Path,
    items_path: Path,
    interval: float | None,
    id_column: str | None,
    output: Path | None,
) -> None:
    """Write a table of predictions, with one row for each row of ITEMS, in the same order."""
    from pairlearn._estimators.regressor import PairRegressor
    from pairlearn._estimators.uncoupled import UncoupledRegressor
    from pairlearn._files.model_file import Model, load
    from pairlearn._files.output import check_destination
    from pairlearn._files.sources import STANDARD
    from pairlearn._files.writers import table_bytes

    if output:
        check_destination(output, [model_path, items_path])
    model: Model = load(model_path)
    items = files.new_items(items_path, model._encoder, id_column)
    columns: dict[str, Any] = {"id": items.ids.text}
    if isinstance(model, PairRegressor):
        scores = model.decision_function(items.features)
        columns["prediction"] = model._link.mean(scores)
        if interval is not None:
            columns["lower"], columns["upper"] = model._link.interval(scores, interval).T
    elif isinstance(model, UncoupledRegressor):
        if interval is not None:
            raise InputError(
                f"{model_path} holds a {type(model).__name__}, which has no intervals. Leave "
                "--interval out, or fit again without --method."
            )
        columns["prediction"] = model.predict(items.features)
    elif interval is not None:
        raise InputError(
            f"{model_path} predicts classes, so --interval does not apply. Leave it out: each "
            "class comes with its probability."
        )
    else:
        probabilities = model.predict_proba(items.features)
        columns["prediction"] = model.classes_[probabilities.argmax(axis=1)].tolist()
        columns["probability"] = probabilities.max(axis=1)
    terminal.write({output or STANDARD: table_bytes(columns, output or STANDARD)})
