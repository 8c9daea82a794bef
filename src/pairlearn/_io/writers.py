"""Writing tables, in the format that the file's name asks for."""

import io
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pairlearn._io.formats.grid import FORMULA
from pairlearn._utils.errors import InputError

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 2**20, 2**14, 2**15 - 1
_KEPT_NUMBER = r"^-(0|[1-9][0-9]{0,10})(\.[0-9]{0,3}[1-9])?$"
"""A class such as -1 is no formula, and a spreadsheet shows it and saves it as it is."""
_OTHER_FORMATS = (
    "xls xlsb xlsm ods fods numbers dta sav zsav por sas7bdat xpt rds rda rdata mat feather arrow "
    "ipc orc avro h5 hdf5 npy npz pkl pickle joblib db sqlite duckdb zip tar tgz 7z bz2 xz zst lz4 "
    "pdf doc docx odt html htm xml yaml yml toml md tex"
)


def check_name(path: Path) -> None:
    """Refuse a name that promises a format which is not written."""
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    if ending[1:] in _OTHER_FORMATS.split():
        raise InputError(
            f"{path}: tables are not written as {ending}. End the name in .csv, .tsv, .xlsx, "
            ".parquet, .json or .jsonl."
        )


def table_bytes(columns: Mapping[str, Any], path: Path = Path()) -> bytes:
    return b"".join(table_stream([columns], path))


def table_stream(parts: Iterable[Mapping[str, Any]], path: Path) -> Iterator[bytes]:
    """Write CSV, unless the name ends in another format that is written, and perhaps then .gz."""
    suffix, frames = path.suffix.lower(), map(_frame, parts)
    if suffix == ".gz":
        packer = zlib.compressobj(wbits=31)
        yield from map(packer.compress, table_stream(parts, path.with_suffix("")))
        yield packer.flush()
    elif suffix in (".jsonl", ".ndjson"):
        yield from (frame.write_ndjson().encode() for frame in frames)
    elif suffix == ".json":
        yield b"["
        for k, part in enumerate(frame for frame in frames if frame.height):
            records = part.write_json().encode()[1:-1]
            yield b"," + records if k else records
        yield b"]\n"
    elif suffix in (".parquet", ".parq", ".pq"):
        yield from _parquet(frames)
    elif suffix == ".xlsx":
        whole = next(frames)
        while whole.height < _SHEET_ROWS and (frame := next(frames, None)) is not None:
            whole = whole.vstack(frame)
        yield _workbook({"Sheet1": _guarded(whole, f"'{FORMULA}")}, path)
    else:
        separator = "\t" if suffix in (".tsv", ".tab") else ","
        for k, frame in enumerate(frames):
            text = _guarded(frame, FORMULA).write_csv(separator=separator, include_header=k == 0)
            yield text.encode()


def _frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    lists = {
        k: v.tolist() if getattr(v, "dtype", None) is np.dtype(object) else v
        for k, v in columns.items()
    }
    return pl.DataFrame(lists).fill_nan(None)


def _parquet(frames: Iterator[pl.DataFrame]) -> Iterator[bytes]:
    """Write Parquet. Polars can't append to a file, but it can join many with little memory."""
    first = next(frames)
    if (second := next(frames, None)) is None:
        first.write_parquet(buffer := io.BytesIO())
        yield buffer.getvalue()
        return
    with tempfile.TemporaryDirectory(prefix="pairlearn-") as folder:
        paths, whole = [], Path(folder, "whole")
        for k, frame in enumerate(chain([first, second], frames)):
            if frame.height:
                paths.append(Path(folder, str(k)))
                frame.write_parquet(paths[-1], compression="lz4")
        pl.scan_parquet(paths, glob=False, low_memory=True).sink_parquet(whole)
        with whole.open("rb") as file:
            yield from iter(lambda: file.read(2**20), b"")


def _guarded(frame: pl.DataFrame, start: str) -> pl.DataFrame:
    """Put an apostrophe before text that begins so. Our reader takes it off again."""

    def guard(text: pl.Expr) -> pl.Expr:
        runs = text.str.contains(f"^{start}") & ~text.str.contains(_KEPT_NUMBER)
        return pl.when(runs).then(text.str.replace("^", "'")).otherwise(text).name.keep()

    names = pl.DataFrame({"name": frame.columns}).select(guard(pl.col("name")))["name"]
    frame = frame.with_columns(guard(pl.col(pl.String)))
    return frame.rename(dict(zip(frame.columns, names, strict=True)))


def workbook_bytes(sheets: Mapping[str, Mapping[str, Any]], path: Path) -> bytes:
    """Write several tables for people to read, each on a sheet of its name."""
    return _workbook({name: _frame(columns) for name, columns in sheets.items()}, path)


def _workbook(sheets: Mapping[str, pl.DataFrame], path: Path) -> bytes:
    from xlsxwriter import Workbook

    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        for name, frame in sheets.items():
            _add_sheet(book, name, frame, path)
    return buffer.getvalue()


def _add_sheet(book: Any, name: str, frame: pl.DataFrame, path: Path, widest: int = 70) -> None:
    """A cell that is written as a string stays one, whatever it begins with."""
    texts = frame.select(pl.col(pl.String).str.len_chars().max().fill_null(0))
    longest = {column.name: column.item() for column in texts}
    too_long = max(longest.values(), default=0) > _SHEET_CELL
    if frame.height >= _SHEET_ROWS or frame.width > _SHEET_COLUMNS or too_long:
        raise InputError(
            f"{path}: a sheet holds at most {_SHEET_ROWS - 1:,} rows and {_SHEET_COLUMNS:,} "
            f"columns, with {_SHEET_CELL:,} characters a cell. Write .csv or .parquet instead."
        )
    sheet = book.add_worksheet(name)
    sheet.fit_to_pages(1, 0)
    plain, wrapped = (book.add_format({"num_format": "@", "text_wrap": w}) for w in (False, True))
    sheet.freeze_panes(1, 0)
    for j, column in enumerate(frame):
        width = max(longest.get(column.name, 0), len(column.name), 12)
        sheet.set_column(j, j, min(width, widest) + 2)
        side = "right" if column.dtype.is_numeric() else "left"
        sheet.write_string(0, j, column.name, book.add_format({"bold": True, "align": side}))
        for row, cell in enumerate(column, start=1):
            if isinstance(cell, str):
                sheet.write_string(row, j, cell, wrapped if width > widest else plain)
            elif cell is not None:
                sheet.write(row, j, cell)
