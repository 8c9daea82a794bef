"""Answers to "are the two alike?"."""

from typing import Any, Self

from numpy.typing import ArrayLike

from pairlearn._data import checks, layouts
from pairlearn._data.answers import read_only
from pairlearn._data.ids import Ids
from pairlearn._data.pairs import Pairs, draw_pairs
from pairlearn._data.table import as_column_table, as_table
from pairlearn._errors import InputError, PairsError
from pairlearn._types import Floats, Seed


class Similarities(Pairs):
    """Answers about whether two rows are of the same class.

    Parameters
    ----------
    first, second : array of int
        Row positions in `X`, one entry a pair.
    same : array of bool or float
        1 or True for the same class, 0 or False for different ones, and anything between for a
        share of votes.
    n_items : int
        The number of rows in `X`, with those that are in no pair.
    weight : array of float, optional
        A weight of k equals k copies of the answer.
    judge : array, optional
        Who gave each answer. The default estimators learn how far to trust each judge.
    """

    _answer_name = "same"

    def __init__(
        self,
        first: ArrayLike,
        second: ArrayLike,
        same: ArrayLike,
        *,
        n_items: int,
        weight: ArrayLike | None = None,
        judge: ArrayLike | None = None,
    ) -> None:
        if same is None:
            raise InputError("same is None. Give 1 or 0 for each pair.")
        super().__init__(first, second, same, n_items=n_items, weight=weight, judge=judge)

    @property
    def same(self) -> Floats:
        """The share of each answer that calls the two items alike."""
        return read_only(self._answer)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        ids: Any,
        *,
        first: str | None = None,
        second: str | None = None,
        same: str | None = None,
        weight: str | None = None,
        judge: str | None = None,
    ) -> Self:
        """Read a data frame of answers that names items by id.

        Its columns are `first, second, same`, where `same` is 1/0, yes/no, true/false or a share.
        `weight` and `judge` are optional. Keywords give other names for these columns. `ids` has
        one id for each row of `X`.
        """
        names = {"first": first, "second": second, "same": same, "weight": weight, "judge": judge}
        items = Ids.of(ids)
        read = layouts.read_similarities(as_table(frame, "frame"), items, names)
        return cls(*read.answers, n_items=len(items), weight=read.weight, judge=read.judge)

    @classmethod
    def simulate(
        cls, y: ArrayLike, n_pairs: int, *, noise: float = 0.0, random_state: Seed = None
    ) -> Self:
        """Draw pairs of distinct rows uniformly, and answer them from the classes `y`.

        `noise` is the chance that an answer is flipped.
        """
        classes = as_column_table(y, "y").filled_text("y").rank("dense").to_numpy()
        noise = checks.number(noise, "noise", 0, 1)
        rng = checks.generator(random_state)
        first, second = draw_pairs(len(classes), n_pairs, rng)
        same = (classes[first] == classes[second]) ^ (rng.random(len(first)) < noise)
        return cls(first, second, same, n_items=len(classes))

    def _refuse_unlearnable(self) -> None:
        self._refuse_empty()
        if not self._weight[self._answer != 0.5].any():
            raise PairsError(
                "Every answer is a tie, so there are no classes to learn. Add clear ones."
            )
