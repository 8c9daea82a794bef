"""The probit loss for comparisons: P(first wins) = Φ((s − s′)/√2)."""

import numpy as np
from scipy import sparse

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._losses.normal import log_chance_and_slope
from pairlearn._utils.threads import blocks
from pairlearn._utils.types import Floats

_ROOT_HALF = np.sqrt(0.5)
_BLOCK = 65_536


class ProbitLoss:
    """The negative log-likelihood of the answers. A tie is half a win each way.

    Where answers were flipped with the chance `flip`, the curvature is the Fisher information,
    since the Hessian can be negative.
    """

    def __init__(self, counts: PairCounts, flip: float = 0.0) -> None:
        self.wins, self._flip = counts.wins, flip

    def margins(self, scores: Floats) -> Floats:
        """Return (winner's score − loser's)/√2 for each win and each column of scores."""
        wins = self.wins
        return (scores.take(wins.first, axis=0) - scores.take(wins.second, axis=0)) * _ROOT_HALF

    def value(self, scores: Floats) -> float:
        return float(
            -self.wins.yes @ log_chance_and_slope(self.margins(scores)[:, 0], self._flip)[0]
        )

    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]:
        return self._sums(scores, False)[:2]

    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        return self._sums(scores, True)[1:]

    def _sums(self, scores: Floats, curved: bool) -> tuple[float, Floats, Floats]:
        """Work through the pairs in blocks that stay in the processor's cache."""
        differences = self.wins.incidence
        margins = differences @ (scores[:, 0] * _ROOT_HALF).astype(differences.dtype)
        value, pulls = 0.0, np.empty_like(margins)
        for part in blocks(len(margins), _BLOCK):
            margin, weight = margins[part], self.wins.yes[part]
            log_cdf, slope = log_chance_and_slope(margin, self._flip)
            value -= float(weight @ log_cdf)
            pulls[part] = weight * slope
            if curved and self._flip:
                margin[:] = pulls[part] * slope / np.expm1(-np.minimum(log_cdf, -1e-9))
            elif curved:
                margin[:] = pulls[part] * np.maximum(slope + margin, 0)
        gradient = -_ROOT_HALF * (differences.T @ pulls).astype(float)
        if not curved:
            return value, gradient[:, None], gradient[:0]
        layout = np.abs(differences.data), differences.indices, differences.indptr
        curvature = sparse.csc_array(layout, differences.shape[::-1]) @ margins
        return value, gradient[:, None], 0.5 * curvature.astype(float)[:, None]
