"""Plausible values (Mislevy, 1991): draws of every row's value from its posterior.

A draw is a latent value z for each row, taken to the target's units by its weighted rank:

    value = F⁻¹(the share of the population with a lower z),

for the target's distribution F. With no labels, `gibbs` draws z given the answers. Labels that
have measured the judges change the model to

    z = consensus(x, answers) + xβ + Σ u + ε,

where the correction is a `latent_regression` of the labels, and its prior is that judges are right.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.answers.pair_counts import find_components
from pairlearn._data.targets.target import Atoms, Target
from pairlearn._estimators.default import Fit
from pairlearn._findings.gibbs import (
    N_CHAINS,
    Chains,
    ChainsGivenAnswers,
    Convergence,
    Judges,
    LatentModel,
    Outcomes,
    Start,
    independent_blocks,
    run_chains,
)
from pairlearn._findings.latent_regression import (
    Basis,
    LatentRegression,
    Parameters,
    Predictors,
    Terms,
)
from pairlearn._findings.survey import Survey
from pairlearn._utils.arrays import Floats, Ints, midpoints
from pairlearn._utils.progress import Progress
from pairlearn._utils.threads import map_in_threads
from pairlearn._utils.warnings import warn
from pairlearn._values.consensus import Latent
from pairlearn._values.drift import Drifts
from pairlearn._values.posterior import item_variance_quantiles


class PlausibleValues:
    """The draws of an analysis, and further ones for terms that their model lacks.

    Attributes
    ----------
    values : array of shape (rows, draws)
    known : KnownLabels or None
        The labels, less those that the fit left out as wild.
    predictions : array or None
        If fair labels correct the judges: draws that owe nothing to a row's own label, for PPI++.
    """

    def __init__(
        self,
        fit: Fit[Any],
        survey: Survey,
        terms: Terms,
        n_draws: int,
        target_size: float | None,
        progress: Progress,
    ) -> None:
        assert fit.values is not None
        steps, data, summary = fit.values, fit.data, fit.result.summary
        self.known, self._terms, self._n_draws = steps.scale.known, terms, n_draws
        self._seed, self.basis = data.seed, Basis.of(data, steps.consensus.latent.scores, survey)
        self.units = Units(
            _strata(fit, steps.scale.target, survey, target_size), steps.scale.drifts
        )
        components = np.zeros(len(survey.weights), np.intp)
        components[data.rows] = steps.consensus.community
        levels = Terms.of_factors(len(components), *([components] if components.any() else []))
        self.predictions: Floats | None = None
        self._given: _GivenAnswers | _GivenLabels
        if self.known and summary["judge_validity_lower"] is not None:
            rng = np.random.default_rng([data.seed, 8])
            consensus = self.units.normal_scores(_quantiles(steps.consensus.latent, rng), rng)
            labels = self.units.normal_scores_of_labels(self.known, rng)
            self._given, self._validity = (
                _GivenLabels(self.known.rows, labels, consensus, levels),
                1.0,
            )
            if summary["checked"]:
                truth = _quantiles(steps.truth.latent, rng)
                self.predictions = self.units.values(truth, rng, with_doubt=False)
        else:
            self._given = _GivenAnswers(fit, steps.scale.target, levels)
            self._validity = steps.truth.validity
        self.values, self.convergence = self._draw(terms, progress)
        self._latest = terms, self.values

    @property
    def lack_labels(self) -> bool:
        """Whether labels correct the draws, but are too few to do so in every column."""
        return isinstance(self._given, _GivenLabels) and not self._given.correct_all(self.basis)

    def holding(self, terms: Terms, progress: Progress) -> Floats:
        """Return draws from a model that holds these terms too."""
        held = self._terms
        if isinstance(self._given, _GivenAnswers):
            held += self.basis.terms
        if not held.lacks(terms):
            return self.values
        if not (wanted := self._terms + terms).equals(self._latest[0]):
            self._latest = wanted, self._draw(wanted, progress)[0]
        return self._latest[1]

    def _draw(self, terms: Terms, progress: Progress) -> tuple[Floats, Convergence]:
        batches, watched = self._given.chains(self.basis, terms, self._seed)
        columns = watched.columns[:, : watched.n_free]
        latent, convergence = run_chains(batches, columns, self._n_draws, progress)
        if not convergence.reached:
            warn(
                "chains_not_converged",
                f"The chains have not converged (R-hat {convergence.r_hat:.2f}, drift "
                f"{convergence.drift:.2f}), so estimates may be off and errors too small. Add "
                "pairs, above all between groups that have few, or leave out rare columns.",
            )
        rng = np.random.default_rng([self._seed, 9])
        if self._validity < 1:
            latent = self._validity * self.units.normal_scores(latent, rng)
            latent += np.sqrt(1 - self._validity**2) * rng.standard_normal(latent.shape)
        values = self.units.values(latent, rng)
        if self.known:
            values[self.known.rows] = self.known.labels[:, None]
        values.flags.writeable = False
        return values, convergence


def _quantiles(beliefs: Latent, rng: np.random.Generator, n: int = 32) -> Floats:
    """Give each row n quantiles of the fit's belief, in an order of its own."""
    nodes = np.tile(ndtri(midpoints(n)), (len(beliefs.mean), 1))
    spreads = beliefs.whole_spreads
    return beliefs.mean[:, None] + spreads[:, None] * rng.permuted(nodes, axis=1)


