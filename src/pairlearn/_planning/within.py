"""The groups that pairs must stay within."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import factorised
from pairlearn._data.tables.frames import as_column_table
from pairlearn._data.tables.rows import Rows
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.types import Ints
from pairlearn._utils.warnings import Private, warn


def group_codes(source: Rows, within: Any) -> Ints:
    """Number the rows' groups. `within` names a column, or has a value for each row."""
    if isinstance(within, str | Integral):
        cells = pl.concat(source.total(partial(_cells, within)))
    else:
        cells = as_column_table(within, "within").filled_text("within")
        if len(cells) != source.n_rows:
            raise InputError(f"within has {len(cells):,} entries, but it needs {source.n_rows:,}.")
    names, codes = factorised(cells.str.normalize("NFC"))
    if (alone := np.bincount(codes) == 1).all():
        raise InputError(
            f"No two rows of {source.source} are in one group, so there is no pair within one. "
            "Name a column whose values recur."
        )
    if alone.any():
        warn(
            "alone_in_group",
            "{where}: no pair can be made for {rows} with a group of its own, such as {group}.",
            where=Private.file(source.source),
            rows=count(int(alone.sum()), "row"),
            group=Private.cell(names[int(alone.argmax())]),
        )
    return codes.astype(np.intp)


def _cells(name: object, block: SourceTable, marked: Ints) -> list[pl.Series]:
    column = block.column(name, "Name the one that pairs should stay within.")
    return [block.filled_text(column).rename("")]


def neighbours(groups: Ints, rng: np.random.Generator) -> Ints:
    """Set each group's rows in a random ring, and return the row that follows each."""
    order = np.lexsort((rng.random(len(groups)), groups))
    own = groups[order]
    last = np.append(own[1:] != own[:-1], True)
    following = np.empty_like(order)
    following[order] = order[np.where(last, np.searchsorted(own, own), np.arange(1, len(own) + 1))]
    return following
