"""Columns of frames, arrays and files in one form: numbers, or text with empty cells.

The names of image files.
"""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeAlias
from uuid import UUID

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.tables.contacts import ALIAS, alias_of
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Floats, Ints

ENDING = r"(?i)\.(jpe?g|jfif|png|webp|avif|gif|bmp|tiff?|hei[cf])$"
"""HEIC can't be read. It is here so that such a photo is refused by name, and not passed over."""


def name_images(cells: pl.Series) -> bool:
    """Whether most of the filled cells do."""
    return bool(2 * cells.str.contains(ENDING).sum() > cells.count())


Column: TypeAlias = NDArray[Any] | pl.Series
"""A numeric NumPy array, or Polars strings."""
_LONGEST_ID = 100
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
"""The ranges of Japanese and Chinese characters, which have no spaces between their words."""


def from_series(series: nw.Series[Any], place: str) -> Column:
    dtype = series.dtype
    if dtype.is_nested() or dtype == nw.Binary:
        raise InputError(f"{place} holds {dtype} values. Give numbers or text, or leave it out.")
    native = series.to_native()
    if isinstance(native, pl.Series) and dtype in (nw.String, nw.Categorical, nw.Enum, nw.Date):
        return tidy_text(native.cast(pl.String))
    if isinstance(native, pl.Series) and dtype == nw.Boolean:
        return native.cast(pl.String).str.to_titlecase()
    if isinstance(native, pl.Series) and dtype.is_integer() and native.has_nulls():
        return native.cast(pl.String)
    if dtype.is_float() or (dtype.is_integer() and not series.null_count()):
        return from_array(series.to_numpy(), place)
    if hasattr(native, "factorize") and native.dtype != object:
        codes, values = native.factorize()  # pandas numbers an empty cell -1.
        return from_objects([*values.tolist(), None], place)[codes % (len(values) + 1)]
    # Cell by cell, since an array of floats would round long integer ids.
    empty = series.is_null().to_list()
    values = [None if gap else cell for cell, gap in zip(series.to_list(), empty, strict=True)]
    return from_objects(values, place)


def from_array(array: NDArray[Any], place: str) -> Column:
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported ({place}). Give real numbers.")
    if array.dtype.kind in "Mm":
        array = array.astype(f"{array.dtype.kind}8[us]")
    return from_objects(array.tolist(), place)


def tidy_text(text: pl.Series) -> pl.Series:
    """Strip the spaces around each cell, and make an empty one null."""
    return text.str.strip_chars().replace("", None)


def as_text(column: Column) -> pl.Series:
    if isinstance(column, pl.Series):
        return column
    if column.dtype.kind in "iu":
        return pl.Series(column).cast(pl.String)
    return pl.Series([spell(cell) for cell in column.tolist()], dtype=pl.String)


def is_wordy(column: Column, least: int = 3) -> bool:
    """Whether its filled cells have so many words on average."""
    if not isinstance(column, pl.Series):
        return False
    words = column.drop_nulls().str.count_matches(rf"[{UNSPACED}]{{3}}|\p{{L}}{{2,}}").to_numpy()
    return bool(len(words) and words.mean() >= least)


def factorised(text: pl.Series) -> tuple[pl.Series, Ints]:
    """Return the distinct cells in the order of their first mention, and each cell's place."""
    values = text.unique(maintain_order=True)
    return values, text.replace_strict(values, np.arange(len(values))).to_numpy()


def bare_numbers(text: pl.Series) -> pl.Series:
    """Write whole numbers as a spreadsheet does: 007 and 7.0 both become 7."""
    return text.str.replace(r"^(-?)0*([0-9]+)(?:[.,]0{1,2})?$", "${1}${2}")


def level_positions(text: pl.Series, levels: Sequence[str]) -> Floats:
    """Return each cell's place among the levels, or NaN. A level may be a cell's alias."""
    text = text.str.normalize("NFC")
    if aliases := {level for level in levels if level.startswith(ALIAS)}:
        cells = text.drop_nulls().unique()
        text = text.replace({cell: alias for cell in cells if (alias := alias_of(cell)) in aliases})
    codes = _positions(text, levels)
    if codes.null_count() > text.null_count():
        # A spreadsheet or a frame may write the code 007 as 7 or 7.0.
        bare = bare_numbers(pl.Series(levels, dtype=pl.String))
        found = _positions(bare_numbers(text), bare.to_list())
        sole = bare_numbers(text).is_in(bare.filter(bare.is_unique()).implode())
        codes = codes.fill_null(found.set(~sole.fill_null(False), None))
    return codes.to_numpy()


def _positions(text: pl.Series, levels: Sequence[str]) -> pl.Series:
    positions = {level: float(i) for i, level in enumerate(levels)}
    return text.replace_strict(positions, default=None, return_dtype=pl.Float64).cast(pl.Float64)


def spell(cell: object) -> str | None:
    """Write a value as text, so that 7, 7.0 and "7" are one id or category."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bool | np.bool_):
        return str(bool(cell))
    if isinstance(cell, Integral):
        return str(int(cell))
    if isinstance(cell, Decimal) and cell.is_finite() and cell.adjusted() < _LONGEST_ID:
        if cell == cell.to_integral_value():
            return str(int(cell))  # A float would round a long id.
        return repr(float(cell)) if Decimal(repr(float(cell))) == cell else f"{cell:f}".rstrip("0")
    if isinstance(cell, Real | Decimal):
        value = float(cell)
        return None if np.isnan(value) else str(int(value)) if value.is_integer() else repr(value)
    if isinstance(cell, bytes):
        return _spell_bytes(cell)
    if isinstance(cell, dt.timedelta):
        return spell(cell.total_seconds())
    # pandas' own empty cells, recognised without importing it.
    return None if type(cell).__name__ in ("NAType", "NaTType") else str(cell)


def from_objects(values: list[Any], place: str) -> Column:
    for row, cell in enumerate(values):
        if isinstance(cell, dict | list | set | np.ndarray | complex):
            raise InputError(
                f"{place}, row position {row}: a cell must be a string or a number, "
                f"but this one is a {type(cell).__name__}. Convert the column, or leave it out."
            )
    return tidy_text(pl.Series([spell(cell) for cell in values], dtype=pl.String))


def _spell_bytes(cell: bytes) -> str:
    """Parquet keeps a UUID as 16 bytes, and some programs keep text as bytes too."""
    with suppress(UnicodeDecodeError):
        if "".join((text := cell.decode()).split()).isprintable():
            return text
    return str(UUID(bytes=cell)) if len(cell) == 16 else cell.hex()
