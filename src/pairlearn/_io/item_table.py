"""The table of items that `read_items` returns."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.tables.cells import name_images
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.notation import DATE, Dialect
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.tables.table import Table
from pairlearn._layouts.inline import Items
from pairlearn._utils.errors import listing, quote

_PICKLED = (
    *("n_rows", "source", "lines", "categorical", "id_column", "files", "captions", "codes"),
    "folder",
)
"""The fields of a `SourceTable` that are plain state as they are."""


class ItemTable:
    """The items of a file: their ids, and their features.

    `read_items` makes one. Every estimator takes it as `X`, and reads it just as the command reads
    the file. The ids are no feature.

    `len(X)` counts the items. `X["age"]` is a column as an array, and `X[["age", "city"]]` keeps
    those features. `X[rows]` picks items by a mask, a slice or positions, as `pairs[rows]` does.
    A loop gives each item as a dict. `pd.DataFrame(X)` and `pl.DataFrame(X)` have all `columns`.

    Attributes
    ----------
    ids : list of str
        One for each item. Ids are text, so "007" is not "7".
    index : array of str
        The same as an array, under pandas' name for it.
    columns : list of str
        The name of the ids' column, and then those of the features.
    shape : tuple of int
        The numbers of items and of `columns`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from pairlearn import read_items
    >>> _ = Path("flats.csv").write_text("id,rent,place\\na,$900,park\\nb,$650,centre\\n")
    >>> X = read_items("flats.csv")
    >>> X
    id  rent  place
    a    900  park
    b    650  centre
    [2 rows]
    >>> X[X["rent"] < 800].ids
    ['b']
    """

    __module__ = "pairlearn"

    def __init__(self, items: Items) -> None:
        self._id_text, self._numbered = items.ids.text, items.numbered
        self._source_table = items.features

    @property
    def ids(self) -> list[str]:
        return self._id_text.to_list()

    @property
    def index(self) -> NDArray[Any]:
        return self._id_text.to_numpy()

    @property
    def columns(self) -> list[str]:
        return [self._id_column, *self._source_table.without([self._id_column]).columns]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    def head(self, n: int = 5) -> Self:
        """Pick the first items.

        Parameters
        ----------
        n : int
            How many.

        Returns
        -------
        ItemTable
        """
        return self[:n]

    def to_polars(self) -> pl.DataFrame:
        """Copy the table to Polars.

        Returns
        -------
        polars.DataFrame
            The ids, and then the features: numbers and dates as such, value labels in words, and
            the paths of photos in full.
        """
        return self._frame.clone()

    def to_pandas(self) -> Any:
        """Copy the table to pandas, where it can be changed and then given to an estimator.

        Returns
        -------
        pandas.DataFrame
            The features as in `to_polars`, with the ids as the index.
        """
        import pandas as pd

        frame = pd.DataFrame({name: self[name] for name in self.columns})
        categories = dict.fromkeys(self._source_table.categorical & {*self.columns[1:]}, "category")
        return frame.astype(categories).set_index(self._id_column)

    def __len__(self) -> int:
        return len(self._id_text)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._frame.iter_rows(named=True)

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._column(key)
        if isinstance(key, int | np.integer):
            return self._frame.row(int(key), named=True)
        if isinstance(key, list) and key and all(isinstance(name, str) for name in key):
            self._require(key)
            return self._with(self._id_text, self._source_table.without({*self.columns} - {*key}))
        rows = np.arange(len(self))[key]
        return self._with(self._id_text[rows], self._source_table.take(rows))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return repr(self._shown)

    def _repr_html_(self) -> str:
        return self._shown._repr_html_()

    def __getstate__(self) -> dict[str, Any]:
        """Give plain state, so that a pickle depends on no private class."""
        table = self._source_table
        return {
            "ids": self.ids,
            "numbered": self._numbered,
            "columns": {
                name: cells.to_list() if isinstance(cells, pl.Series) else cells
                for name, cells in table.columns.items()
            },
            "dialect": asdict(table.dialect),
            "table": {name: getattr(table, name) for name in _PICKLED},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        columns = {
            name: pl.Series(cells, dtype=pl.String) if isinstance(cells, list) else cells
            for name, cells in state["columns"].items()
        }
        self._id_text, self._numbered = pl.Series(state["ids"], dtype=pl.String), state["numbered"]
        dialect = Dialect(**state["dialect"])
        self._source_table = SourceTable(columns, dialect=dialect, **state["table"])

    @property
    def _id_column(self) -> str:
        return self._source_table.id_column or "id"

    @cached_property
    def _ids(self) -> Ids:
        return Ids(replace(self._source_table, columns={"id": self._id_text}), "id")

    @property
    def _items(self) -> Items:
        return Items(self._ids, self._source_table, self._numbered)

    @cached_property
    def _frame(self) -> pl.DataFrame:
        features = {name: _typed(self._source_table, name) for name in self.columns[1:]}
        return pl.DataFrame({self._id_column: self._id_text} | features)

    @property
    def _shown(self) -> Table:
        return Table({name: self[name] for name in self.columns})

    def _column(self, name: str) -> NDArray[Any]:
        self._require([name])
        return self._frame[name].to_numpy(writable=True)

    def _require(self, names: list[str]) -> None:
        if lacking := set(names) - set(self.columns):
            raise KeyError(
                f"There is no column {quote(min(lacking))}, only {listing(self.columns, 30)}."
            )

    def _with(self, ids: pl.Series, features: SourceTable) -> Self:
        part = object.__new__(type(self))
        part._id_text, part._numbered, part._source_table = ids, self._numbered, features
        return part


def _typed(table: SourceTable, name: str) -> pl.Series:
    """Return a column as numbers or dates if every filled cell is one, and else as text."""
    from pairlearn._data.encoders.category import filled

    if name in table.categorical:
        return filled(table, name).cast(pl.Categorical)
    read = table.read_numbers(name)
    cells = table.columns[name]
    # A float would round a long code.
    is_long_code = isinstance(cells, pl.Series) and cells.str.contains(r"^\d{16,}$").any()
    if read.words.any() or read.unclear.any() or is_long_code:
        text = filled(table, name)
        if not name_images(text):
            return text
        return pl.Series([cell and str(Path(table.folder, cell)) for cell in text], dtype=pl.String)
    numbers = pl.Series(read.values, nan_to_null=True)
    if read.notation.unit == DATE:
        return (1e6 * numbers).round().cast(pl.Int64).cast(pl.Datetime("us"))
    whole = numbers.cast(pl.Int64, strict=False)
    return whole if (whole == numbers).fill_null(False).all() else numbers
