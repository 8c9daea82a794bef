"""A table of how often each row's item beat each column's.

A judge in each row, and an item in each column, above its ranks.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from pairlearn._data.tables.ids import loosely
from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts.rank_breaking import as_copies, break_groups, with_items
from pairlearn._layouts.ranks import could_be_ranks, read_ranks, share_of_rankings
from pairlearn._layouts.search import Layout, Place, Search
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.types import Bools, Floats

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


_FEWEST_ITEMS = 3


def row_items(table: SourceTable, name: str) -> dict[str, int]:
    """If this column's cells mostly name the other columns, return the row of each of those."""
    if not _FEWEST_ITEMS <= table.n_rows < 2 * len(table.columns):
        return {}
    others = pl.Series(list(table.without([name]).columns), dtype=pl.String)
    header, cells = dict(zip(loosely(others), others, strict=True)), loosely(table.text(name))
    found = {header.get(cell) or table.find(cell or "") or name: k for k, cell in enumerate(cells)}
    found.pop(name, None)
    most = len(found) >= _FEWEST_ITEMS and 2 * len(found) > table.n_rows
    return found if most and cells.is_unique().all() else {}


def square_of_wins(search: Search) -> Layout | None:
    table, n_rows = _with_row_names(search.table), search.table.n_rows
    label = next(iter(table.columns), "")
    if search.choices.alike or not label or not (own := row_items(table, label)):
        return None
    items = {name: table.text(label)[row] for name, row in own.items()}
    if search.ids is not None:  # An item that never won may have no row.
        others = pl.Series(
            [name for name in search.free if name not in (label, *own)], dtype=pl.String
        )
        items |= {name: name for name in others.filter(search.ids.knows(others))}
    diagonal = pl.Series([table.text(name)[row] for name, row in own.items()], dtype=pl.String)
    table = table.with_columns(
        {name: table.text(name).clone().scatter(row, None) for name, row in own.items()}
    )
    if all(table.read_numbers(name).words.any() for name in items):
        return None
    cells = np.column_stack([table.numbers(name) for name in items])
    if share_of_rankings(cells.T) >= 0.8:
        return None  # People ranked one another.
    wins = np.column_stack([table.counts(name, filled=False) for name in items])
    square = np.ix_(list(own.values()), range(len(own)))
    wins[square] = _both_halves(search, wins[square], np.isnan(cells[square]))
    if n_own := int((diagonal.cast(pl.Float64, strict=False) > 0).sum()):
        search.left_out.append(f"{count(n_own, 'cell')} of the diagonal")
    search.table = table
    search.keep("rows", [label])
    search.keep("columns", items)
    (row, column), weight = as_copies(np.array(np.nonzero(wins)), wins[wins > 0])
    return Layout(
        "A matrix of wins, in which the row beat the column",
        [Place(label), *with_items(search, items)],
        False,
        row,
        (1 + column) * n_rows + row,
        np.ones(len(row)),
        weight,
        direction=_direction(search),
    )


def _with_row_names(table: SourceTable) -> SourceTable:
    """A square of numbers with nothing on its diagonal has its rows in the order of its columns."""
    if table.n_rows != len(table.columns) or any(
        table.text(name)[k] not in (None, "0", "0.0", "-") or table.read_numbers(name).words.any()
        for k, name in enumerate(table.columns)
    ):
        return table
    return replace(table, columns={"(row)": pl.Series(list(table.columns)), **table.columns})


def _direction(search: Search) -> str:
    if search.choices.reverse:
        return "Each cell is read as how often the column beat the row."
    return (
        "Each cell is read as how often the row beat the column. If the column beat the row, "
        f"give {search.flag('reverse')}."
    )


def _both_halves(search: Search, wins: Floats, empty: Bools) -> Floats:
    """One triangle is enough for shares, as the other has the rest."""
    upper = np.triu(np.ones_like(empty), 1)
    half = empty[upper].all() or empty[upper.T].all()
    if half and wins.max() <= 1:
        return np.where(empty & ~empty.T, 1 - wins.T, wins)
    if half or (wins == wins.T).all():
        raise InputError(
            f"{search.table.source} is nearest to a matrix of wins, but "
            f"{'one half is empty' if half else 'it is symmetric'}, so it doesn't show who won. "
            "Give how often each row beat each column, on both sides of the diagonal."
        )
    return wins
