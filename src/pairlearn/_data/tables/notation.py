"""A column of text as numbers or dates, in the one notation that all of its cells share.

1.234 and 01/02/2024 can each be read two ways. So every cell is read both ways, and the cells that
allow only one of them vote. Where none does, the caller's `Clues` are asked, which draw on the
table's `Dialect`. Failing those, the cells stay unclear.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import FEW_CELLS, GLANCE, Column
from pairlearn._utils.arrays import Bools, Floats, Ints

Habit = Literal["frame", "typed", "commas", "semicolons", "unknown"]
"""Workbooks, JSON and Parquet are typed: a number in them comes to us with a decimal point."""
Clues = Callable[[tuple[str, str], str], str | None]
"""Takes the two ways, and a cell that differs between them. Returns the way to take, if known."""

DATE = "date"
MARKS, ORDERS = (".", ","), ("day-first", "month-first")
"""The two ways to read a number, by its decimal mark, and the two ways to read a date."""
NO_NUMBER = [
    *("na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)"),
    *("none", "nil", "missing", "(blank)", "\\n", "#null!", "?", ".", "..", "...", "\u2026"),
    *("-", "--", "---", "\u2013", "\u2014"),
]
"""These count as empty among numbers only: as a category, "NA" may be a name."""
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(NO_NUMBER, np.nan)

_CURRENCY_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CURRENCY_CODES}|kr\.?|zł|Kč)"
_POINT_CURRENCIES = ("$", "US$", "USD", "£", "GBP", "¥", "₹")
_NUMBER_PARTS = (
    rf"^(?<open>\()?\s*(?<sign>[-+])?\s*(?<before>{_CURRENCY})?\s*(?<inner>-)?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?(?:[eE][-+]?[0-9]+)?)"
    rf"\s*(?<after>{_CURRENCY}|%)?(?<last>-)?\s*(?<close>\))?$"
)
_TWO_WAYS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
"""A plain number whose point could also stand between the thousands."""
# Typographic signs and spaces, and full-width digits.
_PLAIN = {"\u2212": "-", "\u2013": "-", "\u2019": "'"} | dict.fromkeys("\xa0\u202f\u2009", " ")
_PLAIN |= {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.,-+%"}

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
_SPELLED_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d)?", re.ASCII)
NEXT_CENTURY = 40
"""A two-digit year below this is in the 2000s."""


@dataclass(frozen=True)
class Dialect:
    """What a table's source, and its user, say about cells that can be read two ways."""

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

    def declared(self, ways: tuple[str, str], cell: str) -> str | None:
        """Return the way that the user or the file's format has settled, if any."""
        if ways == ORDERS:
            return self.dates
        return "." if self.habit == "typed" and "." in cell else self.decimal

    def guess(
        self, ways: tuple[str, str], cell: str, shown: set[str | None]
    ) -> tuple[str | None, str]:
        """Return the way that the format and the other columns' ways imply, and any warning."""
        way = next(iter(shown)) if len(shown) == 1 else None
        if ways != MARKS:
            return way, ""
        has_point = "." in cell
        if has_point and self.habit == "frame":
            return ".", ""
        if has_point and way == ",":
            return way, (
                "{cell} is read as thousands, since other columns have decimal commas. "
                f"If its point is a decimal one, give {self._option('decimal', 'point')}."
            )
        if way or self.habit == "commas":
            return way or ".", ""
        if has_point and self.habit == "unknown":
            return ".", (
                "{cell} is read with a decimal point. If that marks the thousands, give "
                f"{self._option('decimal', 'comma')}."
            )
        return None, ""

    def unclear(self, dates: bool) -> tuple[str, str]:
        """Return the problem and the remedy for a cell that nothing settles."""
        if dates:
            problem = "{} could have the day or the month first"
            kind, options = "dates", self._option("dates", *ORDERS)
        else:
            problem = "the mark in {} could be a decimal one, or stand between the thousands"
            kind, options = "numbers", self._option("decimal", "point", "comma")
        if self.habit == "frame":
            return problem, f"Convert the column to {kind}."
        return problem, f"Give {options}."

    def _option(self, name: str, *values: str) -> str:
        form = "{}={!r}" if self.keywords else "--{} {}"
        return " or ".join(form.format(name, value) for value in values)


