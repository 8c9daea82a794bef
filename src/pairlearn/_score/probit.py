"""The loss for comparisons: Thurstone's probit model, whose chances come from `AnswerModel`.

    loss = −Σ weight · log P(the winner wins | its lead + offset)

`ProbitLoss` takes the leads from the items' scores, for any learner. `fit_effects` takes them from
a few columns. Unlike a `PairedRegression`, it allows bounds and any prior, as calibration needs.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import SCALE, SOUND, AnswerModel
from pairlearn._score.losses import Loss
from pairlearn._utils.arrays import Floats
from pairlearn._utils.threads import blocks

Prior = Callable[[Floats], tuple[float, Floats]]
"""Returns a negative log-density, and its gradient."""


class ProbitLoss(Loss):
    """The negative log-likelihood of the answers. A tie is half a win each way.

    The counts' offset adds to each first item's lead.
    """

    block_size = 65_536
    """The arrays of so many pairs stay in the processor's cache."""

    def __init__(self, counts: PairCounts, model: AnswerModel = SOUND) -> None:
        self._wins, self._model = counts.wins, model
        self._offset = None if counts.offset is None else counts.to_wins @ counts.offset / SCALE

    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]:
        return self._sums(scores, False)[:2]

    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        return self._sums(scores, True)[1:]

    def _sums(self, scores: Floats, curved: bool) -> tuple[float, Floats, Floats]:
        """Return the loss, its gradient and, if it is to be `curved`, its curvature."""
        differences = self._wins.incidence
        margins = differences @ (scores[:, 0] / SCALE).astype(differences.dtype)
        if self._offset is not None:
            margins += self._offset
        value, pulls = 0.0, np.empty_like(margins)
        for part in blocks(len(margins), self.block_size):
            margin, weight = margins[part], self._wins.yes[part]
            log_chance, slope = self._model.at_margin(margin)
            value -= float(weight @ log_chance)
            pulls[part] = weight * slope
            if curved:
                margin[:] = weight * self._model.curvature(margin, log_chance, slope)
        gradient = (self._to_items @ pulls).astype(float)[:, None] / -SCALE
        if not curved:
            return value, gradient, gradient[:0]
        return value, gradient, (self._to_both_items @ margins).astype(float)[:, None] / SCALE**2

    @cached_property
    def _to_items(self) -> Any:
        return self._wins.incidence.T

    @cached_property
    def _to_both_items(self) -> Any:
        signed = self._to_items
        return type(signed)((np.abs(signed.data), signed.indices, signed.indptr), signed.shape)


class Effects(NamedTuple):
    """The most probable effects."""

    values: Floats
    loss: float
    """The negative log-posterior."""


def fit_effects(
    counts: PairCounts,
    columns: Any,
    model: AnswerModel,
    prior: Prior,
    start: Floats,
    bounds: list[tuple[float | None, float | None]] | None = None,
) -> Effects:
    """Find the most probable effects, where each first item's lead is `columns @ effects + offset`.

    `columns` has a row for each pair, and is an array, a sparse matrix or a linear operator.
    """
    to_wins, weight = counts.to_wins, counts.wins.yes
    to_pairs, total = to_wins.T, weight.sum()
    offset = 0.0 if counts.offset is None else to_wins @ counts.offset

    def objective(effects: Floats) -> tuple[float, Floats]:
        log_chance, slope = model.log_chance_and_slope(to_wins @ (columns @ effects), offset)
        value, gradient = prior(effects)
        gradient = gradient - columns.T @ (to_pairs @ (weight * slope))
        return float(value - weight @ log_chance) / total, gradient / total

    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds)
    return Effects(best.x, float(best.fun * total))


def normal_prior(precision: Floats | float) -> Prior:
    """Return independent normal priors with a mean of 0."""
    return lambda effects: (float(effects @ (precision * effects)) / 2, precision * effects)
