"""Pairs that have not been answered yet."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.tables.frames import as_column_table
from pairlearn._data.tables.rows import NO_ROWS
from pairlearn._utils.errors import InputError
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.types import Bools, Ints


@dataclass(frozen=True, eq=False)
class Questions:
    """What `suggest` returns.

    Attributes
    ----------
    first, second : array of int
        Row positions in `X`.
    targeted : array of bool
        Whether the model chose the pair. The others are random.
    n_items : int
    question : {"larger", "same"}
    to_label : dict
        For a classifier: each class, and a few rows whose labels would name it.
    to_check : array of int
        The `n_labels` rows whose labels would check the model. The first few are fair too.
    n_links : int
        How many of the random pairs were drawn to join weakly linked groups.
    """

    __module__ = "pairlearn"

    first: Ints
    second: Ints
    targeted: Bools
    n_items: int
    question: str
    to_label: dict[Any, Ints] = field(default_factory=dict)
    to_check: Ints = field(default_factory=NO_ROWS.copy)
    n_links: int = 0

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"to_check": NO_ROWS} | state)  # Release ed34fe9 had none.

    def __repr__(self) -> str:
        sizes = f"n_pairs={self.n_pairs}, n_items={self.n_items}, n_targeted={self.targeted.sum()}"
        return f"Questions(question={self.question!r}, {sizes})"

    @property
    def n_pairs(self) -> int:
        return len(self.first)

    @fork_safe
    def answered(self, answers: ArrayLike, judge: ArrayLike | None = None) -> Any:
        """Return `Comparisons` or `Similarities`. An answer of NaN leaves its pair out."""
        given = as_column_table(answers, "answers").numbers("answers")
        if len(given) != self.n_pairs:
            raise InputError(f"answers has {len(given):,} entries, but it needs {self.n_pairs:,}.")
        if not (known := ~np.isnan(given)).any():
            raise InputError("Every one of the answers is NaN. Give 1 or 0 for some pairs.")
        kind = Similarities if self.question == "same" else Comparisons
        pairs = kind(
            self.first,
            self.second,
            np.where(known, given, 0),
            n_items=self.n_items,
            judge=judge,
            targeted=self.targeted,
        )
        return pairs._where(known)
