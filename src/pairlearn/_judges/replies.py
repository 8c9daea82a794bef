"""What each judge said, as the models of judges take it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._utils.types import Bools, Floats, Ints

ORDERED = 0.9
"""With this share of the wins on one side, the answers were sorted after they were given."""


@dataclass(frozen=True)
class Replies:
    """Each array has an entry for an answer, or for one judge's answers about one pair."""

    names: NDArray[np.object_]
    judge: Ints
    said: Floats
    """The weight of yes ("first", or "same"), and that of no."""
    sided: bool
    """Whether they are comparisons."""
    balance: Floats
    """For each judge, the weight of yes less that of no, and of the two together, without ties."""

    @classmethod
    def of(
        cls,
        names: NDArray[np.object_],
        judge: Ints,
        outcome: Floats,
        weight: Floats,
        sided: bool = True,
    ) -> "Replies":
        signs = weight * np.sign(outcome - 0.5)
        balance = np.array([np.bincount(judge, each) for each in (signs, np.abs(signs))], float)
        return cls(names, judge, weight * np.stack([outcome, 1 - outcome]), sided, balance)

    @cached_property
    def weight(self) -> Floats:
        return self.said.sum(axis=0)

    @cached_property
    def n_answers(self) -> Floats:
        return self.per_judge(self.weight)

    def per_judge(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.judge, values, len(self.names)), float)

    @property
    def is_sorted(self) -> bool:
        return bool(_on_one_side(*self.balance.sum(axis=1)))

    def sideless(self, leads: Floats) -> Bools:
        """Find the judges whose winners were put on one side, so that their sides say nothing.

        A judge who always picks one side is told from them by the first items' `leads`.
        """
        if not self.sided or self.is_sorted:
            return np.full(len(self.names), self.sided)
        total, square, n = (self.per_judge(leads**power) for power in (1, 2, 0))
        return _on_one_side(*self.balance) & (total**2 > np.maximum(9, 0.2 * n) * square)


def _on_one_side(lead: Floats, total: Floats) -> Bools:
    return np.abs(lead) >= (2 * ORDERED - 1) * total


def numbered(judges: NDArray[Any] | None, n_answers: int) -> tuple[NDArray[np.object_], Ints]:
    """Return the judges' names in order, and each answer's place among them. No name is ""."""
    text = pl.Series([None] if judges is None else judges.tolist(), dtype=pl.String).fill_null("")
    names = text.unique().sort()
    places = text.replace_strict(names, np.arange(len(names))).to_numpy()
    return names.to_numpy().astype(object), np.broadcast_to(places, n_answers)
