"""A column in the library's one form: a numeric array, or text with null for an empty cell."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.tables.contacts import ALIAS, alias_of
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.errors import InputError

Column: TypeAlias = NDArray[Any] | pl.Series
"""A numeric NumPy array, or Polars strings."""
GLANCE = 1_000
"""So many cells are enough to tell what a column holds."""
FEW_CELLS = 100
"""Python reads so many cells in less time than Polars takes to start a query."""
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
"""The ranges of Japanese and Chinese characters, which have no spaces between their words."""
ENDING = r"(?i)\.(jpe?g|jfif|png|webp|avif|gif|bmp|tiff?|hei[cf])$"
"""That of an image file. HEIC is here so that such a photo is refused, and not passed over."""
SHOWN_ENDING = ENDING.replace("|png|", "|pdf|png|")
"""That of a file which a judge can be shown."""
_LONGEST_ID = 100
_SPACES = "".join(filter(str.isspace, map(chr, [*range(0x1C), *range(0x20, 0x3001)])))
"""Those that Polars strips."""


def from_objects(values: list[Any], place: str) -> Column:
    """Return Python's values as a column of text."""
    for row, cell in enumerate(values):
        if isinstance(cell, dict | list | set | np.ndarray | complex):
            raise InputError(
                f"{place}, row position {row}: a cell must be a string or a number, "
                f"but this one is a {type(cell).__name__}. Convert the column, or leave it out."
            )
    return pl.Series(
        [(spell(cell) or "").strip(_SPACES) or None for cell in values], dtype=pl.String
    )


def as_text(column: Column) -> pl.Series:
    if isinstance(column, pl.Series):
        return column
    if column.dtype.kind in "iu":
        return pl.Series(column).cast(pl.String)
    return pl.Series([spell(cell) for cell in column.tolist()], dtype=pl.String)


def tidy_text(text: pl.Series) -> pl.Series:
    """Strip the spaces around each cell, and make an empty one null."""
    return text.str.strip_chars().replace("", None)


def spell(cell: object) -> str | None:
    """Write a value as text, so that 7, 7.0 and "7" are one id or category."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bool | np.bool_):
        return str(bool(cell))
    if isinstance(cell, Integral):
        return str(int(cell))
    if isinstance(cell, Decimal) and cell.is_finite() and cell.adjusted() < _LONGEST_ID:
        return _spell_decimal(cell)
    if isinstance(cell, Real | Decimal):
        return _spell_float(float(cell))
    if isinstance(cell, bytes):
        return _spell_bytes(cell)
    if isinstance(cell, dt.timedelta):
        return _spell_float(cell.total_seconds())
    # pandas' own empty cells, recognised without importing it.
    return None if type(cell).__name__ in ("NAType", "NaTType") else str(cell)


def _spell_decimal(cell: Decimal) -> str:
    """Keep every digit, since a float would round a long id."""
    if cell == cell.to_integral_value():
        return str(int(cell))
    as_float = repr(float(cell))
    return as_float if Decimal(as_float) == cell else f"{cell:f}".rstrip("0")


def _spell_float(value: float) -> str | None:
    if np.isnan(value):
        return None
    return str(int(value)) if value.is_integer() else repr(value)


def _spell_bytes(cell: bytes) -> str:
    """Write bytes as text if they are any, and else as the UUID that Parquet keeps in 16."""
    with suppress(UnicodeDecodeError):
        text = cell.decode()
        if "".join(text.split()).isprintable():
            return text
    return str(UUID(bytes=cell)) if len(cell) == 16 else cell.hex()


def is_wordy(column: Column, least: int = 3) -> bool:
    """Return whether the filled cells have so many words on average."""
    if not isinstance(column, pl.Series):
        return False
    words = column.drop_nulls().str.count_matches(rf"[{UNSPACED}]{{3}}|\p{{L}}{{2,}}").to_numpy()
    return bool(len(words) and words.mean() >= least)


def name_images(cells: pl.Series, ending: str = ENDING) -> bool:
    """Return whether most of the filled cells are the names of image files."""
    return bool(2 * cells.str.contains(ending).sum() > cells.count())


def factorised(text: pl.Series) -> tuple[pl.Series, Ints]:
    """Return the distinct cells in the order of their first mention, and each cell's place."""
    values = text.unique(maintain_order=True)
    return values, text.replace_strict(values, np.arange(len(values))).to_numpy()


def bare_numbers(text: pl.Series) -> pl.Series:
    """Write whole numbers as a spreadsheet does: 007 and 7.0 both become 7."""
    return text.str.replace(r"^(-?)0*([0-9]+)(?:[.,]0{1,2})?$", "${1}${2}")


def level_positions(text: pl.Series, levels: Sequence[str]) -> Floats:
    """Return each cell's place among the levels, or NaN. A level may be a cell's alias."""
    if len(text) <= FEW_CELLS:
        with suppress(KeyError):  # Usually each cell is a level just as it stands.
            known = _places(tuple(levels))
            return np.array([np.nan if cell is None else known[cell] for cell in text.to_list()])
    text = text.str.normalize("NFC")
    if aliases := {level for level in levels if level.startswith(ALIAS)}:
        cells = text.drop_nulls().unique()
        text = text.replace({cell: alias for cell in cells if (alias := alias_of(cell)) in aliases})
    places = _positions(text, levels)
    if places.null_count() > text.null_count():
        # A spreadsheet or a frame may write the code 007 as 7 or 7.0.
        bare_levels = bare_numbers(pl.Series(levels, dtype=pl.String)).to_list()
        places = places.fill_null(_positions(bare_numbers(text), bare_levels))
    return places.to_numpy()


def _positions(text: pl.Series, levels: Sequence[str]) -> pl.Series:
    """Return each cell's place, or null unless exactly one level equals it."""
    places = _places(tuple(levels))
    return text.replace_strict(places, default=None, return_dtype=pl.Float64).cast(pl.Float64)


@lru_cache(maxsize=256)
def _places(levels: tuple[str, ...]) -> dict[str, float]:
    times = Counter(levels)
    return {level: float(k) for k, level in enumerate(levels) if times[level] == 1}
