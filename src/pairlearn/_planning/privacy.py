"""`audit`: how closely the features, the answers and the target give away each item's value.

The attacker fits the default model. An item's exposure is then 1 − Var(y | all that) / Var(y) for a
value, and the chance of its likeliest class for a class. The cap on appearances is the largest at
which the mean exposure of simulated items stays under the level.
"""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from pairlearn._classes.belief_propagation import ClassPosterior, propagate
from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.tables.table import Table
from pairlearn._estimators.classifier import PairClassifier
from pairlearn._estimators.default import Fit
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._score.fit_data import FitData
from pairlearn._score.losses import probabilities
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Ints, Seed, midpoints
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.forks import fork_safe
from pairlearn._values.grid_propagation import (
    MOST_PAIRS,
    GridPropagation,
    TargetGrid,
    answer_counts,
    has_ties,
)
from pairlearn._values.posterior import ValuePosterior

_N_SIMULATED = 1_000
"""So many items are simulated to find the cap, which is sought up to `_MOST_APPEARANCES`."""
_MOST_APPEARANCES = 128


@dataclass(frozen=True, eq=False)
class Audit:
    """How much some data give away, as `audit` returns it. Each figure needs no label.

    Attributes
    ----------
    measure : {"r2", "accuracy"}
        R² for values, and the share of items whose class is right for classes.
    with_answers : float
        How well the compared items can be recovered, from their features and the answers.
    features_alone : float
        How well the same items can be, by a model that saw no answer about them.
    all_items : float
        As `with_answers`, but also over the items that are in no pair.
    level : float
        The exposure to stay under.
    max_appearances : int or None
        The most pairs that every item could be in, with `with_answers` still at or under `level`.
        It is 0 if one is too many, and None if 128 are not.
    items : Table
        The compared items, from the most exposed down: `row`, `appearances`, `exposure` and
        `features_alone`. For values these two are 1 less the item's own squared error over the
        target's variance.

    Examples
    --------
    >>> from pairlearn import Comparisons, audit
    >>> pairs = Comparisons.simulate(range(60), 90, random_state=0)
    >>> exposed = audit(None, pairs, level=0.5, random_state=0)
    >>> exposed.measure, list(exposed.items)
    ('r2', ['row', 'appearances', 'exposure', 'features_alone'])
    """

    __module__ = "pairlearn"

    measure: str
    with_answers: float
    features_alone: float
    all_items: float
    level: float
    max_appearances: int | None
    items: Table

    def __repr__(self) -> str:
        return (
            f"Audit(measure={self.measure!r}, with_answers={self.with_answers:.3g}, "
            f"features_alone={self.features_alone:.3g}, all_items={self.all_items:.3g}, "
            f"level={self.level:.3g}, max_appearances={self.max_appearances}, "
            f"items: {count(len(self.items['row']), 'row')})"
        )


@fork_safe
def audit(
    X: Any,
    pairs: Comparisons | Similarities,
    target: Any = None,
    *,
    sample_weight: Any = None,
    level: float | None = None,
    n_classes: int | str = 2,
    weigh_judges: bool | str = "auto",
    flip_probability: float = 0.0,
    embeddings: str | PathLike[str] | None = None,
    image_embeddings: str | PathLike[str] | None = None,
    device: Any = "cpu",
    random_state: Seed = None,
    n_jobs: int | None = -1,
    verbose: bool = False,
) -> Audit:
    """Estimate how closely someone who holds these data could recover the items' values.

    It fits the default model, as such a person could. A cleverer one may do better.

    Parameters
    ----------
    X : table or None
        The items' features, if that person would hold them too.
    pairs : Comparisons or Similarities
        The answers.
    target : Target, array or frozen SciPy distribution, optional
        For comparisons. Without it, what is recovered is the percentile.
    sample_weight : array or str, optional
        As in `fit`. It places the rows in the target. Each still counts once in the figures.
    level : float, optional
        The exposure to stay under. By default, an R² of 0.8 or an accuracy of 0.95.
    n_classes : int or "auto"
        For similarities.
    weigh_judges, flip_probability, embeddings, image_embeddings, device
        As for the default estimators.
    random_state, n_jobs, verbose
        As for the default estimators.

    Returns
    -------
    Audit
        The exposure on average and of each compared item, and the most pairs that an item should
        be in.

    Examples
    --------
    Six comparisons a person give most of their order away.

    >>> from pairlearn import Comparisons, audit
    >>> pairs = Comparisons.simulate(range(100), 300, random_state=0)
    >>> exposed = audit(None, pairs, level=0.5, random_state=0)
    >>> exposed.with_answers > 0.7, exposed.max_appearances < 6
    (True, True)
    """
    has_classes = isinstance(pairs, Similarities)
    if level is None:
        level = 0.95 if has_classes else 0.8
    level, rng = checks.fraction(level, "level", "0.8"), checks.generator(random_state)
    settings: dict[str, Any] = {
        **{"weigh_judges": weigh_judges, "flip_probability": flip_probability},
        **{"embeddings": embeddings, "image_embeddings": image_embeddings, "device": device},
        **{"random_state": random_state, "n_jobs": n_jobs, "verbose": verbose},
    }
    if isinstance(pairs, Similarities):
        if target is not None:
            raise InputError("The answers are similarities, so a target does not apply.")
        classifier = PairClassifier(n_classes, **settings)
        exposure = _of_classes(classifier._fit(X, pairs, None, sample_weight), rng)
    elif isinstance(pairs, Comparisons):
        regressor = PairRegressor(target, **settings)
        exposure = _of_values(regressor._fit(X, pairs, None, sample_weight), rng)
    else:
        raise InputError(f"audit takes Comparisons or Similarities, not {type(pairs).__name__}.")
    return _summed_up(exposure, "accuracy" if has_classes else "r2", level)


