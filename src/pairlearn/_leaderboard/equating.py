"""Linear equating: from scores to marks, through anchors whose marks are known.

    θ = α + β·mark + ε,    ε ~ N(0, s²),    β > 0

θ counts from the mean of the items that are no anchors. The anchors' scores are θ with errors,
which the posterior states. The line is fitted this way round and then inverted, as in classical
calibration. So the errors don't flatten it, and anchors may be chosen by their marks. ε is what the
judges see in an item and the markers don't. The prior of α is flat, and so is that of log β, since
nothing says how much of the range the anchors cover.

The other items vary by σ², of which the marks explain ρ² = 1 − s²/σ². So one of them has

    mark = [−κα + ρ²θ + ρε] / β.

κ is 1 if ε is the judges' own, and ρ² if it is the markers' error. Nothing tells which, so the
bounds allow for all between.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import ndtr, ndtri, softmax

from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.significance import LIKELY

MISFITS = (np.arange(20) + 0.5) / 20
MISFIT_PRIOR = 1 - MISFITS
"""The values of s, as shares of the spread, and their prior. Its mean is a correlation of 0.94."""


class _Fit(NamedTuple):
    """The line at one value of s."""

    coefficients: Floats
    covariance: Floats
    log_evidence: float
    residuals: Floats
    variances: Floats
    """Each anchor's residual from the line of the others, and its variance."""


@dataclass(frozen=True)
class Line:
    """The posterior of the line."""

    marks: Floats
    scores: Floats
    """The anchors', with no shrinkage by a prior."""
    noise: Floats
    """The covariance of their errors."""
    spread: float
    """The standard deviation of the items' true scores."""
    narrowest: float = 0.03
    """Where the anchors' marks would span less than this share of it, the prior levels off."""

    def without(self, anchor: int) -> "Line":
        kept = np.delete(np.arange(len(self.marks)), anchor)
        return Line(
            self.marks[kept], self.scores[kept], self.noise[np.ix_(kept, kept)], self.spread
        )

    @cached_property
    def _fits(self) -> list[_Fit]:
        """Generalised least squares, for each of the `MISFITS`."""
        variances, axes = linalg.eigh(self.noise)
        line = np.column_stack([np.ones(len(self.marks)), self._standard(self.marks)])
        X, y, fits = axes.T @ line, axes.T @ self.scores, []
        for misfit in MISFITS:
            weights = 1 / (np.maximum(variances, 0) + (misfit * self.spread) ** 2)
            covariance = np.linalg.inv(X.T @ (weighted := weights[:, None] * X))
            coefficients = covariance @ weighted.T @ y
            residuals, pulls = y - X @ coefficients, axes @ weighted
            volume = np.log(weights).sum() + np.linalg.slogdet(covariance)[1]
            precisions = axes**2 @ weights - np.sum(pulls @ covariance * pulls, axis=1)
            precisions = np.maximum(precisions, 1e-9 * weights.min())
            left_out = axes @ (weights * residuals) / precisions
            evidence = (volume - weights @ residuals**2) / 2
            fits.append(_Fit(coefficients, covariance, evidence, left_out, 1 / precisions))
        return fits

    def _standard(self, marks: Floats) -> Floats:
        return np.asarray((marks - self.marks.mean()) / self.marks.std())

    @cached_property
    def _weights(self) -> Floats:
        return np.asarray(softmax(np.log(MISFIT_PRIOR) + [fit.log_evidence for fit in self._fits]))

    @property
    def chance_of_rising(self) -> float:
        """The chance that β > 0, were that not assumed."""
        z = [fit.coefficients[1] / fit.covariance[1, 1] ** 0.5 for fit in self._fits]
        return float(self._weights @ ndtr(z))

    def contradicting(self, fewest: int = 4) -> int | None:
        """Find the anchor that is furthest from the others' line, if luck can't explain it."""
        if len(self.marks) < fewest:
            return None
        variances = np.array([fit.variances for fit in self._fits])
        z = np.array([fit.residuals for fit in self._fits]) / np.sqrt(variances)
        # An anchor has no say in the s that it is tested by.
        weights = softmax(
            np.log(self._weights + 1e-300)[:, None] + z**2 / 2 + np.log(variances) / 2, 0
        )
        chances = np.sum(weights * 2 * ndtr(-np.abs(z)), axis=0)
        worst = int(chances.argmin())
        is_needed = not np.ptp(np.delete(self.marks, worst))
        return None if is_needed or chances[worst] > LIKELY.chance / len(chances) else worst

    def draws(self, n_draws: int = 4_000) -> "Draws":
        """Draw lines under a flat prior of the slope, and then resample them by its real one."""
        rng, fits = np.random.default_rng(0), self._fits
        which: Ints = rng.choice(len(fits), 25 * n_draws, p=self._weights)
        roots = np.linalg.cholesky([fit.covariance for fit in fits])[which]
        errors = (roots @ rng.standard_normal((len(which), 2, 1)))[..., 0]
        alpha, beta = (np.array([fit.coefficients for fit in fits])[which] + errors).T
        prior = (beta > 0) / (np.abs(beta) + self.narrowest * self.spread)
        kept = rng.choice(len(which), n_draws, p=prior / prior.sum())
        alpha, beta, misfit = alpha[kept], beta[kept], MISFITS[which[kept]]
        unit, explained = self.marks.std() / beta, 1 - misfit**2
        return Draws(
            self.marks.mean() - unit * alpha * explained ** rng.random(n_draws),
            unit * explained,
            unit * misfit * self.spread * np.sqrt(explained),
            ndtri((np.arange(n_draws) + 0.5) / n_draws),
        )


class Draws(NamedTuple):
    """Lines from scores to marks, with an entry for each."""

    mean: Floats
    """The mean mark of the items that are no anchors."""
    slope: Floats
    scatter: Floats
    """The standard deviation of the marks about the line."""
    deviates: Floats
    """All items share these, so that their bounds rise as smoothly as their scores."""

    def best(self, scores: Floats) -> Floats:
        """Return the marks on the median line."""
        return np.asarray(np.median(self.mean) + np.median(self.slope) * scores)

    def marks(self, scores: Floats, errors: Floats) -> Floats:
        """Return a row of draws for each item, given its score and that score's standard error."""
        spreads = np.hypot(errors[:, None] * self.slope, self.scatter)
        return np.asarray(self.mean + scores[:, None] * self.slope + spreads * self.deviates)
