"""The link from a latent value to the target's units.

    y = g(s + ε),  g = F⁻¹∘G

G is the distribution of s + ε over the population, and F is the target. Both are tables over one
grid of latent values, which is all that a model needs to predict.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtr, ndtri, softmax

from pairlearn._data.tables.cells import level_positions
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.targets.target import Target, of_sample
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.threads import blocks, map_in_threads
from pairlearn._utils.warnings import Private

_T = TypeVar("_T")
FEW_VALUES = 20
"""A target has few values where two rows tie more often than once in this many pairs."""
KNOTS = np.linspace(-3, 3, 25)
LOG_SPREAD_LIMITS = -0.9, 1.2
"""Of a factor on the spread. A row far from all others gets at most about 3."""
NARROWER = 1 - 1e-9
"""One interval is narrower than another if rounding can't explain it."""
_REACH = 6.0
"""In spreads. The tables go so far past the scores, and blur over as far."""
_NODES = np.linspace(-4.5, 4.5, 128)
_WEIGHTS = softmax(-(_NODES**2) / 2)
"""A rule for normal means. It reaches the tails, where a skewed target has much of its variance."""


@dataclass(frozen=True)
class Histogram:
    """Many scores, in a form that adds up over blocks of rows: only the cells that hold one."""

    scores: Floats
    counts: Floats

    @classmethod
    def of(cls, spread: float, scores: Floats) -> "Histogram":
        """The cells are far narrower than `spread`, by which the link blurs them."""
        step = spread / 251  # A prime, so that no centre falls on an edge of the link's cells
        cells, counts = np.unique(np.rint(scores / step), return_counts=True)
        return cls(cells * step, counts.astype(float))

    def __add__(self, other: "Histogram") -> "Histogram":
        scores, cell = np.unique(np.append(self.scores, other.scores), return_inverse=True)
        counts = np.bincount(cell, np.append(self.counts, other.counts), len(scores))
        return Histogram(scores, counts.astype(float))


