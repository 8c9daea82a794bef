"""A target's file: values, weighted values, quantiles, or brackets.

Brackets come as columns of edges, or in words such as "$40,000 to $49,999".
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.targets.target import Target, of_sample
from pairlearn._io.formats.grid import INDEX
from pairlearn._io.items import option
from pairlearn._io.labels import MissingCodes
from pairlearn._layouts.names import names_items, standing, tokens
from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.warnings import Private, collecting

_LOWER = ("lower", "low", "from", "min", "minimum", "lower bound", "lower edge", "lower limit")
_UPPER = ("upper", "high", "to", "max", "maximum", "upper bound", "upper edge", "upper limit")
_COUNTS = (
    *("count", "weight", "counts", "n", "frequency", "freq", "percent", "percentage", "pct"),
    *("share", "proportion", "number", "households", "respondents"),
)
_LEVELS = ("quantile", "percentile")
HEADINGS = ("lower", "quantile", "value")
_LAYOUTS = (
    "a target is one column of values, or value,weight; or brackets and their counts; or "
    "quantile,value"
)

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


def target_in(
    table: SourceTable, named: Mapping[str, str], missing: MissingCodes
) -> tuple[Target, str]:
    """Return the target, and how it was read. `named` may give the columns "value" and "count"."""
    named = {
        role: table.column(name, f"Correct {option(table, '--column', f'{role}=')}.")
        for role, name in named.items()
    }
    if len(table.columns) > 1:
        table = table.without({INDEX} - set(named.values()))
    target, layout, used = _by_layout(table, named, missing)
    if unused := list(table.without(used).columns):
        advice = ""
        if any(map(_is_id, unused)):
            as_labels = option(table, "as --labels", "to read_labels")
            advice = f" To tie the values to items, give the file {as_labels}."
        table.warn(
            "unused_columns",
            "{where}: these columns are not used: {columns}.{advice}",
            columns=listing(unused),
            advice=advice,
        )
    return target, f"{layout} ({listing(used)})."


def targets_in(
    table: SourceTable, by: str, named: Mapping[str, str], missing: MissingCodes
) -> tuple[dict[str, Target], str]:
    """Return the target of each value in the column `by`, and how they were read."""
    naming = option(table, "--target-by", "target_by")
    by = table.column(by, f"{naming} names a column of both ITEMS and the target.")
    if not table.n_rows:
        raise InputError(f"{table.source} has no row. Add the target of each group.")
    groups, targets, account = table.filled_text(by).str.normalize("NFC"), {}, ""
    rest = table.without([by])
    with collecting() as warnings:  # Each group would have the same ones.
        for name in groups.unique(maintain_order=True):
            rows = np.flatnonzero(groups == name)
            try:
                targets[name], account = target_in(rest.take(rows), named, missing)
            except InputError as error:
                raise InputError(f"In the group {quote(name)}: {error}") from None
    warnings.issue()
    return targets, f"{account[:-1]}, for each of {count(len(targets), 'group')} in {quote(by)}."


def _by_layout(
    table: SourceTable, named: Mapping[str, str], missing: MissingCodes
) -> tuple[Target, str, list[str]]:
    """Return the target, the name of its layout, and the columns that it came from."""
    free = [name for name in table.columns if name not in named.values()]
    lower, upper, level = (_usual(free, usual) for usual in (_LOWER, _UPPER, _LEVELS))
    value = named.get("value")
    if lower and upper and not value:
        used = [lower, upper, _counts(table, named, [lower, upper])]
        return _from_edges(table, *used), "Brackets", used
    worded = [name for name in ([value] if value else free) if _are_brackets(table, name)]
    if level:
        value = value or _values(table, [level])
        target, layout, used = _quantiles(table, level, value), "Quantiles", [level, value]
    elif worded:
        value, counts = worded[0], _counts(table, named, worded)
        target, layout, used = _from_words(table, value, counts), "Brackets", [value, counts]
    elif len(table.columns) > 1 and (weight := named.get("count") or _usual(free, _COUNTS)):
        value = value or _values(table, [weight])
        target = _weighted(table, value, weight, bool(named), missing)
        layout, used = "Values and their weights", [value, weight]
    else:
        value = value or _values(table, list(named.values()))
        target, layout, used = _sample(table, value, missing), "Values", [value]
    target._column = value
    return target, layout, used


def _usual(names: Sequence[str], usual: Sequence[str]) -> str | None:
    """Return the column whose name comes earliest among the usual ones."""
    places = {name: standing(name.replace("%", " percent"), usual) for name in names}
    ranked = {name: place for name, place in places.items() if place is not None}
    return min(ranked, key=ranked.__getitem__, default=None)


def _is_id(name: str) -> bool:
    return bool(tokens(name)) and names_items(name) is not None


def _values(table: SourceTable, used: Sequence[str]) -> str:
    """Find the column of values, among those that are not `used`."""
    if len(table.columns) == 1 and not used:
        return next(iter(table.columns))
    rest = [name for name in table.without(used).columns if not _is_id(name)]
    if len(rest) == 1:
        return rest[0]
    # Beside brackets with digits that we can't read, the one column of numbers may be their counts.
    with_digits = [name for name in rest if table.text(name).str.contains(r"\d").any()]
    if len(with_digits) == 1 and with_digits == _numeric(table, used):
        return with_digits[0]
    if value := table.without(used).find("value"):
        return value
    raise InputError(
        f"{table.source} has the columns {listing(table.columns)}, but {_LAYOUTS}. Name the values "
        f"with {_naming(table, 'value')}, and any counts with {_naming(table, 'count')}."
    )


def _counts(table: SourceTable, named: Mapping[str, str], used: Sequence[str]) -> str:
    """Find the column of the brackets' sizes. Of a number and a percentage, either will do."""
    numeric = [name for name in _numeric(table, used) if not name.casefold().startswith("cum")]
    if name := named.get("count") or _usual(numeric or list(table.without(used).columns), _COUNTS):
        return name
    if len(numeric) == 1:
        return numeric[0]
    raise InputError(
        f"{table.source} has the columns {listing(table.columns)}, and brackets need one of counts "
        f"or shares. Name it with {_naming(table, 'count')}."
    )


