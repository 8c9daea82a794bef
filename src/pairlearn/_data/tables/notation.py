"""A column of text as numbers, in the one notation that all of its cells share.

1.234 and 01/02/2024 can each be read two ways. The column's other cells usually settle which.
Where they don't, the caller's `Clues` are asked, and failing those the cells stay unclear.

What a table's source, and its user, say about numbers and dates that can be read two ways.

Numbers as people write them: with signs, marks between the thousands, and units.

Dates and times as people write them, as seconds since 1970.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import Column
from pairlearn._utils.types import Bools, Floats, Ints

Habit = Literal["frame", "typed", "commas", "semicolons", "unknown"]
"""Workbooks, JSON and Parquet are typed: a number in them comes to us with a decimal point."""


@dataclass(frozen=True)
class Dialect:
    habit: Habit = "frame"
    decimal: str | None = None
    dates: str | None = None
    description: str = ""
    """The file's format, in words."""
    keywords: bool = False
    """Whether a file is read from Python, where options are keywords."""

    @property
    def in_python(self) -> bool:
        return self.habit == "frame" or self.keywords

    def _option(self, name: str, value: str) -> str:
        return f"{name}={value!r}" if self.keywords else f"--{name} {value}"

    def declared(self, ways: tuple[str, str], cell: str) -> str | None:
        if ways == ORDERS:
            return self.dates
        return "." if self.habit == "typed" and "." in cell else self.decimal

    def guess(
        self, ways: tuple[str, str], cell: str, shown: set[str | None]
    ) -> tuple[str | None, str]:
        """Return the way that the other columns or the format imply, and any warning of `cell`."""
        way = next(iter(shown)) if len(shown) == 1 else None
        if ways != MARKS:
            return way, ""
        point = "." in cell
        if point and self.habit == "frame":
            return ".", ""
        if way == "," and point:
            return way, (
                "{cell} is read as thousands, since other columns have decimal commas. "
                f"If its point is a decimal one, give {self._option('decimal', 'point')}."
            )
        if way or self.habit == "commas":
            return way or ".", ""
        if point and self.habit == "unknown":
            return ".", (
                "{cell} is read with a decimal point. If that marks the thousands, give "
                f"{self._option('decimal', 'comma')}."
            )
        return None, ""

    def unclear(self, dates: bool) -> tuple[str, str]:
        """Return the problem and the remedy for a cell that nothing settles."""
        if dates:
            problem = "{} could have the day or the month first"
            option = f"Give {' or '.join(self._option('dates', order) for order in ORDERS)}."
        else:
            problem = "the mark in {} could be a decimal one, or stand between the thousands"
            option = f"Give {' or '.join(self._option('decimal', m) for m in ('point', 'comma'))}."
        convert = f"Convert the column to {'dates' if dates else 'numbers'}."
        return problem, convert if self.habit == "frame" else option


