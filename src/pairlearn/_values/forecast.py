"""Beliefs in the target's units: estimates, bounds, and the errors to expect.

The stages for values, where each group has a target of its own.

The fit runs on the target of all groups together. Then each group's latent values are matched to
its own target, so that the target, and not the answers, sets the group's level.

The estimates for the fit's own rows, in a fit to comparisons.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pairlearn._data.answers.labels import FEWEST_LABELS, KnownLabels
from pairlearn._data.tables.table import Table
from pairlearn._data.targets.groups import Groups
from pairlearn._data.targets.target import Target
from pairlearn._score.fit_data import FitData
from pairlearn._score.learning import Learned
from pairlearn._utils.types import Floats, Ints
from pairlearn._values import grid_propagation
from pairlearn._values.calibration import held_at_labels
from pairlearn._values.consensus import Consensus, matched
from pairlearn._values.correction import Residuals, error_factor
from pairlearn._values.latent import Latent
from pairlearn._values.link import (
    GroupLinks,
    Histogram,
    Link,
    by_group,
    spread_factors,
    through_links,
)
from pairlearn._values.posterior import ValuePosterior
from pairlearn._values.validity import LatentLabels

_MOST_ROWS = 4_000
"""So many rows, evenly spaced in their order, are enough for a mean error."""


@dataclass(frozen=True)
class Forecast:
    """The sample's rows, either as new rows or with their own answers too."""

    link: Link
    centres: Floats
    spreads: Floats
    """These three give the bounds."""
    point: tuple[Link, Floats, Floats] | None = None
    """The same three for the estimates, where those are not the link's own means."""
    error_factor: float = 1.0

    def values(self, rows: Ints) -> Floats:
        if self.point is None:
            return self.link.mean(self.centres[rows])
        link, centres, spreads = self.point
        return link.mean_given(centres[rows], spreads[rows])

    def bounds(self, rows: Ints) -> Floats:
        return self.link.interval(self.centres[rows], 0.9, self.spreads[rows])

    def mean_squared_error(self, rows: Ints, of: "Forecast | None" = None) -> float:
        """Return that of these values or of another's, as a share of the target's variance."""
        step = 1 + len(rows) // _MOST_ROWS
        rows = rows[np.argsort(self.centres[rows], kind="stable")[step // 2 :: step]]
        return self.error_factor * float(
            self._squared_errors((of or self).values(rows), rows).mean()
        )

    def _squared_errors(self, values: Floats, rows: Ints) -> Floats:
        return self.link.squared_errors(values, self.centres[rows], self.spreads[rows])

    def calibrated(self, known: KnownLabels, latent: Latent) -> "Forecast":
        """The labelled rows' centres must be held out from their labels."""
        rows = known.rows
        labels = LatentLabels.of(known.labels, self.link, latent.centre, known.weights)
        residuals = Residuals(labels, self.centres[rows] - latent.centre, self.spreads[rows])
        factor = residuals.factor(latent.total)
        deviates = replace(residuals, spreads=factor * residuals.spreads).deviates()
        link = replace(self.link, spread=factor * self.link.spread, deviates=deviates)
        point = self.point and (*self.point[:2], factor * self.point[2])
        scaled = Forecast(link, self.centres, factor * self.spreads, point)
        values = scaled.values(rows)
        found = ((values - known.labels) / link.deviation) ** 2
        weights = 1.0 if known.weights is None else known.weights
        expected = scaled._squared_errors(values, rows)
        return replace(scaled, error_factor=error_factor(weights * found, weights * expected))


def forecasts(
    latent: Latent,
    population: Floats | Histogram,
    target: Target | None,
    logs: Floats | None = None,
) -> tuple[Forecast, Forecast]:
    """Return those for new rows and for the items. `logs` may have a column of log spreads."""
    doubt, link = latent.doubt, Link.fit(population, latent.spread, target)

    def widened(between: float) -> Link:
        spread = float(np.sqrt(latent.spread**2 + between))
        return Link.fit(population, spread, target).with_means_of(link) if between else link

    new, wide = widened(doubt.of_new_rows), widened(doubt.between)
    factors = np.ones(len(latent.scores)) if logs is None else spread_factors(logs.sum(axis=1))
    spreads = np.sqrt(latent.variance + doubt.own + doubt.variance)
    return (
        Forecast(new, latent.scores, new.spread * factors),
        Forecast(
            wide, latent.mean + doubt.shift, spreads, (link, latent.mean, np.sqrt(latent.variance))
        ),
    )


_NEARLY_ALL = 0.9
"""A few loose items are in no set."""
_BORROWED, _N_SHAPES = 10, 200
"""A group's scores are taken to be spread as those of all groups are, by so many rows' worth."""


@dataclass(frozen=True)
class GroupForecast(Forecast):
    """Its own fields are those of all groups together."""

    parts: tuple[Forecast, ...] = ()
    groups: Ints | None = None

    def values(self, rows: Ints) -> Floats:
        assert self.groups is not None
        return by_group(self.groups[rows], self.parts, lambda part, own: part.values(rows[own]))

    def bounds(self, rows: Ints) -> Floats:
        assert self.groups is not None
        return by_group(self.groups[rows], self.parts, lambda part, own: part.bounds(rows[own]))

    def _squared_errors(self, values: Floats, rows: Ints) -> Floats:
        def errors(part: Forecast, own: Ints) -> Floats:
            ratio = part.link.deviation / self.link.deviation
            return ratio**2 * part._squared_errors(values[own], rows[own])

        assert self.groups is not None
        return by_group(self.groups[rows], self.parts, errors)


@dataclass(frozen=True)
class GroupScores:
    """The distribution of the scores in each group."""

    groups: Groups
    of_sample: Ints
    histograms: list[Histogram]

    @classmethod
    def of(cls, data: FitData, scores: Floats, rows: Ints | slice) -> "GroupScores":
        """`scores` are those of these rows of the table."""
        assert data.groups is not None
        group, n_groups = data.groups.of_rows[rows], len(data.groups.names)
        weights = np.ones(len(group)) if data.weights is None else data.weights[rows]
        totals = np.bincount(group, weights, n_groups) + 1e-9
        means = (np.bincount(group, weights * scores, n_groups) + 1e-9 * scores.mean()) / totals
        shape = np.quantile(scores - means[group], (np.arange(_N_SHAPES) + 0.5) / _N_SHAPES)
        histograms = []
        for k in range(n_groups):
            own = np.flatnonzero(group == k)
            borrowed = np.full(_N_SHAPES, _BORROWED / _N_SHAPES)
            counts = np.append(weights[own] * len(own) / totals[k], borrowed)
            counts *= len(group) / counts.sum()
            histograms.append(Histogram(np.append(scores[own], means[k] + shape), counts))
        return cls(data.groups, data.groups.of_rows[data.sample.rows], histograms)

    @classmethod
    def of_latent(cls, data: FitData, latent: Latent) -> "GroupScores":
        return cls.of(data, latent.scores[data.sample.fair], data.sample.rows[data.sample.fair])

    def links(self, spread: float) -> list[Link]:
        pairs = zip(self.histograms, self.groups.targets, strict=True)
        return [Link.fit(scores, spread, target) for scores, target in pairs]

    def split(self, raw: Forecast, calibrated: Forecast | None = None) -> GroupForecast:
        """Give a forecast each group's link. `calibrated` is what labels have made of it."""
        whole, parts = calibrated or raw, []
        links = self.links(raw.link.spread)
        of_points = self.links(raw.point[0].spread) if raw.point else links
        for link, of_point in zip(links, of_points, strict=True):
            link = replace(link, spread=whole.link.spread, deviates=whole.link.deviates)
            point = whole.point and (of_point, *whole.point[1:])
            parts.append(replace(whole, link=link, point=point))
        return GroupForecast(**vars(whole), parts=tuple(parts), groups=self.of_sample)

    def output(self, new: GroupForecast) -> GroupLinks:
        links = tuple(part.link for part in new.parts)
        return GroupLinks(self.groups.column, self.groups.names, links)


def with_known_levels(data: FitData, consensus: Consensus) -> Consensus:
    """Where no group is split between weakly linked sets, the targets give those sets' levels."""
    assert data.groups is not None
    group, latent = data.groups.of_rows[data.sample.rows[data.rows]], consensus.latent
    shares = sparse.coo_array((np.ones(len(group)), (group, consensus.group))).tocsr()
    if shares.max(axis=1).sum() < _NEARLY_ALL * len(group):
        return consensus
    none = np.zeros(len(latent.mean))
    doubt = replace(latent.doubt, shift=none, variance=none, between=0.0, of_new_rows=0.0)
    return replace(consensus, latent=replace(latent, doubt=doubt), weak=consensus.weak & False)


def with_pooled_labels(data: FitData, latent: Latent, pooled: Target | None) -> FitData:
    """Turn each label into the value that its latent value has, over all groups together."""
    if not ((known := data.known) and data.groups and pooled):
        return data
    scores = GroupScores.of_latent(data, latent)
    places = by_group(
        scores.of_sample[known.rows],
        scores.links(latent.spread),
        lambda link, own: link.span(known.labels[own]).mean(axis=0),
    )
    labels = pooled.ppf(latent.link(None).level(places))
    return data.updated(known=replace(known, labels=labels))


_CLEARLY = 1.64
"""In standard errors."""


class Estimates(NamedTuple):
    """Of the compared items."""

    values: Floats
    bounds: Floats
    mean_squared_error: float
    """Of those with no label, as a share of the target's variance."""


def anchored(learned: Learned[ValuePosterior], consensus: Consensus, link: Link) -> Latent:
    """Labels that do not check the judges still place the items that they met."""
    latent, rows, (items, labels) = consensus.latent, learned.data.rows, _labelled(learned.data)
    if not len(items):
        return latent
    held = held_at_labels(consensus.posterior, learned.answers, items, labels, link)
    mean, variance, own = latent.mean.copy(), latent.variance.copy(), latent.doubt.own.copy()
    own[rows] *= np.minimum(held.variance / variance[rows], 1)
    mean[rows], variance[rows] = matched(held, consensus.group).mean, held.variance
    return replace(latent, mean=mean, variance=variance, doubt=replace(latent.doubt, own=own))


def estimate(data: FitData, items: Forecast) -> Estimates:
    values, bounds = items.values(data.rows), items.bounds(data.rows)
    if items.point and items.point[0].spread < items.link.spread and items.link.deviates is None:
        # The estimates take the groups to be alike, which the bounds may find unlikely.
        bounds = np.column_stack(
            [np.minimum(bounds[:, 0], values), np.maximum(bounds[:, 1], values)]
        )
    return Estimates(values, bounds, items.mean_squared_error(data.rows[_unlabelled(data)]))


def as_ratings(
    learned: Learned[ValuePosterior],
    consensus: Consensus,
    link: Link,
    found: Estimates,
    corrected: bool,
) -> Estimates:
    """Where ties mean equal values they give closer estimates, unless the labels show otherwise."""
    answers, (items, labels), excess = learned.answers, _labelled(learned.data), 0.0
    given = partial(
        grid_propagation.as_ratings, answers.counts, answers.flip, consensus.posterior.prior, link
    )
    ratings = np.unique(link.values)

    def moments(chances: Floats) -> tuple[Floats, Floats]:
        means = chances @ ratings
        return means, np.sum(chances * ((ratings - means[:, None]) / link.deviation) ** 2, axis=1)

    if corrected:
        if not len(items) or (chances := given(items[:0], labels[:0])) is None:
            return found
        values, expected = moments(chances[items])
        own, other = ((np.array([values, found.values[items]]) - labels) / link.deviation) ** 2
        worse = (own - other).mean() > _CLEARLY * (own - other).std() / np.sqrt(len(own))
        if worse or not _bounds_hold(chances[items], ratings, labels):
            return found
        # These chances can be all but certain, so a ratio to what they expect would have no limit.
        excess = (own - expected).sum() / (len(own) + FEWEST_LABELS)
    if (chances := given(items, labels)) is None:
        return found
    (values, squares), bounds = moments(chances), _bounds(chances, ratings)
    if not corrected:  # These chances take all groups to be alike.
        weak, both = consensus.weak, np.sort(np.hstack([bounds, found.bounds]))
        bounds[weak], squares[weak] = both[weak][:, [0, -1]], found.mean_squared_error
    stated = float(squares[_unlabelled(learned.data)].mean())
    return Estimates(values, bounds, max(stated + excess, stated / 2))


def _bounds(chances: Floats, ratings: Floats) -> Floats:
    return np.asarray(ratings[(chances.cumsum(axis=1)[:, :-1, None] < [0.05, 0.95]).sum(axis=1)])


def _bounds_hold(chances: Floats, ratings: Floats, labels: Floats) -> bool:
    """They may miss a tenth of the labels, or as many as their own chances and luck allow."""
    lower, upper = _bounds(chances, ratings).T[..., None]
    nearest = ratings[grid_propagation.nearest_rating(ratings, labels), None]
    outside = (chances * ((ratings < lower) | (ratings > upper))).sum()
    missed = np.sum((nearest < lower) | (nearest > upper))
    return bool(missed <= max(len(labels) / 10, outside + _CLEARLY * np.sqrt(outside)))


def error(data: FitData, compared: Estimates, of_new_rows: float) -> float:
    """Return the mean squared error over all rows with no label."""
    n_others = data.sample.source.n_rows - len(data.with_labelled().rows)
    weights = len(_unlabelled(data)), n_others
    return float(np.average([compared.mean_squared_error, of_new_rows], weights=weights))


def table(
    data: FitData, compared: Estimates, scores: Floats | None, link: Link, groups: GroupLinks | None
) -> Table:
    """`scores` are those of all rows, if they are in memory."""

    def named(values: Floats, bounds: Floats) -> dict[str, Any]:
        return dict(zip(("estimate", "lower", "upper"), np.vstack([values, bounds.T]), strict=True))

    wide = data.with_labelled()
    own = np.empty((len(wide.rows), 3))
    own[np.searchsorted(wide.rows, data.rows)] = np.column_stack([compared.values, compared.bounds])
    if data.known:
        own[wide.labelled] = data.known.labels[:, None]
    others = None
    if scores is not None:
        others = named(
            through_links(link, groups, scores, lambda own, s: own.mean(s[:, 0])),
            through_links(
                link, groups, scores, lambda own, s: own.interval(s[:, 0], 0.9, own.spreads(s))
            ),
        )
    return wide.estimates(named(own[:, 0], own[:, 1:]), others)


def _labelled(data: FitData) -> tuple[Ints, Floats]:
    """Return the places of the compared items that have a label, and their labels."""
    if not data.known:
        return np.empty(0, np.intp), np.empty(0)
    _, items, own = np.intersect1d(data.rows, data.known.rows, True, return_indices=True)
    return items, data.known.labels[own]


def _unlabelled(data: FitData) -> Ints:
    """Return the places of the others or, if there are none, of all."""
    every = np.arange(len(data.rows))
    return others if len(others := np.delete(every, _labelled(data)[0])) else every
