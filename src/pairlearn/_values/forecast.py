"""From latent beliefs to the target's units: estimates, bounds, and the errors to expect.

    y = g(t),  g = F⁻¹∘G

A group with a target of its own has its own F and G. So its target, and not the answers, sets its
level. Without groups there is one link, that of all rows together.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pairlearn._data.targets.target import Target
from pairlearn._score.bases import Score
from pairlearn._score.fit_data import FitData
from pairlearn._utils.arrays import Floats, Ints, midpoints
from pairlearn._values.consensus import Latent
from pairlearn._values.link import Histogram, Link, by_group


class Scored(NamedTuple):
    """The final score, whose second output, if it has one, is the log of a row's spread."""

    score: Score
    of_sample: Floats
    of_all: Floats | None
    """None where the table is not in memory."""

    @classmethod
    def of(cls, data: FitData, latent: Latent) -> "Scored":
        score, of_sample, log_spread = latent.score, latent.scores[:, None], latent.extra.log_spread
        if log_spread:
            score = score @ np.eye(1, 2) + log_spread @ np.eye(1, 2, 1)
            of_sample = np.column_stack([of_sample, log_spread(data.features)])
        return cls(score, of_sample, data.all_scores(score, of_sample))


@dataclass(frozen=True)
class Population:
    """The scores and the target of each group, and last those of all rows together."""

    histograms: tuple[Histogram, ...]
    targets: tuple[Target | None, ...]
    group: Ints
    """The place among those for each row of the sample."""
    _links: dict[float, tuple[Link, ...]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of_all(
        cls, data: FitData, scored: Scored, spread: float, target: Target | None
    ) -> "Population":
        """Take every row of the table, with a pass over those that are not in memory."""
        score, of_sample, of_all = scored
        if data.sample.is_whole or data.weights is not None or data.groups:
            scores = (data.every_score(score, of_sample) if of_all is None else of_all)[:, 0]
            weights = np.ones(len(scores)) if data.weights is None else data.weights
            return cls._with_groups(data, Histogram(scores, weights), target, scores, slice(None))
        count = partial(_histogram, spread)
        whole = count(of_sample) + data.survey(score, count) if of_all is None else count(of_all)
        return cls((whole,), (target,), np.zeros(len(of_sample), np.intp))

    @classmethod
    def of_sample(cls, data: FitData, latent: Latent, target: Target | None) -> "Population":
        """Take only the rows in memory, which is quick."""
        whole = Histogram(latent.scores[latent.population], np.ones(len(latent.population)))
        fair = data.sample.fair
        return cls._with_groups(data, whole, target, latent.scores[fair], data.sample.rows[fair])

    @classmethod
    def _with_groups(
        cls,
        data: FitData,
        whole: Histogram,
        target: Target | None,
        scores: Floats,
        rows: Ints | slice,
    ) -> "Population":
        if not data.groups:
            return cls((whole,), (target,), np.zeros(len(data.sample.rows), np.intp))
        weights = np.ones(len(scores)) if data.weights is None else data.weights[rows]
        targets, group = data.groups.targets, data.groups.of_rows
        parts = _group_histograms(scores, weights, group[rows], len(targets))
        return cls((*parts, whole), (*targets, target), group[data.sample.rows])

    def links(self, spread: float) -> tuple[Link, ...]:
        """Return a link for each. New rows and items share them, so they are fitted once."""
        if spread not in self._links:
            parts = zip(self.histograms, self.targets, strict=True)
            self._links[spread] = tuple(Link.fit(scores, spread, goal) for scores, goal in parts)
        return self._links[spread]


def _histogram(spread: float, scores: Floats) -> Histogram:
    return Histogram.of(spread, scores[:, 0])


def _group_histograms(
    scores: Floats, weights: Floats, group: Ints, n_groups: int, borrowed: int = 10
) -> list[Histogram]:
    """Each group's scores are taken to be spread as all groups' are, by `borrowed` rows' worth."""
    totals = np.bincount(group, weights, n_groups) + 1e-9
    means = (np.bincount(group, weights * scores, n_groups) + 1e-9 * scores.mean()) / totals
    shape = np.quantile(scores - means[group], midpoints(200))
    histograms = []
    for k in range(n_groups):
        rows = np.flatnonzero(group == k)
        own_counts = weights[rows] * len(rows) / totals[k]
        counts = np.append(own_counts, np.full(len(shape), borrowed / len(shape)))
        counts *= len(group) / counts.sum()
        histograms.append(Histogram(np.append(scores[rows], means[k] + shape), counts))
    return histograms


class Beliefs(NamedTuple):
    """A normal latent value for each row of the sample, and the links of a `Population`."""

    links: tuple[Link, ...]
    centres: Floats
    spreads: Floats


@dataclass(frozen=True)
class Forecast:
    """The sample's rows, either as new rows or with their own answers too."""

    group: Ints
    wide: Beliefs
    """With the extra variance. They give the bounds and the errors."""
    point: Beliefs | None = None
    """Without it, for the estimates. New rows have none, as theirs are the links' own means."""
    error_factor: float = 1.0
    """What labels show that the expected squared errors must be multiplied by."""

    @classmethod
    def of_new_rows(
        cls, latent: Latent, population: Population, factors: Floats | float = 1.0
    ) -> "Forecast":
        """`factors` are on each row's spread."""
        links = _widened(population, latent.spread, latent.extra.between_new)[1]
        spreads = np.full(len(latent.scores), links[-1].spread) * factors
        return cls(population.group, Beliefs(links, latent.scores, spreads))

    @classmethod
    def of_items(cls, latent: Latent, population: Population) -> "Forecast":
        links, wide_links = _widened(population, latent.spread, latent.extra.between)
        wide = Beliefs(wide_links, latent.mean + latent.extra.shift, latent.whole_spreads)
        return cls(population.group, wide, Beliefs(links, latent.mean, np.sqrt(latent.variance)))

    @property
    def link(self) -> Link:
        """That of all rows together."""
        return self.wide.links[-1]

    def pooled(self) -> "Forecast":
        """Return the forecast in which every row has the link of all rows together."""
        return replace(self, group=np.full(len(self.group), len(self.wide.links) - 1))

    def values(self, rows: Ints) -> Floats:
        if self.point is None:
            return self._apply(self.wide, rows, lambda link, centres, *_: link.mean(centres))
        return self._apply(
            self.point, rows, lambda link, centres, spreads, _: link.mean_given(centres, spreads)
        )

    def bounds(self, rows: Ints) -> Floats:
        """Return the 90% bounds."""
        return self._apply(
            self.wide, rows, lambda link, centres, spreads, _: link.interval(centres, 0.9, spreads)
        )

    def squared_errors(self, values: Floats, rows: Ints) -> Floats:
        """Return those to expect of these values, as shares of the target's variance."""

        def errors(link: Link, centres: Floats, spreads: Floats, places: Ints) -> Floats:
            ratio = link.deviation / self.link.deviation
            return ratio**2 * link.squared_errors(values[places], centres, spreads)

        return self._apply(self.wide, rows, errors)

    def mean_squared_error(
        self, rows: Ints, of: "Forecast | None" = None, most_rows: int = 4_000
    ) -> float:
        """Return that of these values or of another's, as a share of the target's variance."""
        step = 1 + len(rows) // most_rows
        rows = rows[np.argsort(self.wide.centres[rows])[step // 2 :: step]]
        errors = self.squared_errors((of or self).values(rows), rows)
        return self.error_factor * float(errors.mean())

    def _apply(
        self, beliefs: Beliefs, rows: Ints, work: Callable[[Link, Floats, Floats, Ints], Floats]
    ) -> Floats:
        """Give `work` each link, with its rows' centres, spreads and places in `rows`."""
        centres, spreads = beliefs.centres[rows], beliefs.spreads[rows]
        return by_group(
            self.group[rows],
            beliefs.links,
            lambda link, places: work(link, centres[places], spreads[places], places),
        )


def _widened(
    population: Population, spread: float, between: float
) -> tuple[tuple[Link, ...], tuple[Link, ...]]:
    """Return the links, and others whose quantiles also allow for the variance `between`."""
    links = population.links(spread)
    if not between:
        return links, links
    wide = population.links(float(np.sqrt(spread**2 + between)))
    return links, tuple(map(Link.with_means_of, wide, links))
