"""Cross-fitting: one model for each fold of the items, and a final one on every answer.

A fold model sees no pair that touches its fold's items. So each item gets a held-out score that
owes nothing to its own answers, and those scores choose every setting.

A `Task` says what the answers mean, and supplies `Learner`s. Each learner is given a `Search`,
fits all the models of its `CrossFit`, and returns a `Candidate` for the blend.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
from scipy.special import softmax

from pairlearn._data.answers.pair_counts import PairCounts, effective_size
from pairlearn._score.bases import Score
from pairlearn._score.design import Design, Designs
from pairlearn._score.losses import Loss
from pairlearn._score.same_class import Rates
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.threads import BUDGET, in_this_thread, map_in_threads

if TYPE_CHECKING:
    from pairlearn._score.blend import Weights
    from pairlearn._score.network import Shape

MAX_VALIDATION_PAIRS = 100_000
"""So many pairs are enough to weigh one score against another."""
N_FOLDS = 5
_FEWER_FOLDS = {2: 120_000, 3: 50_000}
"""The effective size past which fewer folds do, since the pairs left out cost little."""

_T = TypeVar("_T")


@dataclass(frozen=True)
class Calibration:
    """The factors on some held-out scores whose sum best predicts the answers."""

    factors: Floats
    loss: float
    rates: Rates = Rates()  # noqa: RUF009 (a named tuple is immutable)
    """For similarities, how often the judges say "same"."""


class Task(Protocol):
    """What the answers say about the scores: which item is larger, or which are alike."""

    @property
    def convex(self) -> bool:
        """Whether every start leads to the same minimum."""

    @property
    def n_outputs(self) -> int: ...

    @property
    def flip(self) -> float:
        """The chance that an answer was turned round on purpose."""

    def learners(self, model: str) -> Sequence["Learner"]:
        """Return the learners that a value of `model` stands for, in the order of fitting."""

    def loss(self, counts: PairCounts, calibration: Calibration) -> Loss:
        """Return the loss to train on, given what held-out answers have shown so far."""

    def start(
        self, design: Design, counts: PairCounts, penalty: float, hint: Floats | None, seed: int
    ) -> Floats:
        """Return coefficients to start from. `hint` is an earlier model's scores."""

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
        """Fit a factor to each score, starting from `near`, which suits similar scores.

        The loss includes `evenness` times the `concentration` of the scores' spreads.
        """

    def weigh(
        self, search: "Search", min_gains: dict[str, float], as_given: PairCounts
    ) -> "Weights":
        """Return the blend's weights for the candidates that `min_gains` names.

        `as_given` has the answers before any judge was weighed.
        """


@dataclass(frozen=True)
class Candidate:
    """One kind of model, at the settings that did best on held-out answers."""

    fold_scores: list[Floats]
    """Each fold model's scores for the compared items, and then the final model's."""
    calibration: Calibration
    score: Score
    """The final model, for any rows."""
    converged: bool = True
    refit: Callable[["CrossFit"], "Candidate"] | None = None
    """Fits the same kind of model, quickly, to what `CrossFit.with_less` returns."""
    rounds: int = 0
    penalty: float = 0.0
    coefficients: Sequence[Floats] = ()
    """If it is linear in a design: those of each fold model, and of the final one."""
    centres: Sequence[Floats | float] = ()
    """What the penalty pulls each of those towards."""
    from_clusters: bool = False
    """Whether it owes its classes to the rows' own clusters, so that it may teach later models."""
    to_log_odds: float = 0.0
    """If it models the features too: the factor that makes its scores its own log-odds."""

    @property
    def loss(self) -> float:
        return self.calibration.loss

    def refitted(self, less: "CrossFit") -> "Candidate":
        assert self.refit is not None
        return self.refit(less)


