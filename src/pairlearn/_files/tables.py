"""CSV files in and out."""

import codecs
import csv
import io
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.cells import tidy_text
from pairlearn._data.table import Table, refuse_repeated_names
from pairlearn._errors import InputError, count

_SAVE_AS = "Save it as CSV in UTF-8, with commas between the cells and the header in row 1."
# A spreadsheet runs a cell that begins with one of these, unless an apostrophe comes first.
_FORMULA = r"'*[=+\-@]"


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}. Check the path.") from None


def read_table(path: Path) -> Table:
    """Read every cell as text. What a column means is decided by whoever uses it."""
    text = _decode(read_bytes(path), path)
    body = text.lstrip("\n")
    skipped = len(text) - len(body)
    _refuse_other_separators(body.partition("\n")[0], path)
    cells = _parse(body.rstrip() + "\n", path, skipped)
    columns = [tidy_text(column) for column in cells]
    filled = np.logical_or.reduce([column.is_not_null().to_numpy() for column in columns])
    if not filled.any():
        raise InputError(f"{path} is empty. Give a header row, and then the data.")
    rows = np.flatnonzero(filled)
    names, data = [], []
    for position, column in enumerate(columns, start=1):
        column = column if filled.all() else column.gather(rows)
        if column[0] is not None:
            names.append(column[0])
            data.append(column[1:])
        elif column.count():
            raise InputError(
                f"{path}, row {rows[0] + skipped + 1}: column {position} has no name. Name or "
                "remove that column, and remove any title above the header."
            )
    refuse_repeated_names(names, str(path))
    lines = rows[1:] + skipped + 1
    return Table(dict(zip(names, data, strict=True)), len(lines), str(path), lines)


def csv_bytes(columns: Mapping[str, Any]) -> bytes:
    """Write a table. Text that a spreadsheet would run gets an apostrophe in front."""
    lists = {
        k: v.tolist() if getattr(v, "dtype", None) is np.dtype(object) else v
        for k, v in columns.items()
    }
    frame = pl.DataFrame(lists).fill_nan(None)
    text = pl.col(pl.String)
    runs = text.str.contains(f"^{_FORMULA}") & ~text.str.contains(r"^[+-]?\d+(\.\d+)?$")
    guarded = pl.when(runs).then(text.str.replace("^", "'")).otherwise(text).name.keep()
    return frame.with_columns(guarded).write_csv().encode()


def _decode(content: bytes, path: Path) -> str:
    utf_16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not utf_16 and b"\0" in content:
        raise InputError(f"{path} is not a text file. {_SAVE_AS}")
    try:
        text = content.decode("utf-16" if utf_16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: the text is not UTF-8. {_SAVE_AS}") from None
    return re.sub("\r+\n|\r", "\n", text) if "\r" in text else text


def _refuse_other_separators(header: str, path: Path) -> None:
    if header.lower().startswith("sep="):
        raise InputError(f"{path}, row 1: a sep= line is not supported. {_SAVE_AS}")
    for separator, name in ((";", "semicolons"), ("\t", "tabs"), ("|", "bars")):
        if separator in header.strip() and "," not in header:
            raise InputError(f"{path}: the cells are separated by {name}. {_SAVE_AS}")


def _parse(text: str, path: Path, skipped: int) -> pl.DataFrame:
    if not text.strip():
        return pl.DataFrame({"empty": [None]}, schema={"empty": pl.String})
    frame = None
    if '"' not in text:
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(text.encode(), has_header=False, infer_schema=False)
    # Polars pads a short row in silence, and gives no row number for a fault. Unless the commas
    # prove the file regular, which quotes rule out, Python's stricter and slower reader takes over.
    if frame is None or text.count(",") != frame.height * (frame.width - 1):
        frame = _parse_strictly(text, path, skipped)
    if "'" in text:
        frame = frame.select(pl.all().str.replace(f"^'({_FORMULA})", "${1}"))
    return frame


def _parse_strictly(text: str, path: Path, skipped: int) -> pl.DataFrame:
    rows: list[list[str]] = []
    try:
        for cells in csv.reader(io.StringIO(text), strict=True, skipinitialspace=True):
            width = len(rows[0]) if rows else len(cells)
            if len(cells) != width and any(cell.strip() for cell in cells):
                raise InputError(
                    f"{path}, row {len(rows) + skipped + 1} has {count(len(cells), 'cell')}, but "
                    f"the first row has {width}. Give every row the same cells, quote any that "
                    "holds a comma, and remove any title above the header."
                )
            rows.append(cells if len(cells) == width else [""] * width)
    except csv.Error as error:
        raise InputError(
            f"{path}, row {len(rows) + skipped + 1}: the row can't be read ({error}). Close each "
            "quoted cell, and double any quotation mark inside it."
        ) from None
    columns = zip(*rows, strict=True)
    return pl.DataFrame([pl.Series(str(j), cells, pl.String) for j, cells in enumerate(columns)])
