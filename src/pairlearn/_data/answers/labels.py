"""A few true labels among the rows, and the answers about pairs that they imply.

The names of classes, as people type them.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.pairs import Pairs, positions
from pairlearn._data.tables.cells import spell
from pairlearn._data.tables.frames import as_column_table
from pairlearn._data.tables.missing_codes import class_codes, warn_if_coded
from pairlearn._data.tables.notation import read_numbers
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import Private, warn

FEWEST_LABELS = 20
"""Of fewer, not one is expected beyond either end of a 90% interval."""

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


_PARTNERS = 40
_LABEL_WEIGHT = 2.0
"""A label is worth about this many answers, each of which two items share."""


@dataclass(frozen=True)
class KnownLabels:
    rows: Ints
    labels: NDArray[Any]
    weights: Floats | None = None
    """Those of the rows, if they have any."""

    @classmethod
    def of(cls, labels: Any, pairs: Pairs, numeric: bool) -> "KnownLabels | None":
        """Read a number or a class for each row, or a dict by row. NaN, None and "" are unknown."""
        if labels is None:
            return None
        if hasattr(labels, "_read_as"):  # `read_labels` can't tell amounts from codes of classes.
            labels = labels._read_as(numeric)
        rows, n_rows = None, pairs.n_items
        if isinstance(labels, Mapping):
            fold = pairs._fold
            n_all = n_rows if fold is None else len(fold)
            keys = positions(list(labels), "the keys of labels", n_all, None)
            rows = keys if fold is None else fold[keys]
            order = np.argsort(rows)[(rows < 0).sum() :]
            rows, labels = rows[order], [labels[key] for key in keys[order].tolist()]
            if not labels:
                return None
        table = as_column_table(labels, "labels")
        if rows is None and table.n_rows != n_rows:
            raise InputError(
                f"labels has {table.n_rows:,} entries, but there are {n_rows:,} rows. Give one for "
                "each row, with NaN where it is unknown."
            )
        if numeric:
            known = ~np.isnan(cells := table.numbers("labels"))
        else:
            given = labels.to_list() if hasattr(labels, "to_list") else labels
            cells = np.array(given, dtype=object).ravel()
            known = np.array([bool(spell(cell)) for cell in cells], bool)
            numbers = read_numbers(table.columns["labels"]).values
            warn_if_coded(numbers, class_codes(numbers), "labels")
        labelled = np.flatnonzero(known) if rows is None else rows[known]
        return cls(labelled, cells[known]) if known.any() else None

    def where(self, kept: Bools) -> "KnownLabels":
        weights = None if self.weights is None else self.weights[kept]
        return KnownLabels(self.rows[kept], self.labels[kept], weights)

    def implied(self, rows: Ints, ordered: bool, rng: np.random.Generator) -> PairCounts:
        """Answer pairs of the labelled rows from their labels. `rows` numbers the items.

        With many partners each, these pairs hold all that the labels say of order, or of likeness.
        """
        n = len(self.rows)
        rank, shuffled = np.unique(self.labels, return_inverse=True)[1], rng.permutation(n)
        steps = np.arange(1, min(_PARTNERS // 2, n // 2) + 1)[:, None]
        ends = np.tile(shuffled, len(steps)), shuffled[(np.arange(n) + steps).ravel() % n]
        low, high = np.sort(ends, axis=0)
        same = rank[low] == rank[high]
        outcome = np.where(same, 0.5, rank[low] > rank[high]) if ordered else same.astype(float)
        item = np.searchsorted(rows, self.rows)
        weight = np.full(len(low), _LABEL_WEIGHT * (n - 1) / max(len(low), 1))
        return PairCounts.merge(item[low], item[high], outcome, weight, len(rows))
