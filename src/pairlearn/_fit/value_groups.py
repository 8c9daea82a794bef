"""The stages for values, where each group has a target of its own.

The fit runs on the target of all groups together. Then each group's latent values are matched to
its own target, so that the target, and not the answers, sets the group's level.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pairlearn._data.targets.groups import Groups
from pairlearn._data.targets.target import Target
from pairlearn._fit.consensus import Consensus
from pairlearn._fit.data import FitData
from pairlearn._fit.forecast import Forecast
from pairlearn._fit.group_links import GroupLinks, by_group
from pairlearn._fit.latent import Latent
from pairlearn._inference.values.histogram import Histogram
from pairlearn._inference.values.link import Link
from pairlearn._utils.types import Floats, Ints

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
