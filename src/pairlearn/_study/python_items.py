"""The items that `ask` is given in Python: as a table to show, and as rows for a function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from pairlearn._data.tables.frames import as_column_table, as_table
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.items import find_id_column
from pairlearn._layouts.inline import Items
from pairlearn._study.items import ShownItems
from pairlearn._study.shown_columns import ALL
from pairlearn._utils.errors import InputError
from pairlearn._utils.forks import fork_safe


@fork_safe
def shown_items(
    items: Any, show: Sequence[str], within: Any, looks: bool, study: Path | None = None
) -> ShownItems:
    table = _as_table(items)
    if show == ALL and ALL in table.columns and table.width > 1:
        raise InputError(
            f"show={ALL!r} means every column, but items has a column of that name too. Give a "
            f"list, such as [{ALL!r}]."
        )
    if (name := find_id_column(table, "id", sure=False)) in table.columns:
        ids, table = Ids(table, name), table.without([name])
    else:
        index: Any = getattr(items, "index", None)
        own = getattr(index, "is_unique", False)
        ids, name = Ids.of(list(map(_id, index)) if own else np.arange(table.n_rows)), "id"
    return ShownItems.of(Items(ids, replace(table, id_column=name)), show, within, looks, study)


def _id(label: object) -> object:
    return str(label) if isinstance(label, tuple) else label


def _as_table(items: Any) -> SourceTable:
    """Besides tables: one list of texts or numbers, a list of records, and a dict of columns."""
    if isinstance(items, str | PathLike):
        raise InputError("items is one text or path. Give a data frame, an array or a list.")
    if _are_records(items):
        names = dict.fromkeys(name for record in items for name in record)
        items = {name: [record.get(name) for record in items] for name in names}
    elif not isinstance(items, Mapping):
        flat = isinstance(items, list | tuple | range) and not (items and np.ndim(items[0]))
        if not flat and len(getattr(items, "shape", "..")) != 1:
            return as_table(items, "items", nested=True)
        items = {"item": items}
    columns = {str(k): as_column_table(v, str(k)).columns[str(k)] for k, v in items.items()}
    if len(lengths := set(map(len, columns.values()))) != 1:
        raise InputError("The columns of items must all be of one length.")
    return SourceTable(columns, lengths.pop(), "items")


def _are_records(items: Any) -> bool:
    return isinstance(items, list | tuple) and bool(items) and isinstance(items[0], Mapping)


def row_getter(items: Any, shown: Sequence[str] | None) -> Callable[[int], Any]:
    """Return the way from a position to the row as the user has it, with only what is `shown`."""
    if hasattr(items, "columns") or isinstance(items, Mapping):
        pandas = nw.dependencies.is_pandas_dataframe(items)
        frame = items if pandas or isinstance(items, Mapping) else nw.from_native(items).to_dict()
        columns = {name: list(cells) for name, cells in frame.items()}
        items = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
    rows = getattr(items, "iloc", items)
    if shown is not None and _are_records(items):
        return lambda k: {name: cell for name, cell in rows[k].items() if str(name) in shown}
    if shown is None or shown == ("item",):  # A plain list has that one column.
        return rows.__getitem__
    return lambda k: np.asarray(rows[k])[[int(name) for name in shown]]
