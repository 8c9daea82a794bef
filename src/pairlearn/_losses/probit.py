"""The probit loss for comparisons: P(first wins) = Φ((s − s′)/√2)."""

import numpy as np
from scipy.special import log_ndtr

from pairlearn._data.tally import Tally
from pairlearn._types import Floats

_ROOT_HALF = np.sqrt(0.5)
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


def log_cdf_and_slope(x: Floats) -> tuple[Floats, Floats]:
    """Return log Φ(x) and its derivative φ(x)/Φ(x), without underflow in the tails."""
    log_cdf = log_ndtr(x)
    return log_cdf, np.exp(-0.5 * x * x - _LOG_ROOT_TWO_PI - log_cdf)


def _wins_of(tally: Tally) -> Tally:
    """List the winner first, always. A pair with answers both ways is listed twice."""
    won, lost = tally.yes > 0, tally.no > 0
    weight = np.concatenate([tally.yes[won], tally.no[lost]])
    winners = np.concatenate([tally.first[won], tally.second[lost]])
    losers = np.concatenate([tally.second[won], tally.first[lost]])
    return Tally(winners, losers, weight, np.zeros_like(weight), tally.n_items)


class ProbitLoss:
    """The negative log-likelihood of the answers. A tie is half a win each way."""

    def __init__(self, tally: Tally) -> None:
        self.wins = _wins_of(tally)

    def margins(self, scores: Floats) -> Floats:
        """Return (winner's score − loser's)/√2 for each win and each column of scores."""
        wins = self.wins
        return (scores.take(wins.first, axis=0) - scores.take(wins.second, axis=0)) * _ROOT_HALF

    def value(self, scores: Floats) -> float:
        return float(-self.wins.yes @ log_ndtr(self.margins(scores)[:, 0]))

    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]:
        log_cdf, slope = log_cdf_and_slope(self.margins(scores)[:, 0])
        return float(-self.wins.yes @ log_cdf), self._gradient(slope)

    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        margin = self.margins(scores)[:, 0]
        _, slope = log_cdf_and_slope(margin)
        bend = 0.5 * self.wins.yes * np.clip(slope * (slope + margin), 0, 1)
        return self._gradient(slope), self.wins.per_item(bend, bend)[:, None]

    def _gradient(self, slope: Floats) -> Floats:
        pull = _ROOT_HALF * self.wins.yes * slope
        return self.wins.per_item(-pull, pull)[:, None]
