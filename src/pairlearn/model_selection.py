"""Cross-validation for pairs."""

from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.model_selection import BaseCrossValidator

from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.encoders.prompts import find_prompts
from pairlearn._data.tables.frames import as_table
from pairlearn._score.cross_fit import assign_folds
from pairlearn._utils import checks
from pairlearn._utils.arrays import Ints, Seed
from pairlearn._utils.errors import InputError
from pairlearn._utils.forks import fork_safe

__all__ = ["PairKFold"]


class PairKFold(BaseCrossValidator):
    """Split the items into folds, keeping small connected components of them whole.

    A pair counts only where both of its items are on the same side of a split. If items are each
    in one pair, five plain folds test a fifth of the pairs, and these test all of them. Where
    `X` is a frame of prompts and replies, the replies to one prompt stay together too.

    Parameters
    ----------
    n_splits : int
        The number of folds, 2 or more.
    random_state : int, RandomState, Generator or None
        Items are always shuffled. By default, every call gives the same folds.

    Attributes
    ----------
    n_splits, random_state
        As they were given.

    Examples
    --------
    >>> from pairlearn import Comparisons
    >>> from pairlearn.model_selection import PairKFold
    >>> pairs = Comparisons([0, 2, 4, 6], [1, 3, 5, 7], n_items=8)
    >>> [pairs[test].n_pairs for train, test in PairKFold(2).split(None, pairs)]
    [2, 2]
    """

    def __init__(self, n_splits: int = 5, *, random_state: Seed = 0) -> None:
        self.n_splits = checks.whole_number(n_splits, "n_splits", 2)
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X, y, groups : optional
            Not used. scikit-learn passes them.

        Returns
        -------
        int
        """
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield the training rows and the test rows of each split.

        Parameters
        ----------
        X : data frame, array or None
            A row for each item that the pairs number.
        y : Comparisons or Similarities
            The pairs.
        groups : None
            The pairs decide which rows stay together, so anything else is refused.

        Yields
        ------
        train, test : ndarray of int
            Row positions, with which to index both `X` and the pairs.
        """
        if not isinstance(y, Pairs):
            raise InputError("PairKFold needs the pairs as y: call split(X, pairs).")
        if groups is not None:
            raise InputError("PairKFold makes its own groups. For yours, use GroupKFold.")
        if X is not None:
            n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
            if n_rows != len(y):
                raise InputError(
                    f"X has {n_rows:,} rows, but the pairs are about {len(y):,} items."
                )
        if self.n_splits > len(y):
            raise InputError(f"{len(y)} items can't fill {self.n_splits} folds. Lower n_splits.")
        rng = checks.generator(self.random_state)
        prompts = _prompts(X, y) if _has_text(X) and not y._alike else ()
        fold = assign_folds(y._counts(), self.n_splits, rng, prompts)
        for k in range(self.n_splits):
            yield np.flatnonzero(fold != k), np.flatnonzero(fold == k)


def _has_text(X: Any) -> bool:
    if hasattr(X, "_source_table"):  # From `read_items`
        return True
    frame = nw.from_native(X, pass_through=True)
    return isinstance(frame, nw.DataFrame) and nw.String in frame.schema.values()


@fork_safe
def _prompts(X: Any, pairs: Pairs) -> tuple[Ints, ...]:
    """Return each row's prompt, for any column of them."""
    if not hasattr(X, "_source_table"):
        # A Pipeline's frame may also have columns that only its own steps can read.
        X = nw.from_native(X).select(nw.selectors.by_dtype(nw.String, nw.Categorical)).to_native()
    return find_prompts(as_table(X, "X"), pairs.first, pairs.second).codes
