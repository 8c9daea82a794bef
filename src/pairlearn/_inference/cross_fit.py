"""Models fitted side by side: one for each fold of the items, and one on every answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pairlearn._data.tally import Tally
from pairlearn._inference.folds import assign_folds, find_hubs
from pairlearn._inference.task import Calibration, Map, Task
from pairlearn._losses.base import Loss
from pairlearn._scorers.score import Score
from pairlearn._types import Floats

N_FOLDS = 5


class CrossFit:
    """The answers that each member may see. A fold's member sees no pair that touches its items.

    The last member sees every pair, and is the one that predicts. The others only judge.
    """

    def __init__(self, task: Task, tally: Tally, rng: np.random.Generator, run: Map) -> None:
        self.task, self.tally, self.rng, self.run = task, tally, rng, run
        fold = assign_folds(tally, N_FOLDS, rng)
        # Holding a hub out would leave its fold's member next to no pair.
        fold[find_hubs(tally)] = -1
        self.seen = [fold != member for member in range(N_FOLDS + 1)]
        self.training = [tally.within(items) for items in self.seen]

    def losses(self, calibration: Calibration) -> list[Loss]:
        return [self.task.loss(tally, calibration) for tally in self.training]

    def held_out(self, members: Sequence[Floats]) -> Floats:
        """Give each item its score from the member that saw none of its answers, if any."""
        scores = self.task.centre(members[-1]).copy()
        for own, seen in zip(members[:-1], self.seen, strict=False):
            scores[~seen] = self.task.centre(own)[~seen]
        return scores

    def calibrate(self, members: Sequence[Floats], near: Calibration | None) -> Calibration:
        return self.task.calibrate(self.tally, [self.held_out(members)], near)


@dataclass(frozen=True)
class Candidate:
    """One kind of model, at the setting that did best on held-out answers."""

    kind: str
    members: list[Floats]
    """Each member's scores for the compared items."""
    calibration: Calibration
    score: Score
    """The last member, for any rows."""
    converged: bool
    rounds: int = 0
