"""Two layouts with a column for each item.

In a matrix of wins, a cell says how often the row's item beat the column's. In a matrix of ranks,
a row is one judge's ranking.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from pairlearn._data.tables.ids import loosely
from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts.rank_breaking import (
    MOSTLY_RANKINGS,
    as_copies,
    break_lists,
    could_be_ranks,
    fixed_places,
    list_for_each_row,
    read_ranks,
    share_of_rankings,
)
from pairlearn._layouts.search import Layout, Place, Search
from pairlearn._utils.arrays import Bools, Floats
from pairlearn._utils.errors import InputError, count

_FEWEST_ITEMS = 3
_MOST_STRAYS = 3
"""A judge's own codes, such as 1 or 2 for their sex, may stand before the ranks or after them."""


def square_of_wins(search: Search) -> Layout | None:
    table = _with_row_names(search.table)
    label = next(iter(table.columns), "")
    if search.choices.alike or not label or not (row_of := row_items(table, label)):
        return None
    items = {name: table.text(label)[row] for name, row in row_of.items()}
    # An item that never won may have no row.
    rowless = search.known_ids([name for name in search.free if name not in (label, *row_of)])
    items |= {name: name for name in rowless}
    diagonal = pl.Series([table.text(name)[row] for name, row in row_of.items()], dtype=pl.String)
    table = table.with_columns(
        {name: table.text(name).clone().scatter(row, None) for name, row in row_of.items()}
    )
    if all(table.read_numbers(name).words.any() for name in items):
        return None
    cells = np.column_stack([table.numbers(name) for name in items])
    if share_of_rankings(cells.T) >= MOSTLY_RANKINGS:
        return None  # People ranked one another.
    wins = np.column_stack([table.counts(name, filled=False) for name in items])
    square = np.ix_(list(row_of.values()), range(len(row_of)))
    wins[square] = _both_halves(search, wins[square], np.isnan(cells[square]))
    if n_cells := int((diagonal.cast(pl.Float64, strict=False) > 0).sum()):
        search.left_out.append(f"{count(n_cells, 'cell')} of the diagonal")
    search.table = table
    search.keep("rows", [label])
    search.keep("columns", items)
    (row, column), weight = as_copies(np.array(np.nonzero(wins)), wins[wins > 0])
    title = "A matrix of wins, in which the row beat the column"
    places, second = [Place(label), *fixed_places(search, items)], (1 + column) * table.n_rows + row
    layout = Layout(title, places, False, row, second, np.ones(len(row)), weight)
    return replace(layout, direction=_direction(search))


def row_items(table: SourceTable, name: str) -> dict[str, int]:
    """If this column's cells mostly name the other columns, return the row of each of those."""
    if not _FEWEST_ITEMS <= table.n_rows < 2 * len(table.columns):
        return {}
    columns = pl.Series(list(table.without([name]).columns), dtype=pl.String)
    header, cells = dict(zip(loosely(columns), columns, strict=True)), loosely(table.text(name))
    row_of = {header.get(cell) or table.find(cell or "") or name: k for k, cell in enumerate(cells)}
    row_of.pop(name, None)
    most = len(row_of) >= _FEWEST_ITEMS and 2 * len(row_of) > table.n_rows
    return row_of if most and cells.is_unique().all() else {}


def _with_row_names(table: SourceTable) -> SourceTable:
    """Name the rows of a square of numbers with nothing on its diagonal, as its columns are."""
    if table.n_rows != len(table.columns) or any(
        table.text(name)[k] not in (None, "0", "0.0", "-") or table.read_numbers(name).words.any()
        for k, name in enumerate(table.columns)
    ):
        return table
    return replace(table, columns={"(row)": pl.Series(list(table.columns)), **table.columns})


def _both_halves(search: Search, wins: Floats, empty: Bools) -> Floats:
    """Fill in an empty triangle of shares, and refuse a square that doesn't show who won."""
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


def _direction(search: Search) -> str:
    if search.choices.reverse:
        return "Each cell is read as how often the column beat the row."
    return (
        "Each cell is read as how often the row beat the column. If the column beat the row, "
        f"give {search.flag('reverse')}."
    )


def column_for_each_item(search: Search) -> Layout | None:
    if search.choices.alike:
        return None
    search.take("judge")
    named = search.all_named.get("questions", [])
    columns = named or ranked_columns(search)
    if len(columns) < _FEWEST_ITEMS or _are_questions(search, named):
        return None
    list_id = list_for_each_row(search, len(columns))
    ranks = read_ranks(search, columns, list_id, gaps=True)
    lists = ranks.reshape(len(columns), -1)
    top = 0 if (ranks == 0).any() else 1
    sizes, n_leaders = (~np.isnan(lists)).sum(axis=0), (lists == top).sum(axis=0)
    ordered = (n_leaders == 1) & (np.nan_to_num(lists).max(axis=0) <= sizes)
    if not named and ordered.mean() < 0.5:
        return None  # They may be ratings, of which the highest wins.
    search.keep("questions", named)
    search.keep("ranks", columns)
    places = fixed_places(search, {name: name for name in columns})
    title = "A column for each item, in which rank 1 wins"
    return break_lists(search, title, places, "ranks", list_id, -ranks)


def ranked_columns(search: Search) -> list[str]:
    """Return the columns that are items: known ids, or else a run that holds true rankings."""
    free = search.free
    if search.ids is not None:
        return search.known_ids(free)
    columns = [name for name in free if could_be_ranks(search, name, len(free))]
    if len(columns) < _FEWEST_ITEMS:
        return []
    ranks = np.stack([read_numbers(search.table.columns[name]).values for name in columns])
    if ((ranks == 0).sum(axis=0) == 1).all():
        ranks = ranks + 1
    strays = [(k - after, after) for k in range(_MOST_STRAYS + 1) for after in range(k + 1)]
    spans = [slice(before, len(columns) - after) for before, after in strays]
    shares = [share_of_rankings(ranks[span]) for span in spans]
    return columns[spans[int(np.argmax(shares))]] if max(shares) >= MOSTLY_RANKINGS else []


def _are_questions(search: Search, columns: list[str]) -> bool:
    """Return whether columns that the user named are a survey's, whose names are no items."""
    worded = any(read_numbers(search.table.columns[name]).words.mean() > 0.5 for name in columns)
    return worded or any(name in search.table.captions for name in columns)
