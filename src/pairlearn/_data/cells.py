"""What a cell means: one reading of numbers, text and empty cells, for frames and files alike."""

import datetime as dt
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._errors import InputError
from pairlearn._types import Bools, Floats

Column: TypeAlias = NDArray[Any] | pl.Series
"""A numeric NumPy array, or Polars strings."""

NUMBER_STYLE = "like 1234.5, with no unit, thousands mark or decimal comma"

# These count as empty among numbers only: as a category, "NA" may be a name.
_NO_NUMBER = ["na", "n/a", "#n/a", "nan", "null", "none", "<na>", "nat", "?", "-", "."]
_TRUTH = {"true": 1.0, "false": 0.0}
_ISO_DATE = r"^\d{4}-\d\d-\d\d([t ]\d\d:\d\d(:\d\d(\.\d+)?)?(z|[+-]\d\d:?\d\d)?)?$"


def from_series(series: nw.Series[Any], place: str) -> Column:
    dtype = series.dtype
    if dtype.is_nested() or dtype == nw.Binary:
        raise InputError(f"{place} holds {dtype} values. Give numbers or text, or leave it out.")
    native = series.to_native()
    if isinstance(native, pl.Series) and dtype in (nw.String, nw.Categorical, nw.Enum):
        return tidy_text(native.cast(pl.String))
    if dtype.is_float() or (dtype.is_integer() and not series.null_count()):
        return from_array(series.to_numpy(), place)
    # Cell by cell, since an array of floats would round long integer ids.
    empty = series.is_null().to_list()
    values = [None if gap else cell for cell, gap in zip(series.to_list(), empty, strict=True)]
    return _from_objects(values, place)


def from_array(array: NDArray[Any], place: str) -> Column:
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported ({place}). Give real numbers.")
    if array.dtype.kind in "Mm":
        array = array.astype(f"{array.dtype.kind}8[us]")
    return _from_objects(array.tolist(), place)


def tidy_text(text: pl.Series) -> pl.Series:
    """Strip the spaces around each cell, and make an empty one null."""
    return text.str.strip_chars().replace("", None)


def as_text(column: Column) -> pl.Series:
    if isinstance(column, pl.Series):
        return column
    if column.dtype.kind in "iu":
        return pl.Series(column).cast(pl.String)
    return pl.Series([spell(cell) for cell in column.tolist()], dtype=pl.String)


def as_numbers(column: Column) -> tuple[Floats, Bools]:
    """Return the values, with NaN where there is none, and which cells hold something else.

    True and false are 1 and 0, and an ISO date is its seconds since 1970.
    """
    if not isinstance(column, pl.Series):
        return column.astype(np.float64), np.zeros(len(column), dtype=bool)
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() == column.null_count():
        return values.to_numpy(), np.zeros(len(column), dtype=bool)
    lower = column.str.to_lowercase()
    dates = lower.filter(lower.str.contains(_ISO_DATE)).unique().to_list()
    known = _TRUTH | dict.fromkeys(_NO_NUMBER, np.nan) | {date: _seconds(date) for date in dates}
    values = values.fill_null(lower.replace_strict(known, default=None, return_dtype=pl.Float64))
    return values.to_numpy(), (values.is_null() & column.is_not_null()).to_numpy()


def spell(cell: object) -> str | None:
    """Write a value as text, so that 7, 7.0 and "7" are one id or category."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bool | np.bool_):
        return str(bool(cell))
    if isinstance(cell, Integral):
        return str(int(cell))
    if isinstance(cell, Real | Decimal):
        value = float(cell)
        return None if np.isnan(value) else str(int(value)) if value.is_integer() else repr(value)
    if isinstance(cell, dt.timedelta):
        return spell(cell.total_seconds())
    # pandas' own empty cells, recognised without importing it.
    return None if type(cell).__name__ in ("NAType", "NaTType") else str(cell)


def _from_objects(values: list[Any], place: str) -> Column:
    for row, cell in enumerate(values):
        if isinstance(cell, dict | list | set | np.ndarray | complex):
            raise InputError(
                f"{place}, row position {row}: a cell must be a string or a number, "
                f"but this one is a {type(cell).__name__}. Convert the column, or leave it out."
            )
    return tidy_text(pl.Series([spell(cell) for cell in values], dtype=pl.String))


def _seconds(date: str) -> float | None:
    try:
        moment = dt.datetime.fromisoformat(date.upper())
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()
