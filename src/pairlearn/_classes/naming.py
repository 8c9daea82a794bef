"""Giving names to classes that pairs can only tell apart."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from pairlearn._score.losses import probabilities
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.types import Floats, Names
from pairlearn._utils.warnings import warn

# One wrong label, or one confident mistake of the model's, must not outweigh all the others.
_DOUBT = 0.01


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


def match_names(probabilities: Floats, labels: Names, current: Names, final: bool = True) -> Names:
    """Return a name for each class, by the assignment that best explains the labelled rows."""
    n_classes = probabilities.shape[1]
    given, label = np.unique(labels, return_inverse=True)
    if not len(given):
        raise InputError("There is no labelled row to name the classes with. Give a few of each.")
    if len(given) > n_classes:
        raise InputError(
            f"The labels name {len(given)} classes ({listing(given)}), but the model has "
            f"{n_classes}. Correct the labels, or fit with that many classes."
        )
    support = np.eye(len(given))[label].T @ np.log(probabilities + _DOUBT)
    _, named = linear_sum_assignment(support, maximize=True)
    unnamed = np.setdiff1d(np.arange(n_classes), named)
    names = with_spare_names(given, n_classes, current)
    if final and len(unnamed) > 1:
        warn(
            "unnamed_classes",
            f"The labels name only {len(given)} of the {n_classes} classes, so the others are "
            f"called {listing(names[len(given) :])}. Label a row of each class.",
        )
    if (agreeing := int((probabilities.argmax(axis=1) == named[label]).sum())) < 0.6 * len(label):
        warn(
            "labels_disagree",
            f"Only {agreeing} of the {len(label)} labelled rows fall in the class that got their "
            "name. Check that the labels and the answers are about the same classes.",
        )
    return names[np.argsort(np.concatenate([named, unnamed]))]


def with_spare_names(given: Names, n_classes: int, current: Names) -> Names:
    """Extend the given names to one a class, with names of the same type."""
    missing, taken = n_classes - len(given), set(given.tolist())
    if not missing:
        return given
    spare: list[Any] = [name for name in current.tolist() if name not in taken]
    if len(spare) != missing:
        if isinstance(given[0], str):
            words = (f"other {k}" if k else "other" for k in count(int(missing > 1)))
            fresh: Any = (word for word in words if word not in taken)
        else:
            fresh = (k for k in count() if k not in taken)
        spare = [next(fresh) for _ in range(missing)]
    keeps_type = given.dtype.kind in "Oiuf" or (given.dtype == bool and n_classes == 2)
    return np.array([*given.tolist(), *spare], dtype=given.dtype if keeps_type else None)


class Sign(NamedTuple):
    """What CIPS knows of which class is which, and `partial_fit` adds to."""

    lean: float = 0.0
    """The evidence that the second class is the larger."""
    variance: float = 0.0
    labelled: bool = False


@dataclass(frozen=True)
class Classes:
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
        order, sign = np.argsort(names), self.sign
        if sign and order[0]:
            sign = sign._replace(lean=-sign.lean)
        return replace(self, names=names[order], shares=self.shares[order], named=named, sign=sign)