def _naming(table: SourceTable, role: str) -> str:
    return option(table, f"--column {role}=NAME", f"{role}='NAME'")


def _numeric(table: SourceTable, used: Sequence[str]) -> list[str]:
    readings = {
        name: read_numbers(table.decoded(name).columns[name])
        for name in table.without(used).columns
    }
    return [
        name
        for name, read in readings.items()
        if (~np.isnan(read.values) | read.unclear).sum() > read.words.sum() and not _is_id(name)
    ]


def _sample(table: SourceTable, name: str, missing: MissingCodes) -> Target:
    is_whole = table.whole is None  # Not one group's rows
    if is_whole and len(table.columns) == 1 and not read_numbers(pl.Series([name])).words[0]:
        table = _with_header_as_value(table, name)
    filled = ~np.isnan(numbers := table.numbers(name))
    values = numbers[filled & ~missing.find(table, name)]
    if len(values):
        assert table.lines is not None
        # In a file of one column, an empty cell is an empty line, which is no row.
        n_lines = table.lines[-1] - table.lines[0] + 1 if is_whole else table.n_rows
        _warn_of_empty(table, int(n_lines - filled.sum()))
    with table.naming(name):
        return of_sample(values)


def _with_header_as_value(table: SourceTable, name: str) -> SourceTable:
    table.warn(
        "no_header",
        "{where} has no header, so its first row, {cell}, is read as a value.",
        cell=Private.cell(name),
    )
    assert table.lines is not None
    column = pl.concat([pl.Series([name]), table.text(name).rename("")])
    lines = np.append(table.lines[:1] - 1 if table.n_rows else 1, table.lines)
    return replace(table, columns={name: column}, n_rows=len(column), lines=lines)


def _warn_of_empty(table: SourceTable, n_empty: int) -> None:
    if n_empty:
        rows = count(n_empty, "empty row")
        table.warn("empty_values", "{where}: {rows} among the values, left out.", rows=rows)


def _weighted(
    table: SourceTable, value: str, weight: str, sure: bool, missing: MissingCodes
) -> Target:
    # A weight or a count could itself be what is to be predicted.
    if value.casefold() != "value" and not sure:
        table.warn(
            "guessed_weights",
            "{where}: {values} is read as the values, and {weights} as how many have each. To "
            "confirm that, call the first 'value'; if not, keep one column.",
            values=Private.cell(value),
            weights=Private.cell(weight),
        )
    empty = np.isnan(table.numbers(value))
    _warn_of_empty(table, int(empty.sum()))
    table = table.take(np.flatnonzero(~empty & ~missing.find(table, value)))
    values, weights = table.filled_numbers(value), table.counts(weight)
    with table.naming(value):
        return of_sample(values, weights)


