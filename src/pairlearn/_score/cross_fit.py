"""Models fitted side by side: one for each fold of the items, and one on every answer.

Splitting items into folds while cutting few pairs.

What cross-fitting needs to know of the question that was asked.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from pairlearn._data.answers.pair_counts import PairCounts, effective_size
from pairlearn._score.bases import Score
from pairlearn._score.design import Design
from pairlearn._score.losses import Loss
from pairlearn._score.same_class import Rates
from pairlearn._utils.threads import map_in_threads
from pairlearn._utils.types import Bools, Floats, Ints


def assign_folds(
    counts: PairCounts, n_folds: int, rng: np.random.Generator, prompts: Sequence[Ints] = ()
) -> Ints:
    """Give each item a fold. Small connected groups stay whole, and larger ones are split.

    The folds get about equal numbers of compared items, and about equal numbers of items.
    Each of `prompts` numbers the items' prompts, as by topic or by question. A prompt's items stay
    together too, unless they would fill more than two folds or half of all, or the prompts are too
    few to fill the folds.
    """
    n = counts.n_items
    n_groups, group = _groups(counts)
    size = np.bincount(group)[group]
    compared = size > 1
    largest_whole = max(compared.sum() // (2 * n_folds), 2 if n >= 2 * n_folds else 1)
    # A unit is a whole group or a single item.
    unit = np.where(size <= largest_whole, group, n_groups + np.arange(n))
    for codes in sorted(prompts, key=lambda codes: -len(np.unique(codes))):  # The coarsest last
        size = np.bincount(codes)[codes]
        whole = (size > 1) & (size <= n * min(2 / n_folds, 0.5))
        joined = np.where(whole, unit.max() + 1 + codes, unit)
        if len(np.unique(joined[compared])) >= n_folds:
            unit, compared = joined, compared | whole
    _, unit, unit_size = np.unique(unit[compared], return_inverse=True, return_counts=True)

    fold = np.empty(n, dtype=np.intp)
    unit_fold = np.empty(len(unit_size), dtype=np.intp)
    order = rng.permutation(len(unit_size))
    load = np.zeros(n_folds, dtype=np.intp)
    for each in np.unique(unit_size)[::-1]:
        units = order[unit_size[order] == each]
        unit_fold[units] = _fill(load, len(units), each)
    fold[compared] = unit_fold[unit]
    rest = rng.permutation(np.flatnonzero(~compared))
    fold[rest] = _fill(load, len(rest), 1)
    return fold


def find_hubs(counts: PairCounts) -> Bools:
    """Find the few items that very many others were set against, or in a small study most."""
    degree = counts.degrees
    usual, n_compared = np.median(degree[degree > 0]), np.count_nonzero(degree)
    many = min(max(30, 15 * usual), max(0.8 * n_compared, 5 * usual))
    return degree >= max(many, len(counts.first) / 50)


def spanning_hubs(counts: PairCounts, fold: Ints) -> Bools:
    """Find the hubs whose partners are in other folds. That of one prompt's replies is not one."""
    cut = (fold[counts.first] != fold[counts.second]).astype(float)
    return find_hubs(counts) & (counts.per_item(cut, cut) > counts.degrees / 4)


def strata(counts: PairCounts) -> Ints:
    """Number the sets of items that could change places: each connected group, less its hubs."""
    n_groups, group = _groups(counts)
    hubs = np.flatnonzero(find_hubs(counts))
    group[hubs] = n_groups + np.arange(len(hubs))
    return group


def count_groups(counts: PairCounts) -> int:
    """Count the sets of compared items that no pair joins."""
    return len(np.unique(_groups(counts)[1][counts.first]))


def _groups(counts: PairCounts) -> tuple[int, Ints]:
    links = counts.as_matrix(np.ones(len(counts.first)))
    return connected_components(links, directed=False)