class _GivenAnswers:
    """The posterior given the answers alone. Its chains start from the fit's approximate one."""

    many_answers = 20_000
    """From so many on, two threads each take half of the chains."""

    def __init__(self, fit: Fit[Any], target: Target | None, levels: Terms) -> None:
        """`levels` has a factor if the items fall into weakly linked components."""
        counts = fit.answers.counts.where(fit.answers.trusted)
        outcomes, masses, components = Outcomes.of(counts), _mass_edges(target), None
        self._posterior, self._levels, self._skew = fit.posterior, levels, _skew(target)
        if levels and not (len(masses) and outcomes.tie_share):  # Ties show where a component lies.
            components = find_components(counts.first, counts.second, counts.n_items)
            masses, self._skew = masses[:0], 0.0
        blocks = independent_blocks(outcomes, counts.n_items)
        self._model = LatentModel(fit.data.rows, outcomes, blocks, ndtri(masses), components)
        self._equal_share = float(np.sum(np.diff(masses)[::2] ** 2))
        # A chain would be slow to explore the items' share of the noise, so each starts at its own.
        untied = counts if counts.ties is None else counts.where(counts.ties < counts.weight)
        self._item_variances = item_variance_quantiles(
            untied, fit.posterior.prior, fit.posterior.model, midpoints(N_CHAINS)
        )

    def chains(self, basis: Basis, terms: Terms, seed: int) -> tuple[Sequence[Chains], Predictors]:
        """Return the chains, and the predictors of the rows that they watch."""
        predictors = basis.predictors(self._levels + terms)
        n_batches = 2 if len(self._model.outcomes.weights) >= self.many_answers else 1
        rngs = np.random.default_rng([seed, 6]).spawn(n_batches)

        def batch(k: int) -> Chains:
            start = self._start(predictors, self._item_variances[k::n_batches], rngs[k])
            return ChainsGivenAnswers(self._model, predictors, start, rngs[k])

        return map_in_threads(batch, range(n_batches)), predictors.take(self._model.rows)

    def _start(self, predictors: Predictors, variances: Floats, rng: np.random.Generator) -> Start:
        """Scatter some chains around the fit, one for each variance of the items."""
        posterior, model, n_chains = self._posterior, self._model, len(variances)
        prior = posterior.prior[:, None] - posterior.prior.mean()
        errors = np.sqrt(posterior.variance)[:, None] * rng.normal(size=(len(prior), n_chains))
        residuals = (posterior.mean - posterior.prior)[:, None] + errors
        total = np.sqrt(prior.var() + variances)
        means, spreads = prior / total, np.sqrt(variances) / total
        tails, tilts, level_sizes = (rng.permutation(midpoints(n_chains)) for _ in range(3))
        parameters = Parameters.start(predictors, spreads, tails)
        if model.components is not None:
            deviations = ndtri(0.5 + level_sizes / 2)  # The prior's quantiles
            parameters.variances[1] = deviations**2
            parameters.effects[0] = deviations * rng.standard_normal(parameters.effects[0].shape)
            means += parameters.effects[0][self._levels.factors[0][model.rows]]
        noise, tilt = np.sqrt(2 * (1 - variances)) / total, 1.5 * tilts * self._skew
        tie_share = model.outcomes.tie_share
        judges = Judges.start(noise, tilt, posterior.model, tie_share, self._equal_share)
        values = means + spreads * residuals / np.sqrt(posterior.item_variance)
        return Start(means, spreads, values, judges, parameters)


