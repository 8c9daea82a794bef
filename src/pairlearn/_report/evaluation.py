"""Measuring a model on other answers, or against the truth."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn._data.answers.labels import spellings, unified
from pairlearn._data.answers.pairs import positions
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.dask_collections import as_rows
from pairlearn._data.tables.cells import spell
from pairlearn._data.tables.frames import as_column_table
from pairlearn._estimators.regressor import value_name
from pairlearn._io.files import Inputs
from pairlearn._io.labels import Labels
from pairlearn._io.readers import are_paths, as_items, as_path, opened, read_items, read_pairs
from pairlearn._report.summary import fitted_result
from pairlearn._report.verdict import unit_of
from pairlearn._score import assessment
from pairlearn._utils.arrays import Floats, Ints, Names
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.warnings import Private, warn

_ESTIMATE_COLUMNS = ("estimate", "lower", "upper", "probability")
_LINES = {
    "n_pairs": ("Answers", "{:,}"),
    "n_items": ("Items", "{:,}"),
    "pair_accuracy": ("Untied answers predicted correctly", "{:.1%}"),
    "chance_accuracy": ("By chance", "{:.1%}"),
    "mse": ("Mean squared error", "{:,.6g} {unit}, squared"),
    "rmse": ("Root mean squared error", "{:,.6g} {unit}"),
    "mae": ("Mean absolute error", "{:,.6g} {unit}"),
    "r2": ("R squared", "{:.3f}"),
    "coverage_90": ("Inside the 90% interval", "{:.1%}"),
    "rank_correlation": ("Rank correlation", "{:.3f}"),
    "accuracy": ("Accuracy", "{:.1%}"),
    "error": ("Error", "{:.1%} {unit}"),
    "best_naming_accuracy": ("Accuracy under the best naming", "{:.1%}"),
}
"""Each figure's title in the terminal, and its form."""


@fork_safe
def evaluate(model: Any, X: Any, *, pairs: Any = None, truth: Any = None) -> dict[str, Any]:
    """Measure a model against answers about pairs, or against the truth.

    For an honest figure, use items that were in none of the fit's pairs.

    Parameters
    ----------
    model : estimator
        Any of pairlearn's estimators, fitted or loaded.
    X : table or path
        The items, in any form that the model takes, or a file for `read_items`. It may be None if
        `pairs` were read with their items.
    pairs : Comparisons, Similarities or path, optional
        Answers about the rows of `X`.
    truth : array, dict or path, optional
        A value or a class for each row, with NaN or None where it is unknown; or a dict by row
        position, as `read_labels` gives. Give either this or `pairs`. A path needs `X` to have ids.

    Returns
    -------
    dict
        What ``pairlearn evaluate --json`` prints. A figure that is undefined is None.

        - For pairs: `n_pairs`, `pair_accuracy` of the untied answers, and `chance_accuracy`.
        - For values: `n_items`, `mse`, `rmse`, `mae`, `r2`, `coverage_90` and `rank_correlation`.
          A model with no target has only the first and the last, and the papers' methods have no
          `coverage_90`.
        - For classes: `n_items`, `accuracy`, `error` and `best_naming_accuracy`. Classes with no
          names get those that suit the truth best.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import Comparisons, PairRegressor, evaluate
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = X.sum(axis=1)
    >>> pairs = Comparisons.simulate(y[:100], 400, noise=0.3, random_state=0)
    >>> model = PairRegressor(y[:100], model="linear", random_state=0).fit(X[:100], pairs)
    >>> figures = evaluate(model, X[100:], truth=y[100:])
    >>> figures["n_items"], round(figures["rank_correlation"], 1)
    (100, 1.0)
    """
    fitted_result(model, "evaluate")
    if (pairs is None) == (truth is None):
        raise InputError("Give evaluate either pairs or truth.")
    if isinstance(X, str | PathLike):
        X = read_items(X)
    if pairs is not None:
        return _against_pairs(model, X, read_pairs(pairs, ids=X) if are_paths(pairs) else pairs)
    if X is None:
        raise InputError("X is None, but truth needs the items. Give their table.")
    if isinstance(truth, str | PathLike):
        with opened("evaluate", {}) as files:
            numeric = not model._result.has_classes
            truth = files.labels(as_path(truth), as_items(X), numeric, "truth").known()
    return _against_truth(model, X, truth)


def of_estimates(
    files: Inputs, path: Path, truth_path: Path, id_column: str | None
) -> tuple[dict[str, Any], str | None]:
    """Measure the file that `fit --item-estimates` wrote. Also return the name of the values."""
    items, remedy = files.items(path), "Give a file that fit --item-estimates wrote."
    first_row = items.features.take(np.arange(1))
    usual_names = {first_row.find(name) or name: name for name in _ESTIMATE_COLUMNS}
    header = first_row.renamed(usual_names)
    header.require(["estimate"], remedy)
    of_values = "probability" not in header.columns or "lower" in header.columns
    truth = files.labels(truth_path, items, of_values, "truth", id_column)
    table = items.features.take(truth.rows).renamed(usual_names)
    if of_values:
        table.require(["lower", "upper"], remedy)
        estimates = map(table.filled_numbers, ("estimate", "lower", "upper"))
        return _of_estimated_values(truth.values(), *estimates), value_name(truth.column)
    predicted = table.filled_text("estimate").to_numpy()
    names = np.unique(predicted)
    named = None if all(name.isdigit() for name in names) else True
    return _of_classes(truth.classes(), predicted, names, named, truth.table.source), None


