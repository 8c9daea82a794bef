"""From the names of controls to one number an answer: what sways a judge towards the first item."""

from collections.abc import Iterable, Sequence

import numpy as np

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import names, words
from pairlearn._layouts.search import Layout, Search
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.errors import InputError, listing, quote

SIDE = "side"
"""The control that needs no column: being shown first."""
_LARGEST_RATIO = 10.0
"""A larger ratio counts as this one, or a few empty replies would decide the effect of length."""
_FAMILIES = names.SIDES + names.WINNER_FIRST
_SHARED_ROLES = ("judge", "group", "item", "winner", "weight")
_LENGTHS = {"length", "len", "tokens", "words", "chars", "characters"}


def set_aside(search: Search) -> list[str]:
    """Return the columns that describe the answers, which no layout may take for its own."""
    table, choices = search.table, search.choices
    controls = [column for name in choices.controls for column in _columns(table, name)]
    if not (marks := search.find_all([*choices.marks, *choices.pooled, *search.aside])):
        return controls
    # Answers may be clustered by a column that plays a role too, such as the judge or one side.
    usual = [*names.GROUPINGS, *(word for role in _SHARED_ROLES for word in names.ROLES[role])]
    sides = names.twin_columns(table.columns, _FAMILIES)
    return controls + [n for n in marks if n not in sides and not names.is_one_of(n, usual)]


def read_controls(
    search: Search, layout: Layout, pairs: Ints
) -> tuple[dict[str, Floats], dict[str, str]]:
    """Return each control of the answers, and how any came from the items' numbers.

    `pairs` has the answers' first items above their second.
    """
    table, of_items = search.table, search.choices.of_items
    if not search.choices.controls:
        return {}, {}
    if layout.alike:
        raise InputError(f"{table.source} holds similarities, and only comparisons have controls.")
    place, row = np.divmod(layout.ends, table.n_rows)
    covariates, contrasts = {}, {}
    for name in search.choices.controls:
        columns = _columns(table, name)
        if len(columns) == 1 and len(layout.places) == 2:
            values = _numbers(table, columns[0], row[0])
        elif columns:
            sizes = np.empty(row.shape)
            for k, column in enumerate(_by_place(search, layout, columns)):
                sizes[place == k] = _numbers(table, column, row[place == k])
            values, contrasts[name] = _contrast(sizes)
        elif of_items and (feature := of_items.find(name)):
            columns = [feature]
            values, contrasts[name] = _contrast(_numbers(of_items, feature, pairs))
        elif name.casefold() == SIDE:
            values = _side(table, layout.answer)
        else:
            raise InputError(
                f"{table.source} has no column {quote(name)}, and no two such as "
                f"{listing([f'{name}_a', f'{name}_b'])}. Its columns are {listing(table.columns)}. "
                "Correct the name of the control."
            )
        search.keep("controls", [*search.taken_as("controls"), *(columns or [name])])
        covariates[name] = values
    return covariates, contrasts


def lengths_among(columns: Iterable[str]) -> list[str]:
    """Return the stems of the twins that look like the items' lengths."""
    stems = (twins.stem for twins in names.find_twins(columns, _FAMILIES))
    return list(dict.fromkeys(filter(is_length, stems)))


def is_length(name: str) -> bool:
    return bool(_LENGTHS.intersection(names.tokens(name)))


def _columns(table: SourceTable, name: str) -> Sequence[str]:
    """Return the column of this name, or else the two or more with this stem."""
    if column := table.find(name):
        return [column]
    runs = [(twins.stem, twins.columns) for twins in names.find_twins(table.columns, _FAMILIES)]
    wanted = "".join(names.tokens(name))
    for stem, run in (*runs, *names.find_series(table.columns).items()):
        if wanted and "".join(names.tokens(stem)) == wanted:
            return run
    return ()


def _by_place(search: Search, layout: Layout, columns: Sequence[str]) -> Sequence[str]:
    """Put the columns in the order of the places, as the markers in their names say."""
    sides = [place.id or next(iter(place.features.values())) for place in layout.places]
    if len(columns) == len(sides) != 2:
        return columns
    for twins in names.find_twins(columns, _FAMILIES) if len(sides) == 2 else ():
        for order in (1, -1):
            if all(m in names.tokens(c) for m, c in zip(twins.family[::order], sides, strict=True)):
                return twins.columns[::order]
        if (twins.family in names.WINNER_FIRST) == ("loser" in search.taken):
            return twins.columns
    raise InputError(
        f"{search.table.source}: a control needs a column for each of {listing(sides, 4)}, and "
        f"{listing(columns)} can't be matched to those. Name them alike, as in winner and "
        "winner_length, or model_a and length_a."
    )


def _numbers(table: SourceTable, column: str, rows: Ints) -> Floats:
    """Read these rows of a column, and refuse an empty one. Yes and no are 1 and 0."""
    used = np.bincount(rows.ravel(), minlength=table.n_rows) > 0
    part = table if used.all() else table.take(np.flatnonzero(used))
    cells = part.columns[column]
    if not isinstance(cells, np.ndarray) and (flags := words.flags(cells)) is not None:
        part = part.with_columns({column: flags})
    values = np.empty(table.n_rows)
    values[used] = part.filled_numbers(column)
    return values[rows]


def _contrast(values: Floats) -> tuple[Floats, str]:
    """Return log(first/second), which has no unit; or the difference, if any number is under 0."""
    if (values < 0).any():
        return values[0] - values[1], "difference"
    larger = values.max(axis=0)
    shares = np.divide(values, larger, out=np.ones_like(values), where=larger > 0)
    first, second = np.log(np.maximum(shares, 1 / _LARGEST_RATIO))
    return first - second, "ratio"


def _side(table: SourceTable, answers: Floats) -> Floats:
    if (answers >= 0.5).all() or (answers <= 0.5).all():
        raise InputError(
            f"{table.source} has every winner on one side, so it doesn't tell which item was shown "
            "first. Leave the control for the side out."
        )
    return np.ones(len(answers))
