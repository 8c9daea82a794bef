"""What a result says of each column: its importance and, in a linear model, its coefficients."""

from typing import Any

import numpy as np

from pairlearn._data.encoders.base import ColumnEncoder
from pairlearn._data.encoders.category import Category
from pairlearn._data.tables.table import Table
from pairlearn._estimators.result import FitResult
from pairlearn._score.bases import Columns
from pairlearn._score.losses import output_count
from pairlearn._utils.arrays import Floats


def importance_shares(result: FitResult[Any]) -> Floats | None:
    """Return the importances as shares. A file before format 7 has those of up to 12 columns."""
    changes, encoder = result.importances, result.encoder
    if changes is None:
        effects = result.diagnostics.effects if result.diagnostics else []
        kept = {effect.name: effect.change for effect in effects}
        if not kept or encoder.is_sparse or kept.keys() != encoder.spans.keys():
            return None
        changes = np.array([kept.get(name, 0.0) for name in encoder.names])
    relative = changes / (changes.max() or 1)  # The sum of vast changes would overflow.
    return relative / (relative.sum() or 1)


def coefficients(result: FitResult[Any]) -> Table | None:
    """Return a linear model's terms in the order of the columns, and those for each class."""
    if (linear := _in_own_units(result)) is None:
        return None
    terms, estimates, _ = linear
    if estimates.shape[1] == 1:
        return Table(term=np.array(terms, object), estimate=estimates[:, 0])
    classes = result.output.names.repeat(len(terms))
    terms = terms * estimates.shape[1]
    return Table({"class": classes}, term=np.array(terms, object), estimate=estimates.T.ravel())


def intercept(result: FitResult[Any]) -> float | Floats | None:
    if (linear := _in_own_units(result)) is None:
        return None
    return linear[2] if len(linear[2]) > 1 else float(linear[2][0])


def _in_own_units(result: FitResult[Any]) -> tuple[list[str], Floats, Floats] | None:
    """Return the terms, their slopes with a column an output, and the intercepts."""
    encoder, score = result.encoder, result.score
    if result.parameters.get("model", "linear") != "linear" or not encoder.features:
        return None
    n_outputs = output_count(len(result.output.names)) if result.has_classes else 1
    columns = Columns.of(encoder.features)
    parts = (weights for basis, weights in score.terms.items() if isinstance(basis, Columns))
    weights = sum(parts, np.zeros((columns.width, 1)))[:, :n_outputs]

    numeric = [feature for feature in encoder.features if not feature.n_levels]
    terms = [term for feature in numeric for term in feature.terms_by_column]
    centres, spreads = np.hstack([np.empty((2, 0)), *map(_units, numeric)])
    terms += [f"{feature.name}[empty]" for feature in numeric if feature.may_be_empty]
    categories = (feature for feature in encoder.features if isinstance(feature, Category))
    for category, n_levels in zip(categories, columns.n_levels, strict=True):
        terms += [f"{category.name}[{level}]" for level in category.levels[:n_levels]]

    weights[: len(spreads)] /= spreads[:, None]
    order = np.argsort(columns.origins, kind="stable")
    at_zero = score.intercept[:n_outputs] - centres @ weights[: len(spreads)]
    return [terms[k] for k in order], weights[order], at_zero


def _units(feature: ColumnEncoder) -> Floats:
    return np.array([np.broadcast_to(part, feature.width) for part in feature.own_units], float)
