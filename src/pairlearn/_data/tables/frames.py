"""Data frames, records, arrays and sparse matrices, viewed as tables.

Cells that hold records or lists, as JSON and Parquet have them, can be spread over columns.
"""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
import scipy  # Its subpackages load on first use.
from numpy.typing import NDArray

from pairlearn._data.tables.cells import FEW_CELLS, Column, from_objects, tidy_text
from pairlearn._data.tables.source_table import SourceTable, numbered_columns, refuse_repeated_names
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, quote

_LISTS = (list, tuple, np.ndarray)
_NESTED = (dict, *_LISTS)
_FLAT = "category", "bool", "datetime64", "str", "string"
"""The usual types in pandas whose cells are neither plain numbers nor nested."""
_SPELLED = pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Date
"""And those in Polars."""


def as_table(data: Any, source: str, nested: bool = False) -> SourceTable:
    """View a data frame, a 2-D array, a list of rows or some records as a table.

    With `nested`, a frame's lists and records are spread over columns, and not refused.
    """
    data = getattr(data, "_source_table", data)  # What `read_items` returns holds one.
    if isinstance(data, SourceTable):
        return data
    if nw.dependencies.is_pandas_dataframe(data):
        return _from_pandas(data, source, nested)
    if isinstance(data, pl.DataFrame):
        return _from_polars(data, source, nested)
    if hasattr(data, "tocsr"):  # Before records, since a sparse DOK matrix is a dict too.
        return _from_sparse(data, source)
    if isinstance(data, Mapping) or are_records(data):
        return _from_records(data, source)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return _from_matrix(data, source)
    schema = frame.schema
    columns = [column for name in schema for column in _columns_of(frame[name], source, nested)]
    declared = [name for name, kind in schema.items() if kind in (nw.Categorical, nw.Enum)]
    return _table(columns, len(frame), source, categorical=frozenset(declared))


