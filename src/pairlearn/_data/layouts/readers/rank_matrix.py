"""A judge in each row, and an item in each column, above its ranks."""

import numpy as np
import polars as pl

from pairlearn._data.layouts.breaking import break_groups, with_items
from pairlearn._data.layouts.ranks import could_be_ranks, read_ranks, share_of_rankings
from pairlearn._data.layouts.search import Layout, Search
from pairlearn._data.tables.parsing.notation import read_numbers

_MOST_STRAYS = 3


def column_for_each_item(search: Search) -> Layout | None:
    if search.choices.alike:
        return None
    search.take("judge")
    columns = search.lists.get("questions") or ranked_columns(search)
    if len(columns) < 3 or ("questions" in search.named and _are_questions(search, columns)):
        return None
    group = np.tile(np.arange(n_rows := search.table.n_rows), len(columns))
    ranks = read_ranks(search, columns, group, gaps=True)
    lists = ranks.reshape(-1, n_rows)
    top = 0 if (ranks == 0).any() else 1
    sizes, leaders = (~np.isnan(lists)).sum(axis=0), (lists == top).sum(axis=0)
    ordered = (leaders == 1) & (np.nan_to_num(lists).max(axis=0) <= sizes)
    if "questions" in search.named:
        search.keep("questions", columns)
    elif ordered.mean() < 0.5:
        return None  # They may be ratings, of which the highest wins.
    search.keep("ranks", columns)
    places = with_items(search, {name: name for name in columns})
    title = "A column for each item, in which rank 1 wins"
    return break_groups(search, title, places, "ranks", group, -ranks)


def _are_questions(search: Search, columns: list[str]) -> bool:
    """Columns that the user named may be a survey's, whose names are no items."""
    worded = any(read_numbers(search.table.columns[name]).words.mean() > 0.5 for name in columns)
    return worded or any(name in search.table.captions for name in columns)


def ranked_columns(search: Search) -> list[str]:
    """With no ids to go by, only columns that together hold true rankings are taken for items."""
    if search.ids is not None:
        header = pl.Series(search.free, dtype=pl.String)
        return header.filter(search.ids.knows(header)).to_list()
    free = search.free
    columns = [name for name in free if could_be_ranks(search, name, len(free))]
    if len(columns) < 3:
        return []
    ranks = np.stack([read_numbers(search.table.columns[name]).values for name in columns])
    if ((ranks == 0).sum(axis=0) == 1).all():
        ranks = ranks + 1
    # A judge's own codes, such as 1 or 2 for their sex, stand before the ranks or after them.
    strays = [(k - after, after) for k in range(_MOST_STRAYS + 1) for after in range(k + 1)]
    spans = [slice(before, len(columns) - after) for before, after in strays]
    shares = [share_of_rankings(ranks[span]) for span in spans]
    return columns[spans[int(np.argmax(shares))]] if max(shares) >= 0.8 else []
