"""Answers to "are the two alike?"."""

from typing import Self

from numpy.typing import ArrayLike

from pairlearn._data.answers.pairs import Pairs, draw_pairs, read_only
from pairlearn._data.tables.frames import as_column_table
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Seed
from pairlearn._utils.errors import InputError
from pairlearn._utils.forks import fork_safe


class Similarities(Pairs):
    """Answers about whether two rows are of the same class.

    They stand where scikit-learn has `y`: `len(pairs)` is the number of items, and `pairs[rows]`
    keeps the pairs inside those rows, renumbered.

    Parameters
    ----------
    first, second : array-like of int
        Row positions in `X`, one entry a pair. For ids, use `from_frame`.
    same : array-like of bool or float
        1 or True for the same class, 0 or False for different ones, and anything between for a
        share of votes.
    n_items : int
        The number of rows in `X`, with those that are in no pair.
    weight : array-like of float, optional
        A weight of k equals k copies of the answer.
    judge : array-like, optional
        Who gave each answer. The default estimators learn how far to trust each judge.
    targeted : array-like of bool, optional
        True where a model chose the pair, as `suggest` does. A fit learns from all the answers,
        and judges itself on the others.

    Attributes
    ----------
    first, second, same, weight, targeted : ndarray
        One entry an answer. They are read-only.
    judge : ndarray of str, or None
        Each answer's judge.
    n_pairs, n_items : int
        The numbers of answers and of rows.
    reading : str or None
        How a frame or a file was read.

    Examples
    --------
    Rows 0 and 1 are alike, and row 2 differs from row 1.

    >>> from pairlearn import Similarities
    >>> Similarities([0, 1], [1, 2], [True, False], n_items=4)
    Similarities(n_pairs=2, n_items=4, n_compared=3, n_same=1)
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
        """Draw pairs of distinct rows uniformly, and answer them from known classes.

        Parameters
        ----------
        y : array-like
            Each row's class.
        n_pairs : int
            The number of pairs to draw. A pair may recur.
        noise : float, default=0
            The chance that an answer is flipped.
        random_state : int, RandomState or Generator, optional
            The seed.

        Returns
        -------
        Similarities
            The simulated answers.

        Examples
        --------
        >>> from pairlearn import Similarities
        >>> Similarities.simulate(["cat", "dog"], 10, random_state=0)
        Similarities(n_pairs=10, n_items=2, n_compared=2, n_same=0)
        """
        classes = as_column_table(y, "y").filled_text("y").rank("dense").to_numpy()
        noise = checks.number(noise, "noise", 0, 1)
        rng = checks.generator(random_state)
        first, second = draw_pairs(len(classes), n_pairs, rng)
        same = (classes[first] == classes[second]) ^ (rng.random(len(first)) < noise)
        return cls(first, second, same, n_items=len(classes))
