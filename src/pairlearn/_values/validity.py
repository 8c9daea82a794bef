"""The judges' validity r: the correlation between what they agree on and the truth.

The true latent value is r·z + √(1 − r²)·e, for their consensus z and an independent e of the same
variance. Here all values count from the population's mean.

Labels that come by cluster, as when every household of a few villages was measured.

Labels on the latent scale, where one that many rows share stands for a range.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri, softmax

from pairlearn._score.assessment import Estimate
from pairlearn._utils.threads import map_in_threads
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._values.link import Link

FEWEST_CLUSTERS = 10
"""Labels from fewer are no sample of the population."""
_PLAINLY, _FEWER = 4.0, 0.8
"""Clustered labels reach fewer levels than random ones: by so many errors, and by this factor."""
_NEARLY_ALL = 0.9


def find_clusters(factors: Iterable[Floats], labelled: Ints) -> Ints | None:
    """Return each row's cluster, if the labelled rows keep to a few levels of some factor.

    A factor has a number for each row, or NaN. A row with NaN is a cluster of its own.
    """
    ratio, factor = min(
        ((_reach(factor, labelled), factor) for factor in factors),
        key=lambda pair: pair[0],
        default=(1.0, np.empty(0)),
    )
    if ratio > _FEWER:
        return None
    return np.unique(factor, return_inverse=True, equal_nan=False)[1]


def _reach(factor: Floats, labelled: Ints) -> float:
    """Return how many levels have a label, over what random labels give. It is 1 if luck may do."""
    placed = factor[labelled][~np.isnan(factor[labelled])]
    if len(placed) < _NEARLY_ALL * len(labelled):
        return 1.0
    sizes = np.unique(factor[~np.isnan(factor)], return_counts=True)[1]
    chances = 1 - (1 - len(placed) / sizes.sum()) ** sizes
    reached, expected = len(np.unique(placed)), chances.sum()
    plain = expected - reached > _PLAINLY * np.sqrt(chances @ (1 - chances))
    return float(reached / expected) if plain and expected >= FEWEST_CLUSTERS else 1.0


def design_effect(values: Floats, clusters: Ints | None) -> float:
    """Return how many times the clusters raise the variance of the values' mean (Kish, 1965)."""
    if clusters is None:
        return 1.0
    cluster = np.unique(clusters, return_inverse=True)[1]
    deviations, sizes = values - values.mean(), np.bincount(cluster)
    if len(sizes) == 1 or not deviations.any():
        return 1.0
    totals = np.bincount(cluster, deviations)
    between = np.sum(totals**2 / (1 - sizes / len(values)))
    return max(float(between / (deviations @ deviations)), 1.0)


@dataclass(frozen=True)
class LatentLabels:
    low: Floats
    high: Floats
    points: Floats
    """One value for each range, scaled so that it errs at random about the latent value."""
    rounding: float
    """The variance of that error."""
    weights: Floats | None = None

    @classmethod
    def of(
        cls, labels: Floats, link: Link, centre: float, weights: Floats | None = None
    ) -> "LatentLabels":
        """Values count from `centre`. A label between two of the target's takes the nearer."""
        values, cell = np.unique(link.values, return_inverse=True)
        own = np.searchsorted(values[1:] / 2 + values[:-1] / 2, labels)
        low, high = link.span(values[own]) - centre
        masses, grid = link.masses() + 1e-300, link.grid - centre
        means = np.bincount(cell, masses * grid) / np.bincount(cell, masses)
        total = float(masses @ grid**2)
        kept = min(float(masses @ means[cell] ** 2 / total), 1.0)
        points = np.clip(means[own], low, high) / kept
        return cls(
            low - link.step / 2,
            np.maximum(high, low + link.step) - link.step / 2,
            points,
            total * (1 / kept - 1),
            weights,
        )

    def log_chances(self, centres: Floats, spreads: Floats) -> Floats:
        """Return the log of each range's chance, for normal latent values."""
        middle, half = np.abs((self.low + self.high) / 2 - centres), (self.high - self.low) / 2
        near, far = log_ndtr((half - middle) / spreads), log_ndtr((-half - middle) / spreads)
        return near + np.log(-np.expm1(far - near))


_GRID = np.sin(np.linspace(-1, 1, 161) * np.pi / 2)
_SOUND, _REVERSED = 0.85, 0.02
"""The prior's mass at 1, and below 0."""
_PRIOR = np.gradient(_GRID) * np.where(_GRID < 0, _REVERSED, 1 - _SOUND - _REVERSED)
_PRIOR[-1] += _SOUND
STRAY_SHARE = 0.01
"""Even with sound judges, this share of the labels has nothing to do with the consensus."""
_DEVIATE = ndtri(0.95)
_TYPICAL, _WITHIN = 0.7, 0.1


def unexplained(validity: float, variance: Floats | float, total: float) -> Floats:
    """Return the truth's variance, given that of the consensus and that of the population."""
    return np.asarray(validity**2 * variance + (1 - validity**2) * total)


@dataclass(frozen=True)
class Validity:
    log_likelihood: Floats
    """A row for each value of r, and a column for each label."""

    @classmethod
    def of(cls, labels: LatentLabels, mean: Floats, variance: Floats, total: float) -> "Validity":
        """`mean` and `variance` are those of the labelled rows' consensus."""

        def at(r: float) -> Floats:
            return labels.log_chances(r * mean, np.sqrt(unexplained(r, variance, total)))

        return cls(np.array(map_in_threads(at, _GRID.tolist())))

    def measured(self, clusters: Ints | None = None) -> Estimate:
        """Return the likeliest value, and 90% bounds from the likelihood ratio."""
        total = self.log_likelihood.sum(axis=1) + 1e-6 * _GRID  # Of equals, the highest
        slopes = np.gradient(self.log_likelihood, axis=0)[total.argmax()]
        drop = _DEVIATE**2 / 2 * design_effect(slopes, clusters)
        inside = np.flatnonzero(total >= total.max() - drop)
        # Half a step outwards, since many labels leave only one value of the grid.
        ends = np.interp(inside[[0, -1]] + [-0.5, 0.5], np.arange(len(_GRID)), _GRID)
        return Estimate(float(_GRID[total.argmax()]), *ends.tolist())

    def expected(self, among: Bools | slice = slice(None)) -> tuple[float, float]:
        """Return the posterior mean by these labels, and the chance that r is 1."""
        totals = self.log_likelihood[:, among].sum(axis=1)
        totals[-1] = np.logaddexp(*self._if_sound())[among].sum()
        posterior = softmax(totals + np.log(_PRIOR))
        return float(posterior @ _GRID), float(posterior[-1])

    def strays(self) -> Floats:
        """Return each label's chance of being a stray, if the judges are sound."""
        return np.asarray(softmax(self._if_sound(), axis=0)[1])

    def _if_sound(self) -> Floats:
        """A row for labels that follow the consensus, where r is 1, and one for strays, at 0."""
        return self.log_likelihood[[-1, len(_GRID) // 2]] + np.log(
            [[1 - STRAY_SHARE], [STRAY_SHARE]]
        )


def labels_needed(mean: Floats, variance: Floats, total: float) -> int:
    """Return how many random labels would measure a validity of 0.7 to within 0.1."""
    left = unexplained(_TYPICAL, variance, total)
    information = np.mean(mean**2 / left + 2 * (_TYPICAL * (total - variance) / left) ** 2)
    needed = (_DEVIATE / _WITHIN) ** 2 / max(information, 1e-6)
    return int(10 * np.ceil(needed / 10))
