"""Layouts with a row for each group: a ranked list, or the items shown and those chosen."""

from dataclasses import replace

import numpy as np

from pairlearn._data.tables.cells import tidy_text
from pairlearn._data.tables.ids import loosely
from pairlearn._layouts import names
from pairlearn._layouts.rank_breaking import Kind, break_groups
from pairlearn._layouts.ranks import could_be_ranks, read_ranks
from pairlearn._layouts.search import Layout, Place, Search
from pairlearn._layouts.triplets import refuse_unchosen_third
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.types import Floats

_SEPARATORS = ">|;,"
_RANKED = "A ranked list in each row, from the winner down"


def row_for_each_list(search: Search) -> Layout | None:
    if search.choices.alike or search.candidates("loser"):
        return None
    if shown := _run(search, "shown"):
        if layout := _chosen(search, shown) or _ranks_beside(search, shown):
            return layout
        del search.taken["shown"]
    lists = (search.table.text(name) for name in search.candidates("ranking"))
    signed = any(text.str.contains(">", literal=True).any() for text in lists)
    if not (ranked := _run(search, "ranking")):
        return None
    cells = [search.table.text(name) for name in ranked]
    places = [str(k + 1) for k in range(len(ranked))]
    if "ranking" not in search.named and all(loosely(each).is_in(places).all() for each in cells):
        raise InputError(
            f"{search.table.source}: {listing(ranked, 4)} could hold the ids in order, or each "
            f"item's rank. For ids, give {search.option(ranking=ranked[0])}. For ranks, call each "
            "column by its item's id."
        )
    level = np.concatenate([np.where(cell.is_null(), np.nan, -k) for k, cell in enumerate(cells)])
    layout = _broken(search, _RANKED, ranked, "ranks", level)
    if signed and not (search.choices.reverse or search.choices.rank_one):
        return replace(layout, direction="The item before each > is read as the larger.")
    return layout


def _run(search: Search, role: str) -> list[str]:
    """Take a run of columns of ids, or split into one a column that lists them."""
    named = search.named.get(role)
    if len(given := search.lists.get(role, [])) > 1:
        search.keep(role, given)
        return given
    usual = names.ROLES[role] + (names.ITEMS if role == "shown" else ())
    for stem, columns in names.find_series([*search.free, *filter(None, [named])]).items():
        ordinal = names.tokens(columns[0]) in (("first",), ("1",))
        fits = names.standing(stem, usual) is not None or (
            not stem and (role == "shown" or (ordinal and not columns[0].isdigit()))
        )
        if named in columns or (not named and fits and search.holds_ids(columns[0])):
            search.keep(role, columns)
            return columns
    for name in search.candidates(role):
        if parts := _split(search, name):
            search.keep(role, parts)
            return parts
    return []


def _split(search: Search, name: str) -> list[str] | None:
    table = search.table
    text = table.text(name).str.strip_chars("[]()")
    often = (
        mark for mark in _SEPARATORS if 2 * text.str.contains(mark, literal=True).sum() > len(text)
    )
    if (mark := next(often, None)) is None:
        return None
    parts = text.str.split(mark)
    lengths = parts.list.len().fill_null(0).to_numpy()
    limits.check_extent(table.n_rows, int(lengths.max()), int(lengths.sum()), table.source)
    columns = {
        name if not k else f"{name} ({k + 1})": tidy_text(
            parts.list.get(k, null_on_oob=True).str.strip_chars("'\" ")
        )
        for k in range(lengths.max())
    }
    search.table = replace(table, columns=table.columns | columns)
    for each, ids in columns.items() if mark == ">" else ():
        if (tied := ids.str.contains("[=<~]").fill_null(False).to_numpy()).any():
            remedy = "Give each item a row with its rank, where equal ranks are a tie."
            search.table.fail(tied, each, "{} is more than one id", remedy)
    return list(columns)


def _chosen(search: Search, shown: list[str]) -> Layout | None:
    role = "best" if search.candidates("best") and "winner" not in search.named else "winner"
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
    table, skip = search.table, search.choices.means
    cell = loosely(table.text(name))
    skipped = cell.fill_null("").str.to_lowercase().is_in([c for c in skip if skip[c] == "skip"])
    if not skipped.any():
        table.filled_text(name)
    ids = [loosely(table.text(each)) for each in shown]
    present = np.stack([each.is_not_null().to_numpy() for each in ids])
    by_id = np.stack([cell.eq_missing(each).to_numpy() for each in ids])
    lower = cell.str.to_lowercase().fill_null("")
    markers = [
        set(names.tokens(each)) - set(names.tokens(shown[k - 1])) for k, each in enumerate(shown)
    ]
    by_place = np.stack(
        [
            lower.is_in([each.lower(), *marker]).to_numpy()
            for each, marker in zip(shown, markers, strict=True)
        ]
    )
    if not markers[0]:  # The items were listed in one cell.
        by_place = np.stack([(lower == str(k + 1)).to_numpy() for k in range(len(shown))])
    marks = max((by_id, by_place), key=lambda each: (each & present).any(axis=0).sum()) & present
    if (unknown := ~marks.any(axis=0) & ~skipped.to_numpy()).any():
        option = search.meaning((table.text(name)[int(unknown.argmax())] or "", "skip"))
        remedy = f"Write one of the row's ids, or leave such answers out with {option}."
        table.fail(unknown, name, "{} names none of the items shown", remedy)
    return np.where(present, marks, np.nan)


def _ranks_beside(search: Search, shown: list[str]) -> Layout | None:
    for stem, columns in names.find_series(search.free).items():
        if len(columns) == len(shown) and names.standing(stem, names.ROLES["rank"]) is not None:
            filled = [name for name in columns if search.table.text(name).count()]
            if not all(could_be_ranks(search, name, len(shown)) for name in filled):
                return None  # They are ids, in order.
            search.keep("ranks", columns)
            title = "The items shown and their ranks in each row, of which rank 1 wins"
            group = np.tile(np.arange(search.table.n_rows), len(columns))
            return _broken(search, title, shown, "ranks", -read_ranks(search, columns, group, True))
    return None


def _broken(search: Search, title: str, columns: list[str], kind: Kind, level: Floats) -> Layout:
    group = np.tile(np.arange(search.table.n_rows), len(columns))
    return break_groups(search, title, [Place(name) for name in columns], kind, group, level)
