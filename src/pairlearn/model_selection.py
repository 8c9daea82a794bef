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
from pairlearn._utils.errors import InputError
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.types import Ints, Seed

__all__ = ["PairKFold"]


class PairKFold(BaseCrossValidator):
    """Split the items into folds, keeping small connected groups of them whole.

    A pair counts only where both of its items are on the same side of a split. If items are each
    in one pair, five plain folds test a fifth of the pairs, and these test all of them. Where
    `X` is a frame of prompts and replies, the replies to one prompt stay together too.

    Parameters
    ----------
    n_splits : int
    random_state : int, RandomState, Generator or None
        Items are always shuffled. By default, every call gives the same folds.
    """

    def __init__(self, n_splits: int = 5, *, random_state: Seed = 0) -> None:
        self.n_splits = checks.whole_number(n_splits, "n_splits", 2)
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield the training rows and the test rows of each split. `y` is the pairs."""
        if not isinstance(y, Pairs):
            raise InputError("PairKFold needs the pairs as y: call split(X, pairs).")
        if groups is not None:
            raise InputError("PairKFold makes its own groups. For yours, use GroupKFold.")
        if X is not None and (n_rows := X.shape[0] if hasattr(X, "shape") else len(X)) != len(y):
            raise InputError(f"X has {n_rows:,} rows, but the pairs are about {len(y):,} items.")
        if self.n_splits > len(y):
            raise InputError(f"{len(y)} items can't fill {self.n_splits} folds. Lower n_splits.")
        rng = checks.generator(self.random_state)
        prompts = _prompts(X, y) if _has_text(X) and not y._alike else ()
        fold = assign_folds(y._counts(), self.n_splits, rng, prompts)
        for k in range(self.n_splits):
            yield np.flatnonzero(fold != k), np.flatnonzero(fold == k)


def _has_text(X: Any) -> bool:
    frame = nw.from_native(X, pass_through=True)
    return isinstance(frame, nw.DataFrame) and nw.String in frame.schema.values()


@fork_safe
def _prompts(X: Any, pairs: Pairs) -> tuple[Ints, ...]:
    """A Pipeline's frame may also have columns that only its own steps can read."""
    text = nw.from_native(X).select(nw.selectors.by_dtype(nw.String, nw.Categorical))
    return find_prompts(as_table(text.to_native(), "X"), pairs.first, pairs.second).codes
