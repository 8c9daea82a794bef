"""Columns of categories."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl

from pairlearn._data.encoders.base import (
    N_PROBED,
    ColumnEncoder,
    EncoderOptions,
    Probes,
    UnusableColumnError,
)
from pairlearn._data.tables.cells import level_positions
from pairlearn._data.tables.contacts import aliased
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.checks import Record, strings
from pairlearn._utils.errors import count, listing
from pairlearn._utils.types import Floats, Singles
from pairlearn._utils.warnings import Private

MAX_LEVELS = 10_000
MOST_INDICATORS = 256
"""A category's commonest levels get a column each. Trees still tell all of its levels apart."""
NO_CATEGORY = ["N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"]
"""What programs write for an empty cell. "NA" and "None" are often names."""


@dataclass(frozen=True)
class Category(ColumnEncoder):
    """A column of categories, as positions in `levels`. Anything else is NaN."""

    kind = holds = "category"
    width: ClassVar[int] = 1

    name: str
    levels: tuple[str, ...]
    """From the most common down. One that holds an address or a phone number is an alias."""

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self:
        if (text := filled(table, name)).n_unique() < 2:
            raise UnusableColumnError
        found = text.drop_nulls().str.normalize("NFC").rename("level").value_counts()
        found = found.sort("count", "level", descending=[True, False])
        # A level that one row has teaches nothing about new rows, and may be that row's id.
        levels = found.filter(pl.col("count") > 1)["level"].head(MAX_LEVELS)
        if levels.is_empty():
            table.warn(
                "no_repeated_value",
                "{where}: no value occurs twice, as with ids or names, so the "
                "column is not used. Leave it out to silence this warning.",
                column=name,
            )
            raise UnusableColumnError
        return cls(name, aliased(levels.to_list()))

    def encode(self, table: SourceTable) -> Floats:
        return level_positions(table.text(self.name), self.levels)

    def state(self) -> Record:
        return {"levels": list(self.levels)}

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        return cls(name, strings(state, "levels"))

    @property
    def n_levels(self) -> int:
        return len(self.levels)

    def warn_if_unknown(self, table: SourceTable, encoded: Singles) -> None:
        empty = np.isnan(encoded[:, 0])
        unknown = filled(table, self.name).filter(empty).drop_nulls() if empty.any() else None
        if unknown is not None and len(unknown):
            table.warn(
                "unknown_categories",
                "{where}: categories that the fit saw once or never count as "
                "empty cells, in {rows}: {cells}.",
                column=self.name,
                rows=count(len(unknown), "row"),
                cells=Private(listing(unknown.unique().sort(), 3)),
            )

    def probes(self, encoded: Singles, strength: Floats) -> Probes:
        levels = list(self.levels[:N_PROBED])
        return Probes("category", levels, np.arange(len(levels), dtype=float))


def filled(table: SourceTable, name: str) -> pl.Series:
    """Return a column as text, with null for what programs write in an empty cell."""
    return table.text(name).replace(NO_CATEGORY, None)
