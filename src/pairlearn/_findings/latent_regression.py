"""The regression of latent values on the rows' columns, and a Gibbs step that draws it.

    z = xβ + Σ u + ε,    ε = exp(vγ)·t_ν.

The score xβ has the columns themselves, all but unshrunk, and smooth terms under a ridge prior.
Each u is the effect of a row's level of some factor, such as its sampling cluster. The residual is
Student's t, with a spread that follows the columns v. With normal residuals a group's few
exceptions would widen all of its rows, and shares in its tails would go wrong.

This is the conditioning model of plausible values (Mislevy, 1991): an analysis is biased towards 0
in whatever it lacks. z has a variance of about 1, and parameters have a column for each chain.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import betaln, digamma

from pairlearn._data.tables.rows import log_weights
from pairlearn._findings.survey import Survey
from pairlearn._score.bases import FourierFeatures
from pairlearn._score.design import can_rotate
from pairlearn._score.fit_data import FitData
from pairlearn._utils.arrays import Bools, Floats, Ints, Singles
from pairlearn._utils.threads import blocks

_SPANNED = 1e-6
"""A column with less of its variance left over is one that the model holds already."""


@dataclass(frozen=True)
class Terms:
    """Columns to hold unshrunk, and factors of too many levels for that."""

    columns: Floats
    factors: tuple[Ints, ...] = ()

    @classmethod
    def of_factors(cls, n_rows: int, *factors: Ints) -> Terms:
        return cls(np.empty((n_rows, 0)), factors)

    @classmethod
    def of_columns(cls, columns: Floats) -> Terms:
        """Centre and scale them as Gelman (2008) does, with 0 for an empty cell."""
        cells = np.ma.masked_invalid(columns)
        cells /= np.ma.maximum(np.abs(cells).max(axis=0), 1e-300)
        binary = ((cells == cells.min(axis=0)) | (cells == cells.max(axis=0))).all(axis=0)
        sizes = np.where(binary, cells.ptp(axis=0), 2 * cells.std(axis=0))
        return cls(((cells - cells.mean(axis=0)) / sizes).filled(0))

    @classmethod
    def of_levels(cls, levels: Ints, most_columns: int = 30) -> Terms:
        """Return a column for each level but the first or, if they are too many, a factor."""
        if levels.max() >= most_columns:
            return cls.of_factors(len(levels), levels)
        return cls.of_columns(1.0 * (levels[:, None] == np.arange(1, levels.max() + 1)))

    def __add__(self, more: Terms) -> Terms:
        new = self.lacks(more)
        return Terms(np.hstack([self.columns, new.columns]), self.factors + new.factors)

    def __bool__(self) -> bool:
        return bool(self.columns.shape[1] or self.factors)

    def equals(self, terms: Terms) -> bool:
        same_columns = np.array_equal(self.columns, terms.columns)
        return same_columns and np.array_equal(self.factors, terms.factors)

    def lacks(self, more: Terms) -> Terms:
        """Return those of the further terms that these, and their own earlier ones, don't hold."""
        both = np.hstack([self.columns, more.columns])
        products = both.T @ both
        ridge = np.diag(np.diag(products) * 1e-10 + 1e-12)
        left = np.diag(linalg.cholesky(products + ridge)) ** 2 if len(ridge) else np.empty(0)
        kept = (left > _SPANNED * np.diag(products) + 1e-9)[self.columns.shape[1] :]
        factors = [new for new in more.factors if not self._holds(new)]
        return Terms(more.columns[:, kept], tuple(factors))

    def _holds(self, factor: Ints) -> bool:
        return any(_is_nested(factor, old) and _is_nested(old, factor) for old in self.factors)


def _is_nested(inner: Ints, outer: Ints) -> bool:
    """Return whether each level of one factor lies within one level of another."""
    return bool(len(np.unique(inner * (outer.max() + 1) + outer)) == inner.max() + 1)


class Predictors(NamedTuple):
    """x, v and the factors, a row each. Columns are centred, and have effects of up to about 1."""

    columns: Floats
    n_free: int
    """So many of the first columns are all but unshrunk."""
    of_spread: Floats
    factors: tuple[Ints, ...]

    @classmethod
    def of(cls, free: Terms, shrunk: Floats, of_spread: Floats, reach: float = 1.5) -> Predictors:
        """Add the constants. v is cut at `reach`, so that no far row gets a wild spread."""
        ones, bounded = np.ones((len(shrunk), 1)), np.clip(of_spread, -reach, reach)
        columns = np.hstack([ones, free.columns, shrunk])
        return cls(columns, 1 + free.columns.shape[1], np.hstack([ones, bounded]), free.factors)

    def take(self, rows: Ints) -> Predictors:
        if len(rows) == len(self.columns):
            return self
        factors = tuple(factor[rows] for factor in self.factors)
        return Predictors(self.columns[rows], self.n_free, self.of_spread[rows], factors)


