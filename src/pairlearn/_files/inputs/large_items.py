"""Items that stay in their files, and are read again, a part at a time, for each pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl
from joblib import cpu_count

from pairlearn._data.layouts.inline import Items
from pairlearn._data.tables.ids import Ids, loosely
from pairlearn._data.tables.rows import NO_ROWS, Result, Rows, Visit, added, joined, shared_out
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._distributed import graph
from pairlearn._files.inputs.item_columns import warn_if_total, without_repeats
from pairlearn._files.inputs.parts import Part
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.threads import side_by_side, using
from pairlearn._utils.types import Ints
from pairlearn._utils.warnings import Collected

_T = TypeVar("_T")
_MOST_THREADS = 4
"""Each holds a part in memory."""
_LISTED = "[^>]+", "[^,]+", "[^;]+", r"[^|]+", r"\S+"


@dataclass(frozen=True)
class _Reader:
    """What a worker needs to read any part."""

    parts: Sequence[Part]
    names: frozenset[str]
    id_column: str | None
    like: SourceTable
    """The features, with no rows."""

    def read(self, k: int) -> SourceTable:
        table = self.parts[k]()
        if differing := self.names ^ set(table.columns):
            raise InputError(
                f"{table.place(0)}: here the columns {listing(sorted(differing))} begin or end. "
                "Give every part of the table the same ones."
            )
        if self.id_column and k == len(self.parts) - 1 > 0 and table.n_rows:
            warn_if_total(table, self.id_column)
        return without_repeats(table, self.id_column) if self.id_column else table

    def features(self, table: SourceTable) -> SourceTable:
        columns = {name: table.columns[name] for name in self.like.columns}
        categorical, id_column = self.like.categorical, self.like.id_column
        table = replace(table, folder=self.like.folder)
        return replace(table, columns=columns, categorical=categorical, id_column=id_column)

    def visit(self, visit: Visit[_T], k: int, marked: Ints) -> _T:
        return visit(self.features(self.read(k)), marked)

    def search(self, wanted: pl.Series, k: int) -> list[tuple[int, Ints, SourceTable]]:
        """Return the part's length, and those of its ids that are wanted, with their positions."""
        table, name = self.read(k), self.id_column
        assert name is not None
        found = loosely(table.filled_text(name)).is_in(wanted.implode()).to_numpy(writable=True)
        found[:1] |= not k
        ids = replace(table, columns={name: table.columns[name]}).take(np.flatnonzero(found))
        return [(table.n_rows, np.flatnonzero(found), replace(ids, whole=None))]

    def ids(self, k: int, marked: Ints) -> list[pl.Series]:
        assert self.id_column is not None
        return [Ids(self.read(k), self.id_column).text.gather(marked)]

    def apply(self, work: Callable[[SourceTable], dict[str, Any]], k: int) -> dict[str, Any]:
        table = self.read(k)
        ids = {} if self.id_column is None else {"id": Ids(table, self.id_column).text}
        return ids | work(self.features(table))


class LargeItems(Rows):
    """`first` is how the first part was read, whose whole table is `table`."""

    def __init__(
        self, parts: Sequence[Part], table: SourceTable, first: Items, remote: bool
    ) -> None:
        self.like = replace(first.features.take(NO_ROWS), whole=None)
        self.source, self.width, self.numbered = table.source, self.like.width, first.numbered
        id_column = None if first.numbered else first.features.id_column
        self._reader = _Reader(parts, frozenset(table.columns), id_column, self.like)
        self._remote, self._numbers = remote, range(len(parts))

    @property
    def features(self) -> Rows:
        return self

    def named_in(self, table: SourceTable) -> tuple[Ids, Ints]:
        """Return the ids that another table may mention, and their rows. This counts the rows."""
        if self._reader.id_column is None:
            return self._numbered_in(table)
        search = partial(self._reader.search, _mentions(table))
        self._lengths, found, tables = zip(*self._add_up(search, self._numbers), strict=True)
        self.n_rows, starts = sum(self._lengths), np.cumsum([0, *self._lengths[:-1]])
        rows = np.concatenate([each + start for each, start in zip(found, starts, strict=True)])
        return Ids(joined(tables), self._reader.id_column), rows

    def _numbered_in(self, table: SourceTable) -> tuple[Ids, Ints]:
        """Rows with no ids are numbered from 1."""
        self.count()
        numbers = np.append(_mentions(table).cast(pl.Int64, strict=False).drop_nulls(), 1)
        numbers = np.unique(numbers[(numbers > 0) & (numbers <= self.n_rows)])
        return Ids(SourceTable({"id": numbers}, len(numbers), self.source), "id"), numbers - 1

    def count(self) -> None:
        read = self._reader.read
        self._lengths = tuple(self._add_up(lambda k: [read(k).n_rows], self._numbers))
        self.n_rows = sum(self._lengths)

    def ids_of(self, rows: Ints) -> pl.Series:
        """Return the ids of some rows, in any order, once the rows have been counted."""
        if self.numbered:
            return pl.Series(rows + 1).cast(pl.String)
        wanted, place = np.unique(rows, return_inverse=True)
        marks = shared_out(wanted, self._lengths)
        return pl.concat(self._add_up(self._reader.ids, self._numbers, marks)).gather(place)

    def total(self, visit: Visit[_T], marked: Ints = NO_ROWS) -> _T:
        marks = shared_out(marked, self._lengths)
        return self._add_up(partial(self._reader.visit, visit), self._numbers, marks)

    def stream(self, work: Callable[[SourceTable], dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """Yield each part's ids, and the columns that `work` makes of its features, in order."""
        apply, warnings, done = partial(self._reader.apply, work), Collected(), 0
        with _few_threads():
            if self._remote:
                results = graph.in_order(apply, self._numbers)
            else:
                results = side_by_side(partial(Result.of, apply), self._numbers)
            for result in results:
                warnings += result.warnings
                columns, n_rows = result.value, len(next(iter(result.value.values())))
                if self.numbered:
                    numbers = pl.int_range(done + 1, done + n_rows + 1, eager=True)
                    columns = {"id": numbers.cast(pl.String)} | columns
                yield columns
                done += n_rows
        warnings.issue()

    def _add_up(self, work: Callable[..., _T], *arguments: Sequence[Any]) -> _T:
        if self._remote:
            return graph.add_up(work, *arguments)
        with _few_threads():
            return added(side_by_side(partial(Result.of, work), *arguments))


def _few_threads() -> Any:
    return using(min(cpu_count(), _MOST_THREADS))


def _mentions(table: SourceTable) -> pl.Series:
    """Return all that could be an id: the cells, the entries of lists in them, and the names."""
    texts = [pl.Series(list(table.columns)), *(table.text(name).unique() for name in table.columns)]
    cells = pl.concat([text.rename("") for text in texts]).drop_nulls()
    lists = cells.filter(cells.str.contains(r"[>,;|\[\s]"))
    entries = [
        lists.str.strip_chars("[]()").str.extract_all(each).explode().str.strip_chars(" '\"")
        for each in _LISTED
    ]
    return loosely(pl.concat([cells, *entries]).drop_nulls().unique())
