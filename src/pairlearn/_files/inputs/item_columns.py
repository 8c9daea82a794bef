"""Which columns of a table of items are its ids, and which its features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairlearn._data.layouts import names
from pairlearn._data.layouts.controls import lengths_among
from pairlearn._data.layouts.exports.two_tables import qualified, table_column
from pairlearn._data.layouts.inline import Items, first_equal
from pairlearn._data.layouts.search import spelled
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._files.formats.grid import INDEX
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.warnings import Private, collecting


def find_id_column(table: SourceTable, wanted: str, sure: bool) -> str:
    """Without the wanted column, take the one that is called like item_id, or else the index."""
    if (found := table.find(wanted)) or sure:
        return found or wanted
    called = [name for name in table.columns if names.tokens(name)[-1:] in (("id",), ("item",))]
    with collecting():  # The column that is taken gives the warnings again.
        usual = [name for name in called if table.text(name).is_unique().all()] or [
            name for name in called if with_own_ids(table, name).text(name).is_unique().all()
        ]
    return (
        usual[0] if len(usual) == 1 else INDEX if not usual and INDEX in table.columns else wanted
    )


def items_of(table: SourceTable, id_column: str) -> Items:
    if not table.n_rows:
        raise InputError(f"{table.source} has no item. Add a row for each one.")
    table = with_own_ids(table, id_column)
    ids = Ids(table, id_column)
    warn_if_total(table, id_column)
    return Items(ids, replace(table.without([id_column]), id_column=id_column))


def with_own_ids(table: SourceTable, id_column: str) -> SourceTable:
    """Leave out exact repeats of a row. Where several tables share ids, write each as table:id."""
    if table.text(id_column).is_unique().all():
        return table
    table = without_repeats(table, id_column)
    source = table_column(table.without([id_column]).columns)
    if not source or table.text(id_column).is_unique().all():
        return table
    ids = qualified(table, source, id_column)
    if ids.has_nulls() or not ids.is_unique().all():
        return table
    table.warn(
        "ids_of_tables",
        "{where}: ids recur, so each item is its table and its id, as in {example}.",
        column=source,
        example=Private.cell(ids[0]),
    )
    return table.with_columns({id_column: ids})


def without_repeats(table: SourceTable, id_column: str) -> SourceTable:
    shared = np.flatnonzero(table.text(id_column).is_duplicated())
    if not len(shared):
        return table
    some = table.take(shared)
    cells = map(some.text, some.without({INDEX} - {id_column}).columns)
    if not len(repeats := shared[first_equal(cells) != np.arange(len(shared))]):
        return table
    table.warn(
        "repeated_rows",
        "{where}: left out {rows} with the same cells as an earlier one.",
        int(repeats[0]),
        rows=count(len(repeats), "row"),
    )
    return replace(table.take(np.delete(np.arange(table.n_rows), repeats)), whole=None, origin=None)


def warn_if_total(table: SourceTable, id_column: str) -> None:
    last = str(table.columns[id_column][-1])
    if last.lower() in ("total", "totals", "grand total", "sum"):
        table.warn(
            "total_as_item",
            "{where}: {cell} is read as an item, since its numbers are not the columns' sums. If "
            "it is a row of totals, remove it.",
            table.n_rows - 1,
            cell=Private.cell(last),
        )


def declared(
    features: SourceTable, ignore: Sequence[str], categorical: Sequence[str]
) -> SourceTable:
    gone, levels = (
        [features.find(name) or name for name in each] for each in (ignore, categorical)
    )
    # The id is no feature, so to name it is harmless.
    features.require(set(gone) - {features.id_column}, "Correct --ignore.")
    features.require(set(levels) - {features.id_column}, "Correct --categorical.")
    return replace(features.without(gone), categorical=features.categorical | set(levels))


def warn_if_unused(table: SourceTable, columns: list[str]) -> None:
    if columns:
        options = [spelled(table, control=stem) for stem in lengths_among(columns)[:1]]
        table.warn(
            "unused_columns",
            "{where}: these columns are not used: {columns}.{hint}",
            columns=listing(columns),
            hint="".join(f" If length sways the judges, fit with {each}." for each in options),
        )
