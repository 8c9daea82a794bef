"""One view of every table that the library takes, which can say where a cell came from."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from scipy import sparse

from pairlearn._data import cells
from pairlearn._data.cells import Column
from pairlearn._errors import InputError, count, listing, quote
from pairlearn._types import Bools, Floats, Ints


@dataclass(frozen=True)
class Table:
    """Named columns of equal length, each holding numbers or text."""

    columns: dict[str, Column]
    n_rows: int
    source: str
    """The file's path, or the argument's name."""
    lines: Ints | None = None
    """Each row's number in its file, as a spreadsheet shows it."""
    named: bool = True
    """False for an array, whose columns have only positions."""
    categorical: frozenset[str] = field(default_factory=frozenset)
    """Columns that the user declared to be categories, whatever their cells look like."""
    id_column: str | None = None
    """The name of the column of ids that was taken out of these features."""

    def place(self, row: int, column: str | None = None) -> str:
        where = f"row position {row}" if self.lines is None else f"row {self.lines[row]}"
        return f"{self.source}, {where}" + ("" if column is None else f", column {quote(column)}")

    def fail(self, bad: Bools, column: str, problem: str, remedy: str) -> NoReturn:
        """Raise an error for the first bad cell. `problem` may hold {} for that cell's value."""
        row, others = int(bad.argmax()), int(bad.sum()) - 1
        problem = problem.replace("{}", quote(self.text(column)[row]))
        more = f" (and {count(others, 'more row')} like it)" if others else ""
        raise InputError(f"{self.place(row, column)}: {problem}{more}. {remedy}")

    def require(self, names: Iterable[str], remedy: str) -> None:
        if missing := [name for name in names if name not in self.columns]:
            raise InputError(
                f"{self.source} has no column {listing(missing)}. "
                f"Its columns are {listing(self.columns) or 'none'}. {remedy}"
            )

    def find(self, name: str) -> str | None:
        """Return the column with this name, in any letter case, unless that is ambiguous."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if column.casefold() == name.casefold()]
        if len(matches) > 1:
            raise InputError(f"{self.source} has the columns {listing(matches)}. Keep only one.")
        return matches[0] if matches else None

    def without(self, names: Iterable[str]) -> "Table":
        gone = set(names)
        return replace(self, columns={k: v for k, v in self.columns.items() if k not in gone})

    def take(self, rows: Ints) -> "Table":
        columns = {name: column[rows] for name, column in self.columns.items()}
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, columns=columns, n_rows=len(rows), lines=lines)

    def text(self, name: str) -> pl.Series:
        """Return a column as text, with null for an empty cell."""
        return cells.as_text(self.columns[name])

    def filled_text(self, name: str) -> pl.Series:
        text = self.text(name)
        self._refuse_empty(text.is_null().to_numpy(), name)
        return text

    def numbers(self, name: str) -> Floats:
        """Return a column as finite numbers, with NaN for an empty cell."""
        values, words = cells.as_numbers(self.columns[name])
        if words.any():
            self.fail(words, name, "{} is not a number", f"Write it {cells.NUMBER_STYLE}.")
        if (infinite := np.isinf(values)).any():
            self.fail(infinite, name, "the value is infinite", "Replace it with a finite number.")
        return values

    def filled_numbers(self, name: str) -> Floats:
        values = self.numbers(name)
        self._refuse_empty(np.isnan(values), name)
        return values

    def _refuse_empty(self, empty: Bools, name: str) -> None:
        if empty.any():
            self.fail(empty, name, "the value is missing", "Fill it in, or remove the row.")


def as_table(data: Any, source: str) -> Table:
    """View a data frame, a 2-D array or a list of rows as a table."""
    if isinstance(data, Table):
        return data
    if sparse.issparse(data):
        raise InputError(f"{source} is sparse, which is not supported. Pass {source}.toarray().")
    if nw.dependencies.is_pandas_dataframe(data):
        # pandas allows any label, and repeats of one.
        named = any(isinstance(label, str) for label in data.columns)
        names = [str(label) for label in data.columns]
        refuse_repeated_names(names, source)
        data = data.set_axis(names, axis="columns")
    else:
        named = True
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return _from_array(data, source)
    schema = frame.schema
    return Table(
        {
            name: cells.from_series(frame[name], f"{source}, column {quote(name)}")
            for name in schema
        },
        len(frame),
        source,
        named=named,
        categorical=frozenset(name for name in schema if schema[name] in (nw.Categorical, nw.Enum)),
    )


def as_column_table(values: Any, source: str) -> Table:
    """View one list of values as a table with one column, which is also called `source`."""
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        column = cells.from_series(series, source)
    else:
        array = np.asarray(values, dtype=None if isinstance(values, np.ndarray) else object)
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        if array.ndim != 1:
            raise InputError(f"{source} must be one list of values; its shape is {array.shape}.")
        column = cells.from_array(array, source)
    return Table({source: column}, len(column), source, named=False)


def refuse_repeated_names(names: list[str], source: str) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(
            f"{source} has more than one column called {listing(repeated)}. Rename or remove one."
        )


def _from_array(data: Any, source: str) -> Table:
    if isinstance(data, np.ma.MaskedArray):
        data = data.tolist()  # A masked cell becomes None.
    # Without `object`, NumPy would turn every cell of a list of mixed rows into a string.
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.ndim != 2:
        raise InputError(
            f"{source} must be a table of rows and columns, but its shape is {array.shape}. "
            "Reshape your data with .reshape(-1, 1) for one feature or .reshape(1, -1) for one row."
        )
    columns = {
        str(j): cells.from_array(array[:, j], f"{source}, column {j}")
        for j in range(array.shape[1])
    }
    return Table(columns, len(array), source, named=False)
