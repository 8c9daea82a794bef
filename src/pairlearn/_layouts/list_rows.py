"""Layouts with a row for each list: a ranking, or the items shown and those chosen."""

from dataclasses import replace

import numpy as np

from pairlearn._data.tables.cells import tidy_text
from pairlearn._data.tables.ids import loosely
from pairlearn._layouts import names
from pairlearn._layouts.rank_breaking import (
    Kind,
    break_lists,
    could_be_ranks,
    list_for_each_row,
    read_ranks,
)
from pairlearn._layouts.search import Layout, Place, Search, among
from pairlearn._layouts.triplets import refuse_unchosen_third
from pairlearn._utils import limits
from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import InputError, listing

_SEPARATORS = ">|;,"


def row_for_each_list(search: Search) -> Layout | None:
    if search.choices.alike or search.candidates("loser"):
        return None
    if shown := _list_columns(search, "shown"):
        search.keep("shown", shown)
        if layout := _chosen(search, shown) or _ranks_beside(search, shown):
            return layout
        del search.taken["shown"]
    return _ranking(search)


def _list_columns(search: Search, role: str) -> list[str]:
    """Return a run of columns of ids, or split into one a column that lists them."""
    named = search.all_named.get(role, [])
    if len(named) > 1:
        return named
    usual = names.ROLES[role] + (names.ITEMS if role == "shown" else ())
    for stem, columns in names.find_series([*search.free, *named]).items():
        ordinal = names.tokens(columns[0]) in (("first",), ("1",)) and not columns[0].isdigit()
        fits = names.is_one_of(stem, usual) or (not stem and (role == "shown" or ordinal))
        if set(named) & set(columns) or (not named and fits and search.holds_ids(columns[0])):
            return columns
    for name in search.candidates(role):
        if parts := _split(search, name):
            return parts
    return []


def _split(search: Search, name: str) -> list[str]:
    """Make a column of each place of the lists in a column's cells, if it holds lists."""
    table, text = search.table, search.text(name).str.strip_chars("[]()")
    usual = [s for s in _SEPARATORS if 2 * text.str.contains(s, literal=True).sum() > len(text)]
    if not usual:
        return []
    parts = text.str.split(usual[0])
    lengths = parts.list.len().fill_null(0).to_numpy()
    limits.check_extent(table.n_rows, int(lengths.max()), int(lengths.sum()), table.source)
    columns = {}
    for k in range(lengths.max()):
        ids = parts.list.get(k, null_on_oob=True).str.strip_chars("'\" ")
        columns[f"{name} ({k + 1})" if k else name] = tidy_text(ids)
    search.table = replace(table, columns=table.columns | columns)
    for column, ids in columns.items():
        if usual[0] == ">" and (tied := ids.str.contains("[=<~]").fill_null(False)).any():
            remedy = "Give each item a row with its rank, where equal ranks are a tie."
            search.table.fail(tied.to_numpy(), column, "{} is more than one id", remedy)
    return list(columns)


def _chosen(search: Search, shown: list[str]) -> Layout | None:
    role = "best" if search.candidates("best") and not search.is_named("winner") else "winner"
    if not (best := search.take(role) or search.take("answer")):
        return None
    worst = search.take("worst")
    level = _marked(search, best, shown)
    refuse_unchosen_third(search, shown, level)
    if worst:
        lowest = _marked(search, worst, shown)
        if (both := (level * lowest == 1).any(axis=0)).any():
            search.table.fail(both, worst, "{} is both the best and the worst", "Correct one.")
        level -= lowest
    title = f"The items shown and the {'best and the worst' if worst else 'chosen one'} in each row"
    return _broken(search, title, shown, "choices", level.ravel())


def _marked(search: Search, name: str, shown: list[str]) -> Floats:
    """Return 1 for the item that the column names: by its id, its column or its place from 1."""
    picks = loosely(search.text(name))
    lower = picks.str.to_lowercase().fill_null("")
    skipped = among(lower, (cell for cell, word in search.choices.means.items() if word == "skip"))
    if not skipped.any():
        search.table.filled_text(name)
    ids = [loosely(search.text(column)) for column in shown]
    present = np.stack([column.is_not_null() for column in ids])
    by_id = present & np.stack([picks.eq_missing(column) for column in ids])
    by_place = present & np.stack([among(lower, labels) for labels in _place_labels(shown)])
    marks = max((by_id, by_place), key=lambda marks: marks.any(axis=0).sum())
    if (unknown := ~marks.any(axis=0) & ~skipped).any():
        option = search.meaning((search.text(name)[int(unknown.argmax())] or "", "skip"))
        remedy = f"Write one of the row's ids, or leave such answers out with {option}."
        search.table.fail(unknown, name, "{} names none of the items shown", remedy)
    return np.where(present, marks, np.nan)


def _place_labels(shown: list[str]) -> list[set[str]]:
    """Return the words for each place: its column's name, and the marker in that."""
    words = [set(names.tokens(name)) for name in shown]
    if words[0] <= words[-1]:  # The items were listed in one cell.
        return [{str(k + 1)} for k in range(len(shown))]
    return [{name.lower()} | (words[k] - words[k - 1]) for k, name in enumerate(shown)]


def _ranks_beside(search: Search, shown: list[str]) -> Layout | None:
    for stem, columns in names.find_series(search.free).items():
        if len(columns) == len(shown) and names.is_one_of(stem, names.ROLES["rank"]):
            filled = [name for name in columns if search.text(name).count()]
            if not all(could_be_ranks(search, name, len(shown)) for name in filled):
                return None  # They are ids, in order.
            search.keep("ranks", columns)
            ranks = read_ranks(search, columns, list_for_each_row(search, len(shown)), gaps=True)
            title = "The items shown and their ranks in each row, of which rank 1 wins"
            return _broken(search, title, shown, "ranks", -ranks)
    return None


def _ranking(search: Search) -> Layout | None:
    lists = map(search.text, search.candidates("ranking"))
    signed = any(text.str.contains(">", literal=True).any() for text in lists)
    if not (ranked := _list_columns(search, "ranking")):
        return None
    search.keep("ranking", ranked)
    ids, places = search.stacked(ranked), np.arange(len(ranked))
    if not search.is_named("ranking") and loosely(ids).is_in([str(k + 1) for k in places]).all():
        raise InputError(
            f"{search.table.source}: {listing(ranked, 4)} could hold the ids in order, or each "
            f"item's rank. For ids, give {search.option(ranking=ranked[0])}. For ranks, call each "
            "column by its item's id."
        )
    level = np.where(ids.is_null(), np.nan, np.repeat(-places, search.table.n_rows))
    title = "A ranked list in each row, from the winner down"
    layout = _broken(search, title, ranked, "ranks", level)
    if signed and not (search.choices.reverse or search.choices.rank_one):
        return replace(layout, direction="The item before each > is read as the larger.")
    return layout


def _broken(search: Search, title: str, columns: list[str], kind: Kind, level: Floats) -> Layout:
    places = [Place(name) for name in columns]
    return break_lists(search, title, places, kind, list_for_each_row(search, len(places)), level)
