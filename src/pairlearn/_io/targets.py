"""The layouts of a target's file: values, weighted values, brackets and quantiles.

The codes for "no answer" in a file of values or of labels.

A target's brackets: as columns of edges, or as labels such as "$40,000 to $49,999".
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pairlearn._data.tables.missing_codes import class_codes, missing_codes, spelled
from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.targets.target import Target, of_sample
from pairlearn._io.formats.grid import INDEX
from pairlearn._layouts.names import names_items, standing, tokens
from pairlearn._layouts.search import as_number
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.types import Bools, Floats
from pairlearn._utils.warnings import Private, collecting


@dataclass(frozen=True)
class MissingCodes:
    given: tuple[float, ...] | None = None
    """None if the user has not said, and then what looks like a code is refused."""

    @classmethod
    def of(cls, words: Sequence[str]) -> "MissingCodes":
        codes = [word for word in words if word.lower() != "none"]
        if strange := [word for word in codes if np.isnan(as_number(word))]:
            raise InputError(f"--missing is {quote(strange[0])}. Give a number, or none.")
        return cls(tuple(map(as_number, codes)) if words else None)

    def find(self, table: SourceTable, column: str, numeric: bool = True) -> Bools:
        """Return the rows that hold a given code, and say that they are left out."""
        values = table.numbers(column) if numeric else read_numbers(table.columns[column]).values
        suspect = missing_codes(values) if numeric else class_codes(values)
        if self.given is None and suspect.any():
            raise _refusal(table.place(None, column), values[suspect])
        if (coded := np.isin(values, self.given or ())).any():
            table.warn(
                "missing_code",
                '{where}: left out {rows} with {codes}, given as a code for "no answer".',
                column=column,
                rows=count(int(coded.sum()), "row"),
                codes=Private(spelled(values[coded])),
            )
        if self.given and (kept := suspect & ~coded).any():
            table.warn(
                "unnamed_code",
                "{where}: {codes} is in {rows}, far from all the rest, and is used as it is. If "
                "it is a code too, give --missing for it.",
                column=column,
                rows=count(int(kept.sum()), "row"),
                codes=Private(spelled(values[kept])),
            )
        return coded


def _refusal(place: str, suspects: Floats) -> InputError:
    options = " ".join(f"--missing {code:.12g}" for code in np.unique(suspects))
    return InputError(
        f"{place}: {spelled(suspects)} is in {count(len(suspects), 'row')}, far from all the rest, "
        f'and may be a code for "no answer". To leave those rows out, give {options}. If the '
        "values are real, give --missing none."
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
        if not _is_id(name) and are_labels(table.text(name))
    ]
    if lower and upper and "value" not in named:
        used = [lower, upper, _counts(table, named, [lower, upper])]
        target, account = from_edges(table, *used), "Brackets"
    elif level:
        used = [level, named.get("value") or _values(table, [level])]
        target, account = _quantiles(table, *used), "Quantiles"
    elif labels:
        used = [labels[0], _counts(table, named, labels)]
        target, account = from_labels(table, *used), "Brackets"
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
