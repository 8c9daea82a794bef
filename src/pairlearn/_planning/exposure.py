"""Each compared item's exposure, and what it would be if all were in so many pairs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._fit.data import FitData
from pairlearn._fit.state import Fit
from pairlearn._inference.classes.belief_propagation import ClassPosterior, propagate
from pairlearn._inference.values.grid_propagation import (
    MOST_PAIRS,
    GridPropagation,
    TargetGrid,
    answer_counts,
    has_ties,
)
from pairlearn._inference.values.posterior import ValuePosterior
from pairlearn._losses.softmax import probabilities
from pairlearn._utils.types import Floats, Ints

_N_SIMULATED = 1_000


@dataclass(frozen=True)
class Exposure:
    data: FitData
    with_answers: Floats
    features_alone: Floats
    at_cap: Callable[[int], float]
    """Simulates items like these, by the fitted model, each in that many random pairs."""


def of_values(fit: Fit[ValuePosterior], rng: np.random.Generator) -> Exposure:
    assert fit.findings is not None
    data, posterior, link, counts = fit.data, fit.posterior, fit.findings.link, fit.answers.counts
    results = answer_counts(counts)
    grid = TargetGrid.of(link, has_ties(results))
    attack = GridPropagation.of(grid, posterior.model)
    if len(counts.first) > MOST_PAIRS:
        recovered = 1 - link.unexplained_given(posterior.mean, np.sqrt(posterior.variance))
    else:
        chances, attack = attack.run(
            grid.given(posterior.prior), counts.first, counts.second, results, True
        )
        recovered = grid.recovered(chances)
    prior = grid.given(np.quantile(posterior.prior, (np.arange(_N_SIMULATED) + 0.5) / _N_SIMULATED))
    truth = _drawn(prior, rng)

    def at_cap(cap: int) -> float:
        first, second, results = _simulated(cap, attack.answers, truth, data)
        return float(grid.recovered(attack.run(prior, first, second, results)[0]).mean())

    return Exposure(data, recovered, 1 - link.unexplained(posterior.prior), at_cap)


def of_classes(fit: Fit[ClassPosterior], rng: np.random.Generator) -> Exposure:
    data, posterior, alone = fit.data, fit.posterior, probabilities(fit.blend.held_out)
    if not data.encoder.features:
        alone[:] = posterior.classes.mean(axis=0)
    prior = rng.choice(alone, _N_SIMULATED)
    truth = _drawn(prior, rng)
    same = posterior.rates.chance_of_same(np.eye(prior.shape[1]))
    # With no features, only a hint of the truth breaks the symmetry of the classes.
    start = None if data.encoder.features else 0.8 * prior + 0.2 * np.eye(prior.shape[1])[truth]

    def at_cap(cap: int) -> float:
        first, second, (yes, no) = _simulated(cap, np.stack([same, 1 - same]), truth, data)
        counts = PairCounts(first, second, yes, no, _N_SIMULATED)
        found = propagate(counts, np.log(prior + 1e-12), start, rates=posterior.rates).classes
        return float(np.mean(found.argmax(axis=1) == truth))

    return Exposure(data, posterior.classes.max(axis=1), alone.max(axis=1), at_cap)


def _drawn(chances: Floats, rng: np.random.Generator) -> Ints:
    return (chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1)


def _simulated(cap: int, chances: Floats, truth: Ints, data: FitData) -> tuple[Ints, Ints, Floats]:
    """Pair all the items off `cap` times, and count each answer, by its chance for their truths.

    Each pair is asked as often as the real ones were.
    """
    repeats, rounds = max(round(data.pairs.n_pairs / len(data.counts.first)), 1), []
    for seed in range(cap):  # A larger cap includes the answers of a smaller.
        rng = np.random.default_rng(seed)
        first, second = rng.permutation(_N_SIMULATED).reshape(2, -1)
        results = rng.multinomial(repeats, chances[:, truth[first], truth[second]].T)
        rounds.append((first, second, results.T.astype(float)))
    first, second, answers = zip(*rounds, strict=True)
    return np.hstack(first), np.hstack(second), np.hstack(answers)