def in_words(figures: Mapping[str, Any], name_of_values: str | None) -> str:
    """Write each figure on a line, and the errors with their unit."""
    unit, lines = unit_of("error" in figures, name_of_values), []
    for key, figure in figures.items():
        title, form = _LINES[key]
        text = "undefined" if figure is None else form.format(figure, unit=unit)
        lines.append(f"{title:<36}{text}")
    return "\n".join(lines)


def _against_pairs(model: Any, X: Any, pairs: Any) -> dict[str, Any]:
    if X is None and (X := getattr(pairs, "items", None)) is None:
        raise InputError("X is None, and the pairs don't hold their items. Give their table.")
    accuracy = model.score(X, pairs)  # This refuses the other kind of pairs.
    is_alike = isinstance(pairs, Similarities)
    return {
        "n_pairs": pairs.n_pairs,
        "pair_accuracy": accuracy,
        "chance_accuracy": assessment.commoner_answer_accuracy(pairs) if is_alike else 0.5,
    }


def _against_truth(model: Any, X: Any, truth: Any) -> dict[str, Any]:
    result, output = model._result, model._result.output
    table = as_rows(result.as_given(X), "X")
    rows, known = _known(truth, table.n_rows, numeric=not result.has_classes)
    scores = model._scores(table.take(rows))
    if result.has_classes:
        # A prior says which class is 1, though that is no name unless the truth uses it too.
        has_prior = result.parameters.get("prior") is not None
        named = None if has_prior and not output.named else output.named
        predicted = output.names[output.probabilities(scores).argmax(axis=1)]
        source = truth._source if isinstance(truth, Labels) else "truth"
        return _of_classes(known, predicted, output.names, named, source)
    if output.target() is None:
        return _of_order(known, scores[:, 0])
    bounds = result.interval(scores, 0.9) if result.is_default else None
    return _of_values(known, result.values(scores), bounds, result.order(scores))


def _known(truth: Any, n_rows: int, numeric: bool) -> tuple[Ints, Any]:
    """Return the rows whose truth is known, in order, and their values or classes."""
    rows = np.arange(n_rows)
    if isinstance(truth, Mapping):
        by_row = truth._read_as(numeric) if isinstance(truth, Labels) else truth
        rows = np.sort(positions(list(by_row), "the keys of truth", n_rows, None))
        truth = [by_row[row] for row in rows.tolist()]
    table = as_column_table(truth, "truth")
    if table.n_rows != len(rows):
        raise InputError(
            f"truth has {table.n_rows:,} entries, but X has {n_rows:,} rows. Give one for each "
            "row, with NaN where it is unknown."
        )
    if numeric:
        cells = table.numbers("truth")
        filled = ~np.isnan(cells)
    else:
        cells = table.text("truth").to_numpy()
        filled = table.text("truth").is_not_null().to_numpy()
    if not filled.any():
        raise InputError("truth is empty. Give the value or the class of some rows.")
    return rows[filled], unified(cells[filled], "truth")


def _of_estimated_values(
    values: Floats, estimates: Floats, lower: Floats, upper: Floats
) -> dict[str, Any]:
    are_percentiles = 0 < lower.min() <= upper.max() < 1
    if are_percentiles and np.mean((values < 0) | (values > 1)) > 0.5:
        return _of_order(values, estimates)
    if n_labelled := int(((lower == upper) & (estimates == values)).sum()):
        warn(
            "labelled_rows",
            f"The estimate is exactly the truth in {count(n_labelled, 'row')}, as it is for a "
            "fit's labels. They flatter these figures, so leave them out of --truth.",
        )
    return _of_values(values, estimates, np.column_stack([lower, upper]), estimates)


def _of_order(values: Floats, scores: Floats) -> dict[str, Any]:
    warn(
        "no_target",
        "The model has no target and predicts percentiles, so only its order is measured.",
    )
    return {"n_items": len(values), "rank_correlation": assessment.rank_correlation(values, scores)}


def _of_values(
    values: Floats, predicted: Floats, bounds: Floats | None, scores: Floats
) -> dict[str, Any]:
    figures = {"n_items": len(values), **assessment.value_errors(values, predicted)}
    if bounds is not None:
        figures["coverage_90"] = assessment.coverage(values, bounds)
    return figures | {"rank_correlation": assessment.rank_correlation(values, scores)}


def _of_classes(
    truth: Any, predicted: Names, classes: Names, named: bool | None, source: str
) -> dict[str, Any]:
    """Measure predicted classes. With `named` None, they are names if the truth uses them."""
    written, guesses, names = (
        [str(spell(name)) for name in column] for column in (truth, predicted, classes)
    )
    usual = spellings([*names, *written])
    known = [name if name in names else usual[name] for name in written]
    best = assessment.best_naming_accuracy(known, guesses)
    if named or (named is None and set(known) <= set(names)):
        _check_classes(set(known), names, source)
        accuracy = float(np.mean(np.array(known) == np.array(guesses)))
    else:
        warn(
            "unnamed_classes",
            "The model's classes have no names, so they get the ones that suit the truth best.",
        )
        accuracy = best
    return {
        "n_items": len(known),
        "accuracy": accuracy,
        "error": 1 - accuracy,
        "best_naming_accuracy": best,
    }


def _check_classes(known: set[str], names: list[str], source: str) -> None:
    """Warn of true classes that the model lacks, and refuse a truth that has no others."""
    if not (strange := known - set(names)):
        return
    problem = (
        f"{source} has classes that the model lacks: {listing(sorted(strange))}. The model's are "
        f"{listing(names)}."
    )
    if strange == known:
        raise InputError(f"{problem} Write them the same way in both.")
    warn("unknown_classes", "{problem} Those rows count as errors.", problem=Private(problem))
