"""Draws of every row's latent value, given the answers alone."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from pairlearn._analysis.predictors import Basis, Terms
from pairlearn._data.answers.pair_counts import find_components
from pairlearn._data.targets.quantiles import Atoms
from pairlearn._data.targets.target import Target
from pairlearn._fit.state import Fit
from pairlearn._inference.values.gibbs.answer_graph import Answers, Block, colour
from pairlearn._inference.values.gibbs.chains import Chains, Model, Start
from pairlearn._inference.values.gibbs.convergence import Convergence, Monitor
from pairlearn._inference.values.gibbs.judges import Judges
from pairlearn._inference.values.gibbs.latent_regression import Parameters, Predictors
from pairlearn._inference.values.noise import item_variance_quantiles
from pairlearn._inference.values.posterior import ValuePosterior
from pairlearn._utils.progress import Progress
from pairlearn._utils.threads import each
from pairlearn._utils.types import Floats, Ints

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
        model = Model(self.answers, self.blocks, own, ndtri(self.atoms), self.components)
        n_batches = 1 + (len(self.answers.weights) >= _MANY_ANSWERS)
        rngs = np.random.default_rng([seed, 6]).spawn(n_batches)

        def start(k: int) -> Chains:
            variances = self.item_variances[k::n_batches]
            return Chains(model, self._start(every, variances, rngs[k]), rngs[k])

        batches, n_kept = each(start, range(n_batches)), -(-n_draws // N_CHAINS)
        for sweep in range(_TUNING):
            progress("Starting the chains", 0.3 * sweep / _TUNING)
            each(partial(Chains.sweep, tuning=True), batches)
        monitor = Monitor(own.columns[:, : own.n_free])
        for run in range(MOST_RUNS):
            between = max((_FIRST_RUN << run) // n_kept, _FEWEST_BETWEEN)
            draws: list[Floats] = []
            for sweep in range(1, between * n_kept + 1):
                done = 1 - 0.7 / 2**run * (1 - sweep / (2 * between * n_kept))
                progress("Drawing values" if not run else "Running the chains longer", done)
                each(Chains.sweep, batches)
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
