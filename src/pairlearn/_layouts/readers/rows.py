"""Layouts with a row for each pair: one answer, one for each judge, or counts of them."""

from dataclasses import replace

import numpy as np

from pairlearn._data.tables.notation import read_numbers
from pairlearn._layouts import names, sides, words
from pairlearn._layouts.answer_columns import ANSWERS, flagged_as_ties, read_answer_columns
from pairlearn._layouts.names import SIDES, WINNER_FIRST
from pairlearn._layouts.rank_breaking import by_row
from pairlearn._layouts.ranks import could_be_ranks
from pairlearn._layouts.readers.matrices import ranked_columns
from pairlearn._layouts.search import GLANCE, Layout, Search, key

_BY_PLACE, _BY_RESULT = ("first", "second"), ("winner", "loser")


def with_named_sides(search: Search) -> Layout | None:
    found = sides.named_sides(search, _BY_PLACE, SIDES)
    return _answered(search, found) if found and not _are_items(search, found) else None


def _are_items(search: Search, found: tuple[str, str]) -> bool:
    """In a matrix, Black and White may be two of the items."""
    if "first" in search.named or not all(
        could_be_ranks(search, n, len(search.table.columns)) for n in found
    ):
        return False
    if search.ids is not None and all(map(search.holds_ids, found)):
        return False
    return set(found) < set(ranked_columns(search.anew()))


def with_other_sides(search: Search) -> Layout | None:
    """The items are in columns of unusual names or, with no table of items, are their features."""
    counted = search.candidates("first_wins") and search.candidates("second_wins")
    found = sides.named_sides(search, _BY_PLACE, names.OWNER_FIRST) if counted else None
    if found := found or sides.guessed_sides(search, _BY_PLACE, SIDES):
        return _answered(search, found)
    if search.ids is None:
        return _answered(search, None) if sides.feature_twins(search, SIDES) else None
    known = {name for role in (*ANSWERS, "judge", "weight") for name in search.candidates(role)}
    ids = [name for name in search.free if name not in known and search.holds_ids(name)]
    if len(ids) != 2:
        return None
    search.keep("first", ids[:1])
    search.keep("second", ids[1:])
    return _answered(search, (ids[0], ids[1]))


def winner_and_loser(search: Search) -> Layout | None:
    found = sides.named_sides(search, _BY_RESULT, WINNER_FIRST) or sides.guessed_sides(
        search, _BY_RESULT, WINNER_FIRST
    )
    if found and names.tokens(found[0]) != ("winner",) and _are_marks(search, found):
        return None  # As best and worst are, in a row for each item.
    if search.choices.alike or (found and _repeat_down_groups(search, found[0])):
        return None
    if found and _are_counts(search, found):
        return None
    outcomes = np.where(flagged_as_ties(search), 0.5, 1.0)
    layout = by_row(search, "The winner and the loser in each row", False, outcomes)
    layout = replace(layout, winner_first=True)
    places = sides.places(search, found, WINNER_FIRST, layout)
    return replace(layout, places=places) if found or places[0].features else None


def _are_counts(search: Search, columns: tuple[str, str]) -> bool:
    """Numbers under `won` and `lost` are no ids, if two other columns explain them as the items."""
    if "winner" in search.named or names.tokens(columns[0]) not in (("won",), ("better",)):
        return False
    table = search.table.take(slice(0, GLANCE))
    if any(read_numbers(table.columns[name]).words.any() for name in columns):
        return False
    return sides.adjacent_items(table, search.free) is not None


def _repeat_down_groups(search: Search, winner: str) -> bool:
    """With a row for each item shown, the best one's id is in all, and once beside itself."""
    best = search.table.text(winner)
    shares = (
        best.eq_missing(search.table.text(n)).to_numpy().mean() for n in search.candidates("item")
    )
    return (
        "best" in names.tokens(winner)
        and "winner" not in search.named
        and any(0 < share <= 0.5 for share in shares)
    )


def _are_marks(search: Search, columns: tuple[str, str]) -> bool:
    cells = [search.table.text(name).drop_nulls() for name in columns]
    few = all(each.n_unique() <= 2 for each in cells)
    return few and all(
        key(cell) in ("0", "1", *words.CHOSEN) for each in cells for cell in each.unique()
    )


def _answered(search: Search, ids: tuple[str, str] | None) -> Layout | None:
    layout = read_answer_columns(search, ids or ())
    return layout and replace(layout, places=sides.places(search, ids, SIDES, layout))
