"""From the names of controls to one number an answer: what sways a judge towards the first item."""

from collections.abc import Iterable, Sequence

import numpy as np

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import names, words
from pairlearn._layouts.search import Layout, Search
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.types import Bools, Floats, Ints

SIDE = "side"
"""The control that needs no column: being shown first."""
_MOST = 10.0
"""A larger ratio counts as this one, or a few empty replies would decide the effect of length."""
_FAMILIES = names.SIDES + names.WINNER_FIRST
_SHARED_ROLES = ("judge", "group", "item", "winner", "weight")
_LENGTHS = {"length", "len", "tokens", "words", "chars", "characters"}


def set_aside(search: Search) -> list[str]:
    """Return the columns that describe the answers, which no layout may take for its own."""
    table, choices = search.table, search.choices
    controls = [column for name in choices.controls for column in _columns(table, name)]
    if not (marked := (*choices.marks, *choices.pooled, *search.aside)):
        return controls
    # Answers may be clustered by a column that plays a role too, such as the judge or one side.
    usual = [*names.GROUPINGS, *(word for role in _SHARED_ROLES for word in names.ROLES[role])]
    sides = {name for each in names.find_twins(table.columns, _FAMILIES) for name in each.columns}
    marks = (name for name in map(table.find, marked) if name and name not in sides)
    return [*controls, *(name for name in marks if names.standing(name, usual) is None)]


def read_controls(
    search: Search, layout: Layout, kept: Bools, items: Ints
) -> tuple[dict[str, Floats], dict[str, str]]:
    """Return each control of the `kept` answers, and how any came from the items' numbers.

    `items` has the rows of all answers' first and second items.
    """
    table, of_items = search.table, search.choices.of_items
    if not search.choices.controls:
        return {}, {}
    if layout.alike:
        raise InputError(f"{table.source} holds similarities, and only comparisons have controls.")
    place, row = np.divmod(np.stack([layout.first[kept], layout.second[kept]]), table.n_rows)
    found, contrasts = {}, {}
    for name in search.choices.controls:
        columns = _columns(table, name)
        if len(columns) == 1 and len(layout.places) == 2:
            values = _numbers(table, columns[0], row[0])
        elif columns:
            own = np.empty(row.shape)
            for k, column in enumerate(_by_place(search, layout, columns)):
                own[place == k] = _numbers(table, column, row[place == k])
            values, contrasts[name] = _contrast(own)
        elif of_items and (columns := [*filter(None, [of_items.find(name)])]):
            values, contrasts[name] = _contrast(_numbers(of_items, columns[0], items[:, kept]))
        elif name.casefold() == SIDE:
            values = _side(table, layout.answer[kept])
        else:
            raise InputError(
                f"{table.source} has no column {quote(name)}, and no two such as "
                f"{listing([f'{name}_a', f'{name}_b'])}. Its columns are {listing(table.columns)}. "
                "Correct the name of the control."
            )
        search.keep("controls", [*search.taken.get("controls", []), *(columns or [name])])
        found[name] = values
    return found, contrasts


def lengths_among(columns: Iterable[str]) -> list[str]:
    """Return the stems of the twins that look like the items' lengths."""
    stems = (each.stem for each in names.find_twins(columns, _FAMILIES))
    return list(dict.fromkeys(filter(is_length, stems)))


def is_length(name: str) -> bool:
    return bool(_LENGTHS.intersection(names.tokens(name)))


def _columns(table: SourceTable, name: str) -> Sequence[str]:
    """Return the column of this name, or else the two or more with this stem."""
    if found := table.find(name):
        return [found]
    runs = [(each.stem, each.columns) for each in names.find_twins(table.columns, _FAMILIES)]
    every = (*runs, *names.find_series(table.columns).items())
    wanted = "".join(names.tokens(name))
    return next(
        (run for stem, run in every if wanted and "".join(names.tokens(stem)) == wanted), ()
    )


def _by_place(search: Search, layout: Layout, columns: Sequence[str]) -> Sequence[str]:
    """Put the columns in the order of the places, as the markers in their names say."""
    own = [each.id or next(iter(each.features.values())) for each in layout.places]
    if len(columns) == len(own) != 2:
        return columns
    for twins in names.find_twins(columns, _FAMILIES) if len(own) == 2 else ():
        for order in (1, -1):
            if all(m in names.tokens(c) for m, c in zip(twins.family[::order], own, strict=True)):
                return twins.columns[::order]
        if (twins.family in names.WINNER_FIRST) == ("loser" in search.taken):
            return twins.columns
    raise InputError(
        f"{search.table.source}: a control needs a column for each of {listing(own, 4)}, and "
        f"{listing(columns)} can't be matched to those. Name them alike, as in winner and "
        "winner_length, or model_a and length_a."
    )


def _numbers(table: SourceTable, column: str, rows: Ints) -> Floats:
    """Only the cells of these rows must be filled. Yes and no are 1 and 0."""
    used = np.flatnonzero(np.bincount(rows.ravel(), minlength=table.n_rows))
    part, values = table if len(used) == table.n_rows else table.take(used), np.empty(table.n_rows)
    flags = None if isinstance(cells := part.columns[column], np.ndarray) else words.flags(cells)
    values[used] = (part if flags is None else part.with_columns({column: flags})).filled_numbers(
        column
    )
    return values[rows]


def _contrast(values: Floats) -> tuple[Floats, str]:
    """Return log(first/second), which has no unit; or the difference, if any number is under 0."""
    if (values < 0).any():
        return values[0] - values[1], "difference"
    larger = values.max(axis=0)
    shares = np.divide(values, larger, out=np.ones_like(values), where=larger > 0)
    first, second = np.log(np.maximum(shares, 1 / _MOST))
    return first - second, "ratio"


def _side(table: SourceTable, answers: Floats) -> Floats:
    if (answers >= 0.5).all() or (answers <= 0.5).all():
        raise InputError(
            f"{table.source} has every winner on one side, so it doesn't tell which item was shown "
            "first. Leave the control for the side out."
        )
    return np.ones(len(answers))
