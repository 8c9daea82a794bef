"""The commands that use a saved model: `predict`, `evaluate`, `inspect`, `report` and `export`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pairlearn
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

    A large CSV or Parquet file, or a folder of Parquet files, is read a part at a time. A row
    with both sides of a battle gets prediction_a and prediction_b.
    """
    from pairlearn._cli.results import predictions
    from pairlearn._io.formats.sources import STANDARD
    from pairlearn._io.output import check_destinations
    from pairlearn._io.writers import table_stream

    check_destinations([output], [model_path, items_path])
    result = options.load_model(model_path, files, pretrained)._ready
    if interval is not None and result.has_classes:
        raise InputError(
            f"{model_path} predicts classes, so --interval does not apply. Leave it out: each "
            "class comes with its probability."
        )
    if interval is not None and not result.is_default:
        raise InputError(
            f"{model_path} holds a {result.estimator}, which has no intervals. Leave "
            "--interval out, or fit again without --method."
        )
    items, output = files.new_items(items_path, result.encoder, id_column), output or STANDARD
    terminal.write({output: table_stream(predictions(result, items, interval), output)})


@click.command(short_help="Measure a model against answers, or against the truth.")
@click.argument("model_path", metavar="[MODEL]", type=options.PATH, required=False)
@click.argument("items_path", metavar="[ITEMS]", type=options.PATH, required=False)
@options.file("--pairs", "pairs_path", help="Answers to predict.")
@options.file("--truth", "truth_path", help="Ids, and values or classes.")
@options.file(
    "--estimates",
    "estimates_path",
    help="A file that fit --item-estimates wrote, in place of MODEL and ITEMS.",
)
@options.id_column
@options.as_json
@options.reading(answers=True)
@options.pretrained(fitted=True)
def evaluate(
    files: "Inputs",
    pretrained: dict[str, Any],
    model_path: Path | None,
    items_path: Path | None,
    pairs_path: Path | None,
    truth_path: Path | None,
    estimates_path: Path | None,
    id_column: str | None,
    as_json: bool,
) -> None:
    """Measure a MODEL on ITEMS, against either --pairs or --truth.

    For an honest figure, use items that were in none of the fit's pairs. ITEMS may be left out
    if the pairs' file holds the features. With --estimates and --truth, measure a fit's estimates
    for its own items.
    """
    from pairlearn._report.evaluation import in_words, of_estimates

    if estimates_path:
        if model_path or pairs_path or not truth_path:
            raise click.UsageError(
                "--estimates needs --truth, and takes no MODEL, ITEMS or --pairs."
            )
        figures, value_name = of_estimates(files, estimates_path, truth_path, id_column)
    else:
        if not model_path:
            raise click.UsageError("Missing argument 'MODEL'. Give one, or --estimates.")
        if (pairs_path is None) == (truth_path is None):
            raise click.UsageError("Give either --pairs or --truth.")
        if not (items_path or pairs_path):
            raise click.UsageError("--truth needs ITEMS, after MODEL.")
        model = options.load_model(model_path, files, pretrained)
        figures = _measure(model, files, items_path, pairs_path, truth_path, id_column)
        value_name = model._result.value_name
    terminal.say(json.dumps(figures, indent=2) if as_json else in_words(figures, value_name))


def _measure(
    model: Any,
    files: "Inputs",
    items_path: Path | None,
    pairs_path: Path | None,
    truth_path: Path | None,
    id_column: str | None,
) -> dict[str, Any]:
    from pairlearn._io.files import blaming
    from pairlearn._io.pairs import pairs_about, pairs_with_items

    items = files.new_items(items_path, model._result.encoder, id_column) if items_path else None
    if items and truth_path:
        truth = files.labels(truth_path, items, not model._result.has_classes, "truth")
        return pairlearn.evaluate(model, items.features, truth=truth.known())
    assert pairs_path is not None
    if items:
        pairs = pairs_about(files, [pairs_path], items)
    else:
        items, pairs = pairs_with_items(files, [pairs_path])
    with blaming(pairs_path):
        return pairlearn.evaluate(model, items.features, pairs=pairs)


@click.command(short_help="Describe a model file.")
@options.model
@options.as_json
def inspect(model_path: Path, as_json: bool) -> None:
    """Show what a MODEL was fitted on, how far to trust it, and which columns it needs."""
    from pairlearn._report.summary import facts, list_columns, list_warnings

    model = pairlearn.load(model_path)
    if as_json:
        click.echo(json.dumps(facts(model._result), indent=2))
    else:
        lists = [*list_warnings(model._result), list_columns(model._result)]
        terminal.say("\n".join([pairlearn.describe(model), *lists]))


@click.command(short_help="Write a page that says how far to trust a model.")
@options.model
@click.option("--title", metavar="TEXT", help="A name for the page.")
@options.file("-o", "--output", help="[default: standard output]")
def report(model_path: Path, title: str | None, output: Path | None) -> None:
    """Write one HTML file about a MODEL, which opens offline.

    It gives a verdict, the error to expect, whether more answers would help, the features that
    matter, the judges, and the fit's warnings. It needs no label, and holds no row or id.
    """
    from pairlearn._io.formats.sources import STANDARD
    from pairlearn._io.output import check_destinations
    from pairlearn._report.page import encoded

    check_destinations([output], [model_path])
    page = pairlearn.report(pairlearn.load(model_path), title=title)
    terminal.write({output or STANDARD: [encoded(page)]})


@click.command(short_help="Write a model as an ONNX file, to predict without pairlearn.")
@options.model
@options.file("-o", "--output", required=True, help="The file to write, such as my.onnx.")
def export(model_path: Path, output: Path) -> None:
    """Write a MODEL as one ONNX file, which goes from raw columns to predictions.

    It has an input for each column that the model uses, and the command lists them. Where
    onnxruntime is installed, the file is first checked against predict. It needs the extra onnx.
    """
    from pairlearn._export.entry import can_check, exported, signature
    from pairlearn._io.output import check_destinations

    check_destinations([output], [model_path])
    proto = exported(pairlearn.load(model_path))
    terminal.write({output: [proto.SerializeToString()]})
    checked = "It agrees with predict." if can_check() else "To check it, install onnxruntime."
    terminal.say(f"Wrote {output}. {checked}\n{signature(proto)}", err=True)
