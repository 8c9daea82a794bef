"""The distribution of the values to predict, linked to no row."""

from abc import ABC, abstractmethod
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pairlearn._data.tables.missing_codes import missing_codes, warn_if_coded
from pairlearn._data.tables.rows import effective_rows
from pairlearn._data.targets import brackets
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.figures import rounded
from pairlearn._utils.types import Floats

_MOST_TABULATED = 30
"""Up to so many values, each listed once with its weight, are a table and not a sample.
So are more, if their weights are whole numbers that begin at 1."""


class Target(ABC):
    """The distribution of the values in the population. Build one with a `from_` method."""

    __module__ = "pairlearn"
    _size: float | None = None
    """The effective size of the sample behind it, or None if it is taken to be exact."""
    _column: str | None = None
    """The name of the column that it was read from."""

    @staticmethod
    def from_sample(values: ArrayLike, weights: ArrayLike | None = None) -> "Target":
        """Use the distribution of these values, in any order. A weight of k equals k copies."""
        sample = checks.vector(values, "target")
        counted = sample[checks.weights(weights, "weights", len(sample)) > 0]
        warn_if_coded(counted, missing_codes(counted), "target")
        return of_sample(sample, weights)

    @staticmethod
    def from_distribution(distribution: Any) -> "Target":
        """Use a frozen SciPy distribution, such as `scipy.stats.lognorm(0.5, scale=40_000)`."""
        example = "Pass a frozen SciPy distribution, such as scipy.stats.norm(50, 10)."
        # An unfrozen family is callable, and would pass for its standard member.
        unfrozen = callable(distribution) and not any(
            hasattr(distribution, own_data) for own_data in ("xk", "_histogram")
        )
        if unfrozen or not all(hasattr(distribution, name) for name in ("cdf", "ppf", "mean")):
            raise InputError(f"The target is a {type(distribution).__name__}. {example}")
        with np.errstate(invalid="ignore"):
            ends = np.array([distribution.ppf(level) for level in (1e-6, 1 - 1e-6)], dtype=float)
        if ends.shape != (2,) or not np.isfinite(ends).all() or ends[0] >= ends[1]:
            raise InputError(
                f"The target's distribution is constant, or its parameters are invalid. {example}"
            )
        return _Distribution(distribution)

    @staticmethod
    def from_kde(values: ArrayLike, bandwidth: float | str = "cv") -> "Target":
        """Smooth a sample with a Gaussian kernel, whose standard deviation is `bandwidth`.

        "cv" takes the bandwidth whose CDF best predicts each value from the others, but no less
        than half the usual gap between distinct values. The result keeps it as `.bandwidth`.
        Like any such estimate, it puts some mass beyond the sample's range, even below 0.
        """
        from pairlearn._data.targets import kde  # SciPy's signal processing is slow to import.

        sample = checks.vector(values, "target")
        steps = Target.from_sample(sample)
        assert isinstance(steps, _Sample)
        if isinstance(bandwidth, str) and bandwidth == "cv":
            bandwidth = kde.cross_validated_bandwidth(sample)
        width = checks.positive(bandwidth, "bandwidth", 'or "cv"')
        smooth = _Kernel(*kde.tabulate(steps._support, steps._mass, width), steps.mean(), width)
        return _sized(smooth, steps._size)

    @staticmethod
    def from_brackets(edges: ArrayLike, counts: ArrayLike) -> "Target":
        """Use the count, or the share, between each edge and the next. An end may be infinite.

        Inside a bracket the values are log-normal, or normal if they can be below 0. An open
        bracket goes on as the ones next to it fall off. Two equal edges make a bracket of exactly
        that value, such as no income or a top code.
        """
        table = _Table(*brackets.tabulate(*brackets.bracket_points(edges, counts)))
        return _sized(table, _counted(checks.vector(counts, "counts")))

    @staticmethod
    def from_quantiles(levels: ArrayLike, values: ArrayLike) -> "Target":
        """Use some quantiles, at levels from 0 to 1, joined up as `from_brackets` does it.

        If all the values are above 0, so is the whole distribution.
        """
        return _Table(*brackets.tabulate(*brackets.quantile_points(levels, values)))

    @staticmethod
    def _blank(kind: str) -> "Target":
        """Pickles call this, and then set the attributes. So all those names must stay."""
        return object.__new__(_KINDS[kind])

    @abstractmethod
    def cdf(self, values: ArrayLike) -> Floats:
        """Return the share of the population at or below each value."""

    @abstractmethod
    def ppf(self, levels: ArrayLike) -> Floats:
        """Return the least value whose `cdf` reaches each level. It is NaN outside 0 to 1."""

    @abstractmethod
    def mean(self) -> float:
        """Return the population's mean."""


