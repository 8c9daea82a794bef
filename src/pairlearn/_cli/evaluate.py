"""`pairlearn evaluate`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.warnings import Private, warn

if TYPE_CHECKING:
    from pairlearn._data.tables.rows import Rows
    from pairlearn._data.tables.source_table import SourceTable
    from pairlearn._io.files import Answers, Inputs
    from pairlearn._io.labels import Labels
    from pairlearn._utils.types import Floats, Names

_ESTIMATE_COLUMNS = ("estimate", "lower", "upper", "probability")
_LINES = {
    "n_pairs": ("Answers", ","),
    "n_items": ("Items", ","),
    "pair_accuracy": ("Untied answers predicted correctly", ".1%"),
    "chance_accuracy": ("By chance", ".1%"),
    "mse": ("Mean squared error", ",.6g"),
    "rmse": ("Root mean squared error", ",.6g"),
    "mae": ("Mean absolute error", ",.6g"),
    "r2": ("R squared", ".3f"),
    "coverage_90": ("Inside the 90% interval", ".1%"),
    "rank_correlation": ("Rank correlation", ".3f"),
    "accuracy": ("Accuracy", ".1%"),
    "error": ("Error", ".1%"),
    "best_naming_accuracy": ("Accuracy under the best naming", ".1%"),
}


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
    files: Inputs,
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
    if estimates_path:
        if model_path or pairs_path or not truth_path:
            raise click.UsageError(
                "--estimates needs --truth, and takes no MODEL, ITEMS or --pairs."
            )
        results = _of_estimates(files, estimates_path, truth_path, id_column)
    elif not model_path:
        raise click.UsageError("Missing argument 'MODEL'. Give one, or --estimates.")
    elif (pairs_path is None) == (truth_path is None):
        raise click.UsageError("Give either --pairs or --truth.")
    elif not (items_path or pairs_path):
        raise click.UsageError("--truth needs ITEMS, after MODEL.")
    else:
        results = _of_model(
            files, pretrained, model_path, items_path, pairs_path, truth_path, id_column
        )
    if as_json:
        click.echo(json.dumps(results, indent=2))
        return
    for key, value in results.items():
        title, style = _LINES[key]
        click.echo(f"{title:<36}{'undefined' if value is None else format(value, style)}")


def _of_model(
    files: Inputs,
    pretrained: dict[str, Any],
    model_path: Path,
    items_path: Path | None,
    pairs_path: Path | None,
    truth_path: Path | None,
    id_column: str | None,
) -> dict[str, Any]:
    from pairlearn._cli.options import load_model
    from pairlearn._io import files as inputs
    from pairlearn._io import pairs as rounds

    model = load_model(model_path, files, pretrained)
    result = model._result
    items = files.new_items(items_path, result.encoder, id_column) if items_path else None
    if pairs_path:
        if items:
            pairs = rounds.pairs_about(files, [pairs_path], items)
        else:
            items, pairs = rounds.pairs_with_items(files, [pairs_path])
        with inputs.blaming(pairs_path):
            return _against_pairs(model, items.features, pairs)
    assert truth_path is not None
    assert items is not None
    truth = files.labels(truth_path, items, not result.has_classes, "truth")
    scores, output = model._scores(items.features.take(truth.rows)), result.output
    if result.has_classes:
        # A prior says which class is 1, though that is no name unless the truth uses it too.
        named = output.named or (None if result.parameters.get("prior") is not None else False)
        predicted = output.names[output.probabilities(scores).argmax(axis=1)]
        return _against_classes(predicted, output.names, named, truth)
    if output.target() is None:
        return _against_order(scores[:, 0], truth)
    bounds = result.interval(scores, 0.9) if result.is_default else None
    return _against_values(result.values(scores), bounds, result.order(scores), truth)


def _of_estimates(
    files: Inputs, path: Path, truth_path: Path, id_column: str | None
) -> dict[str, Any]:
    import numpy as np

    items = files.items(path)
    remedy = "Give a file that fit --item-estimates wrote."
    first = items.features.take(np.arange(1))
    spelled = {first.find(name) or name: name for name in _ESTIMATE_COLUMNS}
    (first := first.renamed(spelled)).require(["estimate"], remedy)
    of_values = "probability" not in first.columns or "lower" in first.columns
    truth = files.labels(truth_path, items, of_values, "truth", id_column)
    table = items.features.take(truth.rows).renamed(spelled)
    if not of_values:
        predicted = table.filled_text("estimate").to_numpy()
        names = np.unique(predicted)
        numbered = all(name.isdigit() for name in names)
        return _against_classes(predicted, names, None if numbered else True, truth)
    table.require(["lower", "upper"], remedy)
    estimates, lower, upper = map(table.filled_numbers, ("estimate", "lower", "upper"))
    values = truth.values()
    if 0 < lower.min() <= upper.max() < 1 and np.mean((values < 0) | (values > 1)) > 0.5:
        return _against_order(estimates, truth)
    if n_given := int(((lower == upper) & (estimates == values)).sum()):
        warn(
            "labelled_rows",
            f"The estimate is exactly the truth in {count(n_given, 'row')}, as it is for a fit's "
            "labels. They flatter these figures, so leave them out of --truth.",
        )
    return _against_values(estimates, np.column_stack([lower, upper]), estimates, truth)


def _against_pairs(model: Any, features: SourceTable | Rows, pairs: Answers) -> dict[str, Any]:
    from pairlearn._data.answers.similarities import Similarities
    from pairlearn._score.assessment import commoner_answer_accuracy

    return {
        "n_pairs": pairs.n_pairs,
        # The estimator refuses the other kind of pairs.
        "pair_accuracy": model.score(features, pairs),
        "chance_accuracy": commoner_answer_accuracy(pairs)
        if isinstance(pairs, Similarities)
        else 0.5,
    }


def _against_order(scores: Floats, truth: Labels) -> dict[str, Any]:
    from pairlearn._score.assessment import rank_correlation

    warn(
        "no_target",
        "The model has no target and predicts percentiles, so only its order is measured.",
    )
    return {"n_items": len(scores), "rank_correlation": rank_correlation(truth.values(), scores)}


def _against_values(
    predicted: Floats, bounds: Floats | None, scores: Floats, truth: Labels
) -> dict[str, Any]:
    from pairlearn._score.assessment import coverage, rank_correlation, value_errors

    values = truth.values()
    covered = {} if bounds is None else {"coverage_90": coverage(values, bounds)}
    order = {"rank_correlation": rank_correlation(values, scores)}
    return {"n_items": len(values)} | value_errors(values, predicted) | covered | order


def _against_classes(
    classes: Names, own: Names, named: bool | None, truth: Labels
) -> dict[str, Any]:
    """`own` are the model's classes. With `named` None, they are names if the truth uses them."""
    from pairlearn._data.answers.labels import spellings
    from pairlearn._data.tables.cells import spell
    from pairlearn._score.assessment import best_naming_accuracy

    known, predicted, names = (
        [str(spell(name)) for name in each] for each in (truth.classes(), classes, own)
    )
    usual = spellings([*names, *known])
    known = [name if name in names else usual[name] for name in known]
    accuracy = best = best_naming_accuracy(known, predicted)
    if not (set(known) <= set(names) if named is None else named):
        warn(
            "unnamed_classes",
            "The model's classes have no names, so they get the ones that suit the truth best.",
        )
    else:
        strange = sorted(set(known) - set(names))
        problem = (
            f"{truth.table.source} has classes that the model lacks: {listing(strange)}. "
            f"The model's are {listing(own)}."
        )
        if not set(known) & set(names):
            raise InputError(f"{problem} Write them the same way in both.")
        if strange:
            warn(
                "unknown_classes", "{problem} Those rows count as errors.", problem=Private(problem)
            )
        accuracy = sum(a == b for a, b in zip(known, predicted, strict=True)) / len(known)
    return {
        "n_items": len(known),
        "accuracy": accuracy,
        "error": 1 - accuracy,
        "best_naming_accuracy": best,
    }
