"""Dask arrays and data frames: as rows to fit on, and as lazy predictions.

A pass over the parts of a table is one graph, which Dask can repair if it loses a worker.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pairlearn._data.tables.frames import as_table
from pairlearn._data.tables.rows import NO_ROWS, InMemory, Result, Rows, Visit, added, shared_out
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError
from pairlearn._utils.extras import needs_extra
from pairlearn._utils.threads import blocks, using

_T = TypeVar("_T")
_FAN_IN = 16
"""So many results are added in one task."""


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def as_rows(data: Any, source: str) -> Rows:
    """View a Dask collection, or any table in memory, as rows to visit."""
    if isinstance(data, Rows):
        return data
    return _Collection(data, source) if is_dask(data) else InMemory(as_table(data, source))


def lazily(predict: Callable[[Any], NDArray[Any]], data: Any, example: NDArray[Any]) -> Any:
    """Return an array for an array, and a series or a frame for a frame, with the same parts.

    `example` is what `predict` returns for some rows.
    """
    data, sealed, empty = _whole_rows(data, "X"), _Sealed.delayed(predict), example[:0]
    if _is_frame(data):
        meta = _like_frame(empty, data._meta.index)
        return data.map_partitions(_predict_frame, sealed, meta=meta)
    if empty.ndim == 1:
        return data.map_blocks(_predict_array, sealed, drop_axis=1, meta=empty)
    chunks = data.chunks[0], empty.shape[1:]
    return data.map_blocks(_predict_array, sealed, chunks=chunks, meta=empty)


def add_up(work: Callable[..., _T], *arguments: Iterable[Any]) -> _T:
    """Map the work over the arguments on the workers, and add the results up there, in order."""
    from dask import delayed

    sealed = _Sealed.delayed(work)
    tasks = [delayed(_visit)(sealed, *call) for call in zip(*arguments, strict=True)]
    while len(tasks) > 1:
        tasks = [delayed(_add)(*tasks[part]) for part in blocks(len(tasks), _FAN_IN)]
    return added([tasks[0].compute()])


def in_order(work: Callable[[int], _T], numbers: range) -> Iterator[Result[_T]]:
    """Yield the workers' results one by one, and keep only a few waiting."""
    from distributed import default_client

    client = default_client()
    sealed, running = client.compute(_Sealed.delayed(work)), deque[Any]()
    ahead = 2 * sum(client.nthreads().values())
    for number in numbers:
        running.append(client.submit(_visit, sealed, number, pure=False))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Make the scheduler at this address the one that Dask computes on."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(needs_extra("--scheduler", "dask")) from error
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise InputError(
            f"There is no Dask scheduler at {address} ({error}). Check the address."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise InputError(f"The scheduler at {address} has no worker. Start one.") from None
        yield


class _Collection(Rows):
    """A Dask array or frame, whose row positions count through the partitions in order."""

    def __init__(self, data: Any, source: str) -> None:
        data, self.source = _whole_rows(data, source), source
        if _is_frame(data):
            self.width, self._parts = len(data.columns), data.to_delayed()
        else:
            self.width, self._parts = data.shape[1], list(data.to_delayed()[:, 0])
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


class _Sealed:
    """A function that Dask sends to each worker once, and does not look into."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @classmethod
    def delayed(cls, function: Callable[..., Any]) -> Any:
        import dask

        return dask.delayed(cls(function), traverse=False)

    def call(self, *arguments: Any) -> Any:
        with using(1):  # The worker has its own threads.
            return self._function(*arguments)


def _is_frame(data: Any) -> bool:
    return hasattr(data, "map_partitions")


def _whole_rows(data: Any, source: str) -> Any:
    """Return the collection in parts that each have all the columns."""
    if getattr(data, "ndim", None) != 2:
        raise InputError(
            f"{source} must be a Dask data frame, or a Dask array of rows and columns; it is a "
            f"{type(data).__name__} with {getattr(data, 'ndim', 'no')} dimension(s)."
        )
    return data if _is_frame(data) or data.numblocks[1] == 1 else data.rechunk({1: -1})


def _visit(sealed: _Sealed, *arguments: Any) -> Result[Any]:
    return Result.of(sealed.call, *arguments)


def _add(*results: Result[_T]) -> Result[_T]:
    return reduce(add, results)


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


def _predict_array(part: Any, sealed: _Sealed) -> Any:
    return sealed.call(part)


def _predict_frame(part: Any, sealed: _Sealed) -> Any:
    return _like_frame(sealed.call(part), part.index)


def _like_frame(values: NDArray[Any], index: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(values, index) if values.ndim == 2 else pd.Series(values, index)
