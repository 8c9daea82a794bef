"""The rows of a table, visited a block at a time so that they need not be in memory.

`Rows.total(visit)` adds up what each block's visit returns. So a summary that has `+` works
unchanged in memory, on files and on Dask. Rows may have weights, which say how many of the
population each stands for.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl
import scipy  # Its subpackages load on first use.

from pairlearn._data.tables.cells import Column, as_text
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Ints, midpoints
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.threads import blocks, side_by_side
from pairlearn._utils.warnings import Collected, collecting

_T = TypeVar("_T")

Visit = Callable[[SourceTable, Ints], _T]
"""Takes a block, and the positions in it of any marked rows. Its results can be added."""

NO_ROWS: Ints = np.empty(0, np.intp)
_BLOCK_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2**21, 2**10, 2**16
_ROWS_OF_TEXT = 2**14
"""Text can encode to thousands of columns, so its blocks are shorter."""


class Rows(ABC):
    """A table that can be visited, wherever it is."""

    n_rows: int
    width: int
    source: str

    @abstractmethod
    def total(self, visit: Visit[_T], marked: Ints = NO_ROWS) -> _T:
        """Add up what the visits return, in order. `marked` is sorted."""

    def take(self, rows: Ints) -> SourceTable:
        """Bring some rows, which are sorted, into memory."""
        return replace(joined(self.total(_taken, rows)), origin=rows)

    def without(self, column: str) -> "Rows":
        return _Without(self, column)


class InMemory(Rows):
    def __init__(self, table: SourceTable) -> None:
        self.table, self.source = table, table.source
        self.n_rows, self.width = table.n_rows, table.width

    def total(self, visit: Visit[_T], marked: Ints = NO_ROWS) -> _T:
        step = int(np.clip(_BLOCK_CELLS // max(self.width, 1), _FEWEST_ROWS, _MOST_ROWS))
        numeric = all(isinstance(column, np.ndarray) for column in self.table.columns.values())
        if self.n_rows <= (step if numeric else _MOST_ROWS):
            return visit(self.table, marked)
        parts = blocks(self.n_rows, step if numeric else min(step, _ROWS_OF_TEXT))
        marks = shared_out(marked, [part.stop - part.start for part in parts])
        run = side_by_side if numeric else map  # The code that reads text keeps to one thread.
        return added(run(partial(Result.of, visit), map(self.table.take, parts), marks))

    def take(self, rows: Ints) -> SourceTable:
        return self.table.take(rows)

    def without(self, column: str) -> "Rows":
        return InMemory(self.table.without([column]))


class _Without(Rows):
    def __init__(self, rows: Rows, column: str) -> None:
        self._rows, self._column = rows, column
        self.n_rows, self.width, self.source = rows.n_rows, rows.width - 1, rows.source

    def total(self, visit: Visit[_T], marked: Ints = NO_ROWS) -> _T:
        column = self._column  # A worker gets the visit, which must not hold all the rows.
        return self._rows.total(lambda block, marks: visit(block.without([column]), marks), marked)


@dataclass(frozen=True)
class Result(Generic[_T]):
    """What some visits gave, and their warnings, which another thread or machine can't issue."""

    value: _T
    warnings: Collected

    @classmethod
    def of(cls, work: Callable[..., _T], *arguments: Any) -> "Result[_T]":
        with collecting() as warnings:
            return cls(work(*arguments), warnings)

    def __add__(self, later: "Result[_T]") -> "Result[_T]":
        return Result(add(self.value, later.value), self.warnings + later.warnings)


def added(results: Iterable[Result[_T]]) -> _T:
    """Return the sum of the values, and issue the warnings."""
    total = reduce(add, results)
    total.warnings.issue()
    return total.value


def shared_out(rows: Ints, lengths: Sequence[int]) -> list[Ints]:
    """Give each block the positions within it of those rows that it holds."""
    ends = np.cumsum(lengths)
    parts = np.split(rows, np.searchsorted(rows, ends[:-1]))
    return [part - start for part, start in zip(parts, ends - lengths, strict=True)]


