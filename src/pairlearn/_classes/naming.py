"""Names for classes, which pairs can only tell apart.

Labelled rows name them by the one-to-one assignment with the highest likelihood.
"""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from pairlearn._score.losses import probabilities
from pairlearn._utils.arrays import Floats, Names
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.warnings import warn


def as_names(values: Any, what: str) -> Names:
    """Check that the values can be class names: all text, or all numbers."""
    names = np.asarray(values)
    cells = np.asarray(values, dtype=object)
    if names.ndim == 2 and names.shape[1] == 1:
        names, cells = names[:, 0], cells[:, 0]
    if names.ndim != 1:
        raise InputError(f"{what} must be one list of class names, but its shape is {names.shape}.")
    text = any(isinstance(cell, str) for cell in cells)
    for row, cell in enumerate(cells):
        number = isinstance(cell, int | float | np.number | np.bool_) and np.isfinite(cell)
        if not (isinstance(cell, str) if text else number):
            raise InputError(
                f"{what}[{row}] is {cell!r}. Class names must be all text or all numbers, with "
                "none missing: pass only the rows whose class you know."
            )
    return names if text or names.dtype != object else np.array(cells.tolist())


def match_names(
    probabilities: Floats,
    labels: Names,
    current: Names,
    final: bool = True,
    doubt: float = 0.01,
    least_agreement: float = 0.6,
) -> Names:
    """Return a name for each class, by the assignment that best explains the labelled rows.

    `doubt` keeps one wrong label, or one confident mistake, from outweighing all the others. It
    warns under `least_agreement`, since the best naming of two random classes gets over a half.
    """
    n_classes = probabilities.shape[1]
    distinct, label = np.unique(labels, return_inverse=True)
    if not len(distinct):
        raise InputError("There is no labelled row to name the classes with. Give a few of each.")
    if len(distinct) > n_classes:
        raise InputError(
            f"The labels name {len(distinct)} classes ({listing(distinct)}), but the model has "
            f"{n_classes}. Correct the labels, or fit with that many classes."
        )
    support = np.eye(len(distinct))[label].T @ np.log(probabilities + doubt)
    _, named = linear_sum_assignment(support, maximize=True)
    unnamed = np.setdiff1d(np.arange(n_classes), named)
    names = with_spare_names(distinct, n_classes, current)
    if final and len(unnamed) > 1:
        warn(
            "unnamed_classes",
            f"The labels name only {len(distinct)} of the {n_classes} classes, so the others are "
            f"called {listing(names[len(distinct) :])}. Label a row of each class.",
        )
    agreeing = int((probabilities.argmax(axis=1) == named[label]).sum())
    if agreeing < least_agreement * len(label):
        warn(
            "labels_disagree",
            f"Only {agreeing} of the {len(label)} labelled rows fall in the class that got their "
            "name. Check that the labels and the answers are about the same classes.",
        )
    return names[np.argsort(np.concatenate([named, unnamed]))]


def with_spare_names(distinct: Names, n_classes: int, current: Names) -> Names:
    """Extend the given names to one a class, with names of the same type."""
    missing, taken = n_classes - len(distinct), set(distinct.tolist())
    if not missing:
        return distinct
    spare: list[Any] = [name for name in current.tolist() if name not in taken]
    if len(spare) != missing:
        if isinstance(distinct[0], str):
            words = (f"other {k}" if k else "other" for k in count(1 if missing > 1 else 0))
            fresh: Any = (word for word in words if word not in taken)
        else:
            fresh = (k for k in count() if k not in taken)
        spare = [next(fresh) for _ in range(missing)]
    keeps_type = distinct.dtype.kind in "Oiuf" or (distinct.dtype == bool and n_classes == 2)
    return np.array([*distinct.tolist(), *spare], dtype=distinct.dtype if keeps_type else None)


class Sign(NamedTuple):
    """What CIPS knows of which class is which, and `partial_fit` adds to."""

    lean: float = 0.0
    """The evidence that the second class is the larger."""
    variance: float = 0.0
    labelled: bool = False


@dataclass(frozen=True)
class Classes:
    """What turns a fitted score into named classes."""

    names: Names
    """Sorted, as scikit-learn expects."""
    shares: Floats
    named: bool = False
    """Whether the names are the user's, and not numbers that stand in for them."""
    confidence: float = 1.0
    """The factor that turns the scores into logits."""
    sign: Sign | None = None

    @classmethod
    def of_two(cls, scores: Floats, confidence: float = 1.0, sign: Sign | None = None) -> "Classes":
        """Return the classes 0 and 1. `scores` are those of the population."""
        positive = np.mean(scores > 0)
        return cls(np.arange(2), np.array([1 - positive, positive]), False, confidence, sign)

    def probabilities(self, scores: Floats) -> Floats:
        return probabilities(scores * self.confidence)

    def renamed(self, names: Names, named: bool) -> "Classes":
        """Return the classes under new names, and in the order of those."""
        order, sign = np.argsort(names), self.sign
        if sign and order[0]:
            sign = sign._replace(lean=-sign.lean)
        return replace(self, names=names[order], shares=self.shares[order], named=named, sign=sign)
