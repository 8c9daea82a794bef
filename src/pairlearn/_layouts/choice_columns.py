"""Columns that mark each item of a group as chosen, as the worst, or as neither."""

import numpy as np
import polars as pl

from pairlearn._layouts import words
from pairlearn._layouts.search import EXTREMES, OUTCOMES, Search, as_number, key
from pairlearn._utils.types import Bools, Floats

_FEW_MARKS = 200


def read_marks(search: Search, name: str, sure: bool) -> Floats | None:
    """Read 1 for the chosen item, 0 for another and -1 for the worst, or None if it is no such."""
    text, means = search.table.text(name).fill_null(""), search.choices.means

    def mark(cell: str) -> float:
        if (word := means.get(key(cell))) is not None:
            return np.inf if word == "skip" else (OUTCOMES | EXTREMES).get(word, as_number(word))
        if abs(value := as_number(cell)) <= 1:
            return value
        return np.nan if (said := _is_chosen(cell)) is None else said

    found = {cell: mark(cell) for cell in text.unique(maintain_order=True).head(_FEW_MARKS)}
    if "" not in means and 0 not in found.values():
        found[""] = 0.0  # Only the chosen items are marked.
    marks = text.replace_strict(found, default=np.nan, return_dtype=pl.Float64).to_numpy()
    unknown = np.isnan(marks)
    if unknown.mean() > 0.25 and not sure:
        return None
    if unknown.any():
        cell = text[int(unknown.argmax())]
        option = search.meanings(cell, *["yes", "no", "worst"] * bool(cell), "skip")
        remedy = (
            f"Write 1 if the item was chosen and 0 if not; or say what it means, with {option}."
        )
        search.table.fail(
            unknown, name, "{} is no answer" if cell else "the value is missing", remedy
        )
    return np.where(np.isinf(marks), np.nan, marks)


def _is_chosen(cell: str) -> float | None:
    return words.CHOSEN.get(words.phrase(cell), words.extreme(cell))


def leaders(text: pl.Series) -> Bools:
    """Find the cells that mark an item as chosen, or rank it first."""
    cells = text.drop_nulls().unique(maintain_order=True).head(_FEW_MARKS)
    found = [cell for cell in cells if 1 in (as_number(cell), _is_chosen(cell))]
    return text.is_in(found).fill_null(False).to_numpy()


def has_best_and_worst(search: Search, name: str) -> bool:
    cells = search.table.text(name).drop_nulls().unique().head(_FEW_MARKS)
    marks = {words.extreme(cell) or np.nan_to_num(as_number(cell)) for cell in cells}
    return {-1, 1} <= marks <= {-1, 0, 1}