def _taken(block: SourceTable, rows: Ints) -> list[SourceTable]:
    return [replace(block.take(rows), whole=None)]


def joined(tables: Sequence[SourceTable]) -> SourceTable:
    """Put tables end to end. A column that holds text in any of them becomes text."""
    first, n_rows = tables[0], sum(table.n_rows for table in tables)
    for table in tables:
        if differing := set(table.columns) ^ set(first.columns):
            raise InputError(
                f"{first.source} and {table.source} have parts that differ in the columns "
                f"{listing(sorted(differing))}. Give every part the same ones."
            )
    if first.is_sparse:
        matrix = scipy.sparse.vstack([table.matrix for table in tables])
        return replace(first, n_rows=n_rows, matrix=matrix)
    filled = [table for table in tables if table.n_rows] or [first]
    columns = {name: _joined([table.columns[name] for table in filled]) for name in first.columns}
    numbered = [table.lines for table in tables if table.lines is not None]
    lines = np.concatenate(numbered) if numbered else None
    return replace(first, columns=columns, n_rows=n_rows, lines=lines, matrix=None, origin=None)


def _joined(parts: list[Column]) -> Column:
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return pl.concat([as_text(part).rename("") for part in parts])


def without_controls(rows: Rows, controls: Sequence[str]) -> Rows:
    """Leave out the columns that have a control's name, since those are no features."""
    if controls and (first := rows.take(np.arange(1))).named:
        for name in filter(None, map(first.find, controls)):
            rows = rows.without(name)
    return rows


def take_weights(rows: Rows, sample_weight: Any) -> tuple[Rows, Floats | None]:
    """Return the rows less any column of weights, and those with a mean of 1, unless all are equal.

    `sample_weight` is a column's name, or a number for each row. A series may be a column too.
    """
    if sample_weight is None:
        return rows, None
    if isinstance(sample_weight, str):
        names, parts = zip(*rows.total(partial(_weights_in, sample_weight)), strict=True)
        rows, weights = rows.without(names[0]), np.concatenate(parts)
    else:
        weights = checks.weights(sample_weight, "sample_weight", rows.n_rows)
        name = getattr(sample_weight, "name", None)
        if isinstance(name, str):
            namesake = np.concatenate(rows.total(partial(_numbers_in, name)))
            if np.array_equal(namesake, weights):
                rows = rows.without(name)
    if np.count_nonzero(weights) < 2:
        raise InputError("Fewer than two rows have a weight above 0. Correct the weights.")
    relative = weights / weights.max()  # The sum of vast weights would overflow.
    return rows, relative / relative.mean() if np.ptp(relative) else None


def _weights_in(name: str, block: SourceTable, _: Ints) -> list[tuple[str, Floats]]:
    column = block.column(name, "Correct the name of the rows' weights.")
    return [(column, replace(block, codes={}).counts(column, "weight"))]


def _numbers_in(name: str, block: SourceTable, _: Ints) -> list[Any]:
    column = block.columns.get(name)
    return [column if isinstance(column, np.ndarray) else []]


def effective_rows(weights: Floats) -> float:
    """Return Kish's effective sample size, (Σw)² / Σw²."""
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / (relative @ relative))


def log_weights(weights: Floats) -> Floats:
    """Return the weights' logarithms, which stay finite for a weight of 0."""
    return np.log(weights + weights.mean() / 100)


def resampled(rows: Ints, weights: Floats | None, fewest: int = 20_000) -> Ints:
    """Repeat each of the rows in proportion to its weight, by systematic sampling.

    With `fewest` draws or more, each row's share is right to within 1 / `fewest`.
    """
    if weights is None or not weights.any():
        return rows
    size, ends = max(len(rows), fewest), np.cumsum(weights)
    return rows[np.searchsorted(ends, midpoints(size) * ends[-1])]