@dataclass(frozen=True)
class _Exposure:
    """How well each compared item can be recovered."""

    data: FitData
    with_answers: Floats
    features_alone: Floats
    at_cap: Callable[[int], float]
    """Simulates items like these, by the fitted model, each in that many random pairs."""


def _of_values(fit: Fit[ValuePosterior], rng: np.random.Generator) -> _Exposure:
    """Measure each item's R², by belief propagation over ranges of the target."""
    assert fit.values is not None
    data, posterior, link, counts = (
        fit.data,
        fit.posterior,
        fit.values.scale.link,
        fit.answers.counts,
    )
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
    prior = grid.given(np.quantile(posterior.prior, midpoints(_N_SIMULATED)))
    truth = _drawn(prior, rng)

    def at_cap(cap: int) -> float:
        first, second, results = _simulated(cap, attack.answers, truth, data)
        return float(grid.recovered(attack.run(prior, first, second, results)[0]).mean())

    return _Exposure(data, recovered, 1 - link.unexplained(posterior.prior), at_cap)


def _of_classes(fit: Fit[ClassPosterior], rng: np.random.Generator) -> _Exposure:
    """Measure each item's chance that its likeliest class is right."""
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
        classes = propagate(counts, np.log(prior + 1e-12), start, rates=posterior.rates).classes
        return float(np.mean(classes.argmax(axis=1) == truth))

    return _Exposure(data, posterior.classes.max(axis=1), alone.max(axis=1), at_cap)


def _drawn(chances: Floats, rng: np.random.Generator) -> Ints:
    """Draw one column for each row of chances."""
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


def _summed_up(exposure: _Exposure, measure: str, level: float) -> Audit:
    data = exposure.data
    with_answers = max(float(exposure.with_answers.mean()), 0.0)
    alone = max(float(exposure.features_alone.mean()), 0.0)
    share_compared = len(data.rows) / data.sample.source.n_rows
    all_items = share_compared * with_answers + (1 - share_compared) * alone
    cap = 0 if alone > level else _largest(lambda cap: exposure.at_cap(cap) <= level)
    order = np.lexsort((-data.counts.degrees, -exposure.with_answers.round(4)))
    items = Table(
        row=data.sample.rows[data.rows[order]],
        appearances=data.counts.degrees[order],
        exposure=exposure.with_answers[order],
        features_alone=exposure.features_alone[order],
    )
    return Audit(measure, with_answers, alone, all_items, level, cap, items)


def _largest(is_safe: Callable[[int], bool]) -> int | None:
    """Find the largest safe cap by doubling and bisection. Return None if all are safe."""
    safe, unsafe = 0, 1
    while is_safe(unsafe):
        if unsafe >= _MOST_APPEARANCES:
            return None
        safe, unsafe = unsafe, 2 * unsafe
    while unsafe - safe > 1:
        middle = (safe + unsafe) // 2
        safe, unsafe = (middle, unsafe) if is_safe(middle) else (safe, middle)
    return safe
