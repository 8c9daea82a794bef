"""A file that is too large to read at once, or a folder, as parts that can be read in any order."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import numpy as np
import polars as pl

from pairlearn._data.tables.parsing.dialect import Dialect
from pairlearn._data.tables.rows import joined
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._files.formats import native, sources
from pairlearn._files.formats.delimited import (
    header_line,
    quoted_spans,
    read_delimited,
    separator_of,
)
from pairlearn._files.formats.grid import find_table, header_cells
from pairlearn._files.formats.records import JSON_START, check_shape, parquet_table
from pairlearn._files.formats.tables import Hints, read_table
from pairlearn._files.inputs import folders
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.threads import blocks
from pairlearn._utils.warnings import collecting

PART_BYTES, _PART_CELLS = 2**23, 2**21
_FEWEST_PARTS = 4
"""A file that would make fewer is read whole."""

Part = Callable[[], SourceTable]


def find_parts(
    path: Path, source: str, hints: Hints, expected: Collection[str], always: bool
) -> list[Part] | None:
    """Return None for a format that is only read whole and, unless `always`, for a small file."""
    size, start = path.stat().st_size, sources.first_bytes(path)
    large = always or size > _FEWEST_PARTS * PART_BYTES
    if sources.is_parquet(start):
        # Parquet packs a few cells into each byte, so only its shape shows that it is small.
        if not large and size < PART_BYTES // 32:
            return None
        parts = _parquet_parts(path, [path], source, hints)
        return parts if large or len(parts) > _FEWEST_PARTS else None
    return _text_parts(path, source, hints, expected) if large and is_lines(start) else None


def is_lines(start: bytes) -> bool:
    """Return whether a file that begins so has separators, and lines that can be found as bytes."""
    text = start.decode("utf-8-sig", "replace")
    return b"\n" in start and b"\0" not in start and not JSON_START.match(text)


@dataclass(frozen=True)
class _Text:
    path: Path
    source: str
    encoding: str | None
    expected: Collection[str]
    separator: str
    header: str
    dialect: Dialect

    def read(self, span: slice, lines_before: int, last: bool) -> SourceTable:
        content = sources.read_span(self.path, span)
        text = sources.decode(content, self.source, self.encoding, lines_before)[0]
        del content
        if first := not span.start:
            grid = read_delimited(text, self.source)[0]
        else:
            grid = read_delimited(self.header + text, self.source, self.separator, lines_before)[0]
        table = find_table(grid, self.source, self.expected, first, last)
        return replace(table, dialect=self.dialect)


def _text_parts(
    path: Path, source: str, hints: Hints, expected: Collection[str]
) -> list[Part] | None:
    start = sources.read_span(path, slice(0, PART_BYTES))
    with collecting():  # The first part repeats any warning.
        text, encoding = sources.decode(start[: start.rindex(b"\n") + 1], source, hints.encoding)
    separator = separator_of(text)
    with path.open("rb") as file:
        spans = list(_spans(file, separator, source))
    with collecting():
        text = sources.decode(sources.read_span(path, spans[0][0]), source, hints.encoding)[0]
    grid, habit, form = read_delimited(text, source)
    header = header_line(header_cells(grid, source, expected), separator)
    dialect = Dialect(habit, hints.decimal, hints.dates, f"{form}, {encoding}")
    reader = _Text(path.resolve(), source, hints.encoding, expected, separator, header, dialect)
    return [partial(reader.read, *span, span is spans[-1]) for span in spans]


def _spans(file: BinaryIO, separator: str, source: str) -> Iterator[tuple[slice, int]]:
    """Cut between rows. Yield each part's bytes, and the number of rows before it."""
    start, before, size = 0, 0, file.seek(0, 2)
    while size - start > 1.5 * PART_BYTES:
        file.seek(start)
        block = file.read(PART_BYTES)
        codes = np.frombuffer(block, np.uint8)
        if not len(ends := np.flatnonzero(codes == ord("\n"))):
            raise InputError(
                f"{source}, row {before + 1} is longer than the limit of {PART_BYTES // 2**20} "
                "MiB. Shorten it, or save the table as Parquet."
            )
        if (np.searchsorted(np.flatnonzero(codes == ord('"')), ends) % 2).any():
            outside = np.searchsorted(quoted_spans(block, separator), ends, "right") % 2 == 0
            ends = ends[outside] if outside.any() else ends
        yield slice(start, start + int(ends[-1]) + 1), before
        start, before = start + int(ends[-1]) + 1, before + len(ends)
    yield slice(start, size), before


def folder_parts(
    folder: Path, source: str, hints: Hints, expected: Collection[str], always: bool
) -> list[Part] | SourceTable:
    """Return a folder's parts or, for a little text and unless `always`, its whole table."""
    files = folders.tables_in(folder)
    if folders.is_parquet(files[0]):
        return _parquet_parts(folder, files, source, hints)
    names = tuple(str(path.relative_to(folder)) for path in files)
    parts: list[Part] = [
        partial(_in_folder, part, source, names, k)
        for k, path in enumerate(files)
        for part in find_parts(path, str(path), hints, expected, False)
        or [partial(read_table, path.absolute(), hints, "items", expected)]
    ]
    if always or sum(path.stat().st_size for path in files) > _FEWEST_PARTS * PART_BYTES:
        return parts
    return _whole(parts)


def _in_folder(part: Part, source: str, names: Sequence[str], k: int) -> SourceTable:
    return folders.as_part(part(), source, names, k)


def _whole(parts: Sequence[Part]) -> SourceTable:
    tables = [part() for part in parts]
    for name, table in zip(tables[0].files, tables, strict=False):
        if differing := set(table.columns) ^ set(tables[0].columns):
            raise InputError(
                f"{table.source}: {table.files[0]} and {name} differ in the columns "
                f"{listing(sorted(differing))}. Give every file the same ones."
            )
    return joined(tables)


def _parquet_parts(root: Path, files: Sequence[Path], source: str, hints: Hints) -> list[Part]:
    form = "Parquet" if root in files else f"{len(files):,} Parquet file{'s' * (len(files) > 1)}"
    dialect = Dialect("typed", hints.decimal, hints.dates, form)
    parts: list[Part] = []
    before = 0
    for path in files:
        name, size = (source if path == root else str(path)), max(path.stat().st_size, 1)
        n_rows, width = native.ask(path.resolve(), None, name)["shape"]
        check_shape(n_rows, width, size, name)
        step = max(1, min(_PART_CELLS // max(width, 1), n_rows * PART_BYTES // size))
        # Spark and its like keep a column's value in the name of a folder, as in city=Oslo.
        keys = [unquote(each).partition("=") for each in path.relative_to(root).parts[:-1]]
        shared = {key: value for key, sign, value in keys if sign}
        read = partial(_read_parquet, path.resolve(), name, shared, source, dialect, before)
        parts += [partial(read, rows) for rows in blocks(n_rows, step)]
        before += n_rows
    if not parts:
        raise InputError(f"{source} has no item. Add a row for each one.")
    return parts


def _read_parquet(
    path: Path,
    name: str,
    shared: dict[str, str],
    source: str,
    dialect: Dialect,
    before: int,
    rows: slice,
) -> SourceTable:
    frame = native.ask(path, rows, name)
    frame = frame.with_columns(
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(key)
        for key, value in shared.items()
        if key not in frame.columns
    )
    return replace(parquet_table(frame, source, before + rows.start), dialect=dialect)
