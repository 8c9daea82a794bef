"""The regression of latent values on the features, as one step of a Gibbs sampler.

z = xβ + Σ u + ε, where each u is the effect of a row's level of some factor, such as its
sampling cluster. Arrays have a column for each chain, and z has a variance of about 1.

The residuals of the latent regression: Student's t, with a spread that depends on the row.

With normal residuals a group's few exceptions widen all of its rows, and shares in its tails go
wrong. Arrays have a column for each chain.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import betaln

from pairlearn._utils.types import Floats, Ints

_VARIANCE = 0.3**2
_LIGHTEST, _HEAVIEST = 0.01, 0.3
"""The prior of `tails` is uniform between these."""
_MEMORY = 0.6
"""How much of the distance from the conditional mode a proposal keeps."""


@dataclass(frozen=True)
class Residuals:
    log_spreads: Floats
    """The slopes of the log of the spread. The first is its intercept."""
    tails: Floats
    """1 over the degrees of freedom."""

    @classmethod
    def start(cls, width: int, spreads: Floats, levels: Floats) -> "Residuals":
        tails = _LIGHTEST + levels * (_HEAVIEST - _LIGHTEST)
        return cls(np.eye(width, 1) * np.log(spreads), tails)

    def log_scales(self, columns: Floats) -> Floats:
        """Heavier tails get a smaller scale, so that the slopes need not move when they do."""
        return np.clip(columns @ self.log_spreads, -4, 2) - self.tails

    def draw(self, columns: Floats, rng: np.random.Generator) -> Floats:
        noise = rng.standard_t(1 / self.tails, (len(columns), len(self.tails)))
        return np.exp(self.log_scales(columns)) * noise

    def draw_spreads(self, columns: Floats, squares: Floats, rng: np.random.Generator) -> Floats:
        """Return standard deviations with which these residuals are normal."""
        variances = np.exp(2 * self.log_scales(columns))
        gammas = rng.standard_gamma((1 / self.tails + 1) / 2, squares.shape)
        return np.sqrt((variances / self.tails + squares) / (2 * gammas))


class ResidualSampler:
    """Metropolis steps on the slopes, along their gradient, and on the tails."""

    def __init__(self, columns: Floats, rng: np.random.Generator) -> None:
        self._columns, self._rng = columns, rng
        self._precision = 1.5 * columns.T @ columns + np.eye(columns.shape[1]) / _VARIANCE
        self._covariance = np.linalg.inv(self._precision)
        self._root = np.linalg.cholesky(self._covariance)

    def step(self, old: Residuals, squares: Floats) -> Residuals:
        rng, size = self._rng, np.sqrt(1 - _MEMORY**2)
        density, centre = self._density(old, squares)
        noise = rng.standard_normal(centre.shape)
        new = replace(old, log_spreads=centre + size * self._root @ noise)
        new_density, back = self._density(new, squares)
        miss = (old.log_spreads - back) / size
        proposal = np.sum(noise**2 - miss * (self._precision @ miss), axis=0) / 2
        accepted = new_density - density + proposal > -rng.exponential(size=len(density))
        old = replace(old, log_spreads=np.where(accepted, new.log_spreads, old.log_spreads))
        density = np.where(accepted, new_density, density)

        tails = old.tails + 1.5 * rng.standard_normal(len(density)) / np.sqrt(len(squares))
        tails = np.where((tails > _LIGHTEST) & (tails < _HEAVIEST), tails, old.tails)
        gain = self._density(replace(old, tails=tails), squares)[0] - density
        accepted = gain > -rng.exponential(size=len(density))
        return replace(old, tails=np.where(accepted, tails, old.tails))

    def _density(self, at: Residuals, squares: Floats) -> tuple[Floats, Floats]:
        """Return the log density, and the centre of a proposal for the slopes from there."""
        logs, degrees = at.log_scales(self._columns), 1 / at.tails
        ratios = 1 + squares * np.exp(-2 * logs) * at.tails
        density = -logs.sum(axis=0) - (degrees + 1) / 2 * np.log(ratios).sum(axis=0)
        density -= len(logs) * (betaln(degrees / 2, 0.5) + np.log(degrees) / 2)
        density -= np.sum(at.log_spreads**2, axis=0) / _VARIANCE / 2
        gradient = self._columns.T @ (degrees - (degrees + 1) / ratios) - at.log_spreads / _VARIANCE
        return density, at.log_spreads + (1 - _MEMORY) * self._covariance @ gradient


_FREE_VARIANCE = 4.0
_VARIANCES = np.geomspace(1e-3, 3, 60)[:, None]
"""Of the shrunk columns together, or of a factor. A grid lets a chain cross them in one step."""
_LOG_PRIOR = 0.5 * np.log(_VARIANCES) - _VARIANCES / 2
"""The standard deviation is half-normal."""


@dataclass(frozen=True)
class Predictors:
    """A row for each item. Columns are centred, and have effects of up to about 1."""

    columns: Floats
    """x. The first `n_free` are all but unshrunk, and the others share a ridge prior."""
    n_free: int
    of_spread: Floats
    """The columns that the spread of ε depends on. The first is constant."""
    factors: tuple[Ints, ...]

    def take(self, rows: Ints) -> "Predictors":
        factors = tuple(each[rows] for each in self.factors)
        return Predictors(self.columns[rows], self.n_free, self.of_spread[rows], factors)

    @cached_property
    def n_levels(self) -> list[int]:
        return [int(each.max()) + 1 for each in self.factors]


@dataclass
class Parameters:
    slopes: Floats
    residuals: Residuals
    effects: list[Floats]
    """For each factor, a row a level."""
    variances: Floats
    """A row for the shrunk columns, and then one for each factor."""

    @classmethod
    def start(cls, predictors: Predictors, spreads: Floats, levels: Floats) -> "Parameters":
        n = len(spreads)
        residuals = Residuals.start(predictors.of_spread.shape[1], spreads, levels)
        effects = [np.zeros((n_levels, n)) for n_levels in predictors.n_levels]
        variances = np.full((1 + len(effects), n), 0.1)
        return cls(np.zeros((predictors.columns.shape[1], n)), residuals, effects, variances)

    def means(self, predictors: Predictors) -> Floats:
        return predictors.columns @ self.slopes + self.of_factors(predictors)

    def of_factors(self, predictors: Predictors) -> Any:
        pairs = zip(self.effects, predictors.factors, strict=True)
        return sum(effects[levels] for effects, levels in pairs)

    def draw(self, predictors: Predictors, rng: np.random.Generator) -> Floats:
        """Draw the values of rows that nothing else is known of."""
        return self.means(predictors) + self.residuals.draw(predictors.of_spread, rng)


class LatentRegression:
    """Draws the parameters, given the latent values of these rows.

    `components` numbers the sets of rows whose values are known only up to a common shift, since
    no answer connects them. The slopes are then drawn with the shifts integrated out, without which
    a chain would take thousands of steps to show what such answers leave open.
    """

    def __init__(
        self,
        predictors: Predictors,
        parameters: Parameters,
        rng: np.random.Generator,
        components: Ints | None = None,
    ) -> None:
        self.parameters, self._predictors, self._rng = parameters, predictors, rng
        self._components = components
        self._by_component = None if components is None else _summing(components)
        self._by_level = list(map(_summing, predictors.factors, map(len, parameters.effects)))
        # No answer bears on a factor whose levels are made of whole components.
        self._unseen = [_is_nested(components, levels) for levels in predictors.factors]
        self._sampler = ResidualSampler(predictors.of_spread, rng)
        self._set_spreads(np.exp(predictors.of_spread @ parameters.residuals.log_spreads))

    def draw_means(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the rows' new means, and their values, which shifts may have moved."""
        own, weights, x = self.parameters, self._weights, self._predictors.columns
        rest = values - own.of_factors(self._predictors)
        pull = x.T @ (weights * (rest - self._component_means(rest)))
        noise = self._rng.standard_normal(pull.shape)
        half = np.einsum("cij,jc->ic", self._inverse_roots, pull) + noise
        own.slopes = np.einsum("cji,jc->ic", self._inverse_roots, half)
        residuals = rest - x @ own.slopes
        means = values - residuals
        if self._components is not None:
            noise = self._rng.standard_normal(self._totals.shape) / np.sqrt(self._totals)
            residuals += noise[self._components] - self._component_means(residuals)
        values = means + residuals
        for k, (levels, total) in enumerate(
            zip(self._predictors.factors, self._by_level, strict=True)
        ):
            if self._unseen[k]:
                fresh = np.sqrt(own.variances[k + 1]) * self._rng.normal(size=own.effects[k].shape)
                values, own.effects[k] = values + (fresh - own.effects[k])[levels], fresh
                continue
            residuals += own.effects[k][levels]
            information, pull = total @ weights, total @ (weights * residuals)
            precision = information + 1 / own.variances[k + 1]
            noise = self._rng.standard_normal(pull.shape)
            own.effects[k] = pull / precision + noise / np.sqrt(precision)
            residuals -= own.effects[k][levels]
        return values - residuals, values

    def draw_spreads(self, residuals: Floats) -> None:
        """Draw each row's spread, and the priors' variances. It costs several other steps."""
        own, squares = self.parameters, residuals**2
        own.residuals = self._sampler.step(own.residuals, squares)
        seen = (u[:0] if no else u for u, no in zip(own.effects, self._unseen, strict=True))
        for k, effects in enumerate([own.slopes[self._predictors.n_free :], *seen]):
            logs = (
                -(len(effects) * np.log(_VARIANCES) + np.sum(effects**2, axis=0) / _VARIANCES) / 2
            )
            drawn = np.argmax(logs + _LOG_PRIOR + self._rng.gumbel(size=logs.shape), axis=0)
            own.variances[k] = _VARIANCES[drawn, 0]
        self._set_spreads(
            own.residuals.draw_spreads(self._predictors.of_spread, squares, self._rng)
        )

    def _set_spreads(self, spreads: Floats) -> None:
        own, x, n_free = self.parameters, self._predictors.columns, self._predictors.n_free
        self.spreads, self._weights = spreads, spreads**-2
        if self._by_component is not None:
            self._totals = self._by_component @ self._weights
        precisions = []
        for c, variance in enumerate(own.variances[0]):
            scaled = x / self.spreads[:, [c]]
            prior = np.where(np.arange(x.shape[1]) < n_free, _FREE_VARIANCE, variance)
            precisions.append(scaled.T @ scaled + np.diag(1 / prior))
            if self._by_component is not None:
                total = self._by_component.copy()
                total.data = 1 / self.spreads[total.indices, c]
                sums = total @ scaled / np.sqrt(self._totals[:, [c]])
                precisions[-1] -= sums.T @ sums
        self._inverse_roots = np.linalg.inv(np.linalg.cholesky(precisions))

    def _component_means(self, values: Floats) -> Floats | float:
        if self._by_component is None:
            return 0.0
        return (self._by_component @ (self._weights * values) / self._totals)[self._components]


def _is_nested(components: Ints | None, levels: Ints) -> bool:
    if components is None:
        return False
    return bool(len(np.unique(components * (levels.max() + 1) + levels)) == components.max() + 1)


def _summing(levels: Ints, n_levels: int | None = None) -> sparse.csr_array:
    shape = n_levels or levels.max() + 1, len(levels)
    return sparse.csr_array((np.ones(len(levels)), (levels, np.arange(len(levels)))), shape)
