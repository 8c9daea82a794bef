"""Dask arrays and data frames: as rows to fit on, and as lazy predictions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pairlearn._data.tables.frames import as_table
from pairlearn._data.tables.rows import NO_ROWS, InMemory, Rows, Visit, shared_out
from pairlearn._distributed.graph import Sealed, add_up
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Ints

_T = TypeVar("_T")


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def as_rows(data: Any, source: str) -> Rows:
    if isinstance(data, Rows):
        return data
    return _Collection(data, source) if is_dask(data) else InMemory(as_table(data, source))


class _Collection(Rows):
    """Row positions count through the partitions in order."""

    def __init__(self, data: Any, source: str) -> None:
        data = _whole_rows(data, source)
        self.source, self.width = source, len(data.columns) if _is_frame(data) else data.shape[1]
        self._parts = data.to_delayed() if _is_frame(data) else list(data.to_delayed()[:, 0])
        if _is_frame(data) or np.isnan(data.shape[0]):
            self._lengths = add_up(lambda part: [part.shape[0]], self._parts)
        else:
            self._lengths = list(data.chunks[0])
        self.n_rows = sum(self._lengths)

    def total(self, visit: Visit[_T], marked: Ints = NO_ROWS) -> _T:
        starts = (np.cumsum(self._lengths) - self._lengths).tolist()
        marks = shared_out(marked, self._lengths)
        work = partial(_visit_part, visit, self.source)
        return add_up(work, self._parts, starts, self._lengths, marks)


def lazily(predict: Callable[[Any], NDArray[Any]], data: Any, example: NDArray[Any]) -> Any:
    """Return an array for an array, and a series or a frame for a frame, with the same parts.

    `example` is what `predict` returns for some rows.
    """
    data, sealed, none = _whole_rows(data, "X"), Sealed.delayed(predict), example[:0]
    if _is_frame(data):
        meta = _like_frame(none, data._meta.index)
        return data.map_partitions(_predict_frame, sealed, meta=meta)
    if none.ndim == 1:
        return data.map_blocks(_predict_array, sealed, drop_axis=1, meta=none)
    chunks = data.chunks[0], none.shape[1:]
    return data.map_blocks(_predict_array, sealed, chunks=chunks, meta=none)


def _is_frame(data: Any) -> bool:
    return hasattr(data, "map_partitions")


def _whole_rows(data: Any, source: str) -> Any:
    if getattr(data, "ndim", None) != 2:
        raise InputError(
            f"{source} must be a Dask data frame, or a Dask array of rows and columns; it is a "
            f"{type(data).__name__} with {getattr(data, 'ndim', 'no')} dimension(s)."
        )
    return data if _is_frame(data) or data.numblocks[1] == 1 else data.rechunk({1: -1})


def _visit_part(
    visit: Visit[_T], source: str, part: Any, start: int, length: int, marked: Ints
) -> _T:
    table = as_table(part, source)
    if table.n_rows != length:
        raise InputError(
            f"{source} gives other rows each time that it is computed, so positions can't name "
            "them. Persist it, or write it to files first."
        )
    return InMemory(replace(table, origin=range(start, start + length))).total(visit, marked)


def _predict_array(part: Any, sealed: Sealed) -> Any:
    return sealed.call(part)


def _predict_frame(part: Any, sealed: Sealed) -> Any:
    return _like_frame(sealed.call(part), part.index)


def _like_frame(values: NDArray[Any], index: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(values, index) if values.ndim == 2 else pd.Series(values, index)
