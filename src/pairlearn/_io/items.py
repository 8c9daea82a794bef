"""A table of items: which column is its ids and which its features, in memory or in parts."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from pairlearn._data import dask_collections
from pairlearn._data.tables.cells import ENDING, SHOWN_ENDING, name_images
from pairlearn._data.tables.ids import Ids, loosely
from pairlearn._data.tables.notation import Dialect
from pairlearn._data.tables.rows import NO_ROWS, Result, Rows, Visit, added, joined, shared_out
from pairlearn._data.tables.source_table import SourceTable, tokens
from pairlearn._io.formats.grid import INDEX
from pairlearn._io.parts import Part, files_in, is_table
from pairlearn._layouts.controls import lengths_among
from pairlearn._layouts.inline import Items, first_equal
from pairlearn._layouts.record_linkage import qualified, table_column
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.threads import count_threads, side_by_side, using
from pairlearn._utils.warnings import Collected, Private, collecting, warn

_T = TypeVar("_T")

IMAGES = "a folder of images"
"""The description of such a folder's dialect."""
_TOTALS = ("total", "totals", "grand total", "sum")
_ENTRIES = "[^>]+", "[^,]+", "[^;]+", r"[^|]+", r"\S+"
"""The ways in which a cell may list ids."""
_MOST_THREADS = 4
"""Each holds a part in memory."""


def option(table: SourceTable, command: str, python: str) -> str:
    """Pick the spelling of an option for whoever is reading this table."""
    return python if table.dialect.in_python else command


def find_id_column(table: SourceTable, wanted: str, sure: bool) -> str:
    """Return the wanted column or, unless `sure`, the one called like item_id, or the index.

    If none will do, the result is `wanted`, which the table lacks.
    """
    if (name := table.find(wanted)) or sure:
        return name or wanted
    called = [name for name in table.columns if tokens(name)[-1:] in (("id",), ("item",))]
    with collecting():  # The column that is taken gives the warnings again.
        unique = [name for name in called if table.text(name).is_unique().all()] or [
            name for name in called if _with_distinct_ids(table, name).text(name).is_unique().all()
        ]
    if len(unique) == 1:
        return unique[0]
    return INDEX if not unique and INDEX in table.columns else wanted


def items_of(table: SourceTable, id_column: str) -> Items:
    """Split a table into its ids and its features."""
    if not table.n_rows:
        raise InputError(f"{table.source} has no item. Add a row for each one.")
    table.require(
        [id_column], f"Add a column of ids, or name it with {option(table, '--id', 'id=')}."
    )
    table = _with_distinct_ids(table, id_column)
    ids = Ids(table, id_column)
    _warn_if_total(table, id_column)
    return Items(ids, replace(table.without([id_column]), id_column=id_column))


def numbered_items(table: SourceTable, id_column: str) -> Items:
    """Number the rows of a table that has no ids, and say so."""
    table.warn(
        "no_ids",
        "{where} has no column 'id', so its rows are numbered from 1. {option} names one.",
        option=option(table, "--id", "id="),
    )
    columns = table.columns | {id_column: np.arange(1, table.n_rows + 1)}
    return replace(items_of(replace(table, columns=columns), id_column), numbered=True)


def _with_distinct_ids(table: SourceTable, id_column: str) -> SourceTable:
    """Leave out exact repeats of a row. Where several tables share ids, write each as table:id."""
    table = without_repeats(table, id_column)
    if table.text(id_column).is_unique().all():
        return table
    if not (source := table_column(table.without([id_column]).columns)):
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
    """Leave out each row that has the same cells as an earlier one, and say so."""
    shared = np.flatnonzero(table.text(id_column).is_duplicated())
    if not len(shared):
        return table
    suspects = table.take(shared)
    cells = map(suspects.text, suspects.without({INDEX} - {id_column}).columns)
    if not len(repeats := shared[first_equal(cells) != np.arange(len(shared))]):
        return table
    table.warn(
        "repeated_rows",
        "{where}: left out {rows} with the same cells as an earlier one.",
        int(repeats[0]),
        rows=count(len(repeats), "row"),
    )
    return replace(table.take(np.delete(np.arange(table.n_rows), repeats)), whole=None, origin=None)


def _warn_if_total(table: SourceTable, id_column: str) -> None:
    if (last := str(table.columns[id_column][-1])).lower() in _TOTALS:
        table.warn(
            "total_as_item",
            "{where}: {cell} is read as an item, since its numbers are not the columns' sums. If "
            "it is a row of totals, remove it.",
            table.n_rows - 1,
            cell=Private.cell(last),
        )


