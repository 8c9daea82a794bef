"""Columns of categories, and columns of ids, which measure nothing.

An id that names a row is left out. One that names a set of rows, such as a school's, is a category.
"""

from dataclasses import dataclass, replace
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
from pairlearn._data.tables.cells import GLANCE, level_positions
from pairlearn._data.tables.contacts import aliased
from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable, tokens
from pairlearn._utils.arrays import Floats, Singles
from pairlearn._utils.checks import Record, strings
from pairlearn._utils.errors import count, listing
from pairlearn._utils.warnings import Private

_MOST_LEVELS = 10_000
MOST_INDICATORS = 256
"""A category's commonest levels get a column each. Trees still tell all of its levels apart."""
NO_CATEGORY = ["N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"]
"""What programs write for an empty cell. "NA" and "None" are often names."""

_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier"}
_OWNERS = (
    *("respondent", "resp", "response", "participant", "subject", "subj", "user", "worker", "case"),
    *("record", "row", "serial", "item", "person", "household", "hh", "customer", "account"),
    *("employee", "student", "patient", "session", "doc", "unique"),
)
_ID_NAMES = {"pid", *(owner + "id" for owner in _OWNERS)}
_NUMBERINGS = {
    *("index", "idx", "row", "key", "serial", "no", "nr", "unnamed0", "level0", "rownames"),
    *(owner + end for owner in _OWNERS for end in ("no", "nr", "num", "number", "key", "index")),
}
"""These are ids only where no two rows share one: a seat's row is a feature."""
_KEY = r"^(\{?[0-9a-fA-F-]{24,}\}?|[^@\s]+@[^@\s]+\.\w+)$"
"""A UUID, a hash or an e-mail address, whose runs of letters would pass for words."""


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
        counts = text.drop_nulls().str.normalize("NFC").rename("level").value_counts()
        # A level that one row has teaches nothing about new rows, and may be that row's id.
        repeated = counts.filter(pl.col("count") > 1)
        if repeated.is_empty():
            table.warn(
                "no_repeated_value",
                "{where}: no value occurs twice, as with ids or names, so the "
                "column is not used. Leave it out to silence this warning.",
                column=name,
            )
            raise UnusableColumnError
        levels = repeated.sort("count", "level", descending=[True, False])["level"]
        return cls(name, aliased(levels.head(_MOST_LEVELS).to_list()))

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
        if not (empty := np.isnan(encoded[:, 0])).any():
            return
        if len(unknown := filled(table, self.name).filter(empty).drop_nulls()):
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


def with_identifier_as_category(table: SourceTable, name: str) -> SourceTable:
    """Refuse a column that identifies rows, and declare one that identifies sets of them."""
    if not table.named or name in table.categorical or not _is_identifier(table, name):
        return table
    text = table.text(name).drop_nulls()
    if 2 * text.n_unique() > len(text):
        table.warn(
            "id_column",
            "{where} looks like an id, so it is not used. Leave it out to silence this warning. "
            "If it is a feature, rename it.",
            column=name,
        )
        raise UnusableColumnError
    return replace(table, categorical=table.categorical | {name})


def _is_identifier(table: SourceTable, name: str) -> bool:
    words, column = tokens(name), table.columns[name]
    joined = "".join(words)
    is_named_id = joined in _ID_NAMES or not _ID_WORDS.isdisjoint([*words[:1], *words[-1:]])
    if is_named_id or (joined in _NUMBERINGS and table.text(name).is_unique().all()):
        values = read_numbers(column).values
        return not (values[np.isfinite(values)] % 1).any()
    if isinstance(column, np.ndarray) or (first := column.head(GLANCE).drop_nulls()).is_empty():
        return False
    return bool(first.str.contains(_KEY).all() and first.str.contains("[a-fA-F@]").any())
