"""A file of true values or classes for some of the items."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pairlearn._data.answers.labels import unified
from pairlearn._data.encoders.category import NO_CATEGORY
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.formats.grid import INDEX
from pairlearn._io.items import LargeItems, find_id_column, warn_if_unused, without_repeats
from pairlearn._io.targets import MissingCodes
from pairlearn._layouts import names
from pairlearn._layouts.exports.two_tables import qualified, table_column
from pairlearn._layouts.inline import Items
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.types import Floats, Ints

_LABELS = ("label", "class", "value", "truth")
_ASIDES = (
    *("note", "notes", "comment", "comments", "remark", "remarks", "source", "date", "timestamp"),
    *names.ROLES["judge"],
)


@dataclass(frozen=True)
class Labels:
    """One known value or class for each of some items."""

    rows: Ints
    table: SourceTable
    column: str

    def classes(self) -> list[str]:
        return unified(self.table.text(self.column).to_numpy(), self.table.source).tolist()

    def by_row(self, labels: Any) -> dict[int, Any]:
        return dict(zip(self.rows.tolist(), labels, strict=True))

    def values(self) -> Floats:
        return self.table.filled_numbers(self.column)


def read_labels(
    table: SourceTable,
    items: Items | LargeItems,
    wanted: str,
    named: str | None,
    numeric: bool,
    missing: MissingCodes,
) -> Labels:
    """`wanted` is the usual name of the ids' column, and `named` the user's for the labels'."""
    features = items.features if isinstance(items, Items) else items.like
    id_column = table.find(wanted) or find_id_column(table, "id", sure=False)
    table.require([id_column], "Add the items' ids.")
    table = without_repeats(table, id_column)
    if isinstance(items, Items) and (source := table_column(table.columns)):
        whole = table.with_columns({id_column: qualified(table, source, id_column)})
        table = whole.without([source]) if items.ids.fill(whole, id_column) else table
    column = _label_column(table.without([id_column, INDEX]), named, features, numeric)
    warn_if_unused(table, list(table.without([id_column, column, INDEX]).columns))
    Ids(table, id_column)  # Refuses an id that is given twice.
    text = table.text(column).replace(NO_CATEGORY, None)
    empty = np.isnan(table.numbers(column)) if numeric else text.is_null().to_numpy()
    empty = empty | (coded := missing.find(table, column, numeric))
    if empty.all():
        raise InputError(
            f"{table.source} has no label. Add the items whose value or class you know."
        )
    if (blank := empty & ~coded).any():
        table.warn(
            "no_label",
            "{where}: left out {rows} with no label.",
            int(blank.argmax()),
            column,
            rows=count(int(blank.sum()), "row"),
        )
    if empty.any():
        table = table.take(np.flatnonzero(~empty))
    if isinstance(items, Items):
        return Labels(items.ids.rows(table, id_column), table, column)
    ids, places = items.named_in(table.without([column]))
    order = np.argsort(rows := places[ids.rows(table, id_column)])
    return Labels(rows[order], table.take(order), column)


def _label_column(
    table: SourceTable, named: str | None, features: SourceTable, numeric: bool
) -> str:
    if named:
        table.require([table.find(named) or named], "Correct --column.")
        return table.find(named) or named
    new = [name for name in table.columns if not features.find(name)]
    usual = [name for name in new if names.standing(name, _LABELS) is not None]
    possible = [
        name
        for name in new
        if names.standing(name, _ASIDES) is None
        and not (numeric and np.isnan(read_numbers(table.decoded(name).columns[name]).values).all())
    ]
    for found in (list(table.columns), new, usual, possible):
        if len(found) == 1:
            return found[0]
    raise InputError(
        f"{table.source} needs one column beside its ids, but has "
        f"{listing(table.columns) or 'none'}. Name the labels' with --column label=NAME."
    )
