"""The tables that the commands write about items: predictions, and a fit's estimates."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pairlearn._data.layouts.inline import Items
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._estimators.uncoupled import UncoupledRegressor
from pairlearn._files.inputs.large_items import LargeItems
from pairlearn._files.model_file import Model

Columns = dict[str, Any]


def predictions(
    model: Model, items: Items | LargeItems, interval: float | None
) -> Iterator[Columns]:
    if isinstance(items, LargeItems):
        yield from items.stream(partial(_predict, model._for_workers(), interval))
    else:
        yield {"id": items.ids.text} | _predict(model, interval, items.features)


def estimates(model: Any, items: Items | LargeItems) -> Iterator[Columns]:
    """The fit of a large table estimates only the rows in its answers. The rest are predicted."""
    own = model.item_estimates_
    if isinstance(items, Items):
        columns = {"id": items.ids.text, **own}
        # Only their features tell items with no ids apart.
        yield columns | (items.features.without(columns).columns if items.numbered else {})
        return
    start = 0
    for part in predictions(model, items, 0.9):
        n_rows = len(part["id"])
        part = {name.replace("prediction", "estimate"): column for name, column in part.items()}
        part["answers"] = np.zeros(n_rows)
        inside = slice(*np.searchsorted(own["row"], [start, start + n_rows]))
        for name in own.keys() - {"row"}:
            part[name][own["row"][inside] - start] = own[name][inside]
        yield part
        start += n_rows


def _predict(model: Model, interval: float | None, features: SourceTable) -> Columns:
    if isinstance(model, PairRegressor):
        scores = model.decision_function(features)
        columns = {"prediction": model._link.mean(scores)}
        if interval is not None:
            columns["lower"], columns["upper"] = model._link.interval(scores, interval).T
        return columns
    if isinstance(model, UncoupledRegressor):
        return {"prediction": model.predict(features)}
    probabilities = model.predict_proba(features)
    best = model.classes_[probabilities.argmax(axis=1)]
    return {"prediction": best, "probability": probabilities.max(axis=1)}