def _fill(load: Ints, n_units: int, size: int) -> Ints:
    """Put each of some equal units into the lightest fold, and update `load`."""
    n_folds = len(load)
    depth = min(n_units, n_units // n_folds + int(np.ptp(load)) // size + 2)
    loads_met = load + size * np.arange(depth)[:, None]
    folds = np.argsort(loads_met, axis=None, kind="stable")[:n_units] % n_folds
    load += size * np.bincount(folds, minlength=n_folds)
    return folds


_NO_SIZE = 1e-2


@dataclass(frozen=True)
class Calibration:
    """The blend of some held-out scores that best predicts the answers."""

    factors: Floats
    loss: float
    rates: Rates = Rates()  # noqa: RUF009 (a named tuple is immutable)
    """For similarities, how often the judges say "same"."""


class Task(Protocol):
    @property
    def convex(self) -> bool:
        """Whether every start leads to the same minimum."""

    @property
    def n_outputs(self) -> int: ...

    @property
    def flip(self) -> float:
        """The chance that an answer was turned round on purpose."""

    def loss(self, counts: PairCounts, calibration: Calibration) -> Loss:
        """Return the loss to train on, given what held-out answers have shown so far."""

    def start(
        self, design: Design, counts: PairCounts, penalty: float, hint: Floats | None, seed: int
    ) -> Floats:
        """Return coefficients to start from. `hint` is an earlier model of the same answers."""

    def outdoes_starts(
        self, design: Design, scores: Floats, seen: PairCounts, unseen: PairCounts
    ) -> bool:
        """Whether these scores predict `unseen` as well as the design's own start from `seen`."""

    def imitation(self, scores: Floats, weights: Bools | Floats) -> Loss | None:
        """Return a loss that leads towards these scores, if the task's own can get stuck."""

    def alignment(self, scores: Floats, reference: Floats) -> Floats:
        """Return the matrix that puts the outputs of `scores` in the order of `reference`."""

    def centre(self, scores: Floats) -> Floats:
        """Remove any offset that the answers can't fix."""

    def calibrate(
        self,
        counts: PairCounts,
        held_out: Sequence[Floats],
        near: Calibration | None = None,
        evenness: float = 0.0,
    ) -> Calibration:
        """Blend the scores. `near` is a calibration of similar ones, to start the search from.

        The loss includes `evenness` times the `concentration` of the scores' spreads.
        """


def concentration(sizes: Floats) -> tuple[float, Floats]:
    """Return the sum of the squared shares of some sizes, and its gradient."""
    total = sizes.sum() + _NO_SIZE
    # Sizes that are all next to nothing count as even.
    shares = (sizes + _NO_SIZE / len(sizes)) / total
    value = float(shares @ shares)
    return value, 2 * (shares - value) / total


_T = TypeVar("_T")
MAX_VALIDATION_PAIRS = 100_000
"""So many pairs are enough to weigh one score against another."""
_ABUNDANT = {2: 120_000, 3: 50_000}
"""The effective size past which fewer folds do, since the pairs left out cost little."""
_SMALL_ANSWERS, _SMALL_ROWS = (10_000, 20_000), (50_000, 100_000)
"""Averaging over choices fades out between these effective numbers of answers, where luck matters
little, and between these numbers of rows, which all have to be scored."""
_LUCK = 0.1
"""The slack is this times the root of the answers, since luck in a sum of losses grows so."""
_FOLDS, _FACTS_A_COLUMN, _FEWEST_FOR_A_CURVE = 5, 100, 45


def count_folds(counts: PairCounts, width: int, thrift: float = 1.0) -> int:
    facts = thrift * effective_size(len(counts.first), counts.n_items)
    enough = (k for k, least in _ABUNDANT.items() if facts >= max(least, _FACTS_A_COLUMN * width))
    return next(enough, _FOLDS)


def smaller_fractions(n_pairs: int, most: float = np.inf) -> list[float]:
    """Return the fractions of the pairs for a learning curve. Neither is over `most` pairs."""
    fraction = min(1 / 3, most / n_pairs)
    return [fraction / 3, fraction] if n_pairs >= _FEWEST_FOR_A_CURVE else []


class CrossFit:
    """The answers that each fold model may see. A fold model sees no pair that touches its items.

    The final model sees every pair, and is the one that predicts. The others judge, and on
    small data their trees join its own.
    """

    def __init__(
        self,
        task: Task,
        counts: PairCounts,
        rng: np.random.Generator,
        n_folds: int,
        n_rows: int = 0,
        prompts: Sequence[Ints] = (),
    ) -> None:
        """`n_rows` is how many rows the fit will go on to score. `prompts` stay in one fold."""
        self.task, self.rng, self.n_rows = task, rng, n_rows
        self.counts = counts.thinned(MAX_VALIDATION_PAIRS)
        """The answers that judge the held-out scores."""
        fold = np.full(counts.n_items, -1)
        if n_folds:
            fold = assign_folds(counts, n_folds, rng, prompts)
        # Holding such a hub out would leave its fold model next to no pair.
        fold[spanning_hubs(counts, fold)] = -1
        self.left_out = fold >= 0
        """The items that some fold model never sees."""
        self.seen = [fold != k for k in range(n_folds + 1)]
        self.training = [*(counts.within(items) for items in self.seen[:-1]), counts]
        small = np.interp(self.n_answers, _SMALL_ANSWERS, (1, 0))
        small *= np.interp(n_rows, _SMALL_ROWS, (1, 0))
        self.slack = float(_LUCK * np.sqrt(self.n_answers) * small) if n_folds else 0.0
        """In nats: held-out losses this close may be in another order with other folds."""

    @property
    def n_answers(self) -> float:
        """The effective number of answers that the last model sees, allowing for flips."""
        return float(self.training[-1].weight.sum() * (1 - 2 * self.task.flip) ** 2)

    def with_less(self, fraction: float) -> "CrossFit":
        """Return the fold models alone, each with a fraction of its answers."""
        n_pairs, n_items = len(self.training[-1].first), self.counts.n_items
        n_unflipped = n_pairs * (1 - 2 * self.task.flip) ** 2
        # Fewer answers repeat each other less, so each is more evidence.
        factor = (
            effective_size(fraction * n_unflipped, n_items)
            / effective_size(n_unflipped, n_items)
            / fraction
        )
        less = copy(self)
        less.rng, less.seen, less.slack = np.random.default_rng(0), self.seen[:-1], 0.0
        parts = (counts.where(counts.drawn(fraction)) for counts in self.training[:-1])
        less.training = [part.scaled(factor) for part in parts]
        return less

    @staticmethod
    def run(function: Callable[..., _T], *arguments: Sequence[Any]) -> list[_T]:
        """Call the function for each model. The final one has most to do, so it starts first."""
        return map_in_threads(function, *map(reversed, arguments))[::-1]

    def has_plenty(self, width: int) -> bool:
        """Return whether the answers are so many that no linear model this wide can overfit."""
        return count_folds(self.training[-1], 5 * width) < _FOLDS

    def weigh(self, losses: Sequence[float]) -> Floats:
        """Return a weight for each setting, by its held-out loss. With no slack, the best has all.

        Unlike the best setting, an average does not jump when luck reverses a near tie.
        """
        if not self.slack:
            return np.eye(len(losses))[np.argmin(losses)]
        return softmax(np.array(losses) / -self.slack)

    def losses(self, calibration: Calibration) -> list[Loss]:
        return [self.task.loss(counts, calibration) for counts in self.training]

    def held_out(self, fold_scores: Sequence[Floats]) -> Floats:
        """Give each item its score from the model that saw none of its answers, if any."""
        scores = self.task.centre(fold_scores[-1]).copy()
        for own, seen in zip(fold_scores[:-1], self.seen, strict=False):
            scores[~seen] = self.task.centre(own)[~seen]
        return scores

    def alignments(
        self, fold_scores: Sequence[Floats], earlier: "Candidate | None"
    ) -> list[Floats]:
        """Return the matrices that make all fold models number their outputs as `earlier` does."""
        reference = fold_scores[-1]
        if earlier:
            reference = reference @ self.task.alignment(reference, earlier.fold_scores[-1])
        return [self.task.alignment(scores, reference) for scores in fold_scores]

    def calibrate(self, fold_scores: Sequence[Floats], near: Calibration | None) -> Calibration:
        return self.task.calibrate(self.counts, [self.held_out(fold_scores)], near)


@dataclass(frozen=True)
class Candidate:
    """One kind of model, at the settings that did best on held-out answers."""

    fold_scores: list[Floats]
    """Each fold model's scores for the compared items."""
    calibration: Calibration
    score: Score
    """The final model, for any rows."""
    converged: bool
    again: Callable[[CrossFit], "Candidate"] | None = None
    """Fits the same kind of model, quickly, to what `CrossFit.with_less` returns."""
    rounds: int = 0
    penalty: float = 0.0
    coefficients: Sequence[Floats] = ()
    """If it is linear in a design: those of each fold model, and of the final one."""
    centres: Sequence[Floats | float] = ()
    """What the penalty pulls each of those towards."""
    teaches: bool = False
    """Whether it owes its classes to the rows' own clusters. Later models may then lean on it."""
    odds: float = 0.0
    """If it models the features too: the factor that makes its scores its own log-odds."""

    def refitted(self, less: CrossFit) -> "Candidate":
        assert self.again is not None
        return self.again(less)
