"""Plausible values (Mislevy, 1991): draws of every row's value from its posterior.

From latent values to the target's units, by their weighted ranks.

Draws of every row's latent value, given the answers alone.

Draws of every row's true latent value, by regressing the labels on the judges' consensus.
"""

from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from pairlearn._data.answers.pair_counts import find_components
from pairlearn._data.targets.quantiles import Atoms
from pairlearn._data.targets.target import Target
from pairlearn._estimators.default_fit import Fit
from pairlearn._findings.gibbs import (
    Answers,
    Block,
    Chains,
    Convergence,
    Judges,
    LatentModel,
    Monitor,
    Start,
    colour,
)
from pairlearn._findings.latent_regression import LatentRegression, Parameters, Predictors
from pairlearn._findings.survey import Basis, Survey, Terms
from pairlearn._utils.progress import Progress
from pairlearn._utils.threads import map_in_threads
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import warn
from pairlearn._values.drift import Drifts
from pairlearn._values.latent import Latent
from pairlearn._values.posterior import ValuePosterior, item_variance_quantiles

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


N_CHAINS, MOST_RUNS = 12, 4
_TUNING, _FIRST_RUN, _FEWEST_BETWEEN = 60, 64, 12
_WATCHED_EVERY = 4
_MANY_ANSWERS, _LEAST_ATOM = 20_000, 0.03
"""From so many answers on, two threads each take half of the chains."""
_LEVELS = (np.arange(N_CHAINS) + 0.5) / N_CHAINS


