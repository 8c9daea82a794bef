"""Answers to "are the two alike?"."""

from typing import Self

from numpy.typing import ArrayLike

from pairlearn._data.answers.pairs import Pairs, draw_pairs, read_only
from pairlearn._data.tables.frames import as_column_table
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.types import Floats, Seed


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
    targeted : array of bool, optional
        True where a model chose the pair, as `suggest` does. A fit learns from all the answers,
        and judges itself on the others.
    """

    __module__ = "pairlearn"

    _answer_name = "same"
    _alike = True
    _if_all_tie = "there are no classes to learn. Add clear ones."

    def __init__(
        self,
        first: ArrayLike,
        second: ArrayLike,
        same: ArrayLike,
        *,
        n_items: int,
        weight: ArrayLike | None = None,
        judge: ArrayLike | None = None,
        targeted: ArrayLike | None = None,
    ) -> None:
        if same is None:
            raise InputError("same is None. Give 1 or 0 for each pair.")
        super().__init__(
            first, second, same, n_items=n_items, weight=weight, judge=judge, targeted=targeted
        )

    @property
    def same(self) -> Floats:
        """The share of each answer that calls the two items alike."""
        return read_only(self._answer)

    @classmethod
    @fork_safe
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
