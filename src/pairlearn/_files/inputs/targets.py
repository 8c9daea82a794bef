"""The layouts of a target's file: values, weighted values, brackets and quantiles."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from pairlearn._data.layouts.names import names_items, standing, tokens
from pairlearn._data.tables.parsing.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.targets.target import Target, of_sample
from pairlearn._files.formats.grid import INDEX
from pairlearn._files.inputs import brackets
from pairlearn._files.inputs.missing import MissingCodes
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


def read_target(
    table: SourceTable, named: Mapping[str, str], missing: MissingCodes
) -> tuple[Target, str]:
    """Return the target, and how it was read. `named` may give the columns "value" and "count"."""
    named = {role: table.find(name) or name for role, name in named.items()}
    table.require(named.values(), "Correct --column.")
    if len(table.columns) > 1:
        table = table.without({INDEX} - set(named.values()))
    names = [name for name in table.columns if name not in named.values()]
    lower, upper, level = (_usual(names, usual) for usual in (_LOWER, _UPPER, _LEVELS))
    labels = [
        name
        for name in ([named["value"]] if "value" in named else names)
        if not _is_id(name) and brackets.are_labels(table.text(name))
    ]
    if lower and upper and "value" not in named:
        used = [lower, upper, _counts(table, named, [lower, upper])]
        target, account = brackets.from_edges(table, *used), "Brackets"
    elif level:
        used = [level, named.get("value") or _values(table, [level])]
        target, account = _quantiles(table, *used), "Quantiles"
    elif labels:
        used = [labels[0], _counts(table, named, labels)]
        target, account = brackets.from_labels(table, *used), "Brackets"
    else:
        counts = named.get("count") or (_usual(names, _COUNTS) if len(table.columns) > 1 else None)
        used = [named.get("value") or _values(table, [counts] if counts else [])]
        if counts:
            target = _weighted(table, used[0], counts, bool(named), missing)
            used.append(counts)
        else:
            target = _sample(table, used[0], missing)
        account = "Values and their weights" if counts else "Values"
    if unused := list(table.without(used).columns):
        advice = " To tie the values to items, give the file as --labels." * any(
            map(_is_id, unused)
        )
        table.warn(
            "unused_columns",
            "{where}: these columns are not used: {columns}.{advice}",
            columns=listing(unused),
            advice=advice,
        )
    if named.get("value") or labels or not (lower and upper):  # Edges don't name the values.
        target._column = used[-1] if account == "Quantiles" else used[0]
    return target, f"{account} ({listing(used)})."


def read_targets(
    table: SourceTable, by: str, named: Mapping[str, str], missing: MissingCodes
) -> tuple[dict[str, Target], str]:
    """Return the target of each value in the column `by`, and how they were read."""
    by = table.column(by, "--target-by names a column of both ITEMS and the target.")
    if not table.n_rows:
        raise InputError(f"{table.source} has no row. Add the target of each group.")
    groups, targets, account = table.filled_text(by).str.normalize("NFC"), {}, ""
    rest = table.without([by])
    with collecting() as warnings:  # Each group would have the same ones.
        for name in groups.unique(maintain_order=True):
            own = rest.take(np.flatnonzero(groups == name))
            try:
                targets[name], account = read_target(own, named, missing)
            except InputError as error:
                raise InputError(f"In the group {quote(name)}: {error}") from None
    warnings.issue()
    return targets, f"{account[:-1]}, for each of {count(len(targets), 'group')} in {quote(by)}."


def _usual(names: Sequence[str], usual: Sequence[str]) -> str | None:
    places = {name: standing(name.replace("%", " percent"), usual) for name in names}
    found = {name: place for name, place in places.items() if place is not None}
    return min(found, key=found.__getitem__, default=None)


def _is_id(name: str) -> bool:
    return bool(tokens(name)) and names_items(name) is not None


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


def _values(table: SourceTable, used: Sequence[str]) -> str:
    rest = [name for name in table.without(used).columns if not _is_id(name)]
    if len(table.columns) == 1 and not used:
        return next(iter(table.columns))
    if len(rest) == 1:
        return rest[0]
    # Beside labels with digits that we can't read, the one column of numbers may be their counts.
    digits = [name for name in rest if table.text(name).str.contains(r"\d").any()]
    if len(found := _numeric(table, used)) == 1 and digits == found:
        return found[0]
    if value := table.without(used).find("value"):
        return value
    raise InputError(
        f"{table.source} has the columns {listing(table.columns)}, but {_LAYOUTS}. Name the values "
        "with --column value=NAME, and any counts with --column count=NAME."
    )


def _counts(table: SourceTable, named: Mapping[str, str], used: Sequence[str]) -> str:
    """Of a number and a percentage, either will do."""
    if "count" in named:
        return named["count"]
    found = [name for name in _numeric(table, used) if not name.casefold().startswith("cum")]
    if name := _usual(found or list(table.without(used).columns), _COUNTS) or (
        len(found) == 1 and found[0]
    ):
        return name
    raise InputError(
        f"{table.source} has the columns {listing(table.columns)}, and brackets need one of counts "
        "or shares. Name it with --column count=NAME."
    )


def _sample(table: SourceTable, name: str, missing: MissingCodes) -> Target:
    assert table.lines is not None
    first = read_numbers(pl.Series([name]))
    whole = table.whole is None  # Not one group's rows
    if whole and len(table.columns) == 1 and not first.words[0]:
        table.warn(
            "no_header",
            "{where} has no header, so its first row, {cell}, is read as a value.",
            cell=Private.cell(name),
        )
        column = pl.concat([pl.Series([name]), table.text(name).rename("")])
        lines = np.append(table.lines[:1] - 1 if table.n_rows else 1, table.lines)
        table = replace(table, columns={name: column}, n_rows=len(column), lines=lines)
    assert table.lines is not None
    filled = ~np.isnan(values := table.numbers(name))
    values = values[filled & ~missing.find(table, name)]
    n_lines = table.lines[-1] - table.lines[0] + 1 if whole and len(values) else table.n_rows
    if len(values) and (empty := int(n_lines - filled.sum())):
        table.warn(
            "empty_values",
            "{where}: {rows} among the values, left out.",
            rows=count(empty, "empty row"),
        )
    with table.naming(name):
        return of_sample(values)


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
    if (empty := np.isnan(table.numbers(value))).any():
        rows = count(int(empty.sum()), "empty row")
        table.warn("empty_values", "{where}: {rows} among the values, left out.", rows=rows)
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
