"""A margin's loss on an item's score, on the difference of two scores, or on their product."""

from abc import abstractmethod

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._losses.base import Loss
from pairlearn._losses.margins import Margin, TwoSided
from pairlearn._utils.types import Floats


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
        self._sum = TwoSided(margin, positive, negative)

    def _evaluate(self, scores: Floats) -> tuple[float, Floats, Floats]:
        return self._sum(scores)


class _PairLoss(_MarginLoss):
    def __init__(self, margin: Margin, counts: PairCounts) -> None:
        self._counts, self._sum = counts, TwoSided(margin, counts.yes, counts.no)


class DifferenceLoss(_PairLoss):
    """Σ ℓ(winner's score − loser's). With the hinge, this is RankSVM's."""

    def _evaluate(self, scores: Floats) -> tuple[float, Floats, Floats]:
        counts = self._counts
        value, slope, bend = self._sum(scores[counts.first] - scores[counts.second])
        return value, counts.per_item(slope, -slope), counts.per_item(bend, bend)


class ProductLoss(_PairLoss):
    """Σ ℓ(t·f(x)·f(x′)), with t = 1 for "same" and −1 for "different": CIPS. It is not convex."""

    def _evaluate(self, scores: Floats) -> tuple[float, Floats, Floats]:
        counts = self._counts
        first, second = scores[counts.first], scores[counts.second]
        value, slope, bend = self._sum(first * second)
        gradient = counts.per_item(slope * second, slope * first)
        return value, gradient, counts.per_item(bend * second**2, bend * first**2)
