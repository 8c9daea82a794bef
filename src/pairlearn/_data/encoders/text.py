"""What the encoders of free text share."""

from typing import Any

import polars as pl

from pairlearn._data.encoders.category import filled
from pairlearn._data.tables.cells import is_wordy
from pairlearn._data.tables.source_table import SourceTable


def free_text(table: SourceTable, name: str) -> pl.Series | None:
    """Return the column if it has several words a cell, and is too varied to be categories."""
    if name in table.categorical or (text := filled(table, name)).n_unique() < 2:
        return None
    cells = text.drop_nulls()
    varied = cells.n_unique() > min(len(cells) / 2, 1_000)
    return text if varied and is_wordy(cells) else None


def as_strings(text: pl.Series) -> Any:
    return text.fill_null("").str.normalize("NFC").to_numpy()


def tidy(table: SourceTable, name: str) -> pl.Series:
    """Return a column without the differences that saving a file can make, and "" where empty."""
    text = filled(table, name).fill_null("").str.normalize("NFC")
    return text.str.replace_all(r"\r\n?", "\n").str.strip_chars()
