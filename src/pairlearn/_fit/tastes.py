"""The stage that asks whether the judges differ in taste, and so must all be counted."""

from collections.abc import Callable

import numpy as np

from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.tables.table import Table
from pairlearn._fit.data import FitData
from pairlearn._judges.regression import PairedRegression
from pairlearn._judges.replies import Replies, numbered
from pairlearn._judges.segments import Crowd, Segmentation, held_together
from pairlearn._utils.types import Floats, Ints

_AXES_FOR_VALUES, _AXES_FOR_CLASSES = 32, 10
"""How many of the features' principal axes a taste may lie along."""


def verdicts_by_taste(data: FitData) -> Table | None:
    """Return the judges' table if they differ in taste, with each held to their own segment."""
    pairs = data.compared_pairs
    names, judge = numbered(pairs.judge, pairs.n_pairs)
    if len(names) == 1 or (pairs._alike and not data.encoder.features):
        return None
    replies = Replies.of(names, judge, pairs._answer, pairs.weight, not pairs._alike)
    offset, side = np.zeros(pairs.n_pairs), np.full(pairs.n_pairs, float(not replies.is_sorted))
    if pairs._alike:  # How readily a judge says "same" is no taste.
        yes, no = (replies.per_judge(each / data.counts.unit) + 1 for each in replies.said)
        offset, side = np.log(yes / no)[judge], 0 * side
    crowd = Crowd(
        (_of_likeness if pairs._alike else _of_order)(data, pairs),
        np.arange(pairs.n_pairs),
        replies.said / data.counts.unit,
        judge,
        offset,
        side,
        np.maximum(np.rint(pairs.weight / data.counts.unit), 1),
        held_together(pairs.first, pairs.second, pairs._lists),
    )
    search = Segmentation(crowd, data.rng())
    if not search.differ_in_taste():
        return None
    return search.fit(search.count(most=4)).verdicts(crowd, replies)


def _axes(data: FitData, most: int) -> Floats:
    if not data.encoder.features:
        return np.empty((len(data.rows), 0))
    return np.asarray(data.designs.linear.leading[0][:, :most], float)


def _of_order(data: FitData, pairs: Pairs) -> Callable[[Ints], PairedRegression]:
    """A segment has its own effect for each item, each axis and each control."""
    axes = _axes(data, _AXES_FOR_VALUES)
    controls = np.empty((pairs.n_pairs, 0)) if pairs._covariates is None else pairs._covariates
    controls = controls / (np.sqrt(np.mean(controls**2, axis=0)) + 1e-300)

    def regression(at: Ints) -> PairedRegression:
        first, second = pairs.first[at], pairs.second[at]
        covariates = np.hstack([axes[first] - axes[second], controls[at]])
        return PairedRegression(first, second, len(axes), covariates)

    return regression


def _of_likeness(data: FitData, pairs: Pairs) -> Callable[[Ints], PairedRegression]:
    """A segment has its own inner product of two items' axes."""
    axes = _axes(data, _AXES_FOR_CLASSES)
    axes /= np.sqrt(axes.var(axis=0).sum()) + 1e-300
    one, other = np.triu_indices(axes.shape[1])

    def regression(at: Ints) -> PairedRegression:
        first, second = axes[pairs.first[at]], axes[pairs.second[at]]
        products = first[:, one] * second[:, other] + first[:, other] * second[:, one]
        ends = pairs.first[at], pairs.second[at]
        return PairedRegression(*ends, len(axes), products, item_effects=False)

    return regression
