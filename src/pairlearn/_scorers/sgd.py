"""Minimise a loss on pairs by stochastic gradient descent, over a linear score."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._losses.base import Loss
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Floats

_LARGEST = 1e8


@dataclass(frozen=True)
class Descent:
    loss: Callable[[PairCounts], Loss]
    rate: float
    batch_size: int
    penalty: float
    on_sphere: bool
    """Whether to hold the coefficients to length 1, for a loss that has no minimum otherwise."""

    def epoch(
        self, matrix: Floats, counts: PairCounts, start: Floats, rng: np.random.Generator
    ) -> Floats:
        """Pass once over the pairs, shuffled. The last row of `start` is the intercept."""
        coefficients = start.copy()
        order = rng.permutation(len(counts.first))
        # Every pair gets the same step, so a short last batch takes a shorter one.
        unit = counts.weight.mean() * min(self.batch_size, len(order))
        for at in range(0, len(order), self.batch_size):
            part = order[at : at + self.batch_size]
            rows = matrix[np.concatenate([counts.first[part], counts.second[part]])]
            first, second = np.arange(n_rows := 2 * len(part)).reshape(2, -1)
            batch = PairCounts(
                first, second, counts.yes[part] / unit, counts.no[part] / unit, n_rows
            )
            scores = rows @ coefficients[:-1] + coefficients[-1]
            gradient = self.loss(batch).value_and_gradient(scores)[1]
            coefficients[:-1] -= self.rate * (rows.T @ gradient + self.penalty * coefficients[:-1])
            coefficients[-1] -= self.rate * gradient.sum()
            if self.on_sphere:
                coefficients /= np.linalg.norm(coefficients)
            if not np.abs(coefficients).max() < _LARGEST:
                raise InputError(
                    f"Stochastic gradient descent diverged at a learning_rate of {self.rate:g}. "
                    "Lower it, or fit with solver='lbfgs'."
                )
        return coefficients