@dataclass(frozen=True)
class Link:
    """Tables over an even grid of latent values, from `start` in steps of `step`."""

    start: float
    step: float
    spread: float
    """The standard deviation of ε."""
    levels: Floats
    """G: the share of the population whose latent value is lower."""
    values: Floats
    """g: the target's quantile at that level."""
    means: Floats
    """E[g(s + ε)], for a score s at that point."""
    deviates: Floats | None = None
    """If labels have shown them: the quantiles of ε/spread at the levels of the normal `KNOTS`."""

    @classmethod
    def fit(
        cls,
        population: Floats | Histogram,
        spread: float,
        target: Target | None,
        steps_a_spread: int = 64,
        most_steps: int = 20_000,
    ) -> "Link":
        """Take the population's scores. With no target, the units are its percentiles."""
        if not isinstance(population, Histogram):
            population = Histogram(population, np.ones(len(population)))
        scores, times = population.scores, population.counts
        n, centre = float(times.sum()), np.average(scores, weights=times)
        # One more row's worth of a wide distribution stands for scores beyond those seen. Without
        # it, a new row just past the highest score would get the target's most extreme value.
        wide = np.hypot(3 * np.sqrt(times @ (scores - centre) ** 2 / n), spread)
        start = min(scores.min() - _REACH * spread, centre - 3 * wide)
        span = max(scores.max() + _REACH * spread, centre + 3 * wide) - start
        step = max(spread / steps_a_spread, span / most_steps)
        grid = start + step * np.arange(int(span / step) + 2)

        counts = np.bincount(np.rint((scores - start) / step).astype(np.intp), times, len(grid))
        below = _blurred(np.cumsum(counts) - counts / 2, spread / step)
        levels = (below + ndtr((grid - centre) / wide)) / (n + 1)
        levels = np.maximum.accumulate(np.clip(levels, 1e-6, 1 - 1e-6))
        values = levels if target is None else np.asarray(target.ppf(levels), dtype=float)
        if not values[0] < values[-1]:
            raise InputError(
                f"The target is all but constant: nearly all of it is {values[0]:.15g}, and "
                f"{n:,.0f} rows are too few to place the rest. Give a target whose values differ."
            )
        means = np.maximum.accumulate(
            np.clip(_blurred(values, spread / step), values[0], values[-1])
        )
        return cls(float(start), float(step), spread, levels, values, means)

    def mean(self, scores: Floats) -> Floats:
        """Return E[g(s + ε)] for each score."""
        steps = np.clip((scores - self.start) / self.step, 0, len(self.means) - 1)
        entry = np.minimum(steps.astype(np.intp), len(self.means) - 2)
        below = self.means[entry]
        return below + (steps - entry) * (self.means[entry + 1] - below)

    def with_means_of(self, other: "Link") -> "Link":
        return replace(self, means=other.mean(self.grid))

    def spreads(self, scores: Floats) -> Floats:
        """Return each row's spread. A second column of `scores` is the log of a factor on it."""
        return self.spread * spread_factors(scores[:, 1:].sum(axis=1))

    def mean_given(self, centres: Floats, spreads: Floats) -> Floats:
        """Return E[g(z)] for latent values that are known better than by their scores."""
        return self._over_nodes(self.values, centres, spreads, lambda values, _: values)

    def unexplained_given(self, centres: Floats, spreads: Floats) -> Floats:
        """Return Var[g(z)] for such latent values, as a share of the target's variance."""
        return self.squared_errors(self.mean_given(centres, spreads), centres, spreads)

    def error_given(self, centres: Floats, spreads: Floats) -> float:
        """Return the root mean squared error to expect of `mean_given`."""
        return self.deviation * float(np.sqrt(self.unexplained_given(centres, spreads).mean()))

    def squared_errors(self, estimates: Floats, centres: Floats, spreads: Floats) -> Floats:
        """Return E[(g(z) − estimate)²] for such values, as a share of the target's variance."""
        unit = self.deviation
        return self._over_nodes(
            self.values / unit,
            centres,
            spreads,
            lambda values, rows: (values - estimates[rows, None] / unit) ** 2,
        )

    def unexplained(self, scores: Floats) -> Floats:
        """Return Var[g(s + ε)] for each score, as a share of the target's variance."""
        first, second = (
            _blurred(self.standardised() ** k, self.spread / self.step) for k in (1, 2)
        )
        return np.interp(scores, self.grid, np.maximum(second - first**2, 0))

    def error(self, scores: Floats, times: Floats) -> float:
        """Return the root mean squared error to expect of `mean`, for scores that recur."""
        return self.deviation * float(np.average(self.unexplained(scores), weights=times)) ** 0.5

    @property
    def deviation(self) -> float:
        """The target's standard deviation."""
        unit = np.abs(self.values).max()  # Squares of extreme values overflow.
        centred = self.values / unit - self.masses() @ (self.values / unit)
        return float(unit * np.sqrt(self.masses() @ centred**2))

    def standardised(self) -> Floats:
        """Return `values`, in standard deviations from their mean."""
        return (self.values - self.masses() @ self.values) / self.deviation

    def _over_nodes(
        self,
        table: Floats,
        centres: Floats,
        spreads: Floats,
        function: Callable[[Floats, slice], Floats],
    ) -> Floats:
        """Return the mean of a function of the table's entries, over each row's normal value."""
        basis = np.vander(_NODES, 2).T
        steps = np.column_stack([spreads, centres - self.start + self.step / 2]) / self.step

        def of_block(rows: slice) -> Floats:
            entries = (steps[rows] @ basis).astype(np.intp)
            return function(table.take(entries, mode="clip"), rows) @ _WEIGHTS

        return np.concatenate([np.empty(0), *map_in_threads(of_block, blocks(len(centres), 512))])

    def quantiles(self, scores: Floats, levels: Floats, spreads: Floats | None = None) -> Floats:
        """Return g(s + spread·Φ⁻¹(level)), with one row a score and one column a level."""
        return self._at(scores, self._deviate(levels), spreads)

    def _at(self, scores: Floats, deviates: Floats, spreads: Floats | None) -> Floats:
        spread = self.spread if spreads is None else spreads[:, None]
        return self.values[self._entries(scores[:, None] + spread * deviates)]

    def _entries(self, latent: Floats) -> Ints:
        """Return the nearest entries, so that a rating's quantile is one of the ratings."""
        steps = np.clip((latent - self.start) / self.step, 0, len(self.values) - 1)
        return np.rint(steps).astype(np.intp)

    def _deviate(self, levels: Floats) -> Floats:
        normal = ndtri(levels)
        if self.deviates is None:
            return normal
        return normal + np.interp(normal, KNOTS, self.deviates - KNOTS)

    def interval(self, scores: Floats, coverage: float, spreads: Floats | None = None) -> Floats:
        """Return the central interval or, for few distinct values, the narrowest one.

        With few values a central interval rounds outwards at both ends, and covers too much. Where
        labels have checked the chances, it is a value narrower if that is nearer to the coverage.
        """
        tried = self.tried_deviates(coverage)
        if not self.has_few_values:
            return self._at(scores, tried[0], spreads)
        best = np.empty((len(scores), 2))
        for rows in blocks(len(scores), 1_024):
            of_rows = None if spreads is None else spreads[rows]
            ends = self._at(scores[rows], tried.ravel(), of_rows).reshape(-1, *tried.shape)
            widths = ends[..., 1] - ends[..., 0]
            first_narrowest = np.argmax(widths * NARROWER <= widths.min(axis=1)[:, None], axis=1)
            best[rows] = ends[np.arange(len(ends)), first_narrowest]
        return best if self.deviates is None else self._trimmed(best, scores, coverage, spreads)

    @cached_property
    def has_few_values(self) -> bool:
        mass = np.bincount(np.unique(self.values, return_inverse=True)[1], self.masses())
        return bool(mass @ mass > 1 / FEW_VALUES)

    def tried_deviates(self, coverage: float) -> Floats:
        """Return the ends of each interval to try, in spreads, from the central one outwards."""
        outside = 1 - coverage
        levels = [[outside / 2, 1 - outside / 2]]
        if self.has_few_values:
            # The share of the misses that fall below the interval
            splits = 0.5 + np.outer(np.linspace(0.02, 0.48, 24), [-1, 1]).ravel()
            levels += [[below, below + coverage] for below in outside * splits]
        return self._deviate(np.array(levels))

    def _trimmed(
        self, bounds: Floats, scores: Floats, coverage: float, spreads: Floats | None
    ) -> Floats:
        """Drop the less likely end value, where that brings the interval nearer to its coverage."""
        assert self.deviates is not None
        spread = self.spread if spreads is None else spreads[:, None]
        starts, stops = (np.searchsorted(self.values, bounds, side) for side in ("left", "right"))
        edges = np.array([starts, stops])
        residuals = (self.start + self.step * (edges - 0.5) - scores[:, None]) / spread
        below = ndtr(residuals + np.interp(residuals, self.deviates, KNOTS - self.deviates))
        excess, chances = below[1, :, 1] - below[0, :, 0] - coverage, below[1] - below[0]
        dropped = (chances.argmin(axis=1)[:, None] == [0, 1]) & (chances < 2 * excess[:, None])
        inner = self.values.take(np.column_stack([stops[:, 0], starts[:, 1] - 1]), mode="clip")
        return np.where(dropped & (bounds[:, :1] < bounds[:, 1:]), inner, bounds)

    @property
    def grid(self) -> Floats:
        return self.start + self.step * np.arange(len(self.levels))

    def level(self, latent: Floats) -> Floats:
        """Return G at these latent values."""
        return np.interp(latent, self.grid, self.levels)

    def span(self, values: Floats) -> Floats:
        """Return the lowest and the highest latent value that g takes to each value."""
        ends = np.array([np.searchsorted(self.values, values, side) for side in ("left", "right")])
        inner = np.searchsorted(self.levels, [1e-3, 1 - 1e-3])
        return self.start + self.step * np.clip(ends, *inner)

    @property
    def in_percentiles(self) -> bool:
        return np.array_equal(self.values, self.levels)

    def target(self) -> Target | None:
        """Return the target, as far as the table of its quantiles tells it."""
        return None if self.in_percentiles else of_sample(self.values, self.masses())

    def masses(self) -> Floats:
        """Return the population's share at each point of the grid."""
        return np.diff((self.levels[1:] + self.levels[:-1]) / 2, prepend=0, append=1)


