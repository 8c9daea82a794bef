"""The tidy files: items, pairs, a target, and labels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairlearn._data import layouts
from pairlearn._data.comparisons import Comparisons
from pairlearn._data.features import Encoder
from pairlearn._data.ids import Ids
from pairlearn._data.one_sided import Losers, OneSided, Winners
from pairlearn._data.similarities import Similarities
from pairlearn._data.table import Table
from pairlearn._errors import InputError, PairsError, listing, quote, warn
from pairlearn._files.tables import read_table
from pairlearn._types import Floats, Ints


@dataclass(frozen=True)
class Items:
    ids: Ids
    features: Table


@dataclass(frozen=True)
class Labels:
    """One known value or class for each of some items."""

    rows: Ints
    table: Table
    column: str

    def classes(self) -> list[str]:
        return self.table.filled_text(self.column).to_list()

    def by_row(self, labels: Any, n_rows: int) -> NDArray[np.object_]:
        """Spread the labels over all the items, with None for the others."""
        spread = np.full(n_rows, None)
        spread[self.rows] = labels
        return spread

    def values(self) -> Floats:
        return self.table.filled_numbers(self.column)


def read_items(
    path: Path, id_column: str, ignore: Sequence[str] = (), categorical: Sequence[str] = ()
) -> Items:
    table = read_table(path)
    id_column = table.find(id_column) or id_column
    table.require([id_column], "Add a column of ids, or name it with --id.")
    table.require(ignore, "Correct --ignore.")
    table.require(categorical, "Correct --categorical.")
    if not table.n_rows:
        raise InputError(f"{path} has no item. Add a row for each one.")
    features = table.without([id_column, *ignore])
    features = replace(features, id_column=id_column, categorical=frozenset(categorical))
    ids = Ids(table, id_column)
    if ids.text[-1].lower() in ("total", "totals", "grand total", "sum"):
        warn(
            f"{table.place(table.n_rows - 1)}: {quote(ids.text[-1])} is read as an item. "
            "If it is a row of totals, remove it."
        )
    return Items(ids, features)


def items_of_pairs(path: Path, id_column: str) -> Items:
    """Take the items, which then have no features, from a table of answers."""
    table = read_table(path)
    layouts.holds_similarities(table)  # Refuses a table that holds no answers.
    ids = Table({id_column: layouts.item_ids(table)}, 0, str(path))
    ids = replace(ids, n_rows=len(ids.columns[id_column]), id_column=id_column)
    return Items(Ids(ids, id_column), ids.without([id_column]))


def read_new_items(path: Path, encoder: Encoder, id_column: str | None) -> Items:
    """Read items for a fitted model, whose id column is the default."""
    return read_items(path, id_column or encoder.id_column or "id")


def read_pairs(path: Path, ids: Ids) -> Comparisons | Similarities | OneSided:
    table = read_table(path)
    if role := layouts.lone_side(table, ids):
        rows, weight, unused = layouts.read_side(table, ids, role, {})
        _doubt_unused(path, unused)
        return (Winners if role == "winner" else Losers)(rows, n_items=len(ids), weight=weight)
    alike = layouts.holds_similarities(table)
    read = (layouts.read_similarities if alike else layouts.read_comparisons)(table, ids, {})
    _doubt_unused(path, read.unused)
    kind = Similarities if alike else Comparisons
    return kind(*read.answers, n_items=len(ids), weight=read.weight, judge=read.judge)


def _doubt_unused(path: Path, columns: list[str]) -> None:
    if columns:
        warn(f"{path}: these columns are not used: {listing(columns)}.")


@contextmanager
def blaming(pairs_path: Path) -> Iterator[None]:
    """Add the file's name to an error about the answers as a whole."""
    try:
        yield
    except PairsError as error:
        raise InputError(f"{pairs_path}: {error}") from error


def read_labels(path: Path, items: Items) -> Labels:
    table = read_table(path)
    id_column = table.find(items.features.id_column or "id") or table.find("id")
    if id_column is None or len(table.columns) != 2:
        raise InputError(
            f"{path} has the columns {listing(table.columns)}, but it needs 'id' and exactly one "
            "more. Rename or remove columns."
        )
    if not table.n_rows:
        raise InputError(f"{path} has no row. Add the items whose value or class you know.")
    Ids(table, id_column)  # Refuses an id that is given twice.
    (column,) = table.without([id_column]).columns
    return Labels(items.ids.rows(table, id_column), table, column)
