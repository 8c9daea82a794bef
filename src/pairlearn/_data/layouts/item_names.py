"""Which of the columns that describe the items holds their names, for a leaderboard."""

from dataclasses import replace

import numpy as np
import polars as pl

from pairlearn._data.layouts.inline import first_equal
from pairlearn._data.layouts.search import Layout, Place, Search, either
from pairlearn._data.tables.cells import is_wordy
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.types import Ints

_MOST_ANSWERS = 20_000
_RECURRING = 4
"""An item that is worth ranking is in this many answers."""
_SURPRISING = 5
"""If chance would pair a value with itself this often, and it never is, that is by design."""


def with_names(search: Search, layout: Layout) -> Layout:
    """Take a feature for the ids if it explains the others, and read no features beside ids.

    It does if each other one is fixed for an id, or belongs to a single answer as a reply does.
    Otherwise each set of features is an item, and where both readings hold the user is asked.
    """
    if not layout.places[0].id:
        if "features" in search.lists or not (feature := _naming_feature(search, layout)):
            return layout
        layout = replace(layout, places=[Place(each.features[feature]) for each in layout.places])
        search.keep("names", [each.id for each in layout.places if each.id])
    search.taken.pop("features", None)
    return replace(layout, places=[Place(each.id) for each in layout.places])


def _naming_feature(search: Search, layout: Layout) -> str | None:
    table, features = search.table, list(layout.places[0].features)
    if len(features) < 2:
        return None
    step = len(layout.first) // _MOST_ANSWERS + 1
    cells = np.append(layout.first[::step], layout.second[::step])
    text = {
        name: pl.concat([table.text(p.features[name]).rename("") for p in layout.places])[cells]
        for name in features
    }
    value = {name: first_equal([text[name]]) for name in features}
    replies = [name for name in features if is_wordy(text[name], 4) and not _recurs(value[name])]
    labels = [
        name
        for name in features
        if _recurs(value[name])
        and not text[name].has_nulls()
        and _parts_pairs(value[name], text[name], bool(replies))
    ]
    # A label that another fixes, as a model fixes its maker, names no item.
    for name in reversed(labels.copy()):
        if any(
            (value[name][value[other]] == value[name]).all() for other in labels if other != name
        ):
            labels.remove(name)
    readings = [[each.features[name] for each in layout.places] for name in labels]
    whole = first_equal(text.values())
    profiles = _recurs(whole) and not any(np.array_equal(whole, value[name]) for name in labels)
    if len(labels) < 2 and not (labels and profiles):
        return next(iter(labels), None)
    if len(layout.places) == 1:
        options = [search.option(item=columns[0]) for columns in readings]
    else:
        roles = ("winner", "loser") if layout.winner_first else ("first", "second")
        options = [search.option(**dict(zip(roles, two, strict=True))) for two in readings]
    raise InputError(
        f"{table.source}: the items could be named by {either(listing([n]) for n in labels)}, "
        f"or by all of {listing(features)} together. Name the columns of the items, with "
        f"{either(options)}. To rank each combination, give "
        f"{search.option(features=search.taken['features'])}."
    )


def _recurs(value: Ints) -> bool:
    """Return whether the typical mention is of a value that many answers are about."""
    times = np.bincount(value)
    return bool(times[times > 0].mean() >= _RECURRING)


def _parts_pairs(value: Ints, text: pl.Series, beside_replies: bool) -> bool:
    """Return whether a feature differs within pairs, as ids do and chance would not make it."""
    first, second = value.reshape(2, -1)
    numbers = text.cast(pl.Float64, strict=False)
    if beside_replies and numbers.null_count():
        return bool(np.mean(first == second) < 0.5)
    by_chance = (np.bincount(value) ** 2).sum() / (2 * len(value))
    amounts = bool((numbers % 1 > 0).any())
    return bool(not amounts and by_chance >= _SURPRISING and (first != second).all())
