"""Record linkage over several tables, where an item is a table and an id in it."""

from collections.abc import Iterable

import polars as pl

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import names
from pairlearn._layouts.search import Search

_TABLES = ("source dataset", "dataset", "source table", "table", "source")


def table_column(columns: Iterable[str]) -> str | None:
    """Return the column that says which table each row is from."""
    places = {name: names.standing(name, _TABLES) for name in columns}
    found = {name: place for name, place in places.items() if place is not None}
    return min(found, key=found.__getitem__, default=None)


def qualified(table: SourceTable, source: str, ids: str) -> pl.Series:
    return table.text(source) + ":" + table.text(ids)


def qualify_ids(search: Search) -> None:
    """Write each id as table:id, where ITEMS does or where the tables have ids in common."""
    table, twins = search.table, names.find_twins(search.table.columns, names.SIDES)
    for own in (each for each in twins if names.tokens(each.stem)[-1:] == ("id",)):
        siblings = {each.stem: each.columns for each in twins if each.family == own.family}
        if stem := table_column(siblings):
            sources = siblings[stem]
            whole = [qualified(table, *two) for two in zip(sources, own.columns, strict=True)]
        elif own.family == ("ltable", "rtable"):
            whole = [
                f"{side}:" + table.text(name)
                for side, name in zip(own.family, own.columns, strict=True)
            ]
        else:
            continue
        bare, both = (
            pl.concat([text.rename("") for text in two])
            for two in (map(table.text, own.columns), whole)
        )
        if (
            bare.n_unique() < both.n_unique()
            if search.ids is None
            else search.ids.knows(both).any()
        ):
            search.table = table.with_columns(dict(zip(own.columns, whole, strict=True)))
            search.table = search.table.without(siblings[stem] if stem else ())
            search.notes.append("Each item is a table and an id in it.")
        return
