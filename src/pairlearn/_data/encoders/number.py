"""Columns of numbers and of dates."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil, floor
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.encoders.base import (
    N_PROBED,
    ColumnEncoder,
    EncoderOptions,
    Probes,
    UnusableColumnError,
)
from pairlearn._data.tables.notation import DATE, MARKS, ORDERS, Notation, Numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.checks import Record, field, require
from pairlearn._utils.errors import InputError, count, quote
from pairlearn._utils.types import Floats, Ints, Singles
from pairlearn._utils.warnings import Private

_STRAIGHT_SPAN = 4.0
_FEW_VALUES, _ENOUGH_VALUES = 20, 25_000
_N_POINTS, _FEWEST_ROWS = 13, 3
_LAST_SERIAL = 100_000
"""A spreadsheet counts days from 1900, and reaches this in 2173."""
_NEARLY_A_NUMBER = r"^[-+(]?\p{Sc}?\s?-?\d[\d.,'\s]*(%|\p{Sc})?\)?$"
_WITH_A_UNIT = r"^-?\d[\d.,]*\s?[\p{L}°]{1,6}$"
_IF_CATEGORIES = (
    "If the column holds categories, say so with --categorical, or with a categorical dtype in "
    "Python."
)


@dataclass(frozen=True)
class Number(ColumnEncoder):
    """A numeric column, in standard deviations from its centre."""

    kind = holds = "number"
    width: ClassVar[int] = 1

    name: str
    centre: float
    spread: float
    has_gaps: bool
    tamed: bool = True
    """Whether far values are drawn in. The papers' models are linear throughout."""
    notation: Notation = Notation()  # noqa: RUF009 (it is frozen)
    strays: bool = False
    """Whether the fit read a stray word as an empty cell, as a prediction then does too."""

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self | None:
        if name in table.categorical or not (read := _as_numbers(table, name)):
            return None
        values = table.checked(name, _without_strays(table, name, read))
        known, strays = _known(values), bool(read.words.any())
        if table.origin is not None and isinstance(table.columns[name], pl.Series):
            strays |= len(np.unique(known)) <= _FEW_VALUES  # The other rows may hold one.
        has_gaps, tamed, standard = len(known) < len(values), options.scaling == "tamed", (0.0, 1.0)
        if options.scaling != "none":
            if not len(known) or (not has_gaps and known.min() == known.max()):
                raise UnusableColumnError
            standard = _standard(_trimmed(known) if tamed else known)
        return cls(name, *standard, has_gaps, tamed, read.notation, strays)

    def encode(self, table: SourceTable) -> Floats:
        return standardised(self.read(table), self.centre, self.spread, self.tamed)

    def state(self) -> Record:
        own = {
            key: getattr(self, key) for key in ("centre", "spread", "has_gaps", "tamed", "strays")
        }
        return own | {"way": self.notation.way, "unit": self.notation.unit}

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        # In format 1 every number is tamed, and before format 3 none has a notation.
        state = {"tamed": True, "strays": False, "way": None, "unit": None} | state
        centre, spread = (field(state, key, float) for key in ("centre", "spread"))
        has_gaps, tamed, strays = (
            field(state, key, bool) for key in ("has_gaps", "tamed", "strays")
        )
        require(spread > 0, f"the column {name!r} is impossible")
        way, unit = state["way"], state["unit"]
        sound = way in (None, *MARKS, *ORDERS) and isinstance(unit, str | None)
        require(sound, f"the column {name!r} has no known notation")
        return cls(name, centre, spread, has_gaps, tamed, Notation(way, unit), strays)

    @property
    def may_be_empty(self) -> bool:
        return self.has_gaps

    @property
    def axis_spread(self) -> float:
        return 0.0 if self.has_gaps else self.spread

    def probes(self, encoded: Singles, strength: Floats) -> Probes:
        grid = _grid(encoded[:, 0] * np.float64(self.spread), self.centre)
        kind = "date" if self.notation.unit == DATE else "number"
        return Probes(kind, grid.tolist(), standardised(grid, self.centre, self.spread, True))

    def read(self, table: SourceTable) -> Floats:
        read = table.read_numbers(self.name, self.notation)
        lenient = self.strays and read.words.sum() <= max(1, table.n_rows / 5)
        values = table.checked(
            self.name, _without_strays(table, self.name, read) if lenient else read
        )
        then, now = self.notation.unit, read.notation.unit
        if then is not None and then != now and (known := _known(values)).any():
            self._refuse_another_unit(table, float(np.median(known[known != 0])), then, now or "")
        return values

    def _refuse_another_unit(self, table: SourceTable, typical: float, then: str, now: str) -> None:
        """Bare numbers pass for dates, percentages or amounts, if they are of the fitted size."""
        if then and now:
            wrong = True
        elif DATE in (then, now):
            wrong = abs(typical if then else self.centre) < _LAST_SERIAL
        else:
            rescaled = typical * {("%", ""): 0.01, ("", "%"): 100}.get((then, now), 1)
            size = abs(self.centre) + self.spread
            wrong = abs(np.log(abs(rescaled) / size)) < abs(np.log(abs(typical) / size))
            wrong &= abs(typical - self.centre) > self.spread
        if wrong:
            kinds = {DATE: "dates", "%": "percentages", "": "bare numbers"}
            held, holds = (kinds.get(unit, f"amounts in {quote(unit)}") for unit in (then, now))
            raise InputError(
                f"{table.place(None, self.name)} holds {holds}, but at fitting it held "
                f"{held}. Write it as it was then."
            )