@dataclass(frozen=True)
class Search:
    """What a learner is given: the rows, the answers, and what the user has fixed."""

    designs: Designs
    cross: "CrossFit"
    earlier: dict[str, Candidate] = field(default_factory=dict)
    """What the learners before it found, by their names."""
    penalty: float | None = None
    network: "Shape | None" = None
    report: Callable[[float], None] = lambda done: None
    """Takes the share of the learner's work that is done."""

    @property
    def guide(self) -> Candidate | None:
        """The best model so far, from which the next one starts."""
        return min(self.earlier.values(), key=lambda candidate: candidate.loss, default=None)

    @property
    def hints(self) -> Sequence[Floats | None]:
        """The guide's scores, for each model of the cross-fit."""
        return self.guide.fold_scores if self.guide else [None] * len(self.cross.training)


def count_folds(
    counts: PairCounts, width: int, cost: float = 1.0, facts_a_column: int = 100
) -> int:
    """Return the number of folds for a model with so many columns.

    Fewer folds do only where each column has so many facts that the model can't overfit. A
    learner with a higher `cost` takes fewer folds that many times sooner.
    """
    facts = cost * effective_size(len(counts.first), counts.n_items)
    for n_folds, least in _FEWER_FOLDS.items():
        if facts >= max(least, facts_a_column * width):
            return n_folds
    return N_FOLDS


@dataclass(frozen=True)
class Learner:
    """A kind of model that the blend may hold."""

    name: str
    """Its key in `summary_["parts"]`."""
    title: str
    """For the progress bar."""
    fit: Callable[[Search], Candidate | None]
    """Returns None where this kind of model does not apply."""
    min_gain: float = 0.5
    """What it must add to the blend, in nats, to stay in it. At infinity it only starts others."""
    n_folds: Callable[[PairCounts, int], int] = count_folds
    """Takes the answers and the number of columns, where the user gave no number of folds."""


