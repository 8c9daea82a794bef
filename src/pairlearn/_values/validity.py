"""The judges' validity r: the correlation between what they agree on and the truth.

    t = r·z + √(1 − r²)·e

t is the true latent value, z the consensus, and e an independent error of the same variance. Labels
give the likelihood of r on a grid. Here all values count from the population's mean.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtri, softmax

from pairlearn._score.assessment import Estimate
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.threads import map_in_threads
from pairlearn._values.link import Link
from pairlearn._values.representativeness import design_effect

STRAY_SHARE = 0.01
"""Even with sound judges, this share of the labels has nothing to do with the consensus."""
_GRID = np.sin(np.linspace(-1, 1, 161) * np.pi / 2)


def unexplained(validity: float, variance: Floats | float, total: float) -> Floats:
    """Return the truth's variance, given that of the consensus and that of the population."""
    return np.asarray(validity**2 * variance + (1 - validity**2) * total)


@dataclass(frozen=True)
class LatentLabels:
    """Labels on the latent scale, where one that many rows share stands for a range."""

    low: Floats
    high: Floats
    points: Floats
    """One value for each range, scaled so that it errs at random about the latent value."""
    rounding: float
    """The variance of that error."""
    weights: Floats | None = None

    @classmethod
    def of(cls, labels: Floats, link: Link, centre: float, weights: Floats | None = None) -> Self:
        """Take labels back through the link. One between two of its values takes the nearer."""
        values, cell = np.unique(link.values, return_inverse=True)
        nearest = np.searchsorted(values[1:] / 2 + values[:-1] / 2, labels)
        low, high = link.span(values[nearest]) - centre
        masses, grid = link.masses() + 1e-300, link.grid - centre
        means = np.bincount(cell, masses * grid) / np.bincount(cell, masses)
        total = float(masses @ grid**2)
        kept = min(float(masses @ means[cell] ** 2 / total), 1.0)
        return cls(
            low - link.step / 2,
            np.maximum(high, low + link.step) - link.step / 2,
            np.clip(means[nearest], low, high) / kept,
            total * (1 / kept - 1),
            weights,
        )

    def log_chances(self, centres: Floats, spreads: Floats) -> Floats:
        """Return the log of each range's chance, for normal latent values."""
        middle, half = np.abs((self.low + self.high) / 2 - centres), (self.high - self.low) / 2
        near, far = log_ndtr((half - middle) / spreads), log_ndtr((-half - middle) / spreads)
        return near + np.log(-np.expm1(far - near))


@dataclass(frozen=True)
class Validity:
    """What the labels say of r."""

    log_likelihood: Floats
    """A row for each value of r, and a column for each label."""
    prior_sound: float = 0.85
    """The prior's mass at 1. It is high, so that good judges lose little to a few labels."""
    prior_reversed: float = 0.02
    """Its mass below 0."""

    @classmethod
    def of(cls, labels: LatentLabels, mean: Floats, variance: Floats, total: float) -> Self:
        """Take the mean and the variance of the labelled rows' consensus."""

        def at(r: float) -> Floats:
            return labels.log_chances(r * mean, np.sqrt(unexplained(r, variance, total)))

        return cls(np.array(map_in_threads(at, _GRID.tolist())))

    def measured(self, clusters: Ints | None = None) -> Estimate:
        """Return the likeliest value, and 90% bounds from the likelihood ratio."""
        total = self.log_likelihood.sum(axis=1) + 1e-6 * _GRID  # Of equals, the highest
        slopes = np.gradient(self.log_likelihood, axis=0)[total.argmax()]
        drop = ndtri(0.95) ** 2 / 2 * design_effect(slopes, clusters)
        inside = np.flatnonzero(total >= total.max() - drop)
        # Half a step outwards, since many labels leave only one value of the grid.
        ends = np.interp(inside[[0, -1]] + [-0.5, 0.5], np.arange(len(_GRID)), _GRID)
        return Estimate(float(_GRID[total.argmax()]), *ends.tolist())

    def expected(self, among: Bools | slice = slice(None)) -> tuple[float, float]:
        """Return the posterior mean by these labels, and the chance that r is 1."""
        partly = 1 - self.prior_sound - self.prior_reversed
        prior = np.gradient(_GRID) * np.where(_GRID < 0, self.prior_reversed, partly)
        prior[-1] += self.prior_sound
        totals = self.log_likelihood[:, among].sum(axis=1)
        totals[-1] = np.logaddexp(*self._if_sound())[among].sum()
        posterior = softmax(totals + np.log(prior))
        return float(posterior @ _GRID), float(posterior[-1])

    def strays(self) -> Floats:
        """Return each label's chance of being a stray, if the judges are sound."""
        return np.asarray(softmax(self._if_sound(), axis=0)[1])

    def _if_sound(self) -> Floats:
        """Return a row for labels that follow the consensus, at r = 1, and one for strays, at 0."""
        shares = np.log([[1 - STRAY_SHARE], [STRAY_SHARE]])
        return self.log_likelihood[[-1, len(_GRID) // 2]] + shares


def labels_needed(
    mean: Floats, variance: Floats, total: float, validity: float = 0.7, within: float = 0.1
) -> int:
    """Return how many random labels would measure this validity so closely, nine times in ten."""
    left = unexplained(validity, variance, total)
    information = np.mean(mean**2 / left + 2 * (validity * (total - variance) / left) ** 2)
    needed = (ndtri(0.95) / within) ** 2 / max(information, 1e-6)
    return int(10 * np.ceil(needed / 10))