def without_bookkeeping(
    items: Items, table: SourceTable, ignore: Sequence[str], categorical: Sequence[str]
) -> Items:
    """Leave out an unnamed index, and the name of each row's table once the ids hold that."""
    features, unwanted = items.features, set()
    assert features.id_column is not None
    if INDEX in features.without(ignore).columns and table.text(INDEX).is_unique().all():
        table.warn(
            "index_column", "{where}: the first column has no name, and is left out as an index."
        )
        unwanted.add(INDEX)
    source = table_column(features.columns)
    if source and not items.ids.text.is_in(table.text(features.id_column).implode()).any():
        unwanted |= {source} - {*categorical, *ignore}
    return replace(items, features=features.without(unwanted))


def declared(
    features: SourceTable, ignore: Sequence[str], categorical: Sequence[str]
) -> SourceTable:
    """Leave out the columns to ignore, and mark the categorical ones."""

    def columns(option_name: str, names: Sequence[str]) -> set[str]:
        spelled = {features.find(name) or name for name in names}
        remedy = f"Correct {option(features, f'--{option_name}', f'{option_name}=')}."
        features.require(spelled - {features.id_column}, remedy)  # To name the ids is harmless.
        return spelled

    ignored, coded = columns("ignore", ignore), columns("categorical", categorical)
    return replace(features.without(ignored), categorical=features.categorical | coded)


def warn_if_unused(table: SourceTable, columns: list[str]) -> None:
    """Name the columns of a table of answers or labels that play no part."""
    if not columns:
        return
    hint = ""
    if stems := lengths_among(columns):
        hint = f" If length sways the judges, fit with {table.spell_option(control=stems[0])}."
    table.warn(
        "unused_columns",
        "{where}: these columns are not used: {columns}.{hint}",
        columns=listing(columns),
        hint=hint,
    )


def images_in(folder: Path, id_column: str, wanted: bool, are_shown: bool) -> SourceTable | None:
    """Return the names of a folder's images as ids, or None if it is a folder of tables.

    It is one of tables if it has any, unless photos are `wanted` and outnumber them. PDFs count
    if the files `are_shown` to judges, or if the folder has nothing else to read.
    """
    files = files_in(folder)
    names = pl.Series([path.relative_to(folder).as_posix() for path in files], dtype=pl.String)
    has_more = names.str.contains(ENDING).any() or any(map(is_table, files))
    is_image = names.str.contains(SHOWN_ENDING if are_shown or not has_more else ENDING)
    others = [path for path, image in zip(files, is_image, strict=True) if not image]
    unknown = [path for path in others if not is_table(path)]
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
    dialect = Dialect("typed", description=IMAGES)
    return SourceTable({id_column: names.filter(is_image)}, n_images, str(folder), dialect=dialect)


def with_photos(items: Items, column: str | None) -> Items:
    """Where no column holds photos but the ids name images, make those the `column`."""
    table, ids = items.features, items.ids.text
    if column is None or table.find(column) or not name_images(ids):
        return items
    # A reader in Python can't know whether photos are wanted, so it goes by whether any is there.
    paths = (Path(table.folder, name) for name in ids)
    if table.dialect.in_python and not any(map(os.path.isfile, paths)):
        return items
    from pairlearn._data.encoders.image_files import holds_photos

    if any(holds_photos(table, name) for name in table.columns):
        return items
    return replace(items, features=table.with_columns({column: ids}))


