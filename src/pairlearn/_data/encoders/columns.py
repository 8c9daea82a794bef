"""What kind of feature a column is, and how numbers and categories are encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import ceil, floor
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.encoders.sparse_columns import SparseColumns
from pairlearn._data.encoders.text import Embedding, Tfidf, is_free_text
from pairlearn._data.tables.cells import bare_numbers
from pairlearn._data.tables.parsing.notation import DATE, Notation, Numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError, count, quote, warn
from pairlearn._utils.types import Floats, Ints

MAX_LEVELS = 10_000
NO_CATEGORY = ["N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"]
"""What programs write for an empty cell. "NA" and "None" are often names."""
_STRAIGHT_SPAN = 4.0
_FEW_VALUES, _ENOUGH_VALUES = 20, 25_000
_LAST_SERIAL = 100_000
"""A spreadsheet counts days from 1900, and reaches this in 2173."""
_NEARLY_A_NUMBER = r"^[-+(]?\p{Sc}?\s?-?\d[\d.,'\s]*(%|\p{Sc})?\)?$"
_WITH_A_UNIT = r"^-?\d[\d.,]*\s?[\p{L}°]{1,6}$"
_IF_CATEGORIES = (
    "If the column holds categories, say so with --categorical, or with a categorical dtype in "
    "Python."
)


@dataclass(frozen=True)
class Number:
    """A numeric column, in standard deviations from its centre."""

    width: ClassVar[int] = 1

    name: str
    centre: float
    spread: float
    has_gaps: bool
    tamed: bool = True
    """Whether far values are drawn in. The papers' models are linear throughout."""
    notation: Notation = field(default_factory=Notation)
    strays: bool = False
    """Whether the fit read a stray word as an empty cell, as a prediction then does too."""

    @classmethod
    def fit(cls, name: str, values: Floats) -> "Number":
        known = _known(values)
        # Trim the extremes, or one wild cell would flatten the rest of the column.
        for given in (_some(known), known):
            ordered, last = np.sort(given), len(given) - 1
            if (low := ordered[ceil(0.01 * last)]) < (high := ordered[floor(0.99 * last)]):
                ordered = np.clip(ordered, low, high)
                break
        return cls(name, *_standard(ordered), len(known) < len(values))

    @classmethod
    def fit_straight(cls, name: str, values: Floats) -> "Number":
        """Use the plain mean and standard deviation."""
        known = _known(values)
        return cls(name, *_standard(known), len(known) < len(values), False)

    @classmethod
    def as_given(cls, name: str, values: Floats) -> "Number":
        return cls(name, 0.0, 1.0, bool(np.isnan(values).any()), False)

    def encode(self, table: SourceTable) -> Floats:
        return standardised(self._read(table), self.centre, self.spread, self.tamed)

    def _read(self, table: SourceTable) -> Floats:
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
                f"{table.source}, column {quote(self.name)} holds {holds}, but at fitting it held "
                f"{held}. Write it as it was then."
            )


@dataclass(frozen=True)
class Category:
    """A column of categories, as positions in `levels`. Anything else is NaN."""

    width: ClassVar[int] = 1

    name: str
    levels: tuple[str, ...]
    """From the most common down."""

    @classmethod
    def fit(cls, name: str, text: pl.Series) -> "Category":
        found = text.drop_nulls().str.normalize("NFC").rename("level").value_counts()
        found = found.sort("count", "level", descending=[True, False])
        # A level that one row has teaches nothing about new rows, and may be that row's id.
        levels = found.filter(pl.col("count") > 1)["level"].head(MAX_LEVELS)
        return cls(name, tuple(levels))

    def encode(self, table: SourceTable) -> Floats:
        text = table.text(self.name).str.normalize("NFC")
        codes = _positions(text, self.levels)
        if codes.null_count() > text.null_count():
            # A spreadsheet or a frame may write the code 007 as 7 or 7.0.
            bare = bare_numbers(pl.Series(self.levels))
            found = _positions(bare_numbers(text), bare.to_list())
            sole = bare_numbers(text).is_in(bare.filter(bare.is_unique()).implode())
            codes = codes.fill_null(found.set(~sole.fill_null(False), None))
        return codes.to_numpy()


Feature = Number | Category | Tfidf | Embedding | SparseColumns
Scaling = Literal["tamed", "straight", "none"]


def fit_column(
    table: SourceTable, name: str, scaling: Scaling, embeddings: str | None
) -> Feature | None:
    """Return the column's feature, or None where it can't tell rows apart."""
    if name not in table.categorical and (read := _as_numbers(table, name)):
        values = table.checked(name, _without_strays(table, name, read))
        known, strays = _known(values), bool(read.words.any())
        if table.origin is not None and isinstance(table.columns[name], pl.Series):
            strays |= len(np.unique(known)) <= _FEW_VALUES  # The other rows may hold one.
        constant = not len(known) or (len(known) == len(values) and known.min() == known.max())
        if constant and scaling != "none":
            return None
        fits = {"tamed": Number.fit, "straight": Number.fit_straight, "none": Number.as_given}
        return replace(fits[scaling](name, values), notation=read.notation, strays=strays)
    text = table.text(name).replace(NO_CATEGORY, None)
    if text.n_unique() < 2:
        return None
    if name not in table.categorical and is_free_text(text):
        if embeddings:
            return Embedding.fit(name, embeddings)
        if (words := Tfidf.fit(name, text)).terms:
            return words
    feature = Category.fit(name, text)
    if not feature.levels:
        warn(
            f"{table.source}, column {quote(name)}: no value occurs twice, as with ids or names, "
            "so the column is not used. Leave it out to silence this warning."
        )
        return None
    return feature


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
            warn(
                f"{table.source}, column {quote(name)}: cells such as {quote(amounts[0])} are read "
                "as categories. If they are amounts, take the unit out of the cells."
            )
        return None
    if read.unclear.any() and table.dialect.habit == "frame":
        problem, remedy = table.dialect.unclear(read.notation.unit == DATE)
        row = int(read.unclear.argmax())
        warn(
            f"{table.place(row, name)}: {problem.format(quote(text[row]))}, so the column is read "
            f"as categories. {remedy}"
        )
        return None
    if numbers.n_unique() + near.n_unique() > _FEW_VALUES:
        table.checked(name, read, f"Correct it, or empty the cell. {_IF_CATEGORIES}")
    # A few values and a word that recurs are a scale, such as 1, 2, 3+.
    if words.is_unique().all() and len(words) < len(numbers) / 5:
        return read
    if len(near) or read.words.mean() < 0.05:
        row = int(read.words.argmax())
        warn(
            f"{table.place(row, name)}: {quote(text[row])} is not a number, so the whole column "
            "is read as categories. If it is meant as one, correct it."
        )
    return None


def _without_strays(table: SourceTable, name: str, read: Numbers) -> Numbers:
    if read.words.any():
        row, others = int(read.words.argmax()), int(read.words.sum()) - 1
        more = f" (as in {count(others, 'more row')})" if others else ""
        warn(
            f"{table.place(row, name)}: {quote(table.text(name)[row])} is not a number, so it is "
            f"read as an empty cell{more}. Correct it. {_IF_CATEGORIES}"
        )
    return replace(read, words=np.zeros_like(read.words))


def _positions(text: pl.Series, levels: Sequence[str]) -> pl.Series:
    positions = {level: float(i) for i, level in enumerate(levels)}
    return text.replace_strict(positions, default=None, return_dtype=pl.Float64).cast(pl.Float64)