@dataclass(frozen=True)
class Basis:
    """The terms that the table itself gives."""

    terms: Terms
    smooth: Floats
    """Shrunk columns, for what is not linear."""
    score: Floats
    """The fit's own."""
    left_out: list[str]
    """The table's columns that there was no room for, and that only the score stands for."""

    fewest_columns, most_columns, most_axes = 8, 100, 48
    """Even a few items get a model, and many don't get one that is slow to draw."""

    @classmethod
    def of(cls, data: FitData, scores: Floats, survey: Survey, items_a_column: int = 10) -> Basis:
        """Hold each column, and each number's square, while there are enough items for them."""
        room = np.clip(len(data.rows) // items_a_column, cls.fewest_columns, cls.most_columns)
        parts, squares, left_out = [Terms.of_columns(log_weights(survey.weights)[:, None])], [], []
        for feature in data.encoder.features:
            part = _terms_of(survey, feature.name, feature.holds)
            if part is None or part.columns.shape[1] > room:
                left_out.append(feature.name)
                continue
            room -= part.columns.shape[1]
            parts.append(part)
            if feature.holds == "number":
                squares.append(part.columns[:, :1] ** 2)
        if 0 < len(squares) <= room:
            parts.append(Terms.of_columns(np.hstack(squares)))
        score = Terms.of_columns(scores[:, None])
        if left_out:
            parts.append(score)
        if survey.clusters is not None:
            parts.append(Terms.of_factors(len(scores), survey.clusters))
        terms = sum(parts, Terms.of_factors(len(scores)))
        return cls(terms, _smooth(data, terms.columns), score.columns, [*dict.fromkeys(left_out)])

    def predictors(self, more: Terms, most_of_spread: int = 24) -> Predictors:
        """Return these terms after some more. The spread follows the score and the first few."""
        free = more + self.terms
        of_spread = np.hstack([self.score, self.score**2 - 0.25, free.columns[:, :most_of_spread]])
        return Predictors.of(free, self.smooth, of_spread)


def _terms_of(survey: Survey, name: str, holds: str) -> Terms | None:
    if holds in ("text", "photo") or name not in survey.frame:
        return None
    if holds == "category":
        return Terms.of_levels(survey.groups(name)[1])
    values = survey.numbers(name)
    if (empty := np.isnan(values)).all():
        return None
    return Terms.of_columns(np.column_stack([values, empty]))


def _smooth(data: FitData, free: Floats, n_waves: int = 160, items_an_axis: int = 80) -> Floats:
    """Return the leading axes of some random Fourier features, less their part in `free`."""
    if not data.encoder.features or not can_rotate(data.columns, data.features):
        return free[:, :0]
    rng = np.random.default_rng([data.seed, 5])
    variances = data.columns(data.features[:10_000]).var(axis=0)
    waves, amplitudes = FourierFeatures.draw(data.columns, variances, n_waves, rng)
    parts = np.array_split(data.features, 1 + len(free) // 4_096)
    values = np.vstack([waves(part) for part in parts]) * amplitudes
    values -= values.mean(axis=0)
    values -= free @ np.linalg.lstsq(free.T @ free, free.T @ values)[0]
    sizes, axes = np.linalg.eigh(values.T @ values / len(values))
    n_axes = np.clip(len(data.rows) // items_an_axis, Basis.fewest_columns, Basis.most_axes)
    kept = np.flatnonzero(sizes > _SPANNED)[-n_axes:]
    return values @ axes[:, kept] / np.sqrt(sizes[kept].sum())


@dataclass
class Parameters:
    slopes: Floats
    residuals: Residuals
    effects: list[Floats]
    """For each factor, a row a level."""
    variances: Floats
    """Of the priors: a row for the shrunk columns, and then one for each factor."""

    @classmethod
    def start(cls, predictors: Predictors, spreads: Floats, tail_levels: Floats) -> Parameters:
        """Start from no effects. Each chain's tails are at a level of their prior."""
        n_chains = len(spreads)
        slopes = np.zeros((predictors.columns.shape[1], n_chains))
        residuals = Residuals.start(predictors.of_spread.shape[1], spreads, tail_levels)
        effects = [np.zeros((factor.max() + 1, n_chains)) for factor in predictors.factors]
        return cls(slopes, residuals, effects, np.full((1 + len(effects), n_chains), 0.1))

    def levels(self, predictors: Predictors) -> Any:
        """Return Σ u for each row."""
        pairs = zip(self.effects, predictors.factors, strict=True)
        return sum(effects[factor] for effects, factor in pairs)

    def draw(self, predictors: Predictors, rng: np.random.Generator) -> Floats:
        """Draw the values of rows that nothing else is known of."""
        means = predictors.columns @ self.slopes + self.levels(predictors)
        return means + self.residuals.draw(predictors.of_spread, rng)


class LatentRegression:
    """Draws the parameters, given the latent values of these rows.

    `components` numbers the sets of rows whose values are known only up to a common shift, since
    no answer connects them. The slopes are then drawn with the shifts integrated out, without which
    a chain would take thousands of steps to show what such answers leave open.
    """

    free_variance = 4.0
    """That of the prior of an unshrunk slope."""
    variance_grid = np.geomspace(1e-3, 3, 60)[:, None]
    """For the other priors, whose deviations are half-normal. A chain crosses it in one step."""
    first_steps = 8
    """For the first draw of the spreads and tails, which start far from what many rows allow. The
    values would otherwise bend to suit that start, and take hundreds of sweeps to bend back."""

    def __init__(
        self,
        predictors: Predictors,
        parameters: Parameters,
        rng: np.random.Generator,
        components: Ints | None = None,
    ) -> None:
        self.parameters, self._predictors, self._rng = parameters, predictors, rng
        self._components, self._residual_steps = components, self.first_steps
        self._by_level = list(map(_summing, predictors.factors, map(len, parameters.effects)))
        # No answer bears on a factor whose levels are made of whole components.
        self._unseen = [False] * len(predictors.factors)
        if components is not None:
            self._by_component = _summing(components, components.max() + 1)
            self._unseen = [_is_nested(components, factor) for factor in predictors.factors]
        # Single precision is twice as quick, but would not let the components' shifts cancel.
        kind = np.float32 if components is None else np.float64
        self._by_column = np.array(predictors.columns.T, kind, order="C")
        self._residual_sampler = ResidualSampler(predictors.of_spread, rng)
        self._set_spreads(np.exp(predictors.of_spread @ parameters.residuals.log_spreads))

    def draw_means(self, values: Floats) -> tuple[Floats, Floats]:
        """Draw β and each u. Return the rows' means, and their values, which shifts may move."""
        means, residuals = self._draw_slopes(values)
        parameters, weights, values = self.parameters, self._weights, means + residuals
        for k, factor in enumerate(self._predictors.factors):
            old, variance = parameters.effects[k], parameters.variances[k + 1]
            noise = self._rng.standard_normal(old.shape)
            if self._unseen[k]:
                new = np.sqrt(variance) * noise
                values += (new - old)[factor]
            else:
                precision = self._by_level[k] @ weights + 1 / variance
                pull = self._by_level[k] @ (weights * (residuals + old[factor]))
                new = pull / precision + noise / np.sqrt(precision)
                residuals -= (new - old)[factor]
            parameters.effects[k] = new
        return values - residuals, values

    def draw_spreads(self, residuals: Floats) -> None:
        """Draw γ, ν and the priors' variances, and then a spread that makes each row's ε normal."""
        parameters, squares, grid = self.parameters, residuals**2, self.variance_grid
        for _ in range(self._residual_steps):
            parameters.residuals = self._residual_sampler.step(parameters.residuals, squares)
        self._residual_steps = 1
        shrunk = [parameters.slopes[self._predictors.n_free :]]
        for effects, unseen in zip(parameters.effects, self._unseen, strict=True):
            shrunk.append(effects[:0] if unseen else effects)
        for k, effects in enumerate(shrunk):
            logs = (1 - len(effects)) * np.log(grid) - grid - np.sum(effects**2, axis=0) / grid
            drawn = np.argmax(logs / 2 + self._rng.gumbel(size=logs.shape), axis=0)
            parameters.variances[k] = grid[drawn, 0]
        of_spread = self._predictors.of_spread
        self._set_spreads(parameters.residuals.draw_spreads(of_spread, squares, self._rng))

    def _draw_slopes(self, values: Floats) -> tuple[Floats, Floats]:
        """Draw β, and then any components' shifts. Return the rows' means and residuals."""
        parameters, x = self.parameters, self._predictors.columns
        rest = values - parameters.levels(self._predictors)
        pull = x.T @ (self._weights * self._within_components(rest))
        whitened = np.einsum("cij,jc->ic", self._inverse_roots, pull)
        whitened += self._rng.standard_normal(pull.shape)
        parameters.slopes = np.einsum("cji,jc->ic", self._inverse_roots, whitened)
        residuals = rest - self._by_column.T @ parameters.slopes.astype(self._by_column.dtype)
        if self._components is None:
            return values - residuals, residuals
        shifts = self._rng.standard_normal(self._totals.shape) / np.sqrt(self._totals)
        return values - residuals, self._within_components(residuals) + shifts[self._components]

    def _within_components(self, values: Floats) -> Floats:
        if self._components is None:
            return values
        means = self._by_component @ (self._weights * values) / self._totals
        return values - means[self._components]

    def _set_spreads(self, spreads: Floats, block_rows: int = 1_024) -> None:
        """Work out the posterior precision of β in each chain, with the shifts integrated out.

        A block of rows stays in the processor's cache for all the chains.
        """
        x, n_free = self._predictors.columns, self._predictors.n_free
        self.spreads, self._weights = spreads, spreads**-2
        if self._components is not None:
            self._totals = self._by_component @ self._weights
        is_free = np.arange(x.shape[1]) < n_free
        priors = np.where(is_free, self.free_variance, self.parameters.variances[0][:, None])
        precisions = np.eye(x.shape[1]) / priors[:, None]
        by_chain = np.array(1 / spreads.T, self._by_column.dtype, order="C")
        for rows in blocks(len(x), block_rows):
            for precision, scales in zip(precisions, by_chain[:, rows], strict=True):
                scaled = self._by_column[:, rows] * scales
                precision += scaled @ scaled.T
        precisions *= 1 + 8 * np.finfo(by_chain.dtype).eps * np.eye(x.shape[1])  # Against rounding
        if self._components is not None:
            for precision, weights, totals in zip(
                precisions, self._weights.T, self._totals.T, strict=True
            ):
                sums = self._by_component @ (x * weights[:, None])
                precision -= sums.T @ (sums / totals[:, None])
        self._inverse_roots = np.linalg.inv(np.linalg.cholesky(precisions))


def _summing(factor: Ints, n_levels: int) -> sparse.csr_array:
    """Return the matrix that adds up the rows of each level."""
    entries = np.ones(len(factor)), (factor, np.arange(len(factor)))
    return sparse.csr_array(entries, (n_levels, len(factor)))


@dataclass(frozen=True)
class Residuals:
    """The distribution of ε."""

    log_spreads: Floats
    """The slopes of the log of the spread. The first is its intercept."""
    tails: Floats
    """1 over the degrees of freedom."""

    lightest, heaviest = 0.01, 0.3
    """The prior of `tails` is uniform, from all but normal to where the variance is just finite."""

    @classmethod
    def start(cls, width: int, spreads: Floats, tail_levels: Floats) -> Residuals:
        tails = cls.lightest + tail_levels * (cls.heaviest - cls.lightest)
        return cls(np.eye(width, 1) * np.log(spreads), tails)

    def log_scales(self, columns: Floats) -> Floats:
        """Return vγ, less a term for heavy tails, so that γ need not move when they do."""
        return np.clip(columns @ self.log_spreads, -4, 2) - self.tails

    def draw(self, columns: Floats, rng: np.random.Generator) -> Floats:
        noise = rng.standard_t(1 / self.tails, (len(columns), len(self.tails)))
        return np.exp(self.log_scales(columns)) * noise

    def draw_spreads(self, columns: Floats, squares: Floats, rng: np.random.Generator) -> Floats:
        """Draw standard deviations with which residuals with these squares are normal."""
        variances = np.exp(2 * self.log_scales(columns))
        gammas = rng.standard_gamma((1 / self.tails + 1) / 2, squares.shape)
        return np.sqrt((variances / self.tails + squares) / (2 * gammas))


class ResidualSampler:
    """Takes Metropolis steps on γ and on the tails, each along its gradient."""

    prior_variance = 0.3**2
    """Of each slope. A column seldom changes the spread by more than a half."""
    memory, memory_of_tails = 0.6, 0.2
    """How much of the distance from the conditional mode a proposal keeps. With many rows, a random
    walk would take hundreds of steps to bring the tails from their start to that mode."""
    longest_drift = 4.0
    """Of the tails, in standard deviations. Far from the mode, a longer one would be refused."""

    def __init__(self, columns: Floats, rng: np.random.Generator) -> None:
        self._columns, self._rng = columns, rng
        self._precision = 1.5 * columns.T @ columns + np.eye(columns.shape[1]) / self.prior_variance
        self._covariance = np.linalg.inv(self._precision)
        self._root = np.linalg.cholesky(self._covariance)
        # A row's information on the tails is about 1, and to overstate it would stall the steps.
        # The rest is their uniform prior's.
        self._tails_variance = 1 / (
            0.8 * len(columns) + 12 / (Residuals.heaviest - Residuals.lightest) ** 2
        )

    def step(self, old: Residuals, squares: Floats) -> Residuals:
        rng, size = self._rng, np.sqrt((1 - self.memory**2) * self._widening(old))
        here = self._density(old, squares)
        noise = rng.standard_normal(old.log_spreads.shape)
        proposed = replace(old, log_spreads=here.log_spreads + size * (self._root @ noise))
        there = self._density(proposed, squares)
        miss = (old.log_spreads - there.log_spreads) / size
        hastings = np.sum(noise**2 - miss * (self._precision @ miss), axis=0) / 2
        accepted = accepts(there.log - here.log + hastings, rng)
        log_spreads = np.where(accepted, proposed.log_spreads, old.log_spreads)
        here = _Density(*(np.where(accepted, *both) for both in zip(there, here, strict=True)))

        size = np.sqrt((1 - self.memory_of_tails**2) * self._tails_variance)
        tails = here.tails + size * (noise := rng.standard_normal(len(accepted)))
        tails = np.where((tails > old.lightest) & (tails < old.heaviest), tails, old.tails)
        there = self._density(Residuals(log_spreads, tails), squares)
        hastings = (noise**2 - ((old.tails - there.tails) / size) ** 2) / 2
        accepted = accepts(there.log - here.log + hastings, rng)
        return Residuals(log_spreads, np.where(accepted, tails, old.tails))

    @staticmethod
    def _widening(at: Residuals) -> Floats:
        """Return the factor on the covariance. A row's information is 2ν/(ν + 3), not just 1.5."""
        return 0.75 * (1 + 3 * at.tails)

    def _density(self, at: Residuals, squares: Floats) -> _Density:
        logs, degrees, n = at.log_scales(self._columns), 1 / at.tails, len(squares)
        # Single precision is several times quicker, and its rounding does not add up.
        ratios, ones = 1 + squares * np.exp(-2 * logs, dtype=np.float32) * at.tails, np.ones(n)
        log_ratios, by_logs = (
            ones @ np.log(ratios, dtype=np.float32),
            degrees - (degrees + 1) / ratios,
        )
        density = -ones @ logs - (degrees + 1) / 2 * log_ratios
        density -= n * (betaln(degrees / 2, 0.5) + np.log(degrees) / 2)
        density -= np.sum(at.log_spreads**2, axis=0) / self.prior_variance / 2
        gradient = self._columns.T @ by_logs - at.log_spreads / self.prior_variance
        by_constant = n * (digamma(degrees / 2) - digamma((degrees + 1) / 2))
        by_tails = degrees**2 / 2 * (log_ratios + by_constant) - (1 + degrees / 2) * (
            ones @ by_logs
        )
        longest = self.longest_drift * np.sqrt(self._tails_variance)
        drift = (1 - self.memory_of_tails) * self._tails_variance * by_tails
        return _Density(
            density,
            at.log_spreads + (1 - self.memory) * self._widening(at) * (self._covariance @ gradient),
            np.clip(at.tails + np.clip(drift, -longest, longest), at.lightest, at.heaviest),
        )


class _Density(NamedTuple):
    """The log density at some point, and the centres of the proposals from there."""

    log: Floats
    log_spreads: Floats
    tails: Floats


def accepts(log_ratio: Floats | Singles, rng: np.random.Generator) -> Bools:
    """Decide on some Metropolis proposals."""
    return log_ratio > -rng.standard_exponential(log_ratio.shape, log_ratio.dtype)
