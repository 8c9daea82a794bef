"""Losses ℓ(m) of a margin m, which is positive where a prediction is right, and sums of them.

    logistic   log(1 + e⁻ᵐ)
    squared    (1 − m)²/4
    hinge      max(0, 1 − m)
    unhinged   1 − m

The margin is an item's score for SD and SLLC, the difference of two scores for RankSVM, and their
product for CIPS.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.losses import Loss
from pairlearn._utils.arrays import Floats

Margin: TypeAlias = Callable[[Floats], tuple[Floats, Floats, Floats]]
"""Returns the loss, its derivative, and its second derivative or a positive stand-in for it."""

ROUNDING = 0.01
"""The hinge's corner is a parabola this wide, so that L-BFGS can cross it."""


def logistic(m: Floats) -> tuple[Floats, Floats, Floats]:
    miss = expit(-m)
    return np.logaddexp(0, -m), -miss, miss * (1 - miss)


def squared(m: Floats) -> tuple[Floats, Floats, Floats]:
    return (1 - m) ** 2 / 4, (m - 1) / 2, np.full_like(m, 0.5)


def hinge(m: Floats) -> tuple[Floats, Floats, Floats]:
    """Return max(0, 1 − m), to within an eighth of `ROUNDING`."""
    share = np.clip((1 - m) / ROUNDING + 0.5, 0, 1)
    value = np.where(share < 1, ROUNDING / 2 * share**2, 1 - m)
    return value, -share, np.full_like(m, 0.25)


def unhinged(m: Floats) -> tuple[Floats, Floats, Floats]:
    return 1 - m, np.full_like(m, -1), np.full_like(m, 0.25)


MARGINS: dict[str, Margin] = {loss.__name__: loss for loss in (logistic, squared, hinge, unhinged)}


class _TwoSided:
    """Σ positive·ℓ(z) + Σ negative·ℓ(−z), for numbers z that may each be of either sign."""

    def __init__(self, margin: Margin, positive: Floats, negative: Floats) -> None:
        self._margin, self._size = margin, len(positive)
        # Most entries have weight on one side only, so the other is never computed.
        weight = np.concatenate([positive, negative])
        (used,) = weight.nonzero()
        side, self._entry = np.divmod(used, self._size)
        self._weight, self._sign = weight[used], 1.0 - 2 * side

    def __call__(self, z: Floats) -> tuple[float, Floats, Floats]:
        """Return the sum, and its first and second derivatives by each z."""
        value, slope, bend = self._margin(self._sign * z[self._entry])
        return (
            float(self._weight @ value),
            np.bincount(self._entry, self._weight * self._sign * slope, self._size).astype(float),
            np.bincount(self._entry, self._weight * bend, self._size).astype(float),
        )


class _MarginLoss(Loss):
    @abstractmethod
    def _evaluate(self, scores: Floats) -> tuple[float, Floats, Floats]:
        """Return the value, gradient and curvature, for one score an item."""

    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]:
        value, gradient, _ = self._evaluate(scores[:, 0])
        return value, gradient[:, None]

    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        _, gradient, curvature = self._evaluate(scores[:, 0])
        return gradient[:, None], np.maximum(curvature, 0)[:, None]


class ItemLoss(_MarginLoss):
    """Σ positive·ℓ(f) + Σ negative·ℓ(−f). SD's weights can be below zero."""

    def __init__(self, margin: Margin, positive: Floats, negative: Floats) -> None:
        self._sum = _TwoSided(margin, positive, negative)

    def _evaluate(self, scores: Floats) -> tuple[float, Floats, Floats]:
        return self._sum(scores)


class PairLoss(_MarginLoss):
    """A sum over pairs, of ℓ(z) for the answer yes and ℓ(−z) for no. A subclass says what z is."""

    def __init__(self, margin: Margin, counts: PairCounts) -> None:
        self._counts, self._sum = counts, _TwoSided(margin, counts.yes, counts.no)