@dataclass(eq=False)
class CrossFit:
    """The answers that each model may see: the fold models first, and the final one last."""

    task: Task
    answers: PairCounts
    rng: np.random.Generator
    n_folds: int
    n_rows: int = 0
    """How many rows the fit will go on to score."""
    prompts: Sequence[Ints] = ()
    """As `assign_folds` takes them."""
    luck: float = 0.1
    """Luck in a sum of n losses grows as √n. This many times √n is the averaging temperature."""
    fading_answers: tuple[int, int] = (10_000, 20_000)
    """Averaging fades out between these effective numbers of answers, where luck matters little."""
    fading_rows: tuple[int, int] = (50_000, 100_000)
    """And between these numbers of rows, which all have to be scored."""

    def __post_init__(self) -> None:
        self.validation = self.answers.thinned(MAX_VALIDATION_PAIRS)
        """The answers that judge the held-out scores."""
        fold = np.full(self.answers.n_items, -1)
        if self.n_folds:
            fold = assign_folds(self.answers, self.n_folds, self.rng, self.prompts)
        # Holding such a hub out would leave its fold model next to no pair.
        fold[_spanning_hubs(self.answers, fold)] = -1
        self.left_out = fold >= 0
        """The items that some fold model never sees."""
        self.seen = [fold != k for k in range(self.n_folds + 1)]
        self.training = [*map(self.answers.within, self.seen[:-1]), self.answers]
        fading = np.interp(self.n_answers, self.fading_answers, (1, 0))
        fading *= np.interp(self.n_rows, self.fading_rows, (1, 0))
        temperature = float(self.luck * np.sqrt(self.n_answers) * fading)
        self.averaging_temperature = temperature if self.n_folds else 0.0
        """In nats: held-out losses this close may be in another order with other folds."""

    @property
    def n_answers(self) -> float:
        """The effective number of answers that the last model sees, allowing for flips."""
        return float(self.training[-1].weight.sum() * (1 - 2 * self.task.flip) ** 2)

    def with_less(self, fraction: float) -> "CrossFit":
        """Return the fold models alone, each with a fraction of its answers."""
        n_items, n_pairs = self.answers.n_items, len(self.answers.first)
        n_unflipped = n_pairs * (1 - 2 * self.task.flip) ** 2
        # Fewer answers repeat each other less, so each is more evidence.
        factor = (
            effective_size(fraction * n_unflipped, n_items)
            / effective_size(n_unflipped, n_items)
            / fraction
        )
        less = copy(self)
        less.rng, less.seen = np.random.default_rng(0), self.seen[:-1]
        less.averaging_temperature = 0.0
        parts = (counts.where(counts.drawn(fraction)) for counts in self.training[:-1])
        less.training = [part.scaled(factor) for part in parts]
        return less

    def run(self, function: Callable[..., _T], *arguments: Sequence[Any]) -> list[_T]:
        """Call the function for each model. The final one has most to do, so it starts first."""
        with threads_for(self.answers, self.task.n_outputs):
            return map_in_threads(function, *map(reversed, arguments))[::-1]

    def seeds(self) -> list[int]:
        """Draw a seed for each model, so that the order of the threads does not matter."""
        return self.rng.integers(2**31, size=len(self.training)).tolist()

    def losses(self, calibration: Calibration) -> list[Loss]:
        """Return the loss that each model trains on."""
        return [self.task.loss(counts, calibration) for counts in self.training]

    def held_out(self, fold_scores: Sequence[Floats]) -> Floats:
        """Give each item its score from the model that saw none of its answers, if any."""
        held_out = self.task.centre(fold_scores[-1]).copy()
        for scores, seen in zip(fold_scores[:-1], self.seen, strict=False):
            held_out[~seen] = self.task.centre(scores)[~seen]
        return held_out

    def calibrate(
        self, fold_scores: Sequence[Floats], near: Calibration | None = None
    ) -> Calibration:
        """Find the factor on the models' held-out scores, and their loss."""
        return self.task.calibrate(self.validation, [self.held_out(fold_scores)], near)

    def averaging_weights(self, losses: Sequence[float]) -> Floats:
        """Return a weight for each setting, by its held-out loss. At 0 degrees the best has all.

        Unlike the best setting, an average does not jump when luck reverses a near tie.
        """
        if not self.averaging_temperature:
            return np.eye(len(losses))[np.argmin(losses)]
        return softmax(np.array(losses) / -self.averaging_temperature)

    def aligned(
        self,
        weights: Sequence[Floats],
        scores_of: Callable[[Floats], Floats],
        guide: Candidate | None = None,
    ) -> list[Floats]:
        """Reorder each model's columns of weights, so that all number their outputs alike."""
        if self.task.convex:
            return list(weights)
        fold_scores = list(map(scores_of, weights))
        reference = fold_scores[-1]
        if guide:
            reference = reference @ self.task.alignment(reference, guide.fold_scores[-1])
        orders = [self.task.alignment(scores, reference) for scores in fold_scores]
        return list(map(np.matmul, weights, orders))


def threads_for(
    counts: PairCounts, n_outputs: int, least: int = 3_000
) -> AbstractContextManager[int]:
    """Keep to one thread for fewer pairs and items than `least`. More would wait for each other."""
    size = (len(counts.first) + counts.n_items) * max(n_outputs / 8, 1)
    return in_this_thread(BUDGET, BUDGET.get() if size >= least else 1)


def concentration(sizes: Floats, floor: float = 1e-2) -> tuple[float, Floats]:
    """Return the sum of the squared shares of some sizes, and its gradient.

    Sizes that are all well under `floor` count as even.
    """
    total = sizes.sum() + floor
    shares = (sizes + floor / len(sizes)) / total
    value = float(shares @ shares)
    return value, 2 * (shares - value) / total


def has_stalled(losses: list[float], patience: int, fraction: float) -> bool:
    """Return whether the last few checks gained under half a nat plus this fraction of the loss."""
    return min(losses[:-patience], default=np.inf) < min(losses) * (1 + fraction) + 0.5


def smaller_fractions(n_pairs: int, most: float = np.inf, fewest: int = 45) -> list[float]:
    """Return the fractions of the pairs for a learning curve: a ninth and a third.

    Neither is over `most` pairs. With under `fewest` pairs, a ninth could fit nothing.
    """
    fraction = min(1 / 3, most / n_pairs)
    return [fraction / 3, fraction] if n_pairs >= fewest else []


