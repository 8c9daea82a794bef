"""What cross-fitting needs to know of the question that was asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._losses.base import Loss
from pairlearn._losses.same_class import Rates
from pairlearn._scorers.design import Design
from pairlearn._utils.types import Bools, Floats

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
