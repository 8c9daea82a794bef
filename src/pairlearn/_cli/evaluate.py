"""`pairlearn evaluate`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.warnings import Private, warn

if TYPE_CHECKING:
    from pairlearn._data.tables.rows import Rows
    from pairlearn._data.tables.source_table import SourceTable
    from pairlearn._files.inputs.files import Answers, Inputs, Labels
    from pairlearn._fit.result import FitResult
    from pairlearn._utils.types import Floats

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
@options.model
@click.argument("items_path", metavar="[ITEMS]", type=options.PATH, required=False)
@options.file("--pairs", "pairs_path", help="Answers to predict.")
@options.file("--truth", "truth_path", help="Ids, and values or classes.")
@options.id_column
@options.as_json
@options.reading(answers=True)
def evaluate(
    files: Inputs,
    model_path: Path,
    items_path: Path | None,
    pairs_path: Path | None,
    truth_path: Path | None,
    id_column: str | None,
    as_json: bool,
) -> None:
    """Measure a MODEL on ITEMS, against either --pairs or --truth.

    For an honest figure, use items that were in none of the fit's pairs. ITEMS may be left out
    if the pairs' file holds the features.
    """
    if (pairs_path is None) == (truth_path is None):
        raise click.UsageError("Give either --pairs or --truth.")
    if not (items_path or pairs_path):
        raise click.UsageError("--truth needs ITEMS, after MODEL.")
    from pairlearn._estimators.saving import load
    from pairlearn._files.inputs import files as inputs

    model = load(model_path)
    result = model._result
    items = files.new_items(items_path, result.encoder, id_column) if items_path else None
    if pairs_path:
        if items:
            pairs = files.pairs(pairs_path, items)
        else:
            pairs, items = files.pairs_with_items(pairs_path, None)
        with inputs.blaming(pairs_path):
            results = _against_pairs(model, items.features, pairs)
    else:
        assert truth_path is not None
        assert items is not None
        truth = files.labels(truth_path, items, not result.has_classes, "truth")
        features = items.features.take(truth.rows)
        results = {"n_items": features.n_rows}
        if result.has_classes:
            results |= _against_classes(result, model.predict_proba(features), truth)
        else:
            results |= _against_values(result, model.decision_function(features), truth)
    if as_json:
        click.echo(json.dumps(results, indent=2))
        return
    for key, value in results.items():
        title, style = _LINES[key]
        click.echo(f"{title:<36}{'undefined' if value is None else format(value, style)}")


def _against_pairs(model: Any, features: SourceTable | Rows, pairs: Answers) -> dict[str, Any]:
    from pairlearn._data.answers.similarities import Similarities
    from pairlearn._inference.evaluation.assessment import commoner_answer_accuracy

    return {
        "n_pairs": pairs.n_pairs,
        # The estimator refuses the other kind of pairs.
        "pair_accuracy": model.score(features, pairs),
        "chance_accuracy": commoner_answer_accuracy(pairs)
        if isinstance(pairs, Similarities)
        else 0.5,
    }


def _against_values(result: FitResult[Any], scores: Floats, truth: Labels) -> dict[str, Any]:
    from pairlearn._inference.evaluation.truth import coverage, rank_correlation, value_errors

    values, output = truth.values(), result.output
    order = {"rank_correlation": rank_correlation(values, scores)}
    if output.target() is None:
        warn(
            "no_target",
            "The model has no target and predicts percentiles, so only its order is measured.",
        )
        return order
    if not result.is_default:
        return value_errors(values, output.mean(scores)) | order
    covered = {"coverage_90": coverage(values, output.interval(scores, 0.9))}
    return value_errors(values, output.mean(scores)) | covered | order


def _against_classes(result: FitResult[Any], p: Floats, truth: Labels) -> dict[str, Any]:
    from pairlearn._data.tables.cells import spell
    from pairlearn._inference.evaluation.truth import best_naming_accuracy

    # A spreadsheet or a data frame may write the class 1 as 1.0.
    known = [name.removesuffix(".0") for name in truth.classes()]
    names = [str(spell(name)).removesuffix(".0") for name in result.output.names]
    predicted = [names[k] for k in p.argmax(axis=1)]
    accuracy = best = best_naming_accuracy(known, predicted)
    # A prior says which class is 1, though that is no name unless the truth uses it too.
    by_prior = result.parameters.get("prior") is not None and set(known) <= set(names)
    if not (result.output.named or by_prior):
        warn(
            "unnamed_classes",
            "The model's classes have no names, so they get the ones that suit the truth best.",
        )
    else:
        strange = sorted(set(known) - set(names))
        problem = (
            f"{truth.table.source} has classes that the model lacks: {listing(strange)}. "
            f"The model's are {listing(result.output.names)}."
        )
        if not set(known) & set(names):
            raise InputError(f"{problem} Write them the same way in both.")
        if strange:
            warn(
                "unknown_classes", "{problem} Those rows count as errors.", problem=Private(problem)
            )
        accuracy = sum(a == b for a, b in zip(known, predicted, strict=True)) / len(known)
    return {"accuracy": accuracy, "error": 1 - accuracy, "best_naming_accuracy": best}
