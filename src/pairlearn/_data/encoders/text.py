"""What the encoders of free text share."""

from typing import Any

import polars as pl

from pairlearn._data.encoders.category import filled
from pairlearn._data.tables.source_table import SourceTable

LENGTH = 4.0
"""Of each text's vector. A text thus weighs about as much as 16 numeric columns."""
_LEAST_WORDS = 3


def free_text(table: SourceTable, name: str) -> pl.Series | None:
    """Return the column if it has several words a cell, and is too varied to be categories."""
    if name in table.categorical or (text := filled(table, name)).n_unique() < 2:
        return None
    cells = text.drop_nulls()
    words = cells.str.count_matches(r"\p{L}{2,}").to_numpy()
    varied = cells.n_unique() > min(len(cells) / 2, 1_000)
    return text if varied and words.mean() >= _LEAST_WORDS else None


def as_strings(text: pl.Series) -> Any:
    return text.fill_null("").str.normalize("NFC").to_numpy()
