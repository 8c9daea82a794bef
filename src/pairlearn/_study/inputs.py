"""What `ask` and `collect` are given: the items, the columns to show, and any list of pairs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from pairlearn._data.answers.pair_counts import pair_keys
from pairlearn._data.tables.frames import as_column_table, as_table
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.files import Inputs
from pairlearn._io.item_table import ItemTable
from pairlearn._io.items import find_id_column
from pairlearn._layouts.inline import Items
from pairlearn._layouts.names import SIDES
from pairlearn._layouts.reader import SAMPLING, TARGETED
from pairlearn._layouts.search import Choices, Search
from pairlearn._layouts.sides import named_sides
from pairlearn._study.items import ShownItems, check_size
from pairlearn._study.shown_columns import ALL, named_columns, refuse_battles
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.forks import fork_safe


@fork_safe
def prepare(
    items: Any,
    show: Any,
    within: Any = None,
    pairs: Any = None,
    *,
    looks: bool = True,
    study: Path | None = None,
) -> tuple[ShownItems, Ints | None]:
    """Return the items as a judge gets them, and any listed `pairs` in the form of a plan.

    A judge that `looks` is a model or a person, and no function.
    """
    items = _as_items(items)
    features = items.features
    show_all = isinstance(show, str) and show == ALL
    if show_all and features.dialect.in_python and ALL in features.columns and features.width > 1:
        raise InputError(
            f"show={ALL!r} means every column, but items has a column of that name too. Give a "
            f"list, such as [{ALL!r}]."
        )
    shown = ShownItems.of(items, ALL if show_all else named_columns(show), within, looks, study)
    if pairs is None:
        return shown, None
    return shown, _listed(as_table(pairs, "pairs"), items.ids, shown.groups)


def items_in_file(files: Inputs, path: Path, id_column: str | None) -> Items:
    """Read the items into memory, unless they are too many for a study."""
    try:
        items = files.items(path, id_column)
    except InputError:
        if (table := files.glimpse) is not None:  # A table of battles often has no ids.
            refuse_battles(table, list(table.columns))
        raise
    if isinstance(items, Items):
        return items
    items.count()
    check_size(items.n_rows, items.source)
    rows = np.arange(items.n_rows)
    ids = Ids(SourceTable({"id": items.ids_of(rows)}, len(rows), items.source), "id")
    return Items(ids, replace(items.take(rows), origin=None))


def row_getter(items: Any, shown: Sequence[str] | None) -> Callable[[int], Any]:
    """Return the way from a position to the row as the user has it, with only what is `shown`."""
    if isinstance(items, ItemTable):
        items = list(items)
    elif hasattr(items, "columns") or isinstance(items, Mapping):
        is_mapping = nw.dependencies.is_pandas_dataframe(items) or isinstance(items, Mapping)
        frame = items if is_mapping else nw.from_native(items).to_dict()
        columns = {name: list(cells) for name, cells in frame.items()}
        cells = zip(*columns.values(), strict=True)
        items = [dict(zip(columns, row, strict=True)) for row in cells]
    rows = getattr(items, "iloc", items)
    if shown is not None and _are_records(items):
        return lambda k: {name: cell for name, cell in rows[k].items() if str(name) in shown}
    if shown is None or shown == ("item",):  # A plain list has that one column.
        return rows.__getitem__
    return lambda k: np.asarray(rows[k])[[int(name) for name in shown]]


def _as_items(items: Any) -> Items:
    """Name each row by its column of ids, or else by its pandas index or its position."""
    if isinstance(items, Items):
        return items
    if isinstance(items, ItemTable):
        return items._items
    table = _as_table(items)
    if (name := find_id_column(table, "id", sure=False)) in table.columns:
        return Items(Ids(table, name), replace(table.without([name]), id_column=name))
    labels: Any = np.arange(table.n_rows)
    if getattr(getattr(items, "index", None), "is_unique", False):
        labels = [str(label) if isinstance(label, tuple) else label for label in items.index]
    return Items(Ids.of(labels), replace(table, id_column="id"))


def _as_table(items: Any) -> SourceTable:
    """Read a table, one list of texts or numbers, a list of records, or a dict of columns."""
    if _are_records(items):
        names = dict.fromkeys(name for record in items for name in record)
        items = {name: [record.get(name) for record in items] for name in names}
    elif not isinstance(items, Mapping):
        is_flat = isinstance(items, list | tuple | range) and not (items and np.ndim(items[0]))
        if not is_flat and len(getattr(items, "shape", ())) != 1:
            return as_table(items, "items", nested=True)
        items = {"item": items}
    columns = {str(k): as_column_table(v, str(k)).columns[str(k)] for k, v in items.items()}
    if len(lengths := set(map(len, columns.values()))) != 1:
        raise InputError("The columns of items must all be of one length.")
    return SourceTable(columns, lengths.pop(), "items")


def _are_records(items: Any) -> bool:
    return isinstance(items, list | tuple) and bool(items) and isinstance(items[0], Mapping)


def _listed(table: SourceTable, ids: Ids, groups: Ints | None) -> Ints:
    """Return a table's pairs in the form of a plan. Any answers that it has are not read."""
    if not table.n_rows:
        raise InputError(f"{table.source} has no pair. Add a row for each.")
    named = named_sides(Search(table, ids, Choices()), ("first", "second"), SIDES)
    sides = named or [name for name in table.columns if ids.fill(table, name)]
    if len(sides) != 2:
        table.require(["first", "second"], "Put the ids of each pair in these two.")
    first, second = (ids.rows(table, side) for side in sides)
    if (alone := first == second).any():
        table.fail(alone, sides[1], "the item {} is paired with itself", "Remove the row.")
    if groups is not None and (apart := groups[first] != groups[second]).any():
        option = "within" if table.dialect.in_python else "--within"
        table.fail(apart, sides[1], "the item {} is of another group", f"Leave {option} out.")
    once = np.sort(np.unique(pair_keys(first, second, len(ids)), return_index=True)[1])
    if len(repeats := np.delete(np.arange(table.n_rows), once)):
        table.warn(
            "repeated_pairs",
            "{where}: a judge gets each pair once, so {rows} with an earlier pair add nothing.",
            int(repeats[0]),
            rows=count(len(repeats), "row"),
        )
    targeted = np.zeros(table.n_rows, bool)
    if name := table.find(SAMPLING):
        targeted = (table.text(name).str.to_lowercase().fill_null("") == TARGETED).to_numpy()
    return np.stack([first, second, targeted])[:, once]
