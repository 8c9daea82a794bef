"""Record linkage over several tables, where an item is a table and an id in it."""

from collections.abc import Iterable

import polars as pl

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import names
from pairlearn._layouts.search import Search, end_to_end

_TABLES = ("source dataset", "dataset", "source table", "table", "source")


def table_column(columns: Iterable[str]) -> str | None:
    """Return the column that says which table each row is from."""
    usual = [name for name in columns if names.is_one_of(name, _TABLES)]
    return min(usual, key=lambda name: names.standing(name, _TABLES) or 0, default=None)


def qualified(table: SourceTable, source: str, ids: str) -> pl.Series:
    return table.text(source) + ":" + table.text(ids)


def qualify_ids(search: Search) -> None:
    """Write each id as table:id, where ITEMS does or where the tables have ids in common."""
    table, every = search.table, names.find_twins(search.table.columns, names.SIDES)
    for ids in (twins for twins in every if names.tokens(twins.stem)[-1:] == ("id",)):
        siblings = {twins.stem: twins.columns for twins in every if twins.family == ids.family}
        sources = siblings[stem] if (stem := table_column(siblings)) else ()
        if sources:
            whole = [qualified(table, sources[k], ids.columns[k]) for k in (0, 1)]
        elif ids.family == ("ltable", "rtable"):
            whole = [f"{ids.family[k]}:" + table.text(ids.columns[k]) for k in (0, 1)]
        else:
            continue
        if search.ids is None:
            needed = search.stacked(ids.columns).n_unique() < end_to_end(whole).n_unique()
        else:
            needed = bool(search.ids.knows(end_to_end(whole)).any())
        if needed:
            rewritten = dict(zip(ids.columns, whole, strict=True))
            search.table = table.with_columns(rewritten).without(sources)
            search.notes.append("Each item is a table and an id in it.")
        return
