"""A target's brackets: as columns of edges, or as labels such as "$40,000 to $49,999"."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from pairlearn._data.tables.parsing.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.targets.target import Target
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.types import Floats
from pairlearn._utils.warnings import Private

_AMOUNT = re.compile(
    r"((?:(?<![\w%])(?<![\w%] )(?<![€$£] )(?<!\d[€$£])|(?<=to ))[-\u2212])?[^\w\s\-\u2212]?"
    r"(\d+(?:[.,]\d+|[ '\xa0\u202f]\d{3}(?!\d))*)\s?(k|thousand|million|mn|M)?(?![^\W\d])",
    re.IGNORECASE,
)
_SCALES = {"": 1.0, "k": 1e3, "thousand": 1e3, "million": 1e6, "mn": 1e6, "m": 1.0}
_BELOW = re.compile(r"(?i)\b(under|less|below|up to|fewer|lower|younger|at most|unter|bis)\b|[<≤]")
_ABOVE = re.compile(r"(?i)\b(over|more|above|up|higher|older|plus|at least|über|mehr|ab)\b|[>≥+]")
_NOTHING = re.compile(r"(?i)none|nil|zero|nothing|no (income|earnings|wages?|pay|spending|savings)")
_EXACTLY = re.compile(r"(?i)exactly|none|top.?cod(ed?|ing)")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|all|gesamt|insgesamt)\b(?!.*(other|else|remain))")
_NO_AMOUNT = re.compile(r"(?i)know|refus|prefer not|not (stated|reported)|no answer|missing|declin")


def are_labels(text: pl.Series) -> bool:
    """Return whether many of a column's first cells are ranges, or open on one side."""
    cells = text.drop_nulls().head(50)
    # 7.5E+04 and +3 have a bracket's signs.
    words = cells.filter(pl.Series(read_numbers(cells).words))
    ranges = [cell for cell in words if len(cell) < 100 and _ends(cell) is not None]
    return 2 * len(ranges) > len(cells)


def from_labels(table: SourceTable, label: str, counts: str) -> Target:
    table = _without_other_rows(table, label)
    found = [_ends(cell) or _exact(cell) for cell in table.filled_text(label)]
    if (strange := np.array([each is None for each in found])).any():
        remedy = "Write it like 'Under 10', '10 to 19' or '20 or more', or remove the row."
        table.fail(strange, label, "{} is no bracket", remedy)
    ends = [end for each in found if each for end in each]
    assert table.lines is not None
    amounts = pl.Series([amount for amount, _ in ends], dtype=pl.String)
    # The labels' own currency settles a mark, as it does in a column of amounts.
    if table.text(label).str.contains("[$£]").any():
        amounts = "$" + amounts
    both = replace(
        table,
        columns=table.columns | {label: amounts},
        n_rows=len(ends),
        lines=table.lines.repeat(2),
        whole=None,
    )
    scales = np.array([scale for _, scale in ends])
    low, high = (both.numbers(label) * scales).reshape(-1, 2).T
    ranges = np.append(low, high)[np.tile(low != high, 2)]
    if np.isnan(low).any() and np.nanmin(ranges) > 0 and not (low < 0).any():
        low = np.nan_to_num(low)  # Published amounts that are all positive begin at 0.
    return _joined(table, label, label, low, high, counts, float(scales.max()))


def from_edges(table: SourceTable, lower: str, upper: str, counts: str) -> Target:
    table = _without_other_rows(table, lower)
    low, high = _edges(table, lower, -np.inf), _edges(table, upper, np.inf)
    return _joined(table, lower, upper, low, high, counts, 1.0)


def _ends(label: str) -> list[tuple[str | None, float]] | None:
    """Return the text and the scale of the lower and the upper edge, with None for an open one."""
    ends = [
        ((minus and "-") + digits, 1e6 if scale == "M" else _SCALES[scale.lower()])
        for minus, digits, scale in _AMOUNT.findall(label)
    ]
    if len(ends) == 2:
        # In 40-50k, the k is for both.
        short = ends[0][1] == 1 and len(ends[0][0]) <= len(ends[1][0])
        return [(ends[0][0], ends[1][1]) if short else ends[0], ends[1]]
    if len(ends) == 1 and _BELOW.search(label):
        return [(None, 1.0), ends[0]]
    return [ends[0], (None, 1.0)] if len(ends) == 1 and _ABOVE.search(label) else None


def _exact(label: str) -> list[tuple[str | None, float]] | None:
    """Return both edges of a bracket that is one value, such as "$0" or "No income"."""
    if _NOTHING.fullmatch(label):
        return [("0", 1.0)] * 2
    words = _EXACTLY.sub("", _AMOUNT.sub("", label))
    return None if any(map(str.isalpha, words)) else _ends(f"{label} to {label}")


def _is_other_row(label: str) -> bool:
    """Return whether a row is a total, or no answer. "Declined by 5 to 10" is a bracket."""
    return bool(_TOTAL.match(label) or _NO_AMOUNT.search(label)) and _ends(label) is None


def _without_other_rows(table: SourceTable, name: str) -> SourceTable:
    text = table.text(name)
    other = np.array([_is_other_row(label) for label in text.fill_null("")], bool)
    if not other.any():
        return table
    row = int(other.argmax())
    table.warn(
        "no_bracket",
        "{where}: left out {rows} with no bracket, such as {cell}.",
        row,
        rows=count(int(other.sum()), "row"),
        cell=Private.cell(text[row]),
    )
    return table.take(np.flatnonzero(~other))


def _edges(table: SourceTable, name: str, open_end: float) -> Floats:
    read = table.read_numbers(name)
    finite = replace(read, values=np.where(read.values == open_end, np.nan, read.values))
    return table.checked(name, finite, "Correct it, or leave it empty for an open end.")


def _joined(
    table: SourceTable, lower: str, upper: str, low: Floats, high: Floats, counts: str, unit: float
) -> Target:
    mass = table.counts(counts)
    if not table.n_rows:
        raise InputError(f"{table.source} has no bracket. Add a row for each one.")
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    if (empty := high < low).any():
        table.fail(
            empty, upper, "{} ends below the bracket's lower edge", "Correct one of the two."
        )
    order = np.lexsort((high, low))
    # Published brackets often end one unit short of the next: 0 to 9,999, then 10,000.
    gaps = low[order[1:]] - high[order[:-1]]
    digits = next((d for d in (0, 1) if np.array_equal(np.round([low, high], d), [low, high])), 2)
    apart = np.zeros(table.n_rows, dtype=bool)
    apart[order[1:]] = ~((gaps >= 0) & (gaps <= unit * 10.0**-digits + 1e-9))
    if apart.any():
        remedy = "Let each begin where the last ends, and remove any row of totals."
        table.fail(apart, lower, "the brackets overlap here, or leave a gap", remedy)
    low, high, mass = low[order], high[order], mass[order]
    exact = low == high
    edges = np.append(low, high[-1] + (gaps[-1] if len(gaps) and not exact[-1] else 0))
    # One exact value does not reach up to the next bracket, so an empty one goes between them.
    after = np.flatnonzero(exact & (edges[1:] > high)) + 1
    with table.naming():
        return Target.from_brackets(
            np.insert(edges, after, high[after - 1]), np.insert(mass, after, 0)
        )
