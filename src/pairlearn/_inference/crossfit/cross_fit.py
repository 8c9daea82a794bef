"""Models fitted side by side: one for each fold of the items, and one on every answer."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy.special import softmax

from pairlearn._data.answers.pair_counts import PairCounts, effective_size
from pairlearn._inference.crossfit.folds import assign_folds, spanning_hubs
from pairlearn._inference.crossfit.task import Calibration, Task
from pairlearn._losses.base import Loss
from pairlearn._scorers.score import Score
from pairlearn._utils.threads import each
from pairlearn._utils.types import Floats, Ints

_T = TypeVar("_T")
JUDGED = 100_000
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
        self.counts = counts.thinned(JUDGED)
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
        return each(function, *map(reversed, arguments))[::-1]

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
