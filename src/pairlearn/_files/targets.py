"""The layouts of a target's file: values, weighted values, brackets and quantiles."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pairlearn._data import cells
from pairlearn._data.table import Table
from pairlearn._data.target import Target
from pairlearn._errors import InputError, count, listing, quote, warn
from pairlearn._files.tables import read_table
from pairlearn._types import Floats


def read_target(path: Path) -> Target:
    table = read_table(path)
    names = {name.casefold(): name for name in table.columns}
    if len(names) == len(table.columns):
        if len(names) == 1 and "quantile" not in names:
            return _sample(table, *table.columns)
        if set(names) == {"lower", "upper", "count"}:
            return _brackets(table, names["lower"], names["upper"], names["count"])
        if set(names) == {"quantile", "value"}:
            return _quantiles(table, names["quantile"], names["value"])
        for weight in ("weight", "count"):
            if len(names) == 2 and weight in names and "id" not in names:
                (value,) = table.without([names[weight]]).columns
                return _weighted(table, value, names[weight])
    raise InputError(
        f"{path} has the columns {listing(table.columns)}, but a target is one column of values, "
        "or value,weight; or lower,upper,count; or quantile,value. Keep only those."
    )


def _sample(table: Table, name: str) -> Target:
    values = table.filled_numbers(name)
    assert table.lines is not None
    if len(values) and (empty := int(table.lines[-1] - table.lines[0]) + 1 - len(values)):
        warn(f"{table.source}: {count(empty, 'empty row')} among the values, left out.")
    try:
        values = np.append(float(name), values)
    except ValueError:
        pass
    else:
        warn(f"{table.source} has no header, so its first row, {quote(name)}, is read as a value.")
    with _naming(f"{table.source}, column {quote(name)}"):
        return Target.from_sample(values)


def _weighted(table: Table, value: str, weight: str) -> Target:
    if value.casefold() != "value":  # A weight or a count could itself be what is to be predicted.
        warn(
            f"{table.source}: {quote(value)} is read as the values, and {quote(weight)} as how "
            "many have each. To confirm that, call the first 'value'; if not, keep one column."
        )
    values, weights = table.filled_numbers(value), _counts(table, weight)
    with _naming(f"{table.source}, column {quote(value)}"):
        return Target.from_sample(values, weights)


def _brackets(table: Table, lower: str, upper: str, counts: str) -> Target:
    mass = _counts(table, counts)
    if not table.n_rows:
        raise InputError(f"{table.source} has no bracket. Add a row for each one.")
    low, high = _edges(table, lower, -np.inf), _edges(table, upper, np.inf)
    if (empty := high < low).any():
        table.fail(empty, upper, "{} is below the bracket's lower edge", "Correct one of the two.")
    order = np.lexsort((high, low))
    # Published brackets often end one unit short of the next: 0 to 9,999, then 10,000.
    gaps = low[order[1:]] - high[order[:-1]]
    whole = np.array_equal(np.round([low, high]), [low, high])
    apart = np.zeros(table.n_rows, dtype=bool)
    apart[order[1:]] = ~((gaps >= 0) & (gaps <= (1 if whole else 0.01 + 1e-9)))
    if apart.any():
        remedy = "Let each begin where the last ends, and remove any row of totals."
        table.fail(apart, lower, "the brackets overlap here, or leave a gap", remedy)
    top = high[order[-1]] + (gaps[-1] if len(gaps) else 0)
    with _naming(table.source):
        return Target.from_brackets(np.append(low[order], top), mass[order])


def _quantiles(table: Table, level: str, value: str) -> Target:
    levels, values = table.filled_numbers(level), table.filled_numbers(value)
    if (outside := (levels < 0) | (levels > 1)).any():
        table.fail(outside, level, "{} is no level", "Write a share from 0 to 1, such as 0.25.")
    with _naming(table.source):
        return Target.from_quantiles(levels, values)


def _counts(table: Table, name: str) -> Floats:
    counts = table.filled_numbers(name)
    if (negative := counts < 0).any():
        table.fail(negative, name, "{} is negative", "Write a count or a share, 0 or more.")
    return counts


def _edges(table: Table, name: str, open_end: float) -> Floats:
    values, words = cells.as_numbers(table.columns[name])
    if words.any():
        remedy = f"Write it {cells.NUMBER_STYLE}, or leave it empty for an open end."
        table.fail(words, name, "{} is not a number", remedy)
    return np.where(np.isnan(values), open_end, values)


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
