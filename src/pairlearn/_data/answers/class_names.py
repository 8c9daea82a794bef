"""The names of classes, as people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.warnings import Private, warn

_FEW_CLASSES = 30
_FEW_LETTERS = 5


def spellings(names: Iterable[str]) -> dict[str, str]:
    """Map each name to the earliest that differs from it only by case, spaces or Unicode form.

    Where the classes are the letters of an alphabet, a and A stay two.
    """
    plain = {name: _plain(name) for name in names}
    letters = {each.casefold() for each in plain.values() if len(each) == 1 and each.isalpha()}
    alphabet = len(letters) > _FEW_LETTERS and all(len(each) == 1 for each in plain.values())
    earliest: dict[str, str] = {}
    return {
        name: earliest.setdefault(each if alphabet else each.casefold(), name)
        for name, each in plain.items()
    }


def _plain(name: str) -> str:
    """A spreadsheet or a data frame may write the class 1 as 1.0."""
    name = re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFKC", name))
    return re.sub(r"^(-?\d+)\.0$", r"\1", " ".join(name.split()))


def unified(labels: NDArray[Any], source: str = "labels") -> NDArray[Any]:
    """Give each class its commonest spelling, and say so."""
    if not len(labels) or not isinstance(labels[0], str):
        return labels
    times = Counter(labels.tolist())
    usual = spellings(sorted(times, key=lambda name: (-times[name], name != name.strip(), name)))
    if not (others := [name for name in usual if usual[name] != name]):
        return labels
    warn(
        "class_spellings",
        "{where}: names that differ only by case, spaces or Unicode form are one class, so "
        "{others} became {usual}. To keep them apart, rename them.",
        where=Private.file(source),
        others=Private(listing(others, 3)),
        usual=Private(listing((usual[name] for name in others), 3)),
    )
    return np.array([usual[name] for name in labels.tolist()], labels.dtype)


def refuse_measurements(names: Collection[Any], source: str, option: str) -> None:
    """Refuse to take the number of classes from labels that are likelier amounts, or ids."""
    if len(names) <= _FEW_CLASSES:
        return
    try:
        values = np.array(list(names), float)
        amounts = bool((values % 1).any() or np.ptp(values) > len(values))  # Codes count up.
    except ValueError:
        amounts = False
    if amounts or len(names) > limits.NAMED_CLASSES:
        raise InputError(
            f"{source} has {count(len(names), 'different value')}, which look like measurements "
            "or ids rather than classes. Group them into a few classes, or learn values from "
            f"comparisons. If each really is a class, give their number as {option}."
        )
