"""Linear equating: from scores to marks, through anchors whose marks are known.

    θ = α + β·mark + ε,    ε ~ N(0, s²),    β > 0

θ counts from the mean of the items that are no anchors. The anchors' scores are θ with errors,
which the posterior states. The line is fitted this way round and then inverted, as in classical
calibration. So the errors don't flatten it, and anchors may be chosen by their marks. ε is what the
judges see in an item and the markers don't. The priors of α and log β are nearly flat, since
nothing says how much of the range the anchors cover.

The other items vary by σ², of which the marks explain ρ² = 1 − s²/σ². So one of them has

    mark = [−κα + ρ²θ + ρε] / β.

κ is 1 if ε is the judges' own, and ρ² if it is the markers' error. Nothing tells which, so the
bounds allow for all between.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import ndtr, ndtri, softmax

from pairlearn._utils.arrays import Floats, Ints, midpoints
from pairlearn._utils.significance import LIKELY

MISFITS = midpoints(20)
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

    def without(self, anchors: int | Ints) -> "Line":
        kept = np.delete(np.arange(len(self.marks)), anchors)
        noise = self.noise[np.ix_(kept, kept)]
        return replace(self, marks=self.marks[kept], scores=self.scores[kept], noise=noise)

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

    @cached_property
    def _p_values(self) -> Floats:
        """Each anchor's chance of lying so far from the line of the others."""
        variances = np.array([fit.variances for fit in self._fits])
        z = np.array([fit.residuals for fit in self._fits]) / np.sqrt(variances)
        # An anchor has no say in the s that it is tested by.
        logs = np.log(self._weights + 1e-300)[:, None] + z**2 / 2 + np.log(variances) / 2
        return np.asarray(np.sum(softmax(logs, axis=0) * 2 * ndtr(-np.abs(z)), axis=0))

    def contradicting(self) -> int | None:
        """Find the anchor that is furthest from the others' line, if luck can't explain it."""
        for sign in (1, -1):
            if (slip := self._slip(sign)) is not None:
                return slip
        worst = int(self._p_values.argmin())
        is_needed = not np.ptp(np.delete(self.marks, worst))
        return (
            None if is_needed or self._p_values[worst] > LIKELY.chance / len(self.marks) else worst
        )

    def _slip(self, sign: int, times: float = 4.0) -> int | None:
        """Find a mark such as 540 for 54, above the rest or, with a `sign` of -1, below them.

        It is so many `times` their range away, where their line is too unsure for a strict test.
        """
        marks, scores, n = sign * self.marks, sign * self.scores, len(self.marks)
        ordered = np.sort(marks)
        gaps, ranges = np.diff(ordered), ordered[:-1] - ordered[0]
        edges = ordered[1:][(gaps > times * ranges) & (ranges > 0) & (np.arange(1, n) >= 0.75 * n)]
        far = np.flatnonzero(marks >= edges.min(initial=np.inf))
        for k, anchor in enumerate(far.tolist()):
            chance = self.without(np.delete(far, k))._p_values[anchor - k]
            if scores[anchor] < np.delete(scores, far).max() or chance < LIKELY.chance:
                return int(anchor)
        return None

    def _prior(self, beta: Floats) -> Floats:
        """It is flat in log β, and falls away where the marks would spread implausibly far.

        Marks are seldom negative, so their standard deviation is seldom over half their mean.
        Whatever their zero, it is seldom over ten times that of the anchors.
        """
        widest = max(abs(self.marks.mean()) / 2 / self.marks.std(), 10)
        return np.asarray(beta**3 / (beta**2 + (self.spread / widest) ** 2) ** 2)

    def draws(self, n_draws: int = 4_000) -> "Draws":
        """Draw lines under a flat prior of the slope, and then resample them by its real one."""
        rng, fits = np.random.default_rng(0), self._fits
        which: Ints = rng.choice(len(fits), 25 * n_draws, p=self._weights)
        roots = np.linalg.cholesky([fit.covariance for fit in fits])[which]
        errors = (roots @ rng.standard_normal((len(which), 2, 1)))[..., 0]
        alpha, beta = (np.array([fit.coefficients for fit in fits])[which] + errors).T
        prior = self._prior(np.maximum(beta, 0))
        kept = rng.choice(len(which), n_draws, p=prior / prior.sum())
        alpha, beta, misfit = alpha[kept], beta[kept], MISFITS[which[kept]]
        explained = 1 - misfit**2
        offset, unit = -alpha * explained ** rng.random(n_draws), self.marks.std() / beta
        # The best line has the least relative error, so a slope that is in doubt stays low.
        best_unit = self.marks.std() * beta.mean() / np.mean(beta**2)
        return Draws(
            self.marks.mean() + unit * offset,
            unit * explained,
            unit * misfit * self.spread * np.sqrt(explained),
            self.marks.mean() + best_unit * offset.mean(),
            best_unit * explained.mean(),
        )


class Draws(NamedTuple):
    """Lines from scores to marks, and the best one."""

    mean: Floats
    """The mean mark of the items that are no anchors."""
    slope: Floats
    scatter: Floats
    """The standard deviation of the marks about the line."""
    best_mean: float
    best_slope: float

    def best(self, scores: Floats) -> Floats:
        return self.best_mean + self.best_slope * scores

    def marks(self, scores: Floats, errors: Floats) -> Floats:
        """Return a row of draws for each item, given its score and that score's standard error.

        All items share their deviates, so that their bounds rise as smoothly as their scores.
        """
        deviates = ndtri(midpoints(len(self.mean)))
        spreads = np.hypot(errors[:, None] * self.slope, self.scatter)
        return np.asarray(self.mean + scores[:, None] * self.slope + spreads * deviates)
