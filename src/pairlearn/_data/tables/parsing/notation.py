"""A column of text as numbers, in the one notation that all of its cells share.

1.234 and 01/02/2024 can each be read two ways. The column's other cells usually settle which.
Where they don't, the caller's `Clues` are asked, and failing those the cells stay unclear.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import Column
from pairlearn._data.tables.parsing.dates import DAY_FIRST, MONTH_FIRST, read_dates
from pairlearn._data.tables.parsing.numerals import TWO_WAYS, read_numerals
from pairlearn._utils.types import Bools, Floats, Ints

DATE = "date"
MARKS, ORDERS = (".", ","), (DAY_FIRST, MONTH_FIRST)

# These count as empty among numbers only: as a category, "NA" may be a name.
NO_NUMBER = [
    *("na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)"),
    *("none", "nil", "missing", "(blank)", "\\n", "#null!", "?", ".", "..", "...", "\u2026"),
    *("-", "--", "---", "\u2013", "\u2014"),
]
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(NO_NUMBER, np.nan)
_POINT_CURRENCIES = ("$", "US$", "USD", "£", "GBP", "¥", "₹")
_GLANCE = 50


@dataclass(frozen=True)
class Notation:
    """How a column's numbers are written. None stands for what is not known."""

    way: str | None = None
    """One of MARKS, which is the decimal one; or for dates, one of ORDERS."""
    unit: str | None = None
    """A currency, "%", DATE, or "" for none."""


@dataclass(frozen=True)
class Numbers:
    values: Floats
    """NaN where a cell is empty, a word or unclear."""
    words: Bools
    unclear: Bools
    notation: Notation


Clues = Callable[[tuple[str, str], str], str | None]
"""Takes the two ways, and a cell that differs between them. Returns the way to take, if known."""


def read_numbers(column: Column, clues: Clues = lambda ways, cell: None) -> Numbers:
    """True and false are 1 and 0, a duration is its seconds, and a date those since 1970."""
    none = np.zeros(len(column), dtype=bool)
    if not isinstance(column, pl.Series):
        return Numbers(column.astype(np.float64), none, none, Notation(unit=""))
    plain = column.cast(pl.Float64, strict=False)
    if plain.null_count() == column.null_count():
        if _shows_a_point(column.head(_GLANCE)):
            return Numbers(plain.to_numpy(), none, none, Notation(".", ""))
        if not column.str.contains(".", literal=True).any():
            return Numbers(plain.to_numpy(), none, none, Notation(unit=""))
    cells = column.drop_nulls().unique(maintain_order=True)
    at = column.replace_strict(cells, np.arange(len(cells)), default=None, return_dtype=pl.Int64)
    at_cell = at.fill_null(len(cells)).to_numpy()
    read = _read_distinct(cells, np.bincount(at_cell)[: len(cells)], clues)
    return replace(
        read,
        values=np.append(read.values, np.nan)[at_cell],
        words=np.append(read.words, False)[at_cell],
        unclear=np.append(read.unclear, False)[at_cell],
    )


def _shows_a_point(plain: pl.Series) -> bool:
    return bool((plain.str.contains(".", literal=True) & ~plain.str.contains(TWO_WAYS)).any())


def _read_distinct(cells: pl.Series, times: Ints, clues: Clues) -> Numbers:
    lower = cells.str.to_lowercase()
    fixed = lower.replace_strict(_WORDS, default=None, return_dtype=pl.Float64).cast(pl.Float64)
    infinite = cells.cast(pl.Float64, strict=False)
    fixed = fixed.fill_null(infinite.set(~infinite.is_infinite().fill_null(False), None))
    if cells.str.contains(":", literal=True).any():
        fixed = fixed.fill_null(_seconds(cells))
    numerals, dates = read_numerals(cells), read_dates(cells)
    as_numbers, as_dates = numerals.select(MARKS).to_numpy(), dates.to_numpy()
    is_number, is_date = (~np.isnan(each).all(axis=1) for each in (as_numbers, as_dates))
    if times @ is_date > times @ is_number:
        ways, both, unit = ORDERS, as_dates, DATE
    else:
        unit, alike = _common_unit(numerals["unit"], is_number, as_numbers[:, 0] == 0, times)
        ways, both = MARKS, np.where(alike[:, None], as_numbers, np.nan)
    valid = ~np.isnan(both)
    differs = valid.all(axis=1) & (both[:, 0] != both[:, 1])
    votes = times @ (valid & ~valid[:, ::-1])
    way = ways[int(votes.argmax())] if votes.any() else None
    if way is None and differs.any():
        way = "." if unit in _POINT_CURRENCIES else clues(ways, cells[int(differs.argmax())])
    values = both[:, ways.index(way) if way else 0]
    unclear = differs & (way is None)
    is_fixed = fixed.is_not_null().to_numpy()
    words = np.isnan(values) & ~is_fixed
    values = np.where(is_fixed, fixed.to_numpy(), np.where(unclear, np.nan, values))
    return Numbers(values, words, unclear, Notation(way, unit))


def _seconds(cells: pl.Series) -> pl.Series:
    """Read 1:30:00, as a spreadsheet writes a duration or a time of day in CSV."""
    parts = cells.str.extract_groups(r"^([0-9]{1,6}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)$")
    hours, minutes, seconds = parts.struct.unnest().cast(pl.Float64)
    return 3600 * hours + 60 * minutes + seconds


def _common_unit(units: pl.Series, is_number: Bools, zero: Bools, times: Ints) -> tuple[str, Bools]:
    """Return the unit that most numbers have, and which cells agree with it.

    An amount may go without its currency, but among percentages 20 could be 20% or 2,000%.
    """
    names, unit = np.unique(units.to_numpy().astype(str), return_inverse=True)
    counts = np.bincount(unit, times * is_number)
    bare, percent = names == "", names == "%"
    amounts = counts * ~(bare | percent)
    if (counts * percent).sum() > (counts * ~percent)[unit[~zero & is_number]].max(initial=0):
        return "%", percent[unit] | zero
    if not amounts.any():
        return "", bare[unit] | zero
    return str(names[amounts.argmax()]), (unit == amounts.argmax()) | bare[unit]