def are_records(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and isinstance(data[0], Mapping)


def _table(
    columns: list[tuple[str, Column]], n_rows: int, source: str, **facts: Any
) -> SourceTable:
    refuse_repeated_names([name for name, _ in columns], source)
    return SourceTable(dict(columns), n_rows, source, **facts)


def _from_pandas(frame: Any, source: str, nested: bool) -> SourceTable:
    """Take the usual columns directly, since to wrap one takes longer than to predict a row."""
    columns: list[tuple[str, Column]] = []
    named, declared = False, set()
    for label, series in frame.items():  # pandas allows any label, and repeats of one.
        name, dtype, named = str(label), series.dtype, named or isinstance(label, str)
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
            columns.append((name, series.values))
            continue
        if (kind := dtype.name) == "category":
            declared.add(name)
        is_flat = kind.partition("[")[0] in _FLAT or (kind == "object" and not nested)
        if len(series) > FEW_CELLS or not is_flat:
            wrapped = nw.from_native(series.rename(name), series_only=True)
            columns += _columns_of(wrapped, source, nested)
            continue
        cells = [series.array[k] for k in range(len(series))]
        columns.append((name, from_objects(cells, f"{source}, column {quote(name)}")))
    return _table(columns, len(frame), source, named=named, categorical=frozenset(declared))


def _from_polars(frame: pl.DataFrame, source: str, nested: bool) -> SourceTable:
    """The same for Polars."""
    columns: list[tuple[str, Column]] = []
    for series in frame:
        name, kind = series.name, series.dtype
        if kind in (pl.Float64, pl.Float32) or (kind == pl.Int64 and not series.has_nulls()):
            columns.append((name, series.to_numpy()))
        elif len(series) <= FEW_CELLS and kind in _SPELLED:
            columns.append((name, from_objects(series.to_list(), source)))
        else:
            columns += _columns_of(nw.from_native(series, series_only=True), source, nested)
    declared = (series.name for series in frame if series.dtype in (pl.Categorical, pl.Enum))
    return _table(columns, len(frame), source, categorical=frozenset(declared))


def _from_records(data: Any, source: str) -> SourceTable:
    """Read one record, a list of them, or a dict of columns. A key that a record lacks is empty.

    Lists and records within a record are spread over columns, as those of a JSON file are.
    """
    if isinstance(data, Mapping) and data and all(map(_is_column, data.values())):
        given, lengths = data, set(map(len, data.values()))
        if len(lengths) != 1:
            raise InputError(f"The columns of {source} must all be of one length.")
        n_rows = lengths.pop()
    else:
        records = [data] if isinstance(data, Mapping) else data
        for row, record in enumerate(records):
            if not isinstance(record, Mapping):
                raise InputError(
                    f"{source}, row position {row}: the first row is a dict, but this one is a "
                    f"{type(record).__name__}. Give each row as a dict."
                )
        keys, n_rows = dict.fromkeys(chain.from_iterable(records)), len(records)
        limits.check_extent(n_rows, len(keys), sum(map(len, records)), source)
        given = {key: [record.get(key) for record in records] for key in keys}
    columns: list[tuple[str, Column]] = []
    for key, values in given.items():
        if isinstance(values, list):
            for name, cells in spread(str(key), values, source):
                columns.append((name, _from_cells(cells, f"{source}, column {quote(name)}")))
        else:
            columns += as_column_table(values, str(key)).columns.items()
    return _table(columns, n_rows, source, named=any(isinstance(key, str) for key in given))


def _is_column(values: Any) -> bool:
    return isinstance(values, list | tuple | range) or bool(getattr(values, "shape", ()))


def _from_cells(cells: list[Any], place: str) -> Column:
    """Keep numbers as they are, unless a float would round one."""
    if all(cell is None or _is_exact_as_float(cell) for cell in cells):
        return np.array(cells, float)
    return from_objects(cells, place)


def _is_exact_as_float(cell: object) -> bool:
    if isinstance(cell, int | np.integer):
        return not isinstance(cell, bool) and abs(int(cell)) <= 2**53
    return isinstance(cell, float | np.floating)


def as_column_table(values: Any, source: str) -> SourceTable:
    """View one list of values as a table with one column, which is also called `source`."""
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        column = _from_series(series, source)
    else:
        array = np.asarray(values, dtype=None if isinstance(values, np.ndarray) else object)
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        if array.ndim != 1:
            raise InputError(f"{source} must be one list of values; its shape is {array.shape}.")
        column = _from_vector(array, source)
    return SourceTable({source: column}, len(column), source, named=False)


def _count_rows(matrix: Any, source: str) -> int:
    if matrix.ndim != 2:
        raise InputError(
            f"{source} must be a table of rows and columns, but its shape is {matrix.shape}. "
            "Reshape your data with .reshape(-1, 1) for one feature or .reshape(1, -1) for one row."
        )
    return matrix.shape[0]


def _from_sparse(data: Any, source: str) -> SourceTable:
    n_rows = _count_rows(data, source)
    _from_vector(np.empty(0, data.dtype), source)  # It refuses complex numbers.
    return SourceTable({}, n_rows, source, named=False, matrix=scipy.sparse.csr_array(data))


def _from_matrix(data: Any, source: str) -> SourceTable:
    if isinstance(data, np.ma.MaskedArray):
        data = data.tolist()  # A masked cell becomes None.
    # Without `object`, NumPy would turn every cell of a list of mixed rows into a string.
    data = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    n_rows = _count_rows(data, source)
    if data.dtype.kind in "biuf":
        return SourceTable(numbered_columns(data), n_rows, source, named=False, matrix=data)
    columns = {
        str(j): _from_vector(cells, f"{source}, column {j}") for j, cells in enumerate(data.T)
    }
    return SourceTable(columns, n_rows, source, named=False)


def _columns_of(series: nw.Series[Any], source: str, nested: bool) -> list[tuple[str, Column]]:
    native, place = series.to_native(), f"{source}, column {quote(series.name)}"
    if not (nested and (series.dtype.is_nested() or series.dtype in (nw.Object, nw.Binary))):
        return [(series.name, _from_series(series, place))]
    is_list = isinstance(native, pl.Series) and isinstance(native.dtype, pl.List | pl.Array)
    if is_list and native.dtype.inner.is_float():  # An embedding is too large to go cell by cell.
        lists = native.arr.to_list() if isinstance(native.dtype, pl.Array) else native
        lengths = lists.list.len().fill_null(0).to_numpy()
        longest = int(lengths.max(initial=0))
        limits.check_extent(len(lists), longest, int(lengths.sum()), source)
        return [
            (f"{series.name}_{k + 1}", lists.list.get(k, null_on_oob=True).to_numpy())
            for k in range(longest)
        ]
    columns = spread(series.name, series.to_list(), source)
    return [(name, from_objects(cells, place)) for name, cells in columns]


def _from_series(series: nw.Series[Any], place: str) -> Column:
    dtype, native = series.dtype, series.to_native()
    if dtype.is_nested() or dtype == nw.Binary:
        raise InputError(f"{place} holds {dtype} values. Give numbers or text, or leave it out.")
    if dtype.is_float() or (dtype.is_integer() and not series.null_count()):
        return _from_vector(series.to_numpy(), place)
    if isinstance(native, pl.Series):
        if dtype == nw.Boolean:
            return native.cast(pl.String).str.to_titlecase()
        if dtype.is_integer() or dtype in (nw.String, nw.Categorical, nw.Enum, nw.Date):
            return tidy_text(native.cast(pl.String))
    if hasattr(native, "factorize") and native.dtype != object:
        codes, values = native.factorize()  # pandas numbers an empty cell -1.
        return from_objects([*values.tolist(), None], place)[codes % (len(values) + 1)]
    # Cell by cell, since an array of floats would round long integer ids.
    cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
    return from_objects([None if is_empty else cell for cell, is_empty in cells], place)


def _from_vector(array: NDArray[Any], place: str) -> Column:
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported ({place}). Give real numbers.")
    if array.dtype.kind in "Mm":
        array = array.astype(f"{array.dtype.kind}8[us]")
    return from_objects(array.tolist(), place)


def spread(name: str, cells: list[Any], source: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield columns of plain cells: `name.key` for a record, and `name_1`, ... for a list.

    Anything else that is nested, such as a list of records, becomes its JSON text.
    """
    kinds = {type(cell) for cell in cells if cell is not None and not _is_nan(cell)}
    if not any(issubclass(kind, _NESTED) for kind in kinds):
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
    elif kinds <= set(_LISTS) and not any(map(_holds_nested, cells)):
        lists = [cell if isinstance(cell, _LISTS) else () for cell in cells]
        longest = max(map(len, lists))
        limits.check_extent(len(cells), longest, sum(map(len, lists)), source)
        for k in range(longest):
            yield f"{name}_{k + 1}", [entries[k] if k < len(entries) else None for entries in lists]
    else:
        yield name, [_as_json(cell) if isinstance(cell, _NESTED) else cell for cell in cells]


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float) and cell != cell


def _holds_nested(cell: Any) -> bool:
    return isinstance(cell, _LISTS) and any(isinstance(entry, _NESTED) for entry in cell)


def _as_json(cell: Any) -> str:
    return json.dumps(
        cell, ensure_ascii=False, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x)
    )


def parsed(table: SourceTable, name: str) -> list[Any]:
    """Return a column of JSON texts as values, with None for an empty cell."""
    values = []
    for row, cell in enumerate(table.text(name)):
        try:
            if cell and nesting(cell) > limits.NESTING:
                raise json.JSONDecodeError("nested too deeply", cell, 0)
            values.append(json.loads(cell) if cell else cell)
        except json.JSONDecodeError:
            bad = np.arange(table.n_rows) == row
            table.fail(bad, name, "{} can't be read as JSON", "Export the file again.")
    return values


def nesting(text: str) -> int:
    """Return how deeply JSON is nested, without the recursion that parsing it would take."""
    signs = re.sub(r'"(?:[^"\\]++|\\.)*+"?|[^\[\]{}"]++', "", text).encode()
    steps = np.frombuffer(signs.translate(bytes.maketrans(b"[{]}", b"\1\1\xff\xff")), np.int8)
    return int(steps.cumsum(dtype=np.int32).max(initial=0))
