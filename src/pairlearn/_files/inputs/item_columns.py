"""Which columns of a table of items are its ids, and which its features."""

from collections.abc import Sequence
from dataclasses import replace

from pairlearn._data.layouts import names
from pairlearn._data.layouts.inline import Items
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._files.formats.grid import INDEX
from pairlearn._utils.errors import InputError
from pairlearn._utils.warnings import Private


def find_id_column(table: SourceTable, wanted: str, sure: bool) -> str:
    """Without the wanted column, take the one that is called like item_id, or else the index."""
    if (found := table.find(wanted)) or sure:
        return found or wanted
    usual = [
        name
        for name in table.columns
        if names.tokens(name)[-1:] in (("id",), ("item",)) and table.text(name).is_unique().all()
    ]
    return (
        usual[0] if len(usual) == 1 else INDEX if not usual and INDEX in table.columns else wanted
    )


def items_of(table: SourceTable, id_column: str) -> Items:
    if not table.n_rows:
        raise InputError(f"{table.source} has no item. Add a row for each one.")
    ids = Ids(table, id_column)
    warn_if_total(table, id_column)
    return Items(ids, replace(table.without([id_column]), id_column=id_column))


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
