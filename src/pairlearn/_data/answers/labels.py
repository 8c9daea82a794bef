"""A few true labels among the rows: reading them, the pairs that they imply, and their spelling."""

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
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils import limits
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.warnings import Private, warn

FEWEST_LABELS = 20
"""Of fewer, not one is expected beyond either end of a 90% interval."""
_FEW_CLASSES = 30
"""Up to so many different labels are classes, whatever they look like."""
_FEW_LETTERS = 5
"""Up to so many letters are grades, as A to E are, and more are an alphabet."""


@dataclass(frozen=True)
class KnownLabels:
    """The rows that have a label, in order, and those labels."""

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
        rows = None
        if isinstance(labels, Mapping):
            rows, labels = _in_this_fold(labels, pairs)
            if not labels:
                return None
        table = as_column_table(labels, "labels")
        if rows is None and table.n_rows != pairs.n_items:
            raise InputError(
                f"labels has {table.n_rows:,} entries, but there are {pairs.n_items:,} rows. Give "
                "one for each row, with NaN where it is unknown."
            )
        if numeric:
            refuse_grades(table, "labels")
            cells = table.numbers("labels")
            known = ~np.isnan(cells)
        else:
            plain = labels.to_list() if hasattr(labels, "to_list") else labels
            cells = np.array(plain, dtype=object).ravel()
            known = np.array([bool(spell(cell)) for cell in cells], bool)
            numbers = read_numbers(table.columns["labels"]).values
            warn_if_coded(numbers, class_codes(numbers), "labels")
        labelled = np.flatnonzero(known) if rows is None else rows[known]
        return cls(labelled, cells[known]) if known.any() else None

    def where(self, kept: Bools) -> "KnownLabels":
        weights = None if self.weights is None else self.weights[kept]
        return KnownLabels(self.rows[kept], self.labels[kept], weights)

    def implied(
        self,
        rows: Ints,
        ordered: bool,
        rng: np.random.Generator,
        n_partners: int = 40,
        worth: float = 2.0,
    ) -> PairCounts:
        """Answer pairs of the labelled rows from their labels. `rows` numbers the items.

        With `n_partners` each, the pairs hold nearly all that the labels say of order, or of
        likeness. Together they weigh `worth` answers a label, which is about what one tells.
        """
        n = len(self.rows)
        rank, ring = np.unique(self.labels, return_inverse=True)[1], rng.permutation(n)
        steps = np.arange(1, min(n_partners // 2, n // 2) + 1)[:, None]
        ends = np.tile(ring, len(steps)), ring[(np.arange(n) + steps).ravel() % n]
        low, high = np.sort(ends, axis=0)
        same = rank[low] == rank[high]
        outcome = np.where(same, 0.5, rank[low] > rank[high]) if ordered else same.astype(float)
        item = np.searchsorted(rows, self.rows)
        weight = np.full(len(low), worth * (n - 1) / max(len(low), 1))
        return PairCounts.merge(item[low], item[high], outcome, weight, len(rows))


def _in_this_fold(labels: Mapping[Any, Any], pairs: Pairs) -> tuple[Ints, list[Any]]:
    """Return a dict's rows and labels in order. Cross-validation may have renumbered the rows."""
    fold = pairs._fold
    n_all = pairs.n_items if fold is None else len(fold)
    keys = positions(list(labels), "the keys of labels", n_all)
    rows = keys if fold is None else fold[keys]
    order = np.argsort(rows)[(rows < 0).sum() :]
    return rows[order], [labels[key] for key in keys[order].tolist()]


def unified(labels: NDArray[Any], source: str = "labels") -> NDArray[Any]:
    """Give each class its commonest spelling, and say so."""
    if not len(labels) or not isinstance(labels[0], str):
        return labels
    times = Counter(labels.tolist())
    usual = spellings(sorted(times, key=lambda name: (-times[name], name != name.strip(), name)))
    if not (variants := [name for name in usual if usual[name] != name]):
        return labels
    warn(
        "class_spellings",
        "{where}: names that differ only by case, spaces or Unicode form are one class, so "
        "{variants} became {usual}. To keep them apart, rename them.",
        where=Private.file(source),
        variants=Private(listing(variants, 3)),
        usual=Private(listing((usual[name] for name in variants), 3)),
    )
    return np.array([usual[name] for name in labels.tolist()], labels.dtype)


def spellings(names: Iterable[str]) -> dict[str, str]:
    """Map each name to the earliest that differs from it only by case, spaces or Unicode form.

    Where the classes are the letters of an alphabet, a and A stay two.
    """
    forms = {name: _plain(name) for name in names}
    letters = {form.casefold() for form in forms.values() if form.isalpha()}
    if len(letters) <= _FEW_LETTERS or any(len(form) != 1 for form in forms.values()):
        forms = {name: form.casefold() for name, form in forms.items()}
    earliest: dict[str, str] = {}
    return {name: earliest.setdefault(form, name) for name, form in forms.items()}


def _plain(name: str) -> str:
    """Drop invisible differences, and the .0 that a spreadsheet or a frame may add to a code."""
    visible = re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFKC", name))
    return re.sub(r"^(-?\d+)\.0$", r"\1", " ".join(visible.split()))


def refuse_grades(table: SourceTable, column: str) -> None:
    """Refuse labels that should be numbers and are mostly words, and say what takes grades."""
    read = read_numbers(table.decoded(column).columns[column])
    if read.words.sum() > np.isfinite(read.values).sum() + read.unclear.sum():
        way = "pairlearn leaderboard PAIRS --anchors FILE --grades FILE"
        if table.dialect.in_python:
            way = "leaderboard(pairs, anchors=..., grades=[...])"
        remedy = f"A fit needs values. To give every item a grade from a few known ones, use {way}."
        table.fail(read.words, column, "{} is not a number", remedy)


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
