"""What a fitted model believes of the rows at hand, in the form that targeting needs."""

from typing import Any

import numpy as np
from sklearn.base import clone

from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._estimators.classifier import PairClassifier
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._fit.result import FitResult
from pairlearn._losses.same_class import Rates
from pairlearn._losses.softmax import probabilities
from pairlearn._planning.information import Belief, Likeness, Order
from pairlearn._planning.targeting import Uncertainty
from pairlearn._scorers.bases import Columns
from pairlearn._scorers.design import Design, can_rotate
from pairlearn._utils.types import Floats
from pairlearn._utils.warnings import collecting

_LEAST_RATE, _LEAST_VARIANCE = 0.01, 0.3


def from_features(
    result: FitResult[Any], table: SourceTable, rng: np.random.Generator
) -> tuple[Belief, Uncertainty]:
    features = result.encoder.encode_new(table, result.estimator)
    scores, columns = result.score(features), Columns.of(result.encoder.features)
    # A smooth basis stands in for any model, as a linear one would ask only about the extremes.
    smooth = result.parameters["model"] != "linear" and can_rotate(columns, features)
    axes: Any = (Design.smooth if smooth else Design.linear)(columns, features, rng).leading[0]
    scores = scores if result.has_classes else scores[:, :1]
    size = float(max(scores.var(axis=0).mean(), _LEAST_VARIANCE) ** 0.5)
    belief: Belief
    if not result.has_classes:
        link, own, noise = result.output, scores[:, 0], result.summary["judge_noise"]
        belief = Order(own, np.full(len(own), 1 - noise), noise, result.flip)
        slopes = (link.mean(own + 0.5) - link.mean(own - 0.5)) / link.deviation
        stakes = np.minimum(slopes, np.quantile(slopes, 0.98)) ** 2 + 1e-9
        return belief, Uncertainty(belief, size * axes, stakes)
    belief = Likeness(p := probabilities(scores), _rates(result))
    basis = size * np.column_stack([axes, np.ones(len(axes), axes.dtype)])
    return belief, Uncertainty(belief, basis, 1 - np.sum(p * p, axis=1) + 1e-3)


def from_answers(model: PairRegressor | PairClassifier, answers: Pairs) -> Belief:
    """With no features, the model file says nothing of any item, so the answers are fitted anew."""
    again: Any = clone(model).set_params(verbose=False)
    with collecting():  # The model's own fit has warned of the same things.
        fit = again._fit(None, answers, None)
    rows, found, result = fit.data.sample.rows[fit.data.rows], fit.posterior, fit.result

    def for_all(own: Floats, usual: Floats | float) -> Floats:
        every = np.full((answers.n_items, *own.shape[1:]), usual)
        every[rows] = own
        return every

    if result.has_classes:
        return Likeness(for_all(found.classes, found.classes.mean(axis=0)), _rates(model._result))
    variances = for_all(found.variance, found.item_variance)
    return Order(for_all(found.mean, 0.0), variances, 1 - found.item_variance, fit.task.flip)


def _rates(result: FitResult[Any]) -> Rates:
    low, high = (
        max(result.summary.get(f"false_{word}_rate", 0), _LEAST_RATE)
        for word in ("same", "different")
    )
    return Rates(low, max(1 - high, low + _LEAST_RATE)).flipped(result.flip)