@dataclass(frozen=True)
class FromAnswers:
    """What the chains need of a fit. Its own approximate posterior is where they start."""

    rows: Ints
    answers: Answers
    blocks: list[Block]
    posterior: ValuePosterior
    item_variances: Floats
    """Each chain starts at a quantile of its own, since it would be slow to explore them."""
    atoms: Floats
    """Levels in the target, at the edges of its masses."""
    skew: float
    """How fast the target's quantiles spread out. Judges who err in its units have this tilt."""
    sets: Terms
    components: Ints | None
    """These two are for items that fall into weakly linked sets."""

    @classmethod
    def of(cls, fit: Fit[Any]) -> "FromAnswers":
        assert fit.findings is not None
        posterior, target = fit.posterior, fit.findings.target
        counts = fit.answers.counts.where(fit.answers.trusted)
        answers, atoms = Answers.of(counts), _atoms(target)
        clear = counts if counts.ties is None else counts.where(counts.ties < counts.weight)
        variances = item_variance_quantiles(clear, posterior.prior, posterior.model, _LEVELS)
        sets, components = weakly_linked_sets(fit), None
        if sets.factors and not (len(atoms) and answers.tie_share):  # Ties show where a set lies.
            components = find_components(counts.first, counts.second, counts.n_items)
            atoms = atoms[:0]
        blocks = colour(answers, counts.n_items)
        skew = _skew(target) * (components is None)
        return cls(
            fit.data.rows, answers, blocks, posterior, variances, atoms, skew, sets, components
        )

    def draw(
        self, basis: Basis, n_draws: int, seed: int, progress: Progress
    ) -> tuple[Floats, Convergence]:
        """Run twice as long, and again, until the chains have converged. Keep the last run."""
        every = basis.with_terms(self.sets).predictors()
        own = every if len(self.rows) == len(every.columns) else every.take(self.rows)
        model = LatentModel(self.answers, self.blocks, own, ndtri(self.atoms), self.components)
        n_batches = 1 + (len(self.answers.weights) >= _MANY_ANSWERS)
        rngs = np.random.default_rng([seed, 6]).spawn(n_batches)

        def start(k: int) -> Chains:
            variances = self.item_variances[k::n_batches]
            return Chains(model, self._start(every, variances, rngs[k]), rngs[k])

        batches, n_kept = map_in_threads(start, range(n_batches)), -(-n_draws // N_CHAINS)
        for sweep in range(_TUNING):
            progress("Starting the chains", 0.3 * sweep / _TUNING)
            map_in_threads(partial(Chains.sweep, tuning=True), batches)
        monitor = Monitor(own.columns[:, : own.n_free])
        for run in range(MOST_RUNS):
            between = max((_FIRST_RUN << run) // n_kept, _FEWEST_BETWEEN)
            draws: list[Floats] = []
            for sweep in range(1, between * n_kept + 1):
                done = 1 - 0.7 / 2**run * (1 - sweep / (2 * between * n_kept))
                progress("Drawing values" if not run else "Running the chains longer", done)
                map_in_threads(Chains.sweep, batches)
                if not sweep % _WATCHED_EVERY:
                    values = np.hstack([chains.values for chains in batches])
                    monitor.add(values, np.hstack([chains.errors() for chains in batches]))
                if not sweep % between:
                    draws += map(partial(self._of_all_rows, every), batches, rngs)
            if (convergence := monitor.verdict()).reached:
                break
        return np.hstack(draws)[:, -n_draws:], convergence

    def _start(self, predictors: Predictors, variances: Floats, rng: np.random.Generator) -> Start:
        posterior, n = self.posterior, len(variances)
        prior = posterior.prior[:, None] - posterior.prior.mean()
        residuals = (posterior.mean - posterior.prior)[:, None]
        residuals = residuals + np.sqrt(posterior.variance)[:, None] * rng.normal(
            size=(len(prior), n)
        )
        total = np.sqrt(prior.var() + variances)
        means, spreads = prior / total, np.sqrt(variances) / total
        tails, tilts, levels = ((rng.permutation(n) + 0.5) / n for _ in range(3))
        parameters = Parameters.start(predictors, spreads, tails)
        for sets in self.sets.factors if self.components is not None else ():
            parameters.variances[1] = ndtri(0.5 + levels / 2) ** 2  # The prior's quantiles
            shifts = rng.standard_normal(parameters.effects[0].shape)
            parameters.effects[0] = shifts * np.sqrt(parameters.variances[1])
            means = means + parameters.effects[0][sets[self.rows]]
        judges = Judges.start(
            np.sqrt(2 * (1 - variances)) / total,
            1.5 * tilts * self.skew,
            posterior.model.lapse,
            float(posterior.model.flip),
            self.answers.tie_share,
            float(np.sum(np.diff(self.atoms)[::2] ** 2)),
        )
        values = means + spreads * residuals / np.sqrt(posterior.item_variance)
        return Start(means, spreads, values, judges, parameters)

    def _of_all_rows(self, every: Predictors, chains: Chains, rng: np.random.Generator) -> Floats:
        values = chains.regression.parameters.draw(every, rng)
        values[self.rows] = chains.values
        return values


def weakly_linked_sets(fit: Fit[Any]) -> Terms:
    """Return a factor for each row's set of items, or no term if they all form one set."""
    assert fit.findings is not None
    every = np.zeros(len(fit.data.sample.rows), np.intp)
    every[fit.data.rows] = fit.findings.group
    return Terms(np.empty((len(every), 0)), (every,) if every.any() else ())


def _atoms(target: Target | None) -> Floats:
    mass = Atoms.of(target).mass
    tops = np.minimum(np.cumsum(mass), 1)
    return np.column_stack([np.maximum(tops - mass, 0), tops])[mass >= _LEAST_ATOM].ravel()


def _skew(target: Target | None) -> float:
    gaps = np.diff(target.ppf([0.16, 0.5, 0.84])) if target else np.ones(2)
    return float(np.clip(np.log(gaps[1] / gaps[0]), -1, 1)) if gaps.all() else 0.0


_BURN_IN, _LOOKS_A_DRAW, _FEWEST_KEPT = 40, 6, 4
_LABELS_A_COLUMN, _OF_COLUMNS = 2, 0.25
"""The judges' mistakes in a column are taken to be smaller than its effect could be."""


@dataclass(frozen=True)
class FromLabels:
    rows: Ints
    labels: Floats
    """As normal scores, with a column for each chain, since a label in a mass is a range."""
    consensus: Floats
    log_doubt: Floats
    """For all rows: what the answers alone say of each, and the log of how far that may be off."""
    sets: Terms

    def holds(self, basis: Basis) -> bool:
        """Return whether the labels are enough to correct the effect of every column."""
        return len(self.rows) >= _LABELS_A_COLUMN * basis.terms.columns.shape[1]

    def draw(
        self, basis: Basis, terms: Terms, n_draws: int, seed: int, progress: Progress
    ) -> tuple[Floats, Convergence]:
        """The prior is that the judges are right. Where labels are few, only `terms` escape it."""
        rng, ones = np.random.default_rng([seed, 7]), np.ones((len(self.consensus), 1))
        free, others = terms + Terms.of_columns(self.consensus[:, None]), self.sets + basis.terms
        shrunk = basis.smooth
        if self.holds(basis):
            free += Terms(others.columns * _OF_COLUMNS)
        else:
            shrunk = np.hstack([others.columns / np.sqrt(others.columns.shape[1] / 4), shrunk])
        of_spread = np.column_stack([self.consensus / 2, self.log_doubt - self.log_doubt.mean()])
        every = Predictors(
            np.hstack([ones, free.columns, shrunk]),
            1 + free.columns.shape[1],
            np.hstack([ones, np.clip(of_spread, -1.5, 1.5)]),
            (free + others).factors,
        )
        errors = self.labels - self.consensus[self.rows, None]
        tails = (np.arange(N_CHAINS) + 0.5) / N_CHAINS
        parameters = Parameters.start(every, errors.std(axis=0) + 0.02, tails)
        regression = LatentRegression(every.take(self.rows), parameters, rng)
        monitor = Monitor(every.columns[:, : every.n_free])

        def run(n_sweeps: int) -> None:
            for _ in range(n_sweeps):
                regression.draw_spreads(errors - regression.draw_means(errors)[0])

        run(_BURN_IN)
        n_kept = -(-n_draws // N_CHAINS)
        for attempt in range(MOST_RUNS):
            draws: list[Floats] = []
            for look in range(n_looks := _LOOKS_A_DRAW * max(n_kept, _FEWEST_KEPT)):
                progress("Drawing values", look / n_looks)
                run(2 << attempt)
                values = self.consensus[:, None] + parameters.draw(every, rng)
                values[self.rows] = self.labels
                monitor.add(values, values[:0])
                draws += [values] * (look % _LOOKS_A_DRAW == 0)
            if (convergence := monitor.verdict()).reached:
                break
        return np.hstack(draws)[:, -n_draws:], convergence


_KEPT, _N_NODES = 3, 32


class Draws:
    """It draws again for terms that its model lacks, and keeps the last few sets."""

    def __init__(
        self, fit: Fit[Any], survey: Survey, terms: Terms, n_draws: int, size: Any
    ) -> None:
        """`size` replaces that of the sample behind each target."""
        assert fit.findings is not None
        findings, data, summary = fit.findings, fit.data, fit.result.summary
        self.known, self._terms, self._n_draws, self._seed = data.known, terms, n_draws, data.seed
        self.units, self.basis = _units(fit, survey.weights, size), Basis.of(fit, survey)
        self._found: dict[bytes, Floats] = {}
        self._validity = findings.validity
        self.convergence: Convergence | None = None
        self.predictions: Floats | None = None
        """If fair labels correct the judges: draws that owe nothing to a row's own label."""
        self._source: FromAnswers | FromLabels
        if (known := data.known) and summary["judge_validity_lower"] is not None:
            rng = np.random.default_rng([data.seed, 8])
            scores = self.units.normal_scores(_spread_out(findings.consensus, rng), rng)
            labels = self.units.of_labels(known.rows, known.labels, N_CHAINS, rng)
            doubt = np.log(scores.std(axis=1) + 0.05)
            sets = weakly_linked_sets(fit)
            self._source = FromLabels(known.rows, labels, scores.mean(axis=1), doubt, sets)
            if summary["checked"]:
                self.predictions = self.units.values(_spread_out(findings.truth, rng), rng, False)
        else:
            self._source = FromAnswers.of(fit)

    @property
    def from_labels(self) -> FromLabels | None:
        return self._source if isinstance(self._source, FromLabels) else None

    def holding(self, terms: Terms | None, progress: Progress) -> Floats:
        """Return draws from a model that holds these terms, with a column for each draw."""
        held = self._terms if self.from_labels else self._terms + self.basis.terms
        wanted = self._terms + terms if terms and held.lacks(terms) else self._terms
        key = sha256(
            b"".join(each.tobytes() for each in (wanted.columns, *wanted.factors))
        ).digest()
        if key not in self._found:
            if len(self._found) > _KEPT:  # The first is the analysis's own.
                del self._found[list(self._found)[1]]
            self._found[key] = self._draw(wanted, progress)
        return self._found[key]

    def _draw(self, terms: Terms, progress: Progress) -> Floats:
        rng, given = np.random.default_rng([self._seed, 9]), (self._n_draws, self._seed, progress)
        if isinstance(self._source, FromLabels):
            latent, convergence = self._source.draw(self.basis, terms, *given)
        else:
            latent, convergence = self._source.draw(self.basis.with_terms(terms), *given)
            if (r := self._validity) < 1:
                latent = r * self.units.normal_scores(latent, rng)
                latent += np.sqrt(1 - r**2) * rng.standard_normal(latent.shape)
        if not convergence.reached:
            warn(
                "chains_not_converged",
                f"The chains have not converged (R-hat {convergence.r_hat:.2f}, drift "
                f"{convergence.drift:.2f}), so estimates may be off and errors too small. Add "
                "pairs, above all between groups that have few, or leave out rare columns.",
            )
        self.convergence = self.convergence or convergence
        values = self.units.values(latent, rng)
        if self.known:
            values[self.known.rows] = self.known.labels[:, None]
        values.flags.writeable = False
        return values


def _spread_out(latent: Latent, rng: np.random.Generator) -> Floats:
    """Give each row the quantiles of its belief, in an order of its own."""
    nodes = np.tile(ndtri((np.arange(_N_NODES) + 0.5) / _N_NODES), (len(latent.mean), 1))
    spreads = np.sqrt(latent.variance + latent.doubt.own + latent.doubt.variance)
    return latent.mean[:, None] + spreads[:, None] * rng.permuted(nodes, axis=1)


def _units(fit: Fit[Any], weights: Floats, size: float | None) -> Units:
    assert fit.findings is not None
    groups = fit.data.groups
    targets = groups.targets if groups else [fit.findings.target]
    of_rows, strata = groups.of_rows if groups else np.zeros(len(weights)), []
    for k, target in enumerate(targets):
        rows, own = np.flatnonzero(of_rows == k), target._size if target else None
        if size is not None and target:
            own = size * weights[rows].sum() / weights.sum() if np.isfinite(size) else None
        strata.append(Stratum(rows, weights[rows], target, own))
    return Units(strata, fit.findings.drifts)
