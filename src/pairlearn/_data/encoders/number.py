"""Columns of numbers and of dates, and the columns of a wide sparse matrix.

A number x becomes z = (x − centre) / spread. Past 4, a tamed z grows only as 4 + log(1 + |z| − 4),
so that far values keep their order and can't steer the fit.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil, floor
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
import scipy  # Its subpackages load on first use.
from numpy.typing import NDArray

from pairlearn._data.encoders.base import (
    N_PROBED,
    ColumnEncoder,
    EncoderOptions,
    Probes,
    UnusableColumnError,
    require_possible,
)
from pairlearn._data.tables.notation import DATE, MARKS, ORDERS, Notation, Numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.arrays import Floats, Ints, Singles
from pairlearn._utils.checks import Record, field, require
from pairlearn._utils.errors import InputError, count, quote
from pairlearn._utils.warnings import Private

STRAIGHT_SPAN, FARTHEST = 4.0, 1e12
"""In spreads: where taming begins, and where any number is cut off."""
_FEW_VALUES = 20
"""Numbers with no more distinct values than this may be the points of a scale."""
_ENOUGH_VALUES = 25_000
"""The centre and the spread of a longer column come from a sample of this size."""
_LAST_SERIAL = 100_000
"""A spreadsheet counts days from 1900, and reaches this in 2173."""
_FLAGS = ("has_gaps", "tamed", "strays")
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
        has_gaps, tamed = len(known) < len(values), options.scaling == "tamed"
        if options.scaling == "none":
            centre, spread = 0.0, 1.0
        elif not len(known) or (not has_gaps and known.min() == known.max()):
            raise UnusableColumnError
        else:
            centre, spread = _mean_and_spread(_trimmed(known) if tamed else known)
        return cls(name, centre, spread, has_gaps, tamed, read.notation, strays)

    def encode(self, table: SourceTable) -> Floats:
        return standardised(self.read(table), self.centre, self.spread, self.tamed)

    def state(self) -> Record:
        fitted = {key: getattr(self, key) for key in ("centre", "spread", *_FLAGS)}
        return fitted | {"way": self.notation.way, "unit": self.notation.unit}

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        centre, spread = field(state, "centre", float), field(state, "spread", float)
        has_gaps, tamed, strays = (field(state, key, bool) for key in _FLAGS)
        require_possible(spread > 0, name)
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

    @property
    def terms_by_column(self) -> list[str]:
        return [self.name]

    @property
    def own_units(self) -> tuple[float, float]:
        unit = 86_400 if self.notation.unit == DATE else 1  # A date counts in days.
        return self.centre / unit, self.spread / unit

    def probes(self, encoded: Singles, strength: Floats) -> Probes:
        grid = _grid(encoded[:, 0] * np.float64(self.spread), self.centre)
        kind = "date" if self.notation.unit == DATE else "number"
        return Probes(kind, grid.tolist(), standardised(grid, self.centre, self.spread, True))

    def read(self, table: SourceTable) -> Floats:
        """Return the column's numbers in their own units, read as they were at fitting."""
        read = table.read_numbers(self.name, self.notation)
        if self.strays and read.words.sum() <= max(1, table.n_rows / 5):
            read = _without_strays(table, self.name, read)
        values = table.checked(self.name, read)
        then, now = self.notation.unit, read.notation.unit
        if then is not None and then != now and (known := _known(values)).any():
            self._refuse_another_unit(table, float(np.median(known[known != 0])), then, now or "")
        return values

    def _refuse_another_unit(self, table: SourceTable, typical: float, then: str, now: str) -> None:
        """Refuse a change of unit. Bare numbers pass for any unit if they have the fitted size."""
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
    if len(far := np.flatnonzero(np.abs(flat) > STRAIGHT_SPAN)):
        size = np.minimum(np.abs(flat[far]), FARTHEST)
        size = STRAIGHT_SPAN + np.log1p(size - STRAIGHT_SPAN) if tamed else size
        flat[far] = np.copysign(size, flat[far])
    return z


def _as_numbers(table: SourceTable, name: str) -> Numbers | None:
    """Return the column's numbers, or None if it holds categories or text."""
    read = table.read_numbers(name)
    if not (read.words.any() or read.unclear.any()):
        return read
    text = table.text(name)
    words = text.filter(pl.Series(read.words))
    near = words.filter(words.str.contains(_NEARLY_A_NUMBER))
    numbers = text.filter(pl.Series(~np.isnan(read.values) | read.unclear))
    if len(numbers) + len(near) <= len(words) - len(near):  # Most cells are plainly words.
        _warn_of_units(table, name, words)
        return None
    if read.unclear.any() and table.dialect.habit == "frame":
        _warn_of_unclear(table, name, read)
        return None
    if numbers.n_unique() + near.n_unique() > _FEW_VALUES:
        table.checked(name, read, f"Correct it, or empty the cell. {_IF_CATEGORIES}")
    # A few values and a word that recurs are a scale, such as 1, 2, 3+.
    if words.is_unique().all() and len(words) < len(numbers) / 5:
        return read
    if len(near) or read.words.mean() < 0.05:
        table.warn_of_rows(
            read.words,
            name,
            "word_among_numbers",
            "{where}: {cell} is not a number, so the whole column is read as categories. If it is "
            "meant as one, correct it.",
        )
    return None


def _warn_of_units(table: SourceTable, name: str, words: pl.Series) -> None:
    if (amounts := words.filter(words.str.contains(_WITH_A_UNIT))).n_unique() > _FEW_VALUES:
        text = (
            "{where}: cells such as {cell} are read as categories. If they are amounts, take the "
            "unit out of the cells."
        )
        table.warn("units_in_cells", text, column=name, cell=Private.cell(amounts[0]))


