"""Reading cells of text inside a graph: as levels, as numbers and as dates.

An empty cell is "". Numbers and dates have the plain forms that programs write, and the graph
refuses any other.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import bare_numbers, level_positions
from pairlearn._data.tables.notation import NEXT_CENTURY, NO_NUMBER, ORDERS
from pairlearn._export.graph import ML, Tensor, refusing, where
from pairlearn._utils.errors import quote

_EMPTY = f"(?i){'|'.join(['', *map(re.escape, NO_NUMBER)])}"
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_WHOLE = r"-?0*[0-9]{1,18}([.,]0{1,2})?"
_TIME = r"([T ]([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?"
_YEAR_FIRST = r"\d{4}(-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?"
_DOTTED = r"\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
_EITHER_ORDER = r"\d\d?(-\d\d?-|/\d\d?/)(\d{4}|\d\d)"


def as_levels(text: Tensor, levels: Sequence[str]) -> Tensor:
    """Return each cell's place among the levels, or NaN, as `level_positions` does."""
    text = _stripped(text)
    decomposed = (unicodedata.normalize("NFD", level) for level in levels)
    places = _looked_up(text, [*dict.fromkeys([*levels, *decomposed])], levels)
    bare = bare_numbers(pl.Series(levels, dtype=pl.String))
    if wholes := [*dict.fromkeys(cell for cell in bare if re.fullmatch(_WHOLE, cell))]:
        # The code 007 may come as 7 or 7.0, and 7 as 007.
        is_whole = text.matches(_WHOLE)
        number = _fields(where(is_whole, text, "0"), ".,", 1)[0].to(np.int64).to(object)
        by_number = _looked_up(number, wholes, bare.to_list())
        places = where(is_whole & places.apply("IsNaN"), by_number, places)
    return places


def _looked_up(text: Tensor, cells: list[str], levels: Sequence[str]) -> Tensor:
    places = level_positions(pl.Series(cells, dtype=pl.String), levels)
    table = {"keys_strings": cells, "values_floats": places.tolist(), "default_float": np.nan}
    return text.apply("LabelEncoder", dtype=np.float32, domain=ML, **table)


def as_numbers(text: Tensor, column: str) -> Tensor:
    """Return plain numbers, with NaN for an empty cell. True and False are 1 and 0."""
    text = _stripped(text)
    for word, number in (("(?i)true", "1"), ("(?i)false", "0")):
        text = where(text.matches(word), number, text)
    sound, empty = text.matches(_NUMBER), text.matches(_EMPTY)
    numbers = where(empty, np.nan, where(sound, text, "0").to(float))
    return refusing(numbers, ~(sound | empty), f"The column {quote(column)} must hold numbers")


def as_seconds(text: Tensor, column: str, order: str | None) -> Tensor:
    """Return dates as seconds since 1970. 01/02/2024 is read in the fit's `order`, if any."""
    text, forms = _stripped(text), [_YEAR_FIRST, _DOTTED, *([_EITHER_ORDER] if order else [])]
    sound, empty = text.matches(f"({'|'.join(forms)}){_TIME}"), text.matches(_EMPTY)
    date, time = _fields(where(sound, text, "1970-01-01"), "T ", 2)
    days, exists = _days(date, month_first=order == ORDERS[1])
    seconds = where(empty, np.nan, 86_400 * days.to(float) + _time_of_day(time))
    message = f"The column {quote(column)} must hold dates such as 2024-03-05 or 2024-03-05T14:30"
    return refusing(seconds, ~((sound & exists) | empty), message)


def _days(date: Tensor, month_first: bool) -> tuple[Tensor, Tensor]:
    """Return the days since 1970, and whether the calendar has that day."""
    a, b, c = (part.to(np.int64) for part in _fields(date, "-/.", 3))
    year_first = date.matches(_YEAR_FIRST)
    century = where(c < NEXT_CENTURY, c.like(2_000), 1_900)
    year = where(year_first, a, where(date.matches(r".*\d{4}"), c, century + c))
    month, day = b, where(year_first, c, a)
    if month_first:
        swapped = date.matches(_EITHER_ORDER)
        month, day = where(swapped, a, month), where(swapped, b, day)
    start, end = _month_start(year, month), _month_start(year, month + 1)
    return start + day - 1, (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)


def _month_start(year: Tensor, month: Tensor) -> Tensor:
    """Count from March, so that a leap day ends its year, and five months have 153 days."""
    months = 12 * year + month - 3
    year, month = months // 12, months % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719_468


def _time_of_day(time: Tensor) -> Tensor:
    clock, zone = _fields(_fields(time, "Z", 1)[0], "+-", 2)
    hour, minute, second = (_number(part) for part in _fields(clock, ":", 3))
    hours, minutes = (_number(part).to(np.int64) for part in _fields(zone, ":", 2))
    ahead = where(zone.matches(r"\d{4}"), hours // 100 * 60 + hours % 100, 60 * hours + minutes)
    ahead = where(time.matches(".*-.*"), 0 - ahead, ahead)
    return 60 * (60 * hour + minute - ahead.to(float)) + second


def _number(digits: Tensor) -> Tensor:
    """Read digits, of which there may be none."""
    return digits.like("0").joined_to(digits).to(float)


def _fields(text: Tensor, marks: str, n_fields: int) -> list[Tensor]:
    """Split at whichever of the marks a cell has. A field that it lacks is ""."""
    rest: list[Tensor] = []
    for mark in marks:
        parts = _split(text.joined_to(mark * n_fields), delimiter=mark, maxsplit=n_fields)
        text, *later = (_part(parts, k) for k in range(n_fields))
        rest = list(map(Tensor.joined_to, rest, later)) if rest else later
    return [text, *rest]


def _stripped(text: Tensor) -> Tensor:
    """Strip the spaces around each cell. ONNX gives no part at all for a blank one."""
    blank = text.matches(r"\s*")
    return where(blank, "", _part(_split(where(blank, "-", text), maxsplit=0), 0))


def _split(text: Tensor, **attributes: object) -> Tensor:
    return text.apply("StringSplit", n_outputs=2, **attributes)


def _part(parts: Tensor, k: int) -> Tensor:
    return parts.apply("Slice", *np.array([[k], [k + 1], [2]], np.int64)).shaped(-1, 1)
