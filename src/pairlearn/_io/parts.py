"""A large file or a folder, as parts that can be read one at a time and in any order."""

import gzip
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import SHOWN_ENDING
from pairlearn._data.tables.notation import Dialect
from pairlearn._data.tables.rows import joined
from pairlearn._data.tables.source_table import FILE_LINES, SourceTable
from pairlearn._io.formats import native, sources
from pairlearn._io.formats.delimited import header_line, quoted_spans, read_delimited, separator_of
from pairlearn._io.formats.grid import find_table, header_cells
from pairlearn._io.formats.records import JSON_START, check_shape, parquet_table
from pairlearn._io.formats.tables import Hints, read_table
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.threads import blocks
from pairlearn._utils.warnings import Private, collecting, warn

_PARQUET = (".parquet", ".parq", ".pq")
_TABLES = (
    *(".csv", ".tsv", ".tab", ".xlsx", ".json", ".jsonl", ".ndjson", ".dta", ".sav", ".zsav"),
    *(".soc", ".soi", ".toc", ".toi", ".cat"),
)
PART_BYTES, _PART_CELLS = 2**23, 2**21
_FEWEST_PARTS = 4
"""A file that would make fewer is read whole."""

Part = Callable[[], SourceTable]


def of_file(
    path: Path, source: str, hints: Hints, expected: Collection[str], always: bool
) -> list[Part] | None:
    """Cut a CSV or Parquet file into parts. A small one is left whole, unless `always`."""
    size, start = path.stat().st_size, sources.first_bytes(path)
    large = always or size > _FEWEST_PARTS * PART_BYTES
    if sources.is_parquet(start):
        # Parquet packs a few cells into each byte, so only its shape shows that it is small.
        if not large and size < PART_BYTES // 32:
            return None
        parts = _parquet_parts(path, [path], source, hints)
        return parts if large or len(parts) > _FEWEST_PARTS else None
    return _text_parts(path, source, hints, expected) if large and _is_lines(start) else None


def of_folder(
    folder: Path, source: str, hints: Hints, expected: Collection[str], always: bool
) -> list[Part] | SourceTable:
    """Return a folder's parts or, for a little text and unless `always`, its whole table."""
    files = _tables_in(folder)
    if _is_parquet(files[0]):
        return _parquet_parts(folder, files, source, hints)
    names = tuple(str(path.relative_to(folder)) for path in files)
    parts: list[Part] = [
        partial(_in_folder, part, source, names, k)
        for k, path in enumerate(files)
        for part in of_file(path, str(path), hints, expected, False)
        or [partial(read_table, path.absolute(), hints, "items", expected)]
    ]
    if always or sum(path.stat().st_size for path in files) > _FEWEST_PARTS * PART_BYTES:
        return parts
    return read_whole(parts)


def _in_folder(part: Part, folder: str, names: Sequence[str], k: int) -> SourceTable:
    """Read a part of the k-th file as one of the folder's, whose rows still name their file."""
    table = part()
    assert table.lines is not None
    return replace(table, source=folder, lines=table.lines + k * FILE_LINES, files=names)


def read_whole(parts: Sequence[Part]) -> SourceTable:
    """Read all the parts into one table."""
    first, *rest = tables = [part() for part in parts]
    for table in rest:
        differing = set(table.columns) ^ set(first.columns)
        if differing and first.files and table.lines is not None and table.n_rows:
            raise InputError(
                f"{first.source}: {first.files[0]} and {first.files[table.lines[0] // FILE_LINES]} "
                f"differ in the columns {listing(sorted(differing))}. Give every file the same "
                "ones."
            )
    return joined(tables)


def _is_lines(start: bytes) -> bool:
    """Return whether a file that begins so has separators, and lines that can be found as bytes."""
    text = start.decode("utf-8-sig", "replace")
    return b"\n" in start and b"\0" not in start and not JSON_START.match(text)


def _text_parts(
    path: Path, source: str, hints: Hints, expected: Collection[str]
) -> list[Part] | None:
    start = sources.read_span(path, slice(0, PART_BYTES))
    with collecting():  # The first part repeats any warning.
        text, encoding = _decoded(start[: start.rindex(b"\n") + 1], source, hints)
    separator = separator_of(text)
    with path.open("rb") as file:
        spans = list(_spans(file, separator, source))
    with collecting():
        text = _decoded(sources.read_span(path, spans[0][0]), source, hints)[0]
    grid, habit, form = read_delimited(text, source)
    header = header_line(header_cells(grid, source, expected), separator)
    dialect = Dialect(habit, hints.decimal, hints.dates, f"{form}, {encoding}")
    reader = _TextReader(path.resolve(), source, hints, expected, separator, header, dialect)
    return [partial(reader.read, *span, span is spans[-1]) for span in spans]