def _mass_edges(target: Target | None, least: float = 0.03) -> Floats:
    """Return the levels at which each value begins and ends that is so common that pairs tie."""
    mass = Atoms.of(target).mass
    tops = np.minimum(np.cumsum(mass), 1)
    return np.column_stack([np.maximum(tops - mass, 0), tops])[mass >= least].ravel()


def _skew(target: Target | None) -> float:
    """Return how fast the quantiles spread out: the tilt of judges who err in the target's unit."""
    gaps = np.diff(target.ppf([0.16, 0.5, 0.84])) if target else np.ones(2)
    return float(np.clip(np.log(gaps[1] / gaps[0]), -1, 1)) if gaps.all() else 0.0


class _GivenLabels:
    """The posterior given the labels too: a regression of their errors on the columns."""

    labels_a_column = 2
    """With fewer, the table's columns share one shrunk prior."""
    mistake_size = 0.25
    """The judges' mistake in a column is taken to be smaller than its effect could be."""

    def __init__(self, rows: Ints, labels: Floats, consensus: Floats, levels: Terms) -> None:
        """Both `labels` and `consensus` are draws of normal scores, a column each."""
        self._rows, self._labels, self._levels = rows, labels, levels
        self._consensus = consensus.mean(axis=1, keepdims=True)
        log_doubt = np.log(consensus.std(axis=1, keepdims=True) + 0.05)
        self._of_spread = np.hstack([self._consensus / 2, log_doubt - log_doubt.mean()])

    def correct_all(self, basis: Basis) -> bool:
        """Return whether the labels are enough to correct the effect of every column."""
        return len(self._rows) >= self.labels_a_column * basis.terms.columns.shape[1]

    def chains(self, basis: Basis, terms: Terms, seed: int) -> tuple[Sequence[Chains], Predictors]:
        """Return the chains, and the predictors of the rows that they watch."""
        free, rest = terms + Terms.of_columns(self._consensus), self._levels + basis.terms
        if self.correct_all(basis):
            free, shrunk = free + Terms(rest.columns * self.mistake_size), basis.smooth
        else:
            shrunk = np.hstack([rest.columns / np.sqrt(rest.columns.shape[1] / 4), basis.smooth])
        free += Terms.of_factors(len(shrunk), *rest.factors)
        predictors = Predictors.of(free, shrunk, self._of_spread)
        rng = np.random.default_rng([seed, 7])
        chains = _ChainsGivenLabels(self._rows, self._labels, self._consensus, predictors, rng)
        return [chains], predictors


@dataclass
class _ChainsGivenLabels:
    rows: Ints
    labels: Floats
    consensus: Floats
    predictors: Predictors
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._errors = self.labels - self.consensus[self.rows]
        spreads = self._errors.std(axis=0) + 0.02
        start = Parameters.start(self.predictors, spreads, midpoints(N_CHAINS))
        self._regression = LatentRegression(self.predictors.take(self.rows), start, self.rng)

    def sweep(self, tuning: bool) -> None:
        self._regression.draw_spreads(self._errors - self._regression.draw_means(self._errors)[0])

    def watched(self) -> tuple[Floats, Floats]:
        return self.draw(), np.empty((0, N_CHAINS))

    def draw(self) -> Floats:
        values = self.consensus + self._regression.parameters.draw(self.predictors, self.rng)
        values[self.rows] = self.labels
        return values


