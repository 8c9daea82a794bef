"""A table that is visited a block of rows at a time, so that it need not be in memory.

How many of the population each row stands for.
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

from pairlearn._data.tables import cells
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.threads import blocks, side_by_side
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import Collected, collecting

_T = TypeVar("_T")

Visit = Callable[[SourceTable, Ints], _T]
"""Takes a block, and the positions in it of any marked rows. Its results can be added."""

NO_ROWS: Ints = np.empty(0, np.intp)
_BLOCK_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2**21, 2**10, 2**16
_ROWS_OF_TEXT = 2**14


@dataclass(frozen=True)
class Result(Generic[_T]):
    """What some visits gave, and their warnings, which another thread or machine can't issue."""

    value: _T
    warnings: Collected

    @classmethod
    def of(cls, work: Callable[..., _T], *given: Any) -> "Result[_T]":
        with collecting() as warnings:
            return cls(work(*given), warnings)

    def __add__(self, other: "Result[_T]") -> "Result[_T]":
        return Result(add(self.value, other.value), self.warnings + other.warnings)

    def reported(self) -> _T:
        self.warnings.issue()
        return self.value


class Rows(ABC):
    n_rows: int
    width: int
    source: str

    @abstractmethod
    def total(self, visit: Visit[_T], marked: Ints = NO_ROWS) -> _T:
        """Add up what the visits return, in order. `marked` is sorted."""

    def take(self, rows: Ints) -> SourceTable:
        """Bring some rows, which are sorted, into memory."""
        return replace(joined(self.total(_taken, rows)), origin=rows)


class InMemory(Rows):
    def __init__(self, table: SourceTable) -> None:
        self.table, self.n_rows, self.width = table, table.n_rows, table.width
        self.source = table.source

    def total(self, visit: Visit[_T], marked: Ints = NO_ROWS) -> _T:
        step = int(np.clip(_BLOCK_CELLS // max(self.width, 1), _FEWEST_ROWS, _MOST_ROWS))
        numeric = self.table.is_numeric
        if self.n_rows <= (step if numeric else _MOST_ROWS):
            return visit(self.table, marked)
        # Text can encode to thousands of columns, and is read by code that keeps to one thread.
        parts = blocks(self.n_rows, step if numeric else min(step, _ROWS_OF_TEXT))
        marks = shared_out(marked, [part.stop - part.start for part in parts])
        tables = (self.table.take(part) for part in parts)
        run = side_by_side if numeric else map
        return added(run(partial(Result.of, visit), tables, marks))

    def take(self, rows: Ints) -> SourceTable:
        return self.table.take(rows)


class _Without(Rows):
    def __init__(self, rows: Rows, column: str) -> None:
        self._rows, self._column = rows, column
        self.n_rows, self.width, self.source = rows.n_rows, rows.width - 1, rows.source

    def total(self, visit: Visit[_T], marked: Ints = NO_ROWS) -> _T:
        return self._rows.total(partial(_visit_without, self._column, visit), marked)


def _visit_without(column: str, visit: Visit[_T], block: SourceTable, marked: Ints) -> _T:
    return visit(block.without([column]), marked)


def without(rows: Rows, column: str) -> Rows:
    if isinstance(rows, InMemory):
        return InMemory(rows.table.without([column]))
    return _Without(rows, column)


def without_controls(rows: Rows, controls: Sequence[str]) -> Rows:
    """A column that has a control's name is no feature."""
    first = rows.take(np.arange(1)) if controls else None
    for name in filter(None, map(first.find, controls)) if first and first.named else ():
        rows = without(rows, name)
    return rows


def added(results: Iterable[Result[_T]]) -> _T:
    return reduce(add, results).reported()


def shared_out(rows: Ints, lengths: Sequence[int]) -> list[Ints]:
    """Give each block the positions within it of those rows that it holds."""
    ends = np.cumsum(lengths)
    parts = np.split(rows, np.searchsorted(rows, ends[:-1]))
    return [part - start for part, start in zip(parts, ends - lengths, strict=True)]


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
        return replace(first, n_rows=n_rows, matrix=scipy.sparse.vstack([t.matrix for t in tables]))
    columns: dict[str, cells.Column] = {}
    for name in first.columns:
        parts = [table.columns[name] for table in tables if table.n_rows] or [first.columns[name]]
        if all(isinstance(part, np.ndarray) for part in parts):
            columns[name] = np.concatenate(parts)
        else:
            columns[name] = pl.concat([cells.as_text(part).rename("") for part in parts])
    numbered = [table.lines for table in tables if table.lines is not None]
    lines = np.concatenate(numbered) if numbered else None
    return replace(first, columns=columns, n_rows=n_rows, lines=lines, matrix=None, origin=None)


def _taken(block: SourceTable, rows: Ints) -> list[SourceTable]:
    return [replace(block.take(rows), whole=None)]


_RESAMPLED = 20_000


def take_weights(rows: Rows, given: Any) -> tuple[Rows, Floats | None]:
    """Return the rows less any column of weights, and those with a mean of 1, unless all are equal.

    `given` is a column's name, or a number for each row. A series may be one of the columns.
    """
    if given is None:
        return rows, None
    if isinstance(given, str):
        names, parts = zip(*rows.total(partial(_read, given)), strict=True)
        rows, weights = without(rows, names[0]), np.concatenate(parts)
    else:
        weights = checks.weights(given, "sample_weight", rows.n_rows)
        if isinstance(name := getattr(given, "name", None), str):
            own = rows.total(partial(_numbers, name))
            rows = without(rows, name) if np.array_equal(np.concatenate(own), weights) else rows
    if np.count_nonzero(weights) < 2:
        raise InputError("Fewer than two rows have a weight above 0. Correct the weights.")
    weights = weights / weights.max()
    return rows, weights / weights.mean() if np.ptp(weights) else None


def _read(name: str, block: SourceTable, _: Ints) -> list[tuple[str, Floats]]:
    name = block.column(name, "Correct the name of the rows' weights.")
    return [(name, replace(block, codes={}).counts(name, "weight"))]


def _numbers(name: str, block: SourceTable, _: Ints) -> list[Any]:
    return [column if isinstance(column := block.columns.get(name), np.ndarray) else []]


def effective_rows(weights: Floats) -> float:
    """Return Kish's effective sample size."""
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights @ weights))


def log_weights(weights: Floats) -> Floats:
    """Return their logarithms, which stay finite for a weight of 0."""
    return np.log(weights + weights.mean() / 100)


def resampled(rows: Ints, weights: Floats | None) -> Ints:
    """Repeat each of the rows in proportion to its weight, by systematic sampling."""
    if weights is None or not weights.any():
        return rows
    size, ends = max(len(rows), _RESAMPLED), np.cumsum(weights)
    return rows[np.searchsorted(ends, (np.arange(size) + 0.5) / size * ends[-1])]