def _decoded(content: bytes, source: str, hints: Hints, lines_before: int = 0) -> tuple[str, str]:
    return sources.decode(content, source, hints.encoding, lines_before, keywords=hints.keywords)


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


@dataclass(frozen=True)
class _TextReader:
    """What a worker needs to read any span of a text file."""

    path: Path
    source: str
    hints: Hints
    expected: Collection[str]
    separator: str
    header: str
    dialect: Dialect

    def read(self, span: slice, lines_before: int, last: bool) -> SourceTable:
        content = sources.read_span(self.path, span)
        text = _decoded(content, self.source, self.hints, lines_before)[0]
        del content
        if first := not span.start:
            grid = read_delimited(text, self.source)[0]
        else:
            grid = read_delimited(self.header + text, self.source, self.separator, lines_before)[0]
        table = find_table(grid, self.source, self.expected, first, last)
        return replace(table, dialect=self.dialect)


def _parquet_parts(root: Path, files: Sequence[Path], source: str, hints: Hints) -> list[Part]:
    form = "Parquet" if root in files else count(len(files), "Parquet file")
    dialect = Dialect("typed", hints.decimal, hints.dates, form)
    parts: list[Part] = []
    before = 0
    for path in files:
        name, size = (source if path == root else str(path)), max(path.stat().st_size, 1)
        n_rows, width = native.ask(path.resolve(), None, name)["shape"]
        check_shape(n_rows, width, size, name)
        step = max(1, min(_PART_CELLS // max(width, 1), n_rows * PART_BYTES // size))
        # Spark and its like keep a column's value in the name of a folder, as in city=Oslo.
        keys = [unquote(folder).partition("=") for folder in path.relative_to(root).parts[:-1]]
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


def expanded(paths: Sequence[Path]) -> list[Path]:
    """Put each folder's tables in its place."""
    return [file for path in paths for file in (_tables_in(path) if path.is_dir() else [path])]


def _tables_in(folder: Path) -> list[Path]:
    """List the Parquet files or else all tables."""
    files = files_in(folder)
    parquet = list(filter(_is_parquet, files))
    kept = parquet or list(filter(_is_named_as_table, files))
    if not kept:
        raise InputError(
            f"{folder} is a folder with no Parquet file, and no CSV or other table. Give a file, "
            "or add some."
        )
    if others := sorted(set(files) - set(kept)):
        warn(
            "not_parquet",
            "{where}: these are not {kind}, and are left out: {files}.",
            where=Private.file(folder),
            kind="Parquet" if parquet else "tables",
            files=Private(listing(others, 3)),
        )
    return kept


def files_in(folder: Path) -> list[Path]:
    """List all but the hidden files, in the order of their names, with 9 before 10."""

    def order(path: Path) -> list[str]:
        return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in path.parts]

    return [
        path
        for path in sorted(folder.rglob("*"), key=order)
        if path.is_file() and not any(_is_hidden(name) for name in path.relative_to(folder).parts)
    ]


def _is_hidden(name: str) -> bool:
    # Cameras write names such as _DSC0001.jpg, and Spark's folders may be called _key=value.
    return (
        name[0] in "._~"
        and "=" not in name
        and (name[0] == "." or not re.search(SHOWN_ENDING, name))
    )


def is_table(path: Path) -> bool:
    return _is_named_as_table(path) or _is_parquet(path)


def _is_named_as_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(_TABLES)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET or sources.is_parquet(sources.first_bytes(path))


def spooled(path: Path, cleanup: ExitStack) -> Path | bytes:
    """Copy large standard input or gzipped text to a plain file, which can be read in parts.

    Return that file, any other file as it is, or the content of small standard input.
    """
    if path != sources.STANDARD:
        return _unpacked(path, str(path), cleanup)
    if len(start := sys.stdin.buffer.read(PART_BYTES)) < PART_BYTES:
        return start
    with (copy := _temporary(cleanup)).open("wb") as file:
        file.write(start)
        shutil.copyfileobj(sys.stdin.buffer, file)
    return _unpacked(copy, sources.name_of(path), cleanup)


def _unpacked(path: Path, source: str, cleanup: ExitStack) -> Path:
    if not path.is_file() or (size := path.stat().st_size) < PART_BYTES // 2:
        return path
    if not sources.first_bytes(path).startswith(sources.GZIP):
        return path
    most = max(limits.SMALL, limits.PACKING * size)
    with gzip.open(path) as packed:
        if not _is_lines(block := sources.unpacked_block(packed, source)):
            return path
        with (copy := _temporary(cleanup)).open("wb") as file:
            while block:
                file.write(block)
                if file.tell() > most:
                    problem = limits.too_large(size, most + 1)
                    raise InputError(f"{source}: {problem}. If that is right, unpack it first.")
                block = sources.unpacked_block(packed, source)
    return copy


def _temporary(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="pairlearn-")), "table")
