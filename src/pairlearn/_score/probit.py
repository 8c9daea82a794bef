"""The loss for comparisons: Thurstone's probit model, whose chances come from `AnswerModel`.

    loss = −Σ weight · log P(the winner wins | its lead + offset)

`ProbitLoss` takes the leads from the items' scores, for any learner. `fit_effects` takes them from
a few columns. Unlike a `PairedRegression`, it allows bounds and any prior, as calibration needs.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import SCALE, SOUND, AnswerModel
from pairlearn._score.losses import Loss
from pairlearn._utils.arrays import Floats
from pairlearn._utils.threads import blocks

Prior = Callable[[Floats], tuple[float, Floats]]
"""Returns a negative log-density, and its gradient."""
_REACH, _PER_UNIT = 12, 256
"""The margins that the table of rough derivatives covers, and its entries in a unit."""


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

    def rough_derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """Look up each margin's nearest entry. Threads wait on each other at every call, so few."""
        to_margins, table, to_items = self._rough
        margins = to_margins @ scores[:, 0].astype(np.float32)
        margins += self._first_entry
        terms = table.take(margins.astype(np.intp), mode="clip").view(np.float32)
        gradient, curvature = (to_items @ terms).reshape(2, -1, 1)
        return gradient, curvature

    @cached_property
    def _rough(self) -> tuple[Any, Any, Any]:
        """The matrix to the table's entries, the table, and the matrix that sums them by item."""
        wins, n_items = self._wins, self._wins.n_items
        grid = np.arange(-_REACH, _REACH, 1 / _PER_UNIT)
        value, slope = self._model.at_margin(grid)
        table = slope / SCALE + 1j * self._model.curvature(grid, value, slope) / SCALE**2
        table[np.abs(table) < 1e-12] = 0  # Subnormal numbers are slow.
        to_margins = wins.incidence.astype(np.float32) * np.float32(_PER_UNIT / SCALE)
        items = np.column_stack([wins.first, wins.second]).astype(to_margins.indices.dtype)
        rows, weights = np.hstack([items, items + n_items]), wins.yes.astype(np.float32)
        entries = np.outer(weights, np.array([-1, 1, 1, 1], np.float32)).ravel(), rows.ravel()
        starts = np.arange(0, rows.size + 1, 2, dtype=rows.dtype)
        to_items = sparse.csc_array((*entries, starts), (2 * n_items, 2 * len(items)))
        return to_margins, table.astype(np.complex64), to_items

    @cached_property
    def _first_entry(self) -> Any:
        offset = 0.0 if self._offset is None else self._offset
        return np.float32((offset + _REACH) * _PER_UNIT + 0.5)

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
