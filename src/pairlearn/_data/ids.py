"""The ids of the items, and the way from an id to its row."""

from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.table import Table, as_column_table
from pairlearn._errors import InputError, quote
from pairlearn._types import Ints


class Ids:
    """One distinct id an item. Ids are text, so 007 is not 7."""

    def __init__(self, table: Table, column: str) -> None:
        self.source = table.source
        self.text = table.filled_text(column)
        if (repeated := ~self.text.is_first_distinct().to_numpy()).any():
            earlier = int((self.text == self.text[int(repeated.argmax())]).to_numpy().argmax())
            where = table.place(earlier).removeprefix(f"{table.source}, ")
            problem = f"the id {{}} is a duplicate of the one in {where}"
            table.fail(repeated, column, problem, "Give each item one row and its own id.")

    @classmethod
    def of(cls, ids: Any) -> "Ids":
        return ids if isinstance(ids, Ids) else cls(as_column_table(ids, "ids"), "ids")

    def __len__(self) -> int:
        return len(self.text)

    def rows(self, table: Table, column: str) -> Ints:
        """Return the item's row for each id in the column."""
        if not len(self):
            raise InputError(f"{self.source} is empty. Give one id for each item.")
        wanted = table.filled_text(column)
        rows = wanted.replace_strict(
            self.text, np.arange(len(self)), default=-1, return_dtype=pl.Int64
        ).to_numpy()
        if (unknown := rows < 0).any():
            remedy = self._remedy(wanted[int(unknown.argmax())])
            table.fail(unknown, column, f"the id {{}} is unknown: {self.source} lacks it", remedy)
        return rows.astype(np.intp)

    def fill(self, table: Table, column: str) -> bool:
        """Return whether most cells of the column are ids."""
        return 2 * table.text(column).is_in(self.text.implode()).sum() > table.n_rows

    def _remedy(self, unknown: str) -> str:
        near = self.text.filter(_loosely(self.text) == _loosely(pl.Series([unknown]))[0])
        if len(near):
            return f"It has {quote(near[0])}, but ids are text: write both the same way."
        return "Add the item there, or correct the id."


def _loosely(ids: pl.Series) -> pl.Series:
    return ids.str.to_lowercase().str.strip_chars_start("0").str.strip_suffix(".0")