@dataclass(frozen=True)
class Stratum:
    """Some rows, and their target. With none, values are percentiles."""

    rows: Ints
    weights: Floats
    target: Target | None
    size: float | None
    """That of the sample behind the target, unless it is exact."""

    def levels(self, latent: Floats, rng: np.random.Generator) -> Floats:
        """Give each row a random level within its share of the population."""
        order = np.argsort(latent, axis=0)
        shares, levels = self.weights[order] / self.weights.sum(), np.empty(latent.shape)
        rising = shares.cumsum(axis=0) - shares * rng.random(order.shape)
        np.put_along_axis(levels, order, rising, 0)
        return _inside(levels)

    def bootstrapped(self, levels: Floats, rng: np.random.Generator) -> Floats:
        """Give each draw a Bayesian bootstrap of the target.

        The errors within a draw already allow for a target as large as these rows are many, so the
        bootstrap adds only the variance of a smaller one beyond that.
        """
        if self.size and (excess := 1 / self.size - 1 / len(self.rows)) > 0:
            edges = np.concatenate([[0.0], ndtr(np.linspace(-4, 4, 799)), [1.0]])
            for column in levels.T:
                masses = rng.dirichlet(np.diff(edges) * max(1 / excess - 1, 1))
                column[:] = np.interp(column, np.append(0, masses.cumsum()), edges)
        return levels


def _inside(levels: Floats, margin: float = 1e-6) -> Floats:
    """Keep levels off 0 and 1, where a quantile may be infinite."""
    return np.clip(levels, margin, 1 - margin)


def _strata(
    fit: Fit[Any], target: Target | None, survey: Survey, target_size: float | None
) -> list[Stratum]:
    """Return one for each target. A `target_size` is shared out among them by their weights."""
    groups, weights, strata = fit.data.groups, survey.weights, []
    of_rows = groups.of_rows if groups else np.zeros(len(weights))
    for k, its_target in enumerate(groups.targets if groups else [target]):
        rows, size = np.flatnonzero(of_rows == k), None
        if its_target and target_size is None:
            size = its_target._size
        elif its_target and target_size is not None and np.isfinite(target_size):
            size = target_size * weights[rows].sum() / weights.sum()
        strata.append(Stratum(rows, weights[rows], its_target, size))
    return strata


@dataclass(frozen=True)
class Units:
    """Takes latent values to the target's units. Arrays have a column for each draw."""

    strata: list[Stratum]
    drifts: Drifts

    def values(self, latent: Floats, rng: np.random.Generator, with_doubt: bool = True) -> Floats:
        """Convert draws. `with_doubt` they also differ by what is unknown of the target."""
        levels = np.empty(latent.shape)
        for stratum in self.strata:
            exact = stratum.levels(latent[stratum.rows], rng)
            levels[stratum.rows] = stratum.bootstrapped(exact, rng) if with_doubt else exact
        for drift, members in self.drifts if with_doubt else ():
            rows = np.concatenate([self.strata[k].rows for k in members])
            levels[rows] = drift.redrawn(levels[rows], rng)
        values = _inside(levels)
        for stratum in self.strata:
            if stratum.target is not None:
                values[stratum.rows] = stratum.target.ppf(values[stratum.rows])
        return values

    def normal_scores(self, latent: Floats, rng: np.random.Generator) -> Floats:
        scores = np.empty(latent.shape)
        for stratum in self.strata:
            scores[stratum.rows] = ndtri(stratum.levels(latent[stratum.rows], rng))
        return scores

    def normal_scores_of_labels(self, known: KnownLabels, rng: np.random.Generator) -> Floats:
        """Draw one for each chain, since a label in a mass has a range of levels."""
        levels = np.empty((len(known.rows), N_CHAINS))
        for stratum in self.strata:
            assert stratum.target is not None
            inside = np.isin(known.rows, stratum.rows)
            labels = known.labels[inside, None]
            low, high = map(stratum.target.cdf, (np.nextafter(labels, -np.inf), labels))
            drawn = low + (high - low) * rng.random((len(labels), N_CHAINS))
            levels[inside] = _inside(drawn, 0.5 / min(len(stratum.rows), stratum.size or np.inf))
        return ndtri(levels)
