"""The ids of the items, and the way from an id to its row."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import GLANCE, SHOWN_ENDING, bare_numbers, name_images
from pairlearn._data.tables.frames import as_column_table
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.warnings import Private

_PADDED = r"^-?0[0-9]+$"
_SEVERAL = -2
"""In place of a row: more than one item matches."""


class Ids:
    """One distinct id an item. Ids are text, so 007 is not 7."""

    def __init__(self, table: SourceTable, column: str) -> None:
        self.source = table.source
        self.text = table.filled_text(column)
        if (repeated := ~self.text.is_first_distinct().to_numpy()).any():
            earlier = int((self.text == self.text[int(repeated.argmax())]).to_numpy().argmax())
            problem = f"the id {{}} is a duplicate of the one in {table.row_name(earlier)}"
            table.fail(repeated, column, problem, "Give each item one row and its own id.")

    @classmethod
    def of(cls, ids: Any) -> "Ids":
        ids = getattr(ids, "_ids", ids)  # What `read_items` returns holds them.
        return ids if isinstance(ids, Ids) else cls(as_column_table(ids, "ids"), "ids")

    def __len__(self) -> int:
        return len(self.text)

    def rows(self, table: SourceTable, column: str) -> Ints:
        """Return the item's row for each id in the column."""
        if not len(self):
            raise InputError(f"{self.source} is empty. Give one id for each item.")
        wanted = table.filled_text(column)
        rows = _look_up(wanted, self.text)
        if (rows < 0).any():
            rows = np.where(rows < 0, _look_up(_composed(wanted), _composed(self.text)), rows)
        if (rows < 0).any() and self._stems is not None:
            rows = np.where(rows < 0, _look_up(_composed(wanted), self._stems), rows)
            if (twins := rows == _SEVERAL).any():
                problem = f"the id {{}} is the name of several images in {self.source}"
                table.fail(twins, column, problem, "Add the file's ending, such as .jpg.")
        if (rows < 0).any():
            rows = self._as_numbers(table, column, rows)
        if (unknown := rows < 0).any():
            remedy = self._remedy(wanted[int(unknown.argmax())])
            table.fail(unknown, column, f"the id {{}} is unknown: {self.source} lacks it", remedy)
        return rows.astype(np.intp)

    def fill(self, table: SourceTable, column: str) -> bool:
        """Return whether most filled cells of the column are ids, or may stand for them."""
        text = table.text(column).drop_nulls().head(GLANCE)
        return bool(2 * self.knows(text).sum() > len(text))

    def knows(self, text: pl.Series) -> pl.Series:
        """Return which cells are ids, or may stand for one."""
        exact = text.is_in(self.text.implode())
        if self._stems is not None:
            exact |= _composed(text).is_in(self._stems.implode())
        return exact if exact.all() else exact | loosely(text).is_in(self._loose.implode())

    @cached_property
    def _stems(self) -> pl.Series | None:
        """The ids without their endings, if they are the names of image files or PDFs."""
        if not name_images(self.text.head(GLANCE), SHOWN_ENDING):
            return None
        return _composed(self.text).str.replace(SHOWN_ENDING, "")

    @cached_property
    def _loose(self) -> pl.Series:
        return loosely(self.text)

    def _as_numbers(self, table: SourceTable, column: str, exact: Ints) -> Ints:
        """Match ids that a spreadsheet has turned into numbers, here or among the items."""
        wanted = table.text(column)
        loose = _look_up(loosely(wanted), self._loose)
        padded = wanted.str.contains(_PADDED).to_numpy()
        padded_items = self.text.str.contains(_PADDED).to_numpy()
        # A spreadsheet drops zeros and never adds them, so 007 may be 7 only if the items lost all.
        possible = ~padded
        if not padded_items.any():
            possible |= ~np.isin(loose, loose[~padded])
        matched = (exact < 0) & (loose >= 0) & possible
        stripped = matched & ~padded & padded_items[loose]
        # Once the column is seen to have lost zeros, even its 7 may have been 007.
        twins = (loose == _SEVERAL) & ((exact < 0) | (~padded & stripped.any()))
        if twins.any():
            near = self.text.filter(self._loose == loosely(wanted)[int(twins.argmax())])
            problem = f"the id {{}} could be any of {listing(near)} in {self.source}"
            table.fail(twins, column, problem, "Save the column as text, so that ids stay whole.")
        if matched.any():
            row = int(matched.argmax())
            table.warn(
                "id_read_as_number",
                "{where}: the id {cell} is read as {item}, the only one in "
                "{items} with that number. Such ids are in {rows}.",
                row,
                column,
                item=Private.cell(self.text[int(loose[row])]),
                items=Private.file(self.source),
                rows=count(int(matched.sum()), "row"),
            )
        return np.where(matched, loose, exact)

    def _remedy(self, unknown: str) -> str:
        alike = self._loose.str.to_lowercase() == loosely(pl.Series([unknown.lower()]))[0]
        if len(near := self.text.filter(alike)):
            return f"It has {quote(near[0])}, but ids are text: write both the same way."
        if re.fullmatch(r"\d[.,]\d+E\+\d+", unknown):
            return "A spreadsheet has rounded it. Save the column as text, from the original."
        return "Add the item there, or correct the id."


def loosely(ids: pl.Series) -> pl.Series:
    """Undo the differences that saving a file can make to an id."""
    return bare_numbers(_composed(ids))


def _composed(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFC")


def _look_up(wanted: pl.Series, ids: pl.Series) -> Ints:
    """Return each id's position, -1 if it has none, or _SEVERAL."""
    rows = np.where(ids.is_unique().to_numpy(), np.arange(len(ids)), _SEVERAL)
    once = ids.is_first_distinct()
    return wanted.replace_strict(
        ids.filter(once), rows[once.to_numpy()], default=-1, return_dtype=pl.Int64
    ).to_numpy()
