"""From latent values to the target's units, by their weighted ranks."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from pairlearn._data.targets.target import Target
from pairlearn._inference.labels.drift import Drifts
from pairlearn._utils.types import Floats, Ints

_EDGES = np.concatenate([[0.0], ndtr(np.linspace(-4, 4, 799)), [1.0]])
_FARTHEST = 1e-6


@dataclass(frozen=True)
class Stratum:
    """Some rows, and their target. With none, values are percentiles."""

    rows: Ints
    weights: Floats
    target: Target | None
    size: float | None
    """That of the sample behind the target, unless it is exact."""

    def levels(self, latent: Floats, rng: np.random.Generator) -> Floats:
        """Each row takes a random level within its share of the population."""
        order = np.argsort(latent, axis=0)
        shares = self.weights[order] / self.weights.sum()
        levels = np.empty(latent.shape)
        np.put_along_axis(
            levels, order, shares.cumsum(axis=0) - shares * rng.random(order.shape), 0
        )
        return np.clip(levels, _FARTHEST, 1 - _FARTHEST)

    def bootstrapped(self, levels: Floats, rng: np.random.Generator) -> Floats:
        """Give each draw a Bayesian bootstrap of the target.

        The errors within a draw already allow for a target as large as these rows are many, so the
        bootstrap adds only the variance of a smaller one beyond that.
        """
        if self.size and (excess := 1 / self.size - 1 / len(self.rows)) > 0:
            for column in levels.T:
                masses = rng.dirichlet(np.diff(_EDGES) * max(1 / excess - 1, 1))
                column[:] = np.interp(column, np.append(0, masses.cumsum()), _EDGES)
        return levels

    def values(self, levels: Floats) -> Floats:
        levels = np.clip(levels, _FARTHEST, 1 - _FARTHEST)
        return levels if self.target is None else np.asarray(self.target.ppf(levels), float)


@dataclass(frozen=True)
class Units:
    """Arrays have a row for each row of the table, and a column for each draw."""

    strata: list[Stratum]
    drifts: Drifts

    def values(self, latent: Floats, rng: np.random.Generator, doubt: bool = True) -> Floats:
        """With `doubt`, the draws also differ by what is unknown of the target."""
        values = np.empty(latent.shape)  # They are levels until the last step.
        for stratum in self.strata:
            levels = stratum.levels(latent[stratum.rows], rng)
            values[stratum.rows] = stratum.bootstrapped(levels, rng) if doubt else levels
        for drift, members in self.drifts if doubt else ():
            rows = np.concatenate([self.strata[k].rows for k in members])
            values[rows] = drift.redrawn(values[rows], rng)
        for stratum in self.strata:
            values[stratum.rows] = stratum.values(values[stratum.rows])
        return values

    def normal_scores(self, latent: Floats, rng: np.random.Generator) -> Floats:
        scores = np.empty(latent.shape)
        for each in self.strata:
            scores[each.rows] = ndtri(each.levels(latent[each.rows], rng))
        return scores

    def of_labels(self, rows: Ints, labels: Floats, n: int, rng: np.random.Generator) -> Floats:
        """Return n normal scores for each label, from the range of levels that it has."""
        levels = np.empty((len(rows), n))
        for each in self.strata:
            assert each.target is not None
            own = labels[inside := np.isin(rows, each.rows), None]
            low, high = each.target.cdf(np.nextafter(own, -np.inf)), each.target.cdf(own)
            farthest = 0.5 / min(len(each.rows), each.size or np.inf)
            found = low + (high - low) * rng.random((len(own), n))
            levels[inside] = np.clip(found, farthest, 1 - farthest)
        return ndtri(levels)