@dataclass(frozen=True)
class Notation:
    """How a column's numbers are written. None stands for what is not known."""

    way: str | None = None
    """One of MARKS, which is the decimal one; or for dates, one of ORDERS."""
    unit: str | None = None
    """A currency, "%", DATE, or "" for none."""


@dataclass(frozen=True)
class Numbers:
    """A column as it was read, and the cells that could not be."""

    values: Floats
    """NaN where a cell is empty, a word or unclear."""
    words: Bools
    unclear: Bools
    notation: Notation


def read_numbers(column: Column, clues: Clues = lambda ways, cell: None) -> Numbers:
    """Read a column as numbers.

    True and false are 1 and 0, a duration is its seconds, and a date is the seconds since 1970.
    """
    none = np.zeros(len(column), dtype=bool)
    if not isinstance(column, pl.Series):
        return Numbers(column.astype(np.float64), none, none, Notation(unit=""))
    if len(column) <= FEW_CELLS and (spelled := _read_as_spelled(column.to_list())):
        return Numbers(spelled[0], none, none, Notation(unit=spelled[1]))
    plain = column.cast(pl.Float64, strict=False)
    if plain.null_count() == column.null_count():
        head = column.head(GLANCE)
        if (head.str.contains(".", literal=True) & ~head.str.contains(_TWO_WAYS)).any():
            return Numbers(plain.to_numpy(), none, none, Notation(".", ""))
        if not column.str.contains(".", literal=True).any():
            return Numbers(plain.to_numpy(), none, none, Notation(unit=""))
    cells = column.drop_nulls().unique(maintain_order=True)
    n_cells = len(cells)
    places = column.replace_strict(cells, np.arange(n_cells), default=None, return_dtype=pl.Int64)
    at = places.fill_null(n_cells).to_numpy()
    read = _read_distinct(cells, np.bincount(at)[:n_cells], clues)
    words, unclear = (np.append(marks, False)[at] for marks in (read.words, read.unclear))
    return Numbers(np.append(read.values, np.nan)[at], words, unclear, read.notation)


