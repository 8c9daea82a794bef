"""The table of items, where the table of answers holds them too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pairlearn._data.layouts.controls import is_length
from pairlearn._data.layouts.search import Place, spelled
from pairlearn._data.tables.cells import Column, as_text, factorised
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import FILE_LINES, SourceTable
from pairlearn._utils.distinct import distinct
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.types import Ints

_ID = "\0id"
"""No feature has this name."""


@dataclass(frozen=True)
class Items:
    ids: Ids
    features: SourceTable
    numbered: bool = False
    """Whether the ids are made up, as the table has none."""


def items_within(table: SourceTable, places: list[Place], cells: Ints) -> tuple[Items, Ints]:
    """Return the items in the order of their first mention, and the item of each cell.

    A cell is place · n_rows + row. Without ids, items whose features are equal are one.
    """
    mentioned = np.zeros(len(places) * table.n_rows, bool)
    mentioned[cells] = True
    row, place = np.nonzero(mentioned.reshape(len(places), -1).T)
    used = place * table.n_rows + row
    features = {
        name: _stacked([table.columns[each.features[name]] for each in places])[used]
        for name in places[0].features
    }
    keys = {name: _comparable(column) for name, column in features.items()}
    id_columns = [each.id for each in places if each.id]
    ids = _stacked([table.text(name) for name in id_columns])[used] if id_columns else None
    first = first_equal(keys.values() if ids is None else [_comparable(ids)])
    if varying := [name for name in features if not keys[name].eq_missing(keys[name][first]).all()]:
        table.warn(
            "varying_feature",
            "{where}: {columns} can differ for one id, and so is no feature. To learn from it, "
            "leave the ids out. If it sways the judges, make it a control, as with {option}.",
            columns=listing(varying),
            option=spelled(table, control=next(filter(is_length, varying), varying[0])),
        )
    mentions, item = distinct(first)
    found = replace(
        table,
        columns={name: features[name][mentions] for name in features if name not in varying},
        n_rows=len(mentions),
        lines=None if table.lines is None else table.lines[row[mentions]],
        origin=None,
        whole=None,
        codes={},
        categorical=frozenset(
            name for name, column in places[0].features.items() if column in table.categorical
        ),
    )
    names = np.arange(1, len(mentions) + 1) if ids is None else ids[mentions]
    by_cell = np.full(len(places) * table.n_rows, -1)
    by_cell[used] = item
    return Items(Ids(replace(found, columns={"id": names}), "id"), found, ids is None), by_cell


def _stacked(columns: list[Column]) -> Column:
    if any(isinstance(column, pl.Series) for column in columns):
        return pl.concat([as_text(column).rename("") for column in columns])
    return np.concatenate(columns)


def _comparable(column: Column) -> pl.Series:
    """One side's 26 is the other's 26.0, and an accent can be written in two ways.

    Return a number for each cell, which equal cells share.
    """
    cells, at = factorised(as_text(column).fill_null(""))
    plain = cells.str.replace(r"^(-?[0-9]+)\.0$", "${1}").str.normalize("NFC")
    return pl.Series(factorised(plain)[1][at])


def first_equal(keys: Iterable[pl.Series]) -> Ints:
    """Return, for each row, the first with the same keys."""
    frame = pl.DataFrame({str(j): key for j, key in enumerate(keys)})
    first = frame.with_row_index("row").select(pl.col("row").min().over(frame.columns))
    return first.to_series().to_numpy().astype(np.intp)


def merged(parts: Sequence[Items]) -> tuple[Items, list[Ints]]:
    """Join the items of several tables of answers. Also return where each one's items went."""
    first = parts[0]
    for part in parts:
        if part.numbered != first.numbered or set(part.features.columns) != set(
            first.features.columns
        ):
            kinds = (
                f"{each.features.source} has {'no ids' if each.numbered else 'ids'} and the "
                f"features {listing(each.features.columns) or 'none'}"
                for each in (first, part)
            )
            raise InputError(
                f"{', but '.join(kinds)}. Give every file the same, or give ITEMS first."
            )
    columns = {
        name: _stacked([part.features.columns[name] for part in parts])
        for name in first.features.columns
    }
    place = Place(None if first.numbered else _ID, {name: name for name in columns})
    columns[_ID] = _stacked([part.ids.text for part in parts])
    ends = np.cumsum([len(part.ids) for part in parts])
    lines = [k * FILE_LINES + np.asarray(part.features.lines) for k, part in enumerate(parts)]
    table = replace(
        first.features,
        columns=columns,
        n_rows=int(ends[-1]),
        source="PAIRS",
        lines=np.concatenate(lines),
        files=[part.features.source for part in parts],
        origin=None,
    )
    items, item = items_within(table, [place], np.arange(table.n_rows))
    return items, np.split(item, ends[:-1])