def assign_folds(
    counts: PairCounts, n_folds: int, rng: np.random.Generator, prompts: Sequence[Ints] = ()
) -> Ints:
    """Give each item a fold, and cut few pairs: small connected components stay whole.

    The folds get about equal numbers of compared items, and about equal numbers of items.
    Each of `prompts` numbers the items' prompts, as by topic or by question. A prompt's items stay
    together too, unless they would fill more than two folds or half of all, or the prompts are too
    few to fill the folds.
    """
    units, placed = _units(counts, n_folds, prompts)
    _, unit, unit_sizes = np.unique(units[placed], return_inverse=True, return_counts=True)
    fold = np.empty(counts.n_items, dtype=np.intp)
    unit_fold = np.empty(len(unit_sizes), dtype=np.intp)
    order = rng.permutation(len(unit_sizes))
    load = np.zeros(n_folds, dtype=np.intp)
    for size in np.unique(unit_sizes)[::-1]:
        of_size = order[unit_sizes[order] == size]
        unit_fold[of_size] = _fill(load, len(of_size), size)
    fold[placed] = unit_fold[unit]
    rest = rng.permutation(np.flatnonzero(~placed))
    fold[rest] = _fill(load, len(rest), 1)
    return fold


def _units(counts: PairCounts, n_folds: int, prompts: Sequence[Ints]) -> tuple[Ints, Bools]:
    """Number the sets of items that stay together, and mark those in a pair or a whole prompt."""
    n, component = counts.n_items, counts.components
    size = np.bincount(component)[component]
    placed = size > 1
    largest_whole = max(placed.sum() // (2 * n_folds), 2 if n >= 2 * n_folds else 1)
    units = np.where(size <= largest_whole, component, component.max() + 1 + np.arange(n))
    for codes in sorted(prompts, key=lambda codes: -len(np.unique(codes))):  # The coarsest last
        prompt_size = np.bincount(codes)[codes]
        whole = (prompt_size > 1) & (prompt_size <= n * min(2 / n_folds, 0.5))
        joined = np.where(whole, units.max() + 1 + codes, units)
        if len(np.unique(joined[placed])) >= n_folds:
            units, placed = joined, placed | whole
    return units, placed


def _fill(load: Ints, n_units: int, size: int) -> Ints:
    """Put each of some equal units into the lightest fold, and update `load`."""
    n_folds = len(load)
    depth = min(n_units, n_units // n_folds + int(np.ptp(load)) // size + 2)
    loads_met = load + size * np.arange(depth)[:, None]
    folds = np.argsort(loads_met, axis=None, kind="stable")[:n_units] % n_folds
    load += size * np.bincount(folds, minlength=n_folds)
    return folds


def find_hubs(counts: PairCounts) -> Bools:
    """Find the few items that very many others were set against, or in a small study most."""
    degree = counts.degrees
    usual, n_compared = np.median(degree[degree > 0]), np.count_nonzero(degree)
    many = min(max(30, 15 * usual), max(0.8 * n_compared, 5 * usual))
    return degree >= max(many, len(counts.first) / 50)


def _spanning_hubs(counts: PairCounts, fold: Ints) -> Bools:
    """Find the hubs whose partners are in other folds. That of one prompt's replies is not one."""
    cut = (fold[counts.first] != fold[counts.second]).astype(float)
    return find_hubs(counts) & (counts.per_item(cut, cut) > counts.degrees / 4)


def strata(counts: PairCounts) -> Ints:
    """Number the sets of items that could change places: each component, less its hubs."""
    stratum, hubs = counts.components.copy(), np.flatnonzero(find_hubs(counts))
    stratum[hubs] = stratum.max() + 1 + np.arange(len(hubs))
    return stratum


def count_components(counts: PairCounts) -> int:
    """Count the connected components of the compared items."""
    return len(np.unique(counts.components[counts.degrees > 0]))