def _read_as_spelled(cells: list[str | None]) -> tuple[Floats, str] | None:
    """Return the values and the unit of Python's own truth values or dates, which need no vote."""
    if {*cells} <= {"True", "False", None}:
        return np.array([np.nan if cell is None else cell == "True" for cell in cells], float), ""
    if all(cell is None or _SPELLED_DATE.fullmatch(cell) for cell in cells):
        with suppress(ValueError):
            return (np.array(cells, "M8[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "s"), DATE
    return None


def _read_distinct(cells: pl.Series, times: Ints, clues: Clues) -> Numbers:
    """Read distinct cells, each of which has as many votes as the `times` that it occurs."""
    ways, unit, readings = _both_readings(cells, times)
    valid = ~np.isnan(readings)
    differs = valid.all(axis=1) & (readings[:, 0] != readings[:, 1])
    votes = times @ (valid & ~valid[:, ::-1])
    way = ways[int(votes.argmax())] if votes.any() else None
    if way is None and differs.any():
        way = "." if unit in _POINT_CURRENCIES else clues(ways, cells[int(differs.argmax())])
    chosen = readings[:, ways.index(way) if way else 0]
    unclear = differs & (way is None)
    fixed = _read_fixed(cells)
    is_fixed = fixed.is_not_null().to_numpy()
    values = np.select([is_fixed, unclear], [fixed.to_numpy(), np.nan], chosen)
    return Numbers(values, np.isnan(chosen) & ~is_fixed, unclear, Notation(way, unit))


def _both_readings(cells: pl.Series, times: Ints) -> tuple[tuple[str, str], str, Floats]:
    """Return the two ways and the unit that suit most cells, and each cell's value both ways."""
    numerals = read_numerals(cells)
    as_numbers, as_dates = numerals.select(MARKS).to_numpy(), _read_dates(cells).to_numpy()
    is_number, is_date = ~np.isnan(as_numbers).all(axis=1), ~np.isnan(as_dates).all(axis=1)
    if times @ is_date > times @ is_number:
        return ORDERS, DATE, as_dates
    unit, agrees = _common_unit(numerals["unit"], is_number, as_numbers[:, 0] == 0, times)
    return MARKS, unit, np.where(agrees[:, None], as_numbers, np.nan)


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


def _read_fixed(cells: pl.Series) -> pl.Series:
    """Read what is the same in any notation: true, NA, inf, or 1:30:00. The rest is null."""
    words = cells.str.to_lowercase().replace_strict(_WORDS, default=None, return_dtype=pl.Float64)
    plain = cells.cast(pl.Float64, strict=False)
    infinite = plain.set(~plain.is_infinite().fill_null(False), None)
    fixed = words.cast(pl.Float64).fill_null(infinite)
    if not cells.str.contains(":", literal=True).any():
        return fixed
    parts = cells.str.extract_groups(r"^([0-9]{1,6}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)$")
    hours, minutes, seconds = parts.struct.unnest().cast(pl.Float64)
    return fixed.fill_null(3600 * hours + 60 * minutes + seconds)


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
    sign, scale = 1 - 2 * minuses.cast(pl.Float64), pl.when(unit == "%").then(100).otherwise(1)
    divisor = pl.when(sound).then(sign * scale)
    values = {".": _magnitude(".", ",") / divisor, ",": _magnitude(",", ".") / divisor}
    return parts.select(**values, unit=unit)


def _magnitude(decimal: str, thousands: str) -> pl.Expr:
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:(?:[{thousands}][0-9]{{3}})+|(?:[' ][0-9]{{3}})+)"
    if thousands == ",":
        whole += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # India's 12,34,567
    digits = pl.col("digits")
    valid = digits.str.contains(rf"^(?:{whole})(?:[{decimal}][0-9]*)?(?:[eE].*)?$")
    bare = digits.str.replace_all(f"[{thousands}' ]", "").str.replace(",", ".", literal=True)
    return pl.when(valid).then(bare.cast(pl.Float64, strict=False))


def _read_dates(text: pl.Series) -> pl.DataFrame:
    """Return each cell's seconds since 1970, in a column for each of ORDERS.

    A value is null where the cell is no date in that order. A time with no zone is in UTC.
    """
    parts = text.str.to_lowercase().str.extract_groups(_DATE_PARTS).struct.unnest()
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    named = a.is_in(list(_MONTHS)) | b.is_in(list(_MONTHS))
    # 1.2.10 is a version and 1 2 2020 a list. No country puts the month first between points.
    dotted = pl.col("mark").str.starts_with(".")
    padded = (a.str.len_bytes() == 2) & (b.str.len_bytes() == 2)
    sound = named | ((pl.col("mark") != " ") & (~dotted | padded | (c.str.len_bytes() == 4)))
    settled = (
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
        day_first=settled.otherwise(_midnight(c, b, a)) + _time_of_day(),
        month_first=settled.otherwise(_midnight(c, a, b)) + _time_of_day(),
    )


def _midnight(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    century = pl.when(year < str(NEXT_CENTURY)).then(pl.lit("20")).otherwise(pl.lit("19"))
    full_year = pl.when(year.str.len_bytes() == 2).then(century + year).otherwise(year)
    joined = pl.concat_str(full_year, month.replace(_MONTHS), day, separator="-")
    iso = joined.str.extract("^([0-9]{4}-[0-9]{1,2}-[0-9]{1,2})$")
    return iso.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32).cast(pl.Float64) * 86_400


def _time_of_day() -> pl.Expr:
    hour, minute, second, zone_hours, zone_minutes = (
        pl.col(name).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half")
    hour_of_24 = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    ahead = (60 * zone_hours + zone_minutes) * pl.when(pl.col("east") == "-").then(-1).otherwise(1)
    return 60 * (60 * hour_of_24 + minute - ahead) + second