def standardised(values: NDArray[Any], centre: Any, spread: Any, tamed: bool) -> Floats:
    """Encode a column of numbers, or a block of such columns."""
    with np.errstate(over="ignore"):
        z = np.subtract(values, centre, dtype=np.float64, order="C")
        z /= spread
    flat = z.reshape(-1)
    if len(far := np.flatnonzero(np.abs(flat) > _STRAIGHT_SPAN)):
        size = np.minimum(np.abs(flat[far]), 1e12)
        # Far values keep their order, but grow slowly, so that they can't steer the fit.
        size = _STRAIGHT_SPAN + np.log1p(size - _STRAIGHT_SPAN) if tamed else size
        flat[far] = np.copysign(size, flat[far])
    return z


def _known(values: Floats) -> Floats:
    return values[~empty] if (empty := np.isnan(values)).any() else values


def _trimmed(known: Floats) -> Floats:
    """Trim the extremes, or one wild cell would flatten the rest of the column."""
    for given in (_some(known), known):
        ordered, last = np.sort(given), len(given) - 1
        if (low := ordered[ceil(0.01 * last)]) < (high := ordered[floor(0.99 * last)]):
            return np.clip(ordered, low, high)
    return ordered


def _some(values: Floats) -> Floats:
    return values if len(values) <= 2 * _ENOUGH_VALUES else values[_drawn(len(values))]


@lru_cache(maxsize=1)
def _drawn(n_values: int) -> Ints:
    return np.sort(np.random.default_rng(0).integers(n_values, size=_ENOUGH_VALUES))


def _standard(values: Floats) -> tuple[float, float]:
    """Return the mean, and the standard deviation or else 1."""
    size = max(values.max(), -values.min()) or 1.0  # Squares of extreme values overflow.
    scaled = values / size
    scaled -= (mean := scaled.mean())
    return float(mean * size), float(np.sqrt(scaled @ scaled / len(scaled)) * size or 1.0)


def _as_numbers(table: SourceTable, name: str) -> Numbers | None:
    """Return the column's numbers, or None if it holds categories or text."""
    read = table.read_numbers(name)
    if not (read.words.any() or read.unclear.any()):
        return read
    text = table.text(name)
    words = text.filter(pl.Series(read.words))
    near = words.filter(words.str.contains(_NEARLY_A_NUMBER))
    numbers = text.filter(pl.Series(~np.isnan(read.values) | read.unclear))
    if len(numbers) + len(near) <= len(words) - len(near):
        if (amounts := words.filter(words.str.contains(_WITH_A_UNIT))).n_unique() > _FEW_VALUES:
            table.warn(
                "units_in_cells",
                "{where}: cells such as {cell} are read as categories. If they "
                "are amounts, take the unit out of the cells.",
                column=name,
                cell=Private.cell(amounts[0]),
            )
        return None
    if read.unclear.any() and table.dialect.habit == "frame":
        problem, remedy = table.dialect.unclear(read.notation.unit == DATE)
        row = int(read.unclear.argmax())
        table.warn(
            "unclear_numbers",
            "{where}: {problem}, so the column is read as categories. {remedy}",
            row,
            name,
            problem=Private(problem.format(quote(text[row])), problem.format("a cell")),
            remedy=remedy,
        )
        return None
    if numbers.n_unique() + near.n_unique() > _FEW_VALUES:
        table.checked(name, read, f"Correct it, or empty the cell. {_IF_CATEGORIES}")
    # A few values and a word that recurs are a scale, such as 1, 2, 3+.
    if words.is_unique().all() and len(words) < len(numbers) / 5:
        return read
    if len(near) or read.words.mean() < 0.05:
        row = int(read.words.argmax())
        table.warn(
            "word_among_numbers",
            "{where}: {cell} is not a number, so the whole column is read as "
            "categories. If it is meant as one, correct it.",
            row,
            name,
        )
    return None


def _without_strays(table: SourceTable, name: str, read: Numbers) -> Numbers:
    if read.words.any():
        row, others = int(read.words.argmax()), int(read.words.sum()) - 1
        more = f" (as in {count(others, 'more row')})" if others else ""
        table.warn(
            "stray_word",
            "{where}: {cell} is not a number, so it is read as an empty "
            "cell{more}. Correct it. {remedy}",
            row,
            name,
            more=more,
            remedy=_IF_CATEGORIES,
        )
    return replace(read, words=np.zeros_like(read.words))


def _grid(offsets: Floats, centre: float) -> Floats:
    """Return the values that many rows share, or else round steps, which are no one row's own."""
    offsets = offsets[~np.isnan(offsets)]
    values, times = np.unique(offsets, return_counts=True)
    if len(values) < 2:
        return values[:0]
    unit = 10 ** np.floor(np.log10(np.ptp(values)))
    if len(values) <= N_PROBED:
        return np.rint((centre + values[times >= _FEWEST_ROWS]) / unit * 1e4) * unit / 1e4
    low, high = np.quantile(offsets, [0.03, 0.97])
    if low == high:
        return values[:0]
    unit = 10 ** np.floor(np.log10(high - low) - 1)
    ends = np.ceil((centre + low) / unit) * unit, np.floor((centre + high) / unit) * unit
    return np.linspace(*ends, _N_POINTS)