def _quantiles(table: SourceTable, level: str, value: str) -> Target:
    text = table.text(level).str.replace(r"(?i)^median$", "50%")
    text = text.str.replace(
        r"(?i)^p([\d.]+)$|^([\d.]+)(?:st|nd|rd|th)(?: percentile)?$", "${1}${2}%"
    )
    if standing(level, _LEVELS):  # Percentiles
        plain = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        if (plain > 1).any() or text.str.ends_with("%").any():
            text = text.str.replace(r"^([\d.,]+)$", "${1}%")
    levels = replace(table, columns={level: text}).filled_numbers(level)
    if (outside := (levels < 0) | (levels > 1)).any():
        table.fail(outside, level, "{} is no level", "Write a share such as 0.25, or 25%.")
    values = table.filled_numbers(value)
    with table.naming():
        return Target.from_quantiles(levels, values)


def _from_edges(table: SourceTable, lower: str, upper: str, counts: str) -> Target:
    table = _without_other_rows(table, lower)
    low, high = _edges(table, lower, -np.inf), _edges(table, upper, np.inf)
    return _joined(table, lower, upper, low, high, counts, 1.0)


def _edges(table: SourceTable, name: str, open_end: float) -> Floats:
    read = table.read_numbers(name)
    finite = replace(read, values=np.where(read.values == open_end, np.nan, read.values))
    return table.checked(name, finite, "Correct it, or leave it empty for an open end.")


def _are_brackets(table: SourceTable, name: str) -> bool:
    """Return whether many of a column's first cells are ranges, or open on one side."""
    if _is_id(name):
        return False
    cells = table.text(name).drop_nulls().head(50)
    words = cells.filter(pl.Series(read_numbers(cells).words))  # 7.5E+04 has a bracket's sign.
    ranges = [cell for cell in words if len(cell) < 100 and _ends(cell) is not None]
    return 2 * len(ranges) > len(cells)


def _from_words(table: SourceTable, label: str, counts: str) -> Target:
    table = _without_other_rows(table, label)
    brackets = [_ends(cell) or _exact(cell) for cell in table.filled_text(label)]
    if (strange := np.array([bracket is None for bracket in brackets])).any():
        remedy = "Write it like 'Under 10', '10 to 19' or '20 or more', or remove the row."
        table.fail(strange, label, "{} is no bracket", remedy)
    ends = [end for bracket in brackets if bracket for end in bracket]
    amounts = pl.Series([amount for amount, _ in ends], dtype=pl.String)
    scales = np.array([scale for _, scale in ends])
    # The brackets' own currency settles a mark, as it does in a column of amounts.
    if table.text(label).str.contains("[$£]").any():
        amounts = "$" + amounts
    assert table.lines is not None
    columns, lines = table.columns | {label: amounts}, table.lines.repeat(2)
    by_end = replace(table, columns=columns, n_rows=len(ends), lines=lines, whole=None)
    low, high = (by_end.numbers(label) * scales).reshape(-1, 2).T
    ranges = np.append(low, high)[np.tile(low != high, 2)]
    if np.isnan(low).any() and np.nanmin(ranges) > 0 and not (low < 0).any():
        low = np.nan_to_num(low)  # Published amounts that are all positive begin at 0.
    return _joined(table, label, label, low, high, counts, float(scales.max()))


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


def _without_other_rows(table: SourceTable, name: str) -> SourceTable:
    text = table.text(name)
    no_bracket = np.array([_is_other_row(label) for label in text.fill_null("")], bool)
    if not no_bracket.any():
        return table
    row = int(no_bracket.argmax())
    table.warn(
        "no_bracket",
        "{where}: left out {rows} with no bracket, such as {cell}.",
        row,
        rows=count(int(no_bracket.sum()), "row"),
        cell=Private.cell(text[row]),
    )
    return table.take(np.flatnonzero(~no_bracket))


def _is_other_row(label: str) -> bool:
    """Return whether a row is a total, or no answer. "Declined by 5 to 10" is a bracket."""
    return bool(_TOTAL.match(label) or _NO_AMOUNT.search(label)) and _ends(label) is None


def _joined(
    table: SourceTable, lower: str, upper: str, low: Floats, high: Floats, counts: str, unit: float
) -> Target:
    """Put brackets end to end. `lower` and `upper` name their columns, and NaN is an open end."""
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
