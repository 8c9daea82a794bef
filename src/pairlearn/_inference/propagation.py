"""Expectation propagation for the items' latent values, given their scores and the answers.

An item's value is z ~ N(score, ρ). A pair's answers depend on u = (z − z′)/√(2(1 − ρ)), through
Φ(u)^yes·Φ(−u)^no. Each pair is one factor, however often it was asked: separate factors for its
answers would form loops, and count the same evidence twice. A unanimous pair's factor is close
to a step (a normal CDF) in u, and a split pair's to a bell.
"""

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp
from scipy.stats import norm

from pairlearn._data.tally import Tally
from pairlearn._losses.probit import log_cdf_and_slope
from pairlearn._types import Floats

_SWEEPS = 40
_DAMPING = 0.6
_TOLERANCE = 0.01
"""For a sweep's change to the items, in their posterior standard deviations."""
_LEAST_DISSENT = 0.15
"""With less weight than this on the losing side, a pair counts as unanimous."""
_MOST_WINS = 30
"""A unanimous pair with more weight is likelier one answer with a survey weight than a crowd."""
_SIGNS = np.array([[1.0], [-1.0]])


class Propagation:
    """Updates all pairs at once. Messages have the shape (2, pairs): leaders, then the others."""

    def __init__(
        self, tally: Tally, scores: Floats, variance: Floats | None = None, lapse: float = 0.0
    ) -> None:
        """`variance` is each item's about its score, where that is not ρ.

        `lapse` is the share of the answers that are coin tosses.
        """
        self._lapse = lapse
        self._prior, self._signs = variance, np.where(tally.yes >= tally.no, 1, -1)
        sides = np.stack([tally.first, tally.second])
        self._items = np.where(tally.yes >= tally.no, sides, sides[::-1])
        self._scores = scores
        self._precision = np.zeros(sides.shape)
        self._shift = np.zeros(sides.shape)
        # A weight below 1 is still one answer's worth of knowledge about the two items.
        total = np.maximum(tally.weight, 1)
        self._lead = np.maximum(tally.yes, tally.no) / tally.weight
        self._split = (1 - self._lead) * total >= _LEAST_DISSENT
        self._undecided = self._split & (total < 2)
        shapes = _as_bell(self._lead, total), _as_step(np.minimum(total, _MOST_WINS))
        self._centre, self._variance = np.where(self._split, *shapes)

    def loss(self, share: float) -> float:
        """Approximate the answers' negative log-likelihood for this ρ, up to a constant.

        It is how badly the other pairs predict each pair, corrected for using each answer both to
        predict and to be predicted. Without the correction ρ is lost where pairs are dense.
        """
        precision, shift = self._converge(share)
        mean, variance = self._cavities(precision, shift)
        posterior = _log_normaliser(shift / precision, 1 / precision)
        correction = np.sum(posterior - _log_normaliser(self._scores, share))
        correction += np.sum(_log_normaliser(mean, variance) - posterior[self._items])
        return float(self._predictive_losses(mean, variance, share).sum() - correction)

    def settle(self, share: float) -> tuple[Floats, Floats, Floats]:
        """Return the items' means and variances, and those of each pair's difference without it."""
        precision, shift = self._converge(share)
        mean, variance = self._cavities(precision, shift)
        gaps = np.stack([self._signs * (mean[0] - mean[1]), variance.sum(axis=0)])
        return shift / precision, 1 / precision, gaps

    def _converge(self, share: float) -> tuple[Floats, Floats]:
        precision, shift = self._posterior(share)
        for _ in range(_SWEEPS):
            old_precision, old_means = precision, shift / precision
            self._sweep(*self._cavities(precision, shift), share)
            precision, shift = self._posterior(share)
            moves = (shift / precision - old_means) ** 2 * precision
            if np.mean(moves + np.log(precision / old_precision) ** 2) < _TOLERANCE**2:
                break
        return precision, shift

    def _posterior(self, share: float) -> tuple[Floats, Floats]:
        """Return each item's precision, and its mean times that precision."""
        precision, shift = (
            np.bincount(self._items.ravel(), messages.ravel(), len(self._scores))
            for messages in (self._precision, self._shift)
        )
        prior = share if self._prior is None else self._prior
        return precision.astype(float) + 1 / prior, self._scores / prior + shift

    def _cavities(self, precision: Floats, shift: Floats) -> tuple[Floats, Floats]:
        """Return the mean and variance of each pair's two items, without that pair."""
        variance = 1 / (precision[self._items] - self._precision)
        return (shift[self._items] - self._shift) * variance, variance

    def _margins(self, mean: Floats, variance: Floats, share: float) -> tuple[Floats, Floats]:
        """Return how many spreads each difference lies past its factor's centre, and the spread."""
        of_judge = 2 * (1 - share)
        spread = np.sqrt(variance.sum(axis=0) + of_judge * self._variance)
        return (mean[0] - mean[1] - np.sqrt(of_judge) * self._centre) / spread, spread

    def _sweep(self, mean: Floats, variance: Floats, share: float) -> None:
        margin, spread = self._margins(mean, variance, share)
        margin = np.maximum(margin, -100)
        # The first two derivatives of the factor's log-likelihood, by each item's mean.
        slope = np.where(self._split, -margin, self._log_step(margin)[1])
        pull = _SIGNS * (slope / spread)
        bend = np.where(self._split, 1, np.maximum(slope * (slope + margin), 0)) / spread**2
        left = 1 - bend * variance
        self._precision += _DAMPING * (bend / left - self._precision)
        self._shift += _DAMPING * ((pull + bend * mean) / left - self._shift)

    def _log_step(self, margin: Floats) -> tuple[Floats, Floats]:
        """Return a unanimous pair's log-likelihood and its slope."""
        value, slope = log_cdf_and_slope(margin)
        if not self._lapse:
            return value, slope
        meant = value + np.log1p(-self._lapse)
        either = np.logaddexp(meant, np.log(self._lapse / 2))
        return either, slope * np.exp(meant - either)

    def _predictive_losses(self, mean: Floats, variance: Floats, share: float) -> Floats:
        margin, spread = self._margins(mean, variance, share)
        of_judge = 2 * (1 - share)
        bell = margin**2 / 2 + np.log(spread / np.sqrt(of_judge * self._variance))
        losses = np.where(self._split, bell, -self._log_step(margin)[0])
        # One tie, or one share, is no disagreement between judges, so it is scored as one answer.
        one, lead = self._undecided, self._lead[self._undecided]
        margin = (mean[0, one] - mean[1, one]) / np.sqrt(variance[:, one].sum(axis=0) + of_judge)
        losses[one] = -lead * log_ndtr(margin) - (1 - lead) * log_ndtr(-margin)
        return losses


def _log_normaliser(mean: Floats, variance: Floats | float) -> Floats:
    return (mean**2 / variance + np.log(variance)) / 2


def _as_step(wins: Floats) -> Floats:
    """Return the centre and variance of a normal CDF like Φ(u)^wins. For one win it is exact."""
    low, centre, high = ndtri_exp(log_ndtr(np.array([[-1.0], [0.0], [1.0]])) / wins)
    return np.stack([centre, ((high - low) / 2) ** 2])


def _as_bell(lead: Floats, total: Floats) -> Floats:
    """Return the centre and variance of Laplace's approximation to a split pair's likelihood."""
    lead = np.minimum(lead, 1 - 1e-12)
    centre = ndtri(lead)
    return np.stack([centre, lead * (1 - lead) / (total * norm.pdf(centre) ** 2)])
