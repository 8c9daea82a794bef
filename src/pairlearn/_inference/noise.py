"""Splitting the unexplained variance between the items and the judges.

An item's latent value is z = s + ε with ε ~ N(0, ρ), and a judge sees it with further noise of
variance 1 − ρ. The item's part recurs in all of its pairs and the judge's does not, so ρ is
the value under which an item's other answers best predict each one.
"""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, softmax

from pairlearn._data.tally import Tally
from pairlearn._losses.probit import log_cdf_and_slope, wins_of
from pairlearn._types import Floats

_LEAST, _MOST = 0.002, 0.998
_SWEEPS = 40
_DAMPING = 0.6
_ODDS_AGAINST_NOISE = 5.0
"""Judge noise narrows the intervals, so it has to be this much likelier than none."""


def item_share(tally: Tally, scores: Floats) -> float:
    """Return ρ, given each compared item's held-out score. It is 1 unless the answers say less."""
    propagation = Propagation(tally, scores)
    losses: dict[float, float] = {}

    # ρ = sin²(angle) spreads out both ends, where the loss changes fastest.
    def loss(angle: float) -> float:
        losses[angle] = propagation.predictive_loss(np.sin(angle) ** 2)
        return losses[angle]

    low, high = np.arcsin(np.sqrt([_LEAST, _MOST]))
    without_noise = loss(high)
    minimize_scalar(loss, bounds=(low, high), method="bounded", options={"xatol": 0.02})
    loss(low)
    angles, tried = np.linspace(low, high, 2_000), sorted(losses)
    # Halved, because each two answers about an item are counted twice: each predicts the other.
    log_odds = (without_noise - PchipInterpolator(tried, [losses[a] for a in tried])(angles)) / 2
    log_odds += np.log(np.sin(2 * angles) / np.sin(2 * angles).sum())  # A uniform prior on ρ.
    if logsumexp(log_odds) < np.log(_ODDS_AGAINST_NOISE):
        return 1.0
    # The mean, since on few answers the best single ρ is often near 0 by luck.
    return float(softmax(log_odds) @ np.sin(angles) ** 2)


class Propagation:
    """Expectation propagation for the items' latent values, with all answers updated at once.

    Each win sends its two items a Gaussian message per unit of weight. Arrays of messages have
    the shape (2, wins): the winners' row, then the losers'.
    """

    def __init__(self, tally: Tally, scores: Floats) -> None:
        self._wins = wins = wins_of(tally)
        self._scores = scores
        self._items = np.stack([wins.first, wins.second])
        self._precision = np.zeros(self._items.shape)
        self._shift = np.zeros(self._items.shape)
        # To predict an answer, one answer's worth of its pair is left out: a win, or both halves
        # of a tie.
        both = (tally.yes > 0) & (tally.no > 0)
        forward = np.flatnonzero(both[tally.yes > 0])
        backward = np.flatnonzero(both[tally.no > 0]) + int((tally.yes > 0).sum())
        self._split = np.concatenate([forward, backward])
        self._reverse = np.concatenate([backward, forward])
        self._own = np.minimum(wins.yes, 1)
        self._other = np.minimum(wins.yes[self._reverse], 1 - self._own[self._split])

    def predictive_loss(self, share: float) -> float:
        """Return the negative log-likelihood of each answer given all the others, for this ρ."""
        before = np.full(len(self._scores), np.inf)
        for _ in range(_SWEEPS):
            means = self._sweep(share)
            if np.sqrt(np.mean((means - before) ** 2)) < 0.003 * np.sqrt(share):
                break
            before = means
        precision, shift = self._cavities(share, *self._posterior(share))
        for cavity, message in ((precision, self._precision), (shift, self._shift)):
            cavity[:, self._split] -= self._other * message[::-1, self._reverse]
        spread = np.sqrt((1 / precision).sum(axis=0) + 2 * (1 - share))
        mean = shift / precision
        return float(-self._wins.yes @ log_cdf_and_slope((mean[0] - mean[1]) / spread)[0])

    def _posterior(self, share: float) -> tuple[Floats, Floats]:
        """Return each item's precision, and its mean times that precision."""
        wins = self._wins
        precision = 1 / share + wins.per_item(*(wins.yes * self._precision))
        return precision, self._scores / share + wins.per_item(*(wins.yes * self._shift))

    def _cavities(self, share: float, precision: Floats, shift: Floats) -> tuple[Floats, Floats]:
        return (
            precision[self._items] - self._own * self._precision,
            shift[self._items] - self._own * self._shift,
        )

    def _sweep(self, share: float) -> Floats:
        """Update every message, and return the items' means from before the update."""
        posterior = self._posterior(share)
        precision, shift = self._cavities(share, *posterior)
        variance, mean = 1 / precision, shift / precision
        spread = np.sqrt(variance.sum(axis=0) + 2 * (1 - share))
        margin = np.maximum((mean[0] - mean[1]) / spread, -30)
        _, slope = log_cdf_and_slope(margin)
        # The first two derivatives of log Φ(margin) by each item's mean.
        pull = np.array([[1.0], [-1.0]]) * slope / spread
        bend = slope * (slope + margin) / spread**2
        left = 1 - bend * variance
        self._precision += _DAMPING * (bend / left - self._precision)
        self._shift += _DAMPING * ((pull + bend * mean) / left - self._shift)
        return posterior[1] / posterior[0]
