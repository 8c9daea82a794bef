"""Text with separators, as a grid of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.tables.notation import Habit, read_numerals
from pairlearn._io.formats.grid import Grid
from pairlearn._utils import limits
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError

# A comma comes last, since it is the likeliest to stand inside cells.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_INSIDE = r'[^"]*+(?:""[^"]*+)*+'
_DECLARED = re.compile(r'(?i)"?sep=([\t!#-~ ])"?[,;\t]*\n')
_NONE = "\x1f"
"""The separator of a text that has one column."""
_HABITS: dict[str, Habit] = {",": "commas", ";": "semicolons"}
_SAMPLE, _SAMPLE_LINES = 2**22, 200


def read_delimited(
    text: str, source: str, separator: str | None = None, first_line: int = 1
) -> tuple[Grid, Habit, str]:
    """Return the cells, what the separator implies for numbers, and its description."""
    body = text.lstrip("\n")
    first_line += len(text) - len(body)
    if separator is None:
        separator = separator_of(body)
        if declared := _DECLARED.match(body):
            body, first_line = body[declared.end() :], first_line + 1
    body = body.rstrip("\n \x1a") + "\n"
    cells, widths = _regular(body, separator, source), None
    if cells is None:
        cells, widths = _padded(_rows(body, separator, source, first_line), source)
    grid = Grid(cells, first_line, widths)
    if separator == _NONE:
        quoted = re.search(r'(?m)^"[^"\n]*\d,\d', body[:_SAMPLE]) and not body.startswith('"')
        return grid, "commas" if quoted else "unknown", "one column"
    description = f"separated by {_SEPARATORS.get(separator, repr(separator))}"
    return grid, _HABITS.get(separator, "unknown"), description


def header_line(names: Sequence[str | None], separator: str) -> str:
    return separator.join('"{}"'.format((name or "").replace('"', '""')) for name in names) + "\n"


def quoted_spans(block: bytes, separator: str) -> list[int]:
    """Return the start and the end of each quoted cell. The last may be cut short."""
    cell = rf'(?<![^{re.escape(separator)}\n]) *+"{_INSIDE}"?'
    return [end for match in re.finditer(cell.encode(), block) for end in match.span()]


def separator_of(text: str) -> str:
    """Unless one is declared, choose the sign that is in the most lines, and then most evenly."""
    if declared := _DECLARED.match(text := text.lstrip("\n")):
        return declared[1]
    sample = re.sub(r'"[^"]*"', "q", text[:_SAMPLE]).split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    lines = [line.strip(" ") for line in sample if line.strip() and line[0] != "#"] or sample[:1]

    def merit(sign: str) -> tuple[int, int]:
        if not any(sign in line.strip() for line in lines):
            return 0, 0  # Tabs that only pad the lines
        counts = Counter(line.count(sign) for line in lines if sign in line)
        return counts.total(), max(counts.values(), default=0)

    best = max(_SEPARATORS, key=merit)
    if best == ",":  # The commas in one column of numbers are no separators.
        numerals = read_numerals(pl.Series([line[:100] for line in lines if "," in line]))
        if numerals["."].fill_null(numerals[","]).is_not_null().all():
            return _NONE
    return best if merit(best)[0] >= min(2, len(lines) / 2) else _NONE


def _regular(text: str, separator: str, source: str) -> pl.DataFrame | None:
    """Read with Polars, if the separators add up. It is quick, but pads a short row in silence."""
    edge = re.escape(separator) + r"\n"
    bare = re.sub(rf'"(?<![^{edge}]"){_INSIDE}"(?=[{edge}])', "", text)  # Without quoted cells
    if '"' in bare:
        return None
    width, height = bare.count(separator, 0, bare.index("\n")) + 1, bare.count("\n")
    limits.check_columns(width, source)
    if bare.count(separator) != height * (width - 1):
        return None
    with suppress(pl.exceptions.PolarsError):
        frame = pl.read_csv(
            text.encode(), has_header=False, infer_schema=False, separator=separator
        )
        if frame.shape == (height, width):
            return frame
    return None


def _rows(text: str, separator: str, source: str, first_line: int) -> list[list[str]]:
    """Read with the csv module: as written, with no spaces around quoted cells, or unquoted."""
    edge = re.escape(separator) + r"\n"
    spaced = rf'(?<![^{edge}]) *+("{_INSIDE}") *+(?=[{edge}])'
    attempts: list[tuple[bool, Any]] = [(False, csv.QUOTE_MINIMAL), (True, csv.QUOTE_MINIMAL)]
    if separator == "\t":
        attempts.append((False, csv.QUOTE_NONE))
    usual_limit = csv.field_size_limit(limits.CELL_LENGTH)
    try:
        for strip, quoting in attempts:
            lines = io.StringIO(re.sub(spaced, r"\1", text) if strip else text)
            reader = csv.reader(
                lines, delimiter=separator, strict=True, skipinitialspace=True, quoting=quoting
            )
            rows: list[list[str]] = []
            try:
                rows.extend(reader)
                return rows
            except csv.Error as error:
                place, cause = f"{source}, row {len(rows) + first_line}", str(error)
            if "limit" in cause:
                raise limits.long_cell(place)
    finally:
        csv.field_size_limit(usual_limit)
    raise InputError(
        f"{place}: the row can't be read ({cause}). Close each quoted cell, and double any "
        "quotation mark inside it."
    )


def _padded(rows: list[list[str]], source: str) -> tuple[pl.DataFrame, Ints]:
    """Return the rows, padded to one width, and the width that each had."""
    widths = np.array([len(cells) for cells in rows])
    limits.check_extent(len(rows), int(widths.max()), int(widths.sum()), source)
    columns = [pl.Series(str(j), cells, pl.String) for j, cells in enumerate(zip_longest(*rows))]
    return pl.DataFrame(columns), widths