_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|kr\.?|zł|Kč)"
_NUMBER_PARTS = (
    rf"^(?<open>\()?\s*(?<sign>[-+])?\s*(?<before>{CURRENCY})?\s*(?<inner>-)?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?(?:[eE][-+]?[0-9]+)?)"
    rf"\s*(?<after>{CURRENCY}|%)?(?<last>-)?\s*(?<close>\))?$"
)
# Typographic signs and spaces, and full-width digits.
_PLAIN = {"\u2212": "-", "\u2013": "-", "\u2019": "'"} | dict.fromkeys("\xa0\u202f\u2009", " ")
_PLAIN |= {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.,-+%"}

TWO_WAYS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
"""A plain number whose point could also stand between the thousands."""


def read_numerals(text: pl.Series) -> pl.DataFrame:
    """Return each cell's `unit`, and its value under either decimal mark: columns "." and ",".

    A value is null where the cell is no number with that mark. 15% is 0.15, and (5) is -5.
    """
    plain = text.str.replace_many(list(_PLAIN), list(_PLAIN.values()))
    parts = plain.str.extract_groups(_NUMBER_PARTS).struct.unnest()
    minuses = pl.sum_horizontal(
        pl.col("open", "inner", "last").is_not_null(), pl.col("sign").eq_missing("-")
    )
    sound = (pl.col("open").is_null() == pl.col("close").is_null()) & (minuses <= 1)
    sound &= pl.col("before").is_null() | pl.col("after").is_null()
    unit = pl.coalesce("before", "after", pl.lit(""))
    divisor = pl.when(sound).then(
        (1 - 2 * minuses.cast(pl.Float64)) * pl.when(unit == "%").then(100).otherwise(1)
    )
    return parts.select(
        (_value(".", ",") / divisor).alias("."), (_value(",", ".") / divisor).alias(","), unit=unit
    )


def _value(decimal: str, group: str) -> pl.Expr:
    # The last form has India's groups: 12,34,567.
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:(?:[{group}][0-9]{{3}})+|(?:[' ][0-9]{{3}})+)" + (
        r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if group == "," else ""
    )
    digits = pl.col("digits")
    valid = digits.str.contains(rf"^(?:{whole})(?:[{decimal}][0-9]*)?(?:[eE].*)?$")
    bare = digits.str.replace_all(f"[{group}' ]", "").str.replace(",", ".", literal=True)
    return pl.when(valid).then(bare.cast(pl.Float64, strict=False))


DAY_FIRST, MONTH_FIRST = "day-first", "month-first"

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate(_NAMES.split(), start=1)
    for length in (3, 4, len(name))
}
_DATE_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/ ]|\. ?)"
    r"(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/ ]|[.,] ?)(?<c>[0-9]{1,4})"
    r"(?:(?:t|,? +)(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?\s?(?<half>am|pm)?"
    r" ?(?:z|utc|gmt)?(?:(?<east>[-+])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)?)?$"
)
_NEXT_CENTURY = 40
"""A two-digit year below this is in the 2000s."""


def read_dates(text: pl.Series) -> pl.DataFrame:
    """Return each cell's seconds under either order, in the columns DAY_FIRST and MONTH_FIRST.

    A value is null where the cell is no date in that order. A time with no zone is in UTC.
    """
    parts = text.str.to_lowercase().str.extract_groups(_DATE_PARTS).struct.unnest()
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    named = a.is_in(list(_MONTHS)) | b.is_in(list(_MONTHS))
    # 1.2.10 is a version and 1 2 2020 a list. No country puts the month first between points.
    dotted = pl.col("mark").str.starts_with(".")
    padded = (a.str.len_bytes() == 2) & (b.str.len_bytes() == 2)
    sound = named | ((pl.col("mark") != " ") & (~dotted | padded | (c.str.len_bytes() == 4)))
    fixed = (
        pl.when(a.str.contains("^[0-9]{4}$"))
        .then(pl.when(named | (pl.col("mark") != " ")).then(_midnight(a, b, c)))
        .when(a.is_in(list(_MONTHS)))
        .then(_midnight(c, a, b))
        .when(~sound)
        .then(None)
        .when(named | dotted)
        .then(_midnight(c, b, a))
    )
    return parts.select(
        (fixed.otherwise(_midnight(c, b, a)) + _time()).alias(DAY_FIRST),
        (fixed.otherwise(_midnight(c, a, b)) + _time()).alias(MONTH_FIRST),
    )


def _midnight(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    century = pl.when(year < str(_NEXT_CENTURY)).then(pl.lit("20")).otherwise(pl.lit("19"))
    year = pl.when(year.str.len_bytes() == 2).then(century + year).otherwise(year)
    iso = pl.concat_str(year, month.replace(_MONTHS), day, separator="-")
    iso = iso.str.extract("^([0-9]{4}-[0-9]{1,2}-[0-9]{1,2})$")
    return iso.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32).cast(pl.Float64) * 86_400


def _time() -> pl.Expr:
    hour, minute, second, hours, minutes = (
        pl.col(name).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    ahead = (60 * hours + minutes) * pl.when(pl.col("east") == "-").then(-1).otherwise(1)
    return 60 * (60 * hour + minute - ahead) + second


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
