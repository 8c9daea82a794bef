"""The loss for similarities: P(same) = a + (b − a)·Σₖ Pₖ(x)·Pₖ(x′).

With a = 0 and b = 1 this is Hsu et al.'s meta classification likelihood, and for two classes a
surrogate of Bao et al.'s pairwise error.
"""

from typing import NamedTuple

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.losses import Loss, outputs, probabilities
from pairlearn._utils.arrays import Floats

LEAST_RATE = 1e-4
"""No answer is taken as impossible, so the loss stays finite."""


class Rates(NamedTuple):
    """The chance that a judge answers "same"."""

    if_different: float = LEAST_RATE
    """a, for items of different classes."""
    if_same: float = 1 - LEAST_RATE
    """b, for items of one class."""

    def flipped(self, flip: float) -> "Rates":
        return Rates(*(flip + (1 - 2 * flip) * rate for rate in self))

    def chance_of_same(self, match: Floats) -> Floats:
        return self.if_different + (self.if_same - self.if_different) * match


def match_chance(counts: PairCounts, p: Floats) -> Floats:
    """Return the chance that each pair's items are of one class, given their probabilities."""
    return np.einsum("ij,ij->i", p.take(counts.first, axis=0), p.take(counts.second, axis=0))


def answer_loss(counts: PairCounts, said_same: Floats) -> tuple[float, Floats]:
    """Return the answers' negative log-likelihood, and its derivative by each chance of "same"."""
    said_different = 1 - said_same
    value = -(counts.yes @ np.log(said_same) + counts.no @ np.log(said_different))
    return float(value), counts.no / said_different - counts.yes / said_same


def chance_loss(counts: PairCounts) -> float:
    """Return the loss of giving every pair the same chance of "same"."""
    totals = np.maximum([counts.yes.sum(), counts.no.sum()], 1e-300)
    return float(-totals @ np.log(totals / totals.sum()))


class SameClassLoss(Loss):
    """The negative log-likelihood of the answers. It is not convex."""

    def __init__(self, counts: PairCounts, rates: Rates) -> None:
        self._counts = counts
        self._rates = rates
        self._gap = rates.if_same - rates.if_different

    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]:
        if scores.shape[1] == 1:
            return self._of_two_classes(scores, False)[:2]
        p = probabilities(scores)
        return self.given_match(p, match_chance(self._counts, p))

    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        """The curvature is the Fisher information, since the Hessian can be negative."""
        if scores.shape[1] == 1:
            return self._of_two_classes(scores, True)[1:]
        p = probabilities(scores)
        match = match_chance(self._counts, p)
        said_same = self._rates.chance_of_same(match)
        information = self._counts.weight * self._gap**2 / (said_same * (1 - said_same))
        # Σ information·(partner's Pₖ − match)², expanded so that no pairs × classes array is kept.
        constant = information * match**2
        squares = (
            self._counts.from_partners(information, p * p)
            - 2 * self._counts.from_partners(information * match, p)
            + self._counts.per_item(constant, constant)[:, None]
        )
        return self.given_match(p, match)[1], outputs(p * p * np.maximum(squares, 0))

    def given_match(self, p: Floats, match: Floats) -> tuple[float, Floats]:
        """Return the value and gradient, from the items' probabilities and `match_chance`."""
        value, slope = answer_loss(self._counts, self._rates.chance_of_same(match))
        by_p = self._counts.from_partners(self._gap * slope, p)
        by_p -= np.einsum("ij,ij->i", by_p, p)[:, None]
        return value, outputs(p * by_p)

    def _of_two_classes(self, scores: Floats, curved: bool) -> tuple[float, Floats, Floats]:
        """Take a shorter way. With u = P₁ − P₀ = tanh(s/2), the match is (1 + u·u′)/2."""
        counts, half_gap, u = self._counts, self._gap / 2, np.tanh(scores[:, 0] / 2)
        first, second = u.take(counts.first), u.take(counts.second)
        said_same = (self._rates.if_different + half_gap) + half_gap * (first * second)
        value, slope = answer_loss(counts, said_same)
        by_score = half_gap / 2 * (1 - u * u)
        gradient = by_score * counts.per_item(slope * second, slope * first)
        if not curved:
            return value, gradient[:, None], scores[:0]
        information = counts.weight / (said_same * (1 - said_same))
        squares = counts.per_item(information * second**2, information * first**2)
        return value, gradient[:, None], (by_score**2 * squares)[:, None]
