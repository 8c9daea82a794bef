"""The distribution of the values to predict, linked to no row.

A user gives a `Target`. A fit works on its `Atoms`, and a model keeps only a grid of `Quantiles`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from operator import methodcaller
from typing import Any

import numpy as np
import scipy  # Its subpackages load on first use.
from numpy.typing import ArrayLike

from pairlearn._data.tables.missing_codes import missing_codes, warn_if_coded
from pairlearn._data.tables.rows import effective_rows
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import InputError
from pairlearn._utils.figures import rounded

_MOST_TABULATED = 30
"""Up to so many values, each listed once with its weight, are a table and not a sample.
So are more, if their weights are whole numbers that begin at 1."""


class Target(ABC):
    """The distribution of the values in the population, linked to no row.

    Build one with `from_sample`, `from_distribution`, `from_kde`, `from_brackets` or
    `from_quantiles`. An estimator's `target` also takes a sample or a distribution as it is.

    Examples
    --------
    >>> from pairlearn import Target
    >>> target = Target.from_sample([10, 20, 30, 60])
    >>> target.mean(), float(target.ppf(0.5)), float(target.cdf(30))
    (30.0, 20.0, 0.75)
    """

    __module__ = "pairlearn"
    _size: float | None = None
    """The effective size of the sample behind it, or None if it is taken to be exact."""
    _column: str | None = None
    """The name of the column that it was read from."""

    @staticmethod
    def from_sample(values: ArrayLike, weights: ArrayLike | None = None) -> "Target":
        """Use the distribution of some values.

        Parameters
        ----------
        values : array-like of float
            The sample, in any order.
        weights : array-like of float, optional
            A weight of k equals k copies of the value.

        Returns
        -------
        Target
            A distribution on exactly those values.

        Examples
        --------
        >>> from pairlearn import Target
        >>> Target.from_sample([1, 2, 5], weights=[1, 2, 1]).mean()
        2.5
        """
        sample = checks.vector(values, "target")
        counted = sample[checks.weights(weights, "weights", len(sample)) > 0]
        warn_if_coded(counted, missing_codes(counted), "target")
        return of_sample(sample, weights)

    @staticmethod
    def from_distribution(distribution: Any) -> "Target":
        """Use a SciPy distribution.

        Parameters
        ----------
        distribution : frozen distribution
            One whose parameters are set, such as `scipy.stats.lognorm(0.5, scale=40_000)`.

        Returns
        -------
        Target
            The same distribution.

        Examples
        --------
        >>> from scipy.stats import norm
        >>> from pairlearn import Target
        >>> Target.from_distribution(norm(50, 10))
        Target(a norm distribution; median 50, quartiles 43.26 and 56.74)
        """
        example = "Pass a frozen SciPy distribution, such as scipy.stats.norm(50, 10)."
        # An unfrozen family is callable, and would pass for its standard member.
        holds_data = hasattr(distribution, "xk") or hasattr(distribution, "_histogram")
        unfrozen = callable(distribution) and not holds_data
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
        """Smooth a sample with a Gaussian kernel.

        Like any such estimate, it puts some mass beyond the sample's range, even below 0.

        Parameters
        ----------
        values : array-like of float
            The sample, in any order.
        bandwidth : float or "cv", default="cv"
            The kernel's standard deviation. "cv" takes the one whose CDF best predicts each value
            from the others, but no less than half the usual gap between distinct values.

        Returns
        -------
        Target
            The smooth distribution, which keeps its `bandwidth` as an attribute.

        Examples
        --------
        >>> from pairlearn import Target
        >>> round(float(Target.from_kde([1, 2, 3], bandwidth=0.5).cdf(2)), 3)
        0.5
        """
        from pairlearn._data.targets import (
            smooth_cdf,
        )  # A command that fits nothing needs no SciPy.

        sample = checks.vector(values, "target")
        steps = Target.from_sample(sample)
        if isinstance(bandwidth, str) and bandwidth == "cv":
            bandwidth = smooth_cdf.cross_validated_bandwidth(sample)
        width = checks.positive(bandwidth, "bandwidth", 'or "cv"')
        atoms = Atoms.of(steps)
        table = smooth_cdf.from_kernels(atoms.values, atoms.mass, width)
        return _Kernel(*table, steps._size, steps.mean(), width)

    @staticmethod
    def from_brackets(edges: ArrayLike, counts: ArrayLike) -> "Target":
        """Use a published table of brackets, such as one of incomes.

        Inside a bracket the values are log-normal, or normal if they can be below 0. An open
        bracket goes on as the ones next to it fall off.

        Parameters
        ----------
        edges : array-like of float
            The brackets' ends, rising. An outer one may be infinite. Two equal edges make a bracket
            of exactly that value, such as no income or a top code.
        counts : array-like of float
            The count, or the share, between each edge and the next.

        Returns
        -------
        Target
            A smooth distribution that gives each bracket its share.

        Examples
        --------
        >>> from pairlearn import Target
        >>> wages = Target.from_brackets([0, 300, 600, float("inf")], [25, 50, 25])
        >>> wages.ppf([0.25, 0.5, 0.75]).round().tolist()
        [300.0, 424.0, 600.0]
        """
        from pairlearn._data.targets import smooth_cdf

        table = smooth_cdf.from_brackets(edges, counts)
        return _Table(*table, _counted(checks.vector(counts, "counts")))

    @staticmethod
    def from_quantiles(levels: ArrayLike, values: ArrayLike) -> "Target":
        """Use some published quantiles, joined up as `from_brackets` does it.

        Parameters
        ----------
        levels : array-like of float
            Shares from 0 to 1, such as 0.5 for the median.
        values : array-like of float
            The quantile at each level. If all are above 0, so is the whole distribution.

        Returns
        -------
        Target
            A smooth distribution that has those quantiles.

        Examples
        --------
        >>> from pairlearn import Target
        >>> round(float(Target.from_quantiles([0.1, 0.9], [100, 400]).ppf(0.5)))
        200
        """
        from pairlearn._data.targets import smooth_cdf

        return _Table(*smooth_cdf.from_quantiles(levels, values))

    @staticmethod
    def _blank(kind: str) -> "Target":
        """Return an empty target, on which a pickle sets the attributes. Their names must stay."""
        return object.__new__(_KINDS[kind])

    @abstractmethod
    def cdf(self, values: ArrayLike) -> Floats:
        """Return the share of the population at or below each value.

        Parameters
        ----------
        values : float or array-like of float
            The values, in the target's units.

        Returns
        -------
        float or ndarray
            A share from 0 to 1 for each.
        """

    @abstractmethod
    def ppf(self, levels: ArrayLike) -> Floats:
        """Return the least value whose `cdf` reaches each level.

        Parameters
        ----------
        levels : float or array-like of float
            Shares from 0 to 1.

        Returns
        -------
        float or ndarray
            The quantile at each. It is NaN for a level outside 0 to 1.
        """

    @abstractmethod
    def mean(self) -> float:
        """Return the population's mean.

        Returns
        -------
        float
            The mean, in the target's units.
        """


def as_target(target: Any) -> Target:
    """Accept a target, a frozen distribution or a sample."""
    if isinstance(target, Target):
        return target
    if hasattr(target, "ppf"):
        return Target.from_distribution(target)
    return Target.from_sample(target)


def of_sample(values: ArrayLike, weights: ArrayLike | None = None) -> Target:
    """Return a sample's distribution, without a look for codes that stand for no answer."""
    sample = checks.vector(values, "target")
    all_weights = checks.weights(weights, "weights", len(sample))
    mass = all_weights[all_weights > 0]
    support, place = np.unique(sample[all_weights > 0], return_inverse=True)
    if not len(support):
        raise InputError("The target has no value with any weight. Give a sample of values.")
    if len(support) == 1:
        raise InputError(
            f"The target is constant: every value is {support[0]:.15g}, so there is nothing "
            "to predict. Give a sample whose values differ."
        )
    is_short_table = len(support) == len(mass) <= _MOST_TABULATED and np.ptp(mass) > 0
    are_counts = mass.min() == 1 < mass.max() and not (mass % 1).any()
    size = _counted(mass) if is_short_table or are_counts else effective_rows(mass)
    return _Sample(support, np.bincount(place, mass).astype(float), size)


