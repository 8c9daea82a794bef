"""A target reduced to a grid of its quantiles, which is all that a model keeps of it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from pairlearn._data.targets.target import Target, _Sample, of_sample
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Floats

# The cells narrow towards both ends, where quantiles change fastest.
_EDGES = np.concatenate([[0.0], ndtr(np.linspace(-4.6, 4.6, 3_999)), [1.0]])


@dataclass(frozen=True)
class Atoms:
    """A distribution on distinct, rising values."""

    values: Floats
    mass: Floats

    @classmethod
    def of(cls, target: Target | None) -> "Atoms":
        """Return a sample as it is, and any other target by its quantiles."""
        if isinstance(target, _Sample):
            return cls(target._support, target._mass)
        return Quantiles.of(target).atoms()

    @property
    def mid_levels(self) -> Floats:
        """(F(y) + F(y−))/2: the chance of winning a comparison, where a tie is half a win."""
        return np.cumsum(self.mass) - self.mass / 2

    @property
    def mean(self) -> float:
        return float(self.mass @ self.values)

    @property
    def spread(self) -> float:
        deviations = self.values - self.mean
        size = np.abs(deviations).max()  # Squares of very large or small values overflow.
        return float(size * np.sqrt(self.mass @ (deviations / size) ** 2))

    def smooth_ppf(self, levels: Floats) -> Floats:
        """Invert the mid-CDF, drawn straight from each value to the next."""
        return np.interp(levels, self.mid_levels, self.values)


@dataclass(frozen=True)
class Quantiles:
    """The target's quantile in the middle of each cell of levels."""

    edges: Floats
    values: Floats

    @classmethod
    def of(cls, target: Target | None) -> "Quantiles":
        """With no target, the values are percentiles."""
        levels = _middles(_EDGES)
        values = levels if target is None else np.asarray(target.ppf(levels), dtype=float)
        if not (np.isfinite(values).all() and values[0] < values[-1]):
            raise InputError(
                "The target is all but constant, or has quantiles that are not finite. Give a "
                "target whose values differ."
            )
        return cls(_EDGES, values)

    @property
    def in_percentiles(self) -> bool:
        return np.array_equal(self.values, _middles(self.edges))

    def atoms(self) -> Atoms:
        values, cell = np.unique(self.values, return_inverse=True)
        return Atoms(values, np.bincount(cell, np.diff(self.edges)).astype(float))

    def ppf(self, levels: Floats) -> Floats:
        return self.values[np.searchsorted(self.edges[1:-1], levels)]

    def target(self) -> Target | None:
        """Return the target, as far as the grid tells it."""
        return None if self.in_percentiles else of_sample(self.values, np.diff(self.edges))


def _middles(edges: Floats) -> Floats:
    return (edges[1:] + edges[:-1]) / 2