def of_sample(values: ArrayLike, weights: ArrayLike | None = None) -> Target:
    """For values that are not the user's own array, or whose codes have been seen to."""
    sample = checks.vector(values, "target")
    mass = checks.weights(weights, "weights", len(sample))
    support, group = np.unique(sample[mass > 0], return_inverse=True)
    if not len(support):
        raise InputError("The target has no value with any weight. Give a sample of values.")
    if len(support) == 1:
        raise InputError(
            f"The target is constant: every value is {support[0]:.15g}, so there is nothing "
            "to predict. Give a sample whose values differ."
        )
    found, mass = _Sample(support, np.bincount(group, mass[mass > 0]).astype(float)), mass[mass > 0]
    few = len(support) == len(mass) <= _MOST_TABULATED and np.ptp(mass) > 0
    tabulated = few or (mass.min() == 1 < mass.max() and not (mass % 1).any())
    return _sized(found, _counted(mass) if tabulated else effective_rows(mass))


def _counted(counts: Floats) -> float | None:
    """Return a frequency table's total, unless it holds shares or percentages."""
    total = float(counts.sum())
    return None if (counts % 1).any() or abs(total - 100) <= 2 else total


def _sized(target: Target, size: float | None) -> Target:
    target._size = size
    return target


def as_target(target: Any) -> Target:
    """Accept a target, a frozen distribution or a sample."""
    if isinstance(target, Target):
        return target
    if hasattr(target, "ppf"):
        return Target.from_distribution(target)
    return Target.from_sample(target)


class _BuiltIn(Target):
    @abstractmethod
    def _described(self) -> str: ...

    def __repr__(self) -> str:
        low, median, high = (rounded(value, 4) for value in self.ppf([0.25, 0.5, 0.75]))
        return f"Target({self._described()}; median {median}, quartiles {low} and {high})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds a word and plain arrays, and names only the public class."""
        kind = next(word for word, own in _KINDS.items() if type(self) is own)
        return methodcaller("_blank", kind), (Target,), vars(self)


class _Sample(_BuiltIn):
    def __init__(self, support: Floats, mass: Floats) -> None:
        self._support = support
        self._mass = mass / mass.sum()
        running = np.cumsum(mass)
        self._levels = running / running[-1]

    def cdf(self, values: ArrayLike) -> Floats:
        at = np.asarray(values, dtype=float)
        levels = np.append(0.0, self._levels)[np.searchsorted(self._support, at, side="right")]
        return np.where(np.isnan(at), np.nan, levels)[()]

    def ppf(self, levels: ArrayLike) -> Floats:
        at = np.asarray(levels, dtype=float)
        values = self._support.take(np.searchsorted(self._levels, at), mode="clip")
        return np.where((at >= 0) & (at <= 1), values, np.nan)[()]

    def mean(self) -> float:
        return float(self._support @ self._mass)

    def _described(self) -> str:
        return f"a sample of {len(self._support):,} distinct values"


class _Distribution(_BuiltIn):
    def __init__(self, distribution: Any) -> None:
        self._distribution = distribution

    def cdf(self, values: ArrayLike) -> Floats:
        return self._distribution.cdf(values)

    def ppf(self, levels: ArrayLike) -> Floats:
        return self._distribution.ppf(levels)

    def mean(self) -> float:
        return float(self._distribution.mean())

    def _described(self) -> str:
        family = getattr(self._distribution, "dist", self._distribution)
        return f"a {getattr(family, 'name', type(family).__name__)} distribution"


class _Table(_BuiltIn):
    """A CDF that is straight between many points."""

    def __init__(self, values: Floats, levels: Floats) -> None:
        self._values, self._levels = values, levels

    def cdf(self, values: ArrayLike) -> Floats:
        return np.interp(np.asarray(values, dtype=float), self._values, self._levels)

    def ppf(self, levels: ArrayLike) -> Floats:
        at = np.asarray(levels, dtype=float)
        return np.interp(at, self._levels, self._values, left=np.nan, right=np.nan)

    def mean(self) -> float:
        return float(np.trapezoid(self._values, self._levels))

    def _described(self) -> str:
        return "interpolated"


class _Kernel(_Table):
    def __init__(self, values: Floats, levels: Floats, mean: float, bandwidth: float) -> None:
        super().__init__(values, levels)
        self._mean, self.bandwidth = mean, bandwidth

    def mean(self) -> float:
        return self._mean

    def _described(self) -> str:
        return f"a Gaussian kernel estimate of bandwidth {self.bandwidth:g}"


_KINDS: dict[str, type[Target]] = {
    "sample": _Sample,
    "distribution": _Distribution,
    "table": _Table,
    "kernel": _Kernel,
}
