"""Data frames, arrays and sparse matrices, viewed as tables.

Cells that hold records or lists, as JSON and Parquet have them, spread over columns.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
import scipy  # Its subpackages load on first use.

from pairlearn._data.tables import cells
from pairlearn._data.tables.cells import Column
from pairlearn._data.tables.source_table import SourceTable, numbered_columns, refuse_repeated_names
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, quote

_LISTS = (list, tuple, np.ndarray)


def spread(name: str, cells: list[Any], source: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield columns of plain cells: `name.key` for a record, and `name_1`, ... for a list.

    Anything else that is nested, such as a list of records, becomes its JSON text.
    """
    kinds = {type(cell) for cell in cells if cell is not None and not _is_nan(cell)}
    if not any(issubclass(kind, (dict, *_LISTS)) for kind in kinds):
        yield name, cells
    elif depth >= limits.NESTING:
        raise InputError(
            f"{source}, column {quote(name)}: the cells are nested more than {limits.NESTING} "
            "deep. Flatten the column, or remove it."
        )
    elif kinds == {dict}:
        records = [cell if isinstance(cell, dict) else {} for cell in cells]
        keys = dict.fromkeys(key for record in records for key in record)
        limits.check_extent(len(cells), len(keys), sum(map(len, records)), source)
        for key in keys:
            inner = f"{name}.{key}" if depth or name else str(key)
            yield from spread(inner, [record.get(key) for record in records], source, depth + 1)
    elif kinds <= set(_LISTS) and _are_flat(
        lists := [cell if isinstance(cell, _LISTS) else () for cell in cells]
    ):
        longest = max(map(len, lists))
        limits.check_extent(len(cells), longest, sum(map(len, lists)), source)
        for k in range(longest):
            yield f"{name}_{k + 1}", [each[k] if k < len(each) else None for each in lists]
    else:
        yield name, [_as_json(cell) for cell in cells]


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float) and cell != cell


def _are_flat(lists: list[Any]) -> bool:
    return not any(isinstance(entry, (dict, *_LISTS)) for each in lists for entry in each)


def _as_json(cell: Any) -> Any:
    if not isinstance(cell, (dict, *_LISTS)):
        return cell
    return json.dumps(
        cell, ensure_ascii=False, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x)
    )


def nesting(text: str) -> int:
    """Return how deeply JSON is nested, without the recursion that parsing it would take."""
    signs = re.sub(r'"(?:[^"\\]++|\\.)*+"?|[^\[\]{}"]++', "", text).encode()
    steps = np.frombuffer(signs.translate(bytes.maketrans(b"[{]}", b"\1\1\xff\xff")), np.int8)
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def parsed(table: SourceTable, name: str) -> list[Any]:
    """Return a column of JSON texts as values, with None for an empty cell."""
    values = []
    for row, cell in enumerate(table.text(name)):
        try:
            values.append(cell and json.loads(cell if nesting(cell) <= limits.NESTING else ""))
        except json.JSONDecodeError:
            table.fail(
                np.arange(table.n_rows) == row,
                name,
                "{} can't be read as JSON",
                "Export the file again.",
            )
    return values


def as_table(data: Any, source: str, nested: bool = False) -> SourceTable:
    """View a data frame, a 2-D array or a list of rows as a table.

    With `nested`, a frame's lists and records are spread over columns, and not refused.
    """
    data = getattr(data, "_source_table", data)  # What `read_items` returns holds one.
    if isinstance(data, SourceTable):
        return data
    if hasattr(data, "tocsr"):
        return _from_sparse(data, source)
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
    if nested:
        columns = [column for name in schema for column in _spread(frame[name], source)]
        refuse_repeated_names([name for name, _ in columns], source)
    else:
        columns = [
            (name, cells.from_series(frame[name], f"{source}, column {quote(name)}"))
            for name in schema
        ]
    return SourceTable(
        dict(columns),
        len(frame),
        source,
        named=named,
        categorical=frozenset(name for name in schema if schema[name] in (nw.Categorical, nw.Enum)),
    )


def as_column_table(values: Any, source: str) -> SourceTable:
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
    return SourceTable({source: column}, len(column), source, named=False)


def _spread(series: nw.Series[Any], source: str) -> list[tuple[str, Column]]:
    native, place = series.to_native(), f"{source}, column {quote(series.name)}"
    if isinstance(native, pl.Series) and isinstance(native.dtype, pl.List | pl.Array):
        lists = native.arr.to_list() if isinstance(native.dtype, pl.Array) else native
        if native.dtype.inner.is_float():  # An embedding is too large to go cell by cell.
            lengths = lists.list.len().fill_null(0).to_numpy()
            longest = int(lengths.max(initial=0))
            limits.check_extent(len(lists), longest, int(lengths.sum()), source)
            return [
                (f"{series.name}_{k + 1}", lists.list.get(k, null_on_oob=True).to_numpy())
                for k in range(longest)
            ]
    if series.dtype.is_nested() or series.dtype in (nw.Object, nw.Binary):
        columns = spread(series.name, series.to_list(), source)
        return [(name, cells.from_objects(values, place)) for name, values in columns]
    return [(series.name, cells.from_series(series, place))]


def _from_array(data: Any, source: str) -> SourceTable:
    if isinstance(data, np.ma.MaskedArray):
        data = data.tolist()  # A masked cell becomes None.
    # Without `object`, NumPy would turn every cell of a list of mixed rows into a string.
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    _check_shape(array, source)
    if array.dtype.kind in "biuf":
        return SourceTable(numbered_columns(array), len(array), source, named=False, matrix=array)
    columns = {
        str(j): cells.from_array(array[:, j], f"{source}, column {j}")
        for j in range(array.shape[1])
    }
    return SourceTable(columns, len(array), source, named=False)


def _from_sparse(data: Any, source: str) -> SourceTable:
    _check_shape(data, source)
    cells.from_array(np.empty(0, data.dtype), source)  # Refuses complex numbers.
    return SourceTable({}, data.shape[0], source, named=False, matrix=scipy.sparse.csr_array(data))


def _check_shape(array: Any, source: str) -> None:
    if array.ndim != 2:
        raise InputError(
            f"{source} must be a table of rows and columns, but its shape is {array.shape}. "
            "Reshape your data with .reshape(-1, 1) for one feature or .reshape(1, -1) for one row."
        )