def spread_factors(logs: Floats) -> Floats:
    """Return factors on the spread."""
    return np.exp(np.clip(logs, *LOG_SPREAD_LIMITS))


def _blurred(table: Floats, steps: float) -> Floats:
    return gaussian_filter1d(table, steps, mode="nearest", truncate=_REACH)


@dataclass(frozen=True)
class GroupLinks:
    """A link for each group that has a target of its own. All share one latent scale."""

    column: str
    names: tuple[str, ...]
    links: tuple[Link, ...]

    def places(self, table: SourceTable) -> Floats:
        """Return each row's group. One with no target comes after all others."""
        column = table.column(self.column, "The model has a target for each of its values.")
        places = level_positions(text := table.text(column), self.names)
        if (unknown := np.isnan(places)).any():
            table.warn(
                "no_group_target",
                "{where}: the target of all groups together stands in for {rows} of no known "
                "group: {cells}.",
                column=column,
                rows=count(int(unknown.sum()), "row"),
                cells=Private(listing(text.filter(unknown).fill_null("").unique().sort(), 3)),
            )
        return np.where(unknown, len(self.names), places)


def by_group(groups: Ints, owners: Sequence[_T], work: Callable[[_T, Ints], Floats]) -> Floats:
    """Give each group's owner the positions of its rows, and put the results in the rows' order."""
    if len(owners) == 1:
        return work(owners[0], np.arange(len(groups)))
    order = np.argsort(groups, kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(groups, minlength=1))[:-1])
    results = [work(owner, rows) for owner, rows in zip(owners, parts, strict=False) if len(rows)]
    return np.concatenate(results or [work(owners[0], order)])[np.argsort(order)]


def through_links(
    link: Any, groups: GroupLinks | None, scores: Floats, work: Callable[[Any, Floats], Floats]
) -> Floats:
    """Give `work` each row's link and scores. With `groups`, a last column has each row's group."""
    if groups is None:
        return work(link, scores)
    codes, links = scores[:, -1].astype(np.intp), [*groups.links, link]
    return by_group(codes, links, lambda of_group, rows: work(of_group, scores[rows, :-1]))