def _warn_of_unclear(table: SourceTable, name: str, read: Numbers) -> None:
    problem, remedy = table.dialect.unclear(read.notation.unit == DATE)
    row = int(read.unclear.argmax())
    private = Private(problem.format(quote(table.text(name)[row])), problem.format("a cell"))
    text = "{where}: {problem}, so the column is read as categories. {remedy}"
    table.warn("unclear_numbers", text, row, name, problem=private, remedy=remedy)


def _without_strays(table: SourceTable, name: str, read: Numbers) -> Numbers:
    """Read the words among numbers as empty cells, with a warning."""
    if n_words := int(read.words.sum()):
        more = f" (as in {count(n_words - 1, 'more row')})" if n_words > 1 else ""
        text = "{where}: {cell} is not a number, so it is read as an empty cell{more}. Correct it. "
        table.warn("stray_word", text + _IF_CATEGORIES, int(read.words.argmax()), name, more=more)
    return replace(read, words=np.zeros_like(read.words))


def _known(values: Floats) -> Floats:
    return values[~empty] if (empty := np.isnan(values)).any() else values


def _trimmed(known: Floats) -> Floats:
    """Trim the extremes, or one wild cell would flatten the rest of the column."""
    sample = known if len(known) <= 2 * _ENOUGH_VALUES else known[_drawn(len(known))]
    for values in (sample, known):
        ordered, last = np.sort(values), len(values) - 1
        if (low := ordered[ceil(0.01 * last)]) < (high := ordered[floor(0.99 * last)]):
            return np.clip(ordered, low, high)
    return ordered


@lru_cache(maxsize=1)
def _drawn(n_values: int) -> Ints:
    return np.sort(np.random.default_rng(0).integers(n_values, size=_ENOUGH_VALUES))


def _mean_and_spread(values: Floats) -> tuple[float, float]:
    """Return the mean, and the standard deviation or else 1."""
    size = max(values.max(), -values.min()) or 1.0  # Squares of extreme values overflow.
    scaled = values / size
    scaled -= (mean := scaled.mean())
    return float(mean * size), float(np.sqrt(scaled @ scaled / len(scaled)) * size or 1.0)


def _grid(offsets: Floats, centre: float, n_steps: int = 13, fewest_rows: int = 3) -> Floats:
    """Return values to plot that give no row away: those that rows share, or else round steps."""
    offsets = offsets[~np.isnan(offsets)]
    values, times = np.unique(offsets, return_counts=True)
    if len(values) < 2:
        return values[:0]
    unit = 10 ** np.floor(np.log10(np.ptp(values)))
    if len(values) <= N_PROBED:
        return np.rint((centre + values[times >= fewest_rows]) / unit * 1e4) * unit / 1e4
    low, high = np.quantile(offsets, [0.03, 0.97])
    if low == high:
        return values[:0]
    unit = 10 ** np.floor(np.log10(high - low) - 1)
    ends = np.ceil((centre + low) / unit) * unit, np.floor((centre + high) / unit) * unit
    return np.linspace(*ends, n_steps)


@dataclass(frozen=True, eq=False)
class SparseColumns(ColumnEncoder):
    """All columns of a wide sparse matrix, scaled but never centred, so that zeros stay zeros.

    It stands for the whole table, and so is not among `ENCODERS`. Columns share one scale, as
    TF-IDF's should, unless one is in quite another unit.
    """

    kind, holds = "sparse", "number"
    name = "0"

    scales: Floats

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self | None:
        matrix = _finite_matrix(table)
        largest = np.zeros(table.width)
        np.maximum.at(largest, matrix.indices, np.abs(matrix.data))
        if options.scaling == "none":
            return cls(np.ones(table.width))
        if not largest.any():
            return None
        usual = np.median(largest[largest > 0])
        scales = np.clip(usual, largest / STRAIGHT_SPAN, largest * STRAIGHT_SPAN)
        return cls(np.where(largest > 0, scales, usual))

    @property
    def width(self) -> int:
        return len(self.scales)

    @property
    def terms_by_column(self) -> list[str]:
        return list(map(str, range(self.width)))

    @property
    def own_units(self) -> tuple[float, Floats]:
        return 0.0, self.scales

    def encode(self, table: SourceTable) -> Any:
        matrix = _finite_matrix(table)
        with np.errstate(over="ignore"):
            values = np.clip(matrix.data / self.scales[matrix.indices], -FARTHEST, FARTHEST)
        matrix.data = values.astype(np.float32)
        return matrix

    def state(self) -> Record:
        return {}  # The model file keeps the scales as an array of their own.

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        require((state["scales"] > 0).all(), "the scales of its columns are impossible")
        return cls(state["scales"])


def _finite_matrix(table: SourceTable) -> Any:
    """Return a sparse copy of the table, in which NaN is 0."""
    matrix = table.matrix
    if matrix is None:
        matrix = np.column_stack([table.numbers(name) for name in table.columns])
    matrix = scipy.sparse.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    if (infinite := np.isinf(matrix.data)).any():
        at = int(infinite.argmax())
        row = int(np.searchsorted(matrix.indptr, at, "right")) - 1
        raise InputError(
            f"{table.place(row, str(matrix.indices[at]))}: the value is infinite. Replace it with "
            "a finite number."
        )
    matrix.data[np.isnan(matrix.data)] = 0
    return matrix