def _counted(counts: Floats) -> float | None:
    """Return a frequency table's total, unless it holds shares or percentages."""
    total = float(counts.sum())
    return None if (counts % 1).any() or abs(total - 100) <= 2 else total


class _BuiltIn(Target):
    @abstractmethod
    def _described(self) -> str: ...

    def __repr__(self) -> str:
        low, median, high = (rounded(value, 4) for value in self.ppf([0.25, 0.5, 0.75]))
        return f"Target({self._described()}; median {median}, quartiles {low} and {high})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it as a word and plain arrays, so that only the public class is named."""
        kind = next(word for word, subclass in _KINDS.items() if type(self) is subclass)
        return methodcaller("_blank", kind), (Target,), vars(self)


class _Sample(_BuiltIn):
    def __init__(self, support: Floats, mass: Floats, size: float | None) -> None:
        self._support, self._mass, self._size = support, mass / mass.sum(), size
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

    def __init__(self, values: Floats, levels: Floats, size: float | None = None) -> None:
        self._values, self._levels, self._size = values, levels, size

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
    def __init__(
        self, values: Floats, levels: Floats, size: float | None, mean: float, bandwidth: float
    ) -> None:
        super().__init__(values, levels, size)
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
        """Return a target's quantiles or, for no target, the percentiles themselves."""
        levels = _middles(_edges())
        values = levels if target is None else np.asarray(target.ppf(levels), dtype=float)
        if not (np.isfinite(values).all() and values[0] < values[-1]):
            raise InputError(
                "The target is all but constant, or has quantiles that are not finite. Give a "
                "target whose values differ."
            )
        return cls(_edges(), values)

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


@cache
def _edges() -> Floats:
    """Return the cells of levels. They narrow towards both ends, where quantiles change fastest."""
    return np.concatenate([[0.0], scipy.special.ndtr(np.linspace(-4.6, 4.6, 3_999)), [1.0]])


def _middles(edges: Floats) -> Floats:
    return (edges[1:] + edges[:-1]) / 2