class LargeItems(Rows):
    """Items that stay in their files, and are read again, a part at a time, for each pass.

    `first` is how the first part was read, whose whole table is `table`. With `remote`, Dask's
    workers read the parts.
    """

    def __init__(
        self, parts: Sequence[Part], table: SourceTable, first: Items, remote: bool
    ) -> None:
        self.like = replace(first.features.take(NO_ROWS), whole=None)
        self.source, self.width, self.numbered = table.source, self.like.width, first.numbered
        id_column = None if first.numbered else first.features.id_column
        self._reader = _PartReader(parts, frozenset(table.columns), id_column, self.like)
        self._remote, self._numbers = remote, range(len(parts))

    @property
    def features(self) -> Rows:
        return self

    def count(self) -> None:
        """Make a pass that sets `n_rows`."""
        read = self._reader.read
        self._lengths = tuple(self._add_up(lambda k: [read(k).n_rows], self._numbers))
        self.n_rows = sum(self._lengths)

    def named_in(self, table: SourceTable) -> tuple[Ids, Ints]:
        """Return the ids that another table may mention, and their rows. This counts the rows."""
        if self._reader.id_column is None:
            self.count()
            numbers = np.append(_mentions(table).cast(pl.Int64, strict=False).drop_nulls(), 1)
            numbers = np.unique(numbers[(numbers > 0) & (numbers <= self.n_rows)])
            return Ids(SourceTable({"id": numbers}, len(numbers), self.source), "id"), numbers - 1
        search = partial(self._reader.search, _mentions(table))
        self._lengths, places, tables = zip(*self._add_up(search, self._numbers), strict=True)
        self.n_rows, starts = sum(self._lengths), np.cumsum([0, *self._lengths[:-1]])
        rows = np.concatenate([at + start for at, start in zip(places, starts, strict=True)])
        return Ids(joined(tables), self._reader.id_column), rows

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
        apply, warnings, n_done = partial(self._reader.apply, work), Collected(), 0
        with _few_threads():
            if self._remote:
                results = dask_collections.in_order(apply, self._numbers)
            else:
                results = side_by_side(partial(Result.of, apply), self._numbers)
            for result in results:
                warnings += result.warnings
                columns, n_rows = result.value, len(next(iter(result.value.values())))
                if self.numbered:
                    columns = {"id": self.ids_of(np.arange(n_done, n_done + n_rows))} | columns
                yield columns
                n_done += n_rows
        warnings.issue()

    def _add_up(self, work: Callable[..., _T], *arguments: Sequence[Any]) -> _T:
        if self._remote:
            return dask_collections.add_up(work, *arguments)
        with _few_threads():
            return added(side_by_side(partial(Result.of, work), *arguments))


AnyItems = Items | LargeItems


def ids_of(items: AnyItems, rows: Any) -> pl.Series:
    """Return the ids of some rows."""
    rows = np.asarray(rows, np.intp)
    return items.ids_of(rows) if isinstance(items, LargeItems) else items.ids.text.gather(rows)


@dataclass(frozen=True)
class _PartReader:
    """What a worker needs to read the k-th part of large items."""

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
        if not self.id_column:
            return table
        if k == len(self.parts) - 1 > 0 and table.n_rows:
            _warn_if_total(table, self.id_column)
        return without_repeats(table, self.id_column)

    def visit(self, visit: Visit[_T], k: int, marked: Ints) -> _T:
        return visit(self._features(self.read(k)), marked)

    def apply(self, work: Callable[[SourceTable], dict[str, Any]], k: int) -> dict[str, Any]:
        table = self.read(k)
        ids = {} if self.id_column is None else {"id": Ids(table, self.id_column).text}
        return ids | work(self._features(table))

    def search(self, wanted: pl.Series, k: int) -> list[tuple[int, Ints, SourceTable]]:
        """Return the part's length, and those of its ids that are wanted, with their positions."""
        table, name = self.read(k), self.id_column
        assert name is not None
        is_wanted = loosely(table.filled_text(name)).is_in(wanted.implode()).to_numpy(writable=True)
        is_wanted[:1] |= k == 0  # The ids must not be empty.
        rows = np.flatnonzero(is_wanted)
        ids = replace(table, columns={name: table.columns[name]}).take(rows)
        return [(table.n_rows, rows, replace(ids, whole=None))]

    def ids(self, k: int, marked: Ints) -> list[pl.Series]:
        assert self.id_column is not None
        return [Ids(self.read(k), self.id_column).text.gather(marked)]

    def _features(self, table: SourceTable) -> SourceTable:
        return replace(
            table,
            columns={name: table.columns[name] for name in self.like.columns},
            categorical=self.like.categorical,
            id_column=self.like.id_column,
            folder=self.like.folder,
        )


def _few_threads() -> AbstractContextManager[Any]:
    return using(min(count_threads(-1), _MOST_THREADS))


def _mentions(table: SourceTable) -> pl.Series:
    """Return all that could be an id: the cells, the entries of lists in them, and the names."""
    texts = [pl.Series(list(table.columns)), *(table.text(name).unique() for name in table.columns)]
    cells = pl.concat([text.rename("") for text in texts]).drop_nulls()
    lists = cells.filter(cells.str.contains(r"[>,;|\[\s]")).str.strip_chars("[]()")
    entries = [lists.str.extract_all(entry).explode().str.strip_chars(" '\"") for entry in _ENTRIES]
    return loosely(pl.concat([cells, *entries]).drop_nulls().unique())
