"""Which columns of a table of items are its ids, and which its features.

Items that are image files: a folder of them, or ids that name them.

Items that stay in their files, and are read again, a part at a time, for each pass.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
from joblib import cpu_count

from pairlearn._data import dask_collections
from pairlearn._data.encoders.image_files import holds_photos
from pairlearn._data.tables.cells import ENDING, name_images
from pairlearn._data.tables.ids import Ids, loosely
from pairlearn._data.tables.notation import Dialect
from pairlearn._data.tables.rows import NO_ROWS, Result, Rows, Visit, added, joined, shared_out
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io import parts
from pairlearn._io.formats.grid import INDEX
from pairlearn._io.parts import Part
from pairlearn._layouts import names
from pairlearn._layouts.controls import lengths_among
from pairlearn._layouts.exports.two_tables import qualified, table_column
from pairlearn._layouts.inline import Items, first_equal
from pairlearn._layouts.search import spelled
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.threads import side_by_side, using
from pairlearn._utils.types import Ints
from pairlearn._utils.warnings import Collected, Private, collecting, warn


def find_id_column(table: SourceTable, wanted: str, sure: bool) -> str:
    """Without the wanted column, take the one that is called like item_id, or else the index."""
    if (found := table.find(wanted)) or sure:
        return found or wanted
    called = [name for name in table.columns if names.tokens(name)[-1:] in (("id",), ("item",))]
    with collecting():  # The column that is taken gives the warnings again.
        usual = [name for name in called if table.text(name).is_unique().all()] or [
            name for name in called if with_own_ids(table, name).text(name).is_unique().all()
        ]
    return (
        usual[0] if len(usual) == 1 else INDEX if not usual and INDEX in table.columns else wanted
    )


def items_of(table: SourceTable, id_column: str) -> Items:
    if not table.n_rows:
        raise InputError(f"{table.source} has no item. Add a row for each one.")
    table = with_own_ids(table, id_column)
    ids = Ids(table, id_column)
    warn_if_total(table, id_column)
    return Items(ids, replace(table.without([id_column]), id_column=id_column))


def with_own_ids(table: SourceTable, id_column: str) -> SourceTable:
    """Leave out exact repeats of a row. Where several tables share ids, write each as table:id."""
    if table.text(id_column).is_unique().all():
        return table
    table = without_repeats(table, id_column)
    source = table_column(table.without([id_column]).columns)
    if not source or table.text(id_column).is_unique().all():
        return table
    ids = qualified(table, source, id_column)
    if ids.has_nulls() or not ids.is_unique().all():
        return table
    table.warn(
        "ids_of_tables",
        "{where}: ids recur, so each item is its table and its id, as in {example}.",
        column=source,
        example=Private.cell(ids[0]),
    )
    return table.with_columns({id_column: ids})


def without_repeats(table: SourceTable, id_column: str) -> SourceTable:
    shared = np.flatnonzero(table.text(id_column).is_duplicated())
    if not len(shared):
        return table
    some = table.take(shared)
    cells = map(some.text, some.without({INDEX} - {id_column}).columns)
    if not len(repeats := shared[first_equal(cells) != np.arange(len(shared))]):
        return table
    table.warn(
        "repeated_rows",
        "{where}: left out {rows} with the same cells as an earlier one.",
        int(repeats[0]),
        rows=count(len(repeats), "row"),
    )
    return replace(table.take(np.delete(np.arange(table.n_rows), repeats)), whole=None, origin=None)


def warn_if_total(table: SourceTable, id_column: str) -> None:
    last = str(table.columns[id_column][-1])
    if last.lower() in ("total", "totals", "grand total", "sum"):
        table.warn(
            "total_as_item",
            "{where}: {cell} is read as an item, since its numbers are not the columns' sums. If "
            "it is a row of totals, remove it.",
            table.n_rows - 1,
            cell=Private.cell(last),
        )


def declared(
    features: SourceTable, ignore: Sequence[str], categorical: Sequence[str]
) -> SourceTable:
    gone, levels = (
        [features.find(name) or name for name in each] for each in (ignore, categorical)
    )
    # The id is no feature, so to name it is harmless.
    features.require(set(gone) - {features.id_column}, "Correct --ignore.")
    features.require(set(levels) - {features.id_column}, "Correct --categorical.")
    return replace(features.without(gone), categorical=features.categorical | set(levels))


def warn_if_unused(table: SourceTable, columns: list[str]) -> None:
    if columns:
        options = [spelled(table, control=stem) for stem in lengths_among(columns)[:1]]
        table.warn(
            "unused_columns",
            "{where}: these columns are not used: {columns}.{hint}",
            columns=listing(columns),
            hint="".join(f" If length sways the judges, fit with {each}." for each in options),
        )


FORM = "a folder of images"


def images_in(folder: Path, source: str, id_column: str, wanted: bool) -> SourceTable | None:
    """Return the names of a folder's images as ids, or None if it is a folder of tables.

    It is one of tables if it has any, unless photos are `wanted` and outnumber them.
    """
    files = parts.files_in(folder)
    names = pl.Series([path.relative_to(folder).as_posix() for path in files], dtype=pl.String)
    is_image = names.str.contains(ENDING)
    others = [path for path, image in zip(files, is_image, strict=True) if not image]
    unknown = [path for path in others if not parts.is_table(path)]
    n_images, n_tables = len(files) - len(others), len(others) - len(unknown)
    if n_images <= n_tables or (n_tables and not wanted):
        return None
    if unknown:
        warn(
            "not_images",
            "{where}: these are not named as images are, and are left out: {files}.",
            where=Private.file(folder),
            files=Private(listing(unknown, 3)),
        )
    dialect = Dialect("typed", description=FORM)
    return SourceTable({id_column: names.filter(is_image)}, n_images, source, dialect=dialect)


def with_photos(items: Items, column: str | None) -> Items:
    """Where no column holds photos but the ids name images, make those the `column`."""
    table = items.features
    if column is None or table.find(column) or not name_images(items.ids.text):
        return items
    if any(holds_photos(table, name) for name in table.columns):
        return items
    return replace(items, features=table.with_columns({column: items.ids.text}))


def located(table: SourceTable, path: Path) -> SourceTable:
    """Make the paths in a table's cells relative to the file or the folder that it came from."""
    return replace(table, folder=str((path if path.is_dir() else path.parent).absolute()))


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
                results = dask_collections.in_order(apply, self._numbers)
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
            return dask_collections.add_up(work, *arguments)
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
