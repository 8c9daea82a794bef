"""A square table of how often each row's item beat each column's."""

import numpy as np
import polars as pl

from pairlearn._data.layouts.breaking import with_items
from pairlearn._data.layouts.by_row import as_copies
from pairlearn._data.layouts.ranks import share_of_rankings
from pairlearn._data.layouts.search import Layout, Place, Search
from pairlearn._data.tables.ids import loosely
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.types import Bools, Floats

_FEWEST_ITEMS = 3


def row_items(table: SourceTable, name: str) -> list[str] | None:
    """Return the column for each row's item, if this column names a different one in each row."""
    if not _FEWEST_ITEMS <= table.n_rows < len(table.columns):
        return None
    others = pl.Series(list(table.without([name]).columns))
    header = dict(zip(loosely(others), others, strict=True))
    found = [header.get(cell, "") for cell in loosely(table.text(name))]
    return found if all(found) and len(set(found)) == len(found) else None


def square_of_wins(search: Search) -> Layout | None:
    table, n = search.table, search.table.n_rows
    label = next(iter(table.columns))
    if search.choices.alike or not (items := row_items(table, label)):
        return None
    texts = {name: table.text(name) for name in items}
    diagonal = np.nan_to_num(
        pl.Series([texts[name][k] for k, name in enumerate(items)], dtype=pl.String).cast(
            pl.Float64, strict=False
        )
    )
    table = table.with_columns(
        {name: texts[name].clone().scatter(k, None) for k, name in enumerate(items)}
    )
    cells = np.column_stack([table.numbers(name) for name in items])
    if share_of_rankings(cells.T) >= 0.8:
        return None  # People ranked one another.
    wins = _both_halves(
        search,
        np.column_stack([table.counts(name, filled=False) for name in items]),
        np.isnan(cells),
    )
    if n_own := int(np.count_nonzero(diagonal)):
        search.left_out.append(f"{count(n_own, 'cell')} of the diagonal")
    search.keep("rows", [label])
    search.keep("columns", items)
    (row, column), weight = as_copies(np.array(np.nonzero(wins)), wins[wins > 0])
    places = [Place(label), *with_items(search, {name: name for name in items})]
    if search.choices.reverse:
        direction = "Each cell is read as how often the column beat the row."
    else:
        direction = (
            "Each cell is read as how often the row beat the column. If the column beat the row, "
            f"give {search.flag('reverse')}."
        )
    first, second = row, (1 + column) * n + row
    return Layout(
        "A matrix of wins",
        places,
        False,
        first,
        second,
        np.ones(len(row)),
        weight,
        direction=direction,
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
