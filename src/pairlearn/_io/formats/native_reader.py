"""The program that `native.py` runs: it answers pickled calls of the functions below.

It imports nothing from pairlearn, so that it starts quickly.
"""

import copyreg
import io
import pickle
import sys
from functools import partial
from typing import Any

import polars as pl

Shape = tuple[int, int]


def workbook(content: bytes, wanted: list[str]) -> tuple[list[str], dict[str, list[Any]]]:
    """Return the sheets' names, and the cells of each sheet that is read, in three ways.

    Those are as text, as numbers, and for dates and times as the time since the calendar began.
    The first of `wanted` that exists is read, or else all that are not hidden.
    """
    import fastexcel

    book = fastexcel.read_excel(content)
    folded = {name.casefold(): name for name in book.sheet_names}
    chosen = [folded[name.casefold()] for name in wanted if name.casefold() in folded][:1]
    sheets = {}
    for name in chosen or book.sheet_names:
        load = partial(book.load_sheet, name, header_row=None, skip_rows=0)
        text = load(dtypes="string")
        if chosen or text.visible == "visible":
            readings = text, load(dtypes="float"), load(dtypes="duration")
            sheets[name] = [reading.to_polars() for reading in readings]
    return book.sheet_names, sheets


def parquet(content: bytes, most_cells: int) -> tuple[Shape, pl.DataFrame | None]:
    """Return the table's shape and, if it is small enough, the table."""
    lazy = pl.scan_parquet(io.BytesIO(content))
    n_rows, n_columns = shape = _shape(lazy)
    return shape, lazy.collect() if n_rows * n_columns <= most_cells else None


def parquet_part(path: str, rows: slice | None) -> pl.DataFrame:
    """Return some rows of a Parquet file or, for None, its shape."""
    lazy = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    return lazy[rows].collect() if rows else pl.DataFrame({"shape": _shape(lazy)})


def statistical(
    content: bytes, most_cells: int, program: str, encoding: str | None
) -> tuple[Shape, Any]:
    """Return the shape and, if it is small enough, the table, its captions and its value labels."""
    import pyreadstat

    reader = pyreadstat.read_sav if program == "SPSS" else pyreadstat.read_dta
    read = partial(reader, output_format="polars", encoding=encoding)
    about = read(io.BytesIO(content), metadataonly=True)[1]
    n_rows, n_columns = shape = max(about.number_rows or 0, 0), about.number_columns
    if n_rows * n_columns > most_cells:
        return shape, None
    frame, about = read(io.BytesIO(content), row_limit=most_cells // max(n_columns, 1))
    return shape, (frame, about.column_names_to_labels, about.variable_value_labels)


def _shape(lazy: pl.LazyFrame) -> Shape:
    return lazy.select(pl.len()).collect().item(), len(lazy.collect_schema())


def _reduce(frame: pl.DataFrame) -> Any:
    """Pickle a frame as Arrow's bytes. Polars' own way takes much more memory."""
    frame.write_ipc(buffer := io.BytesIO())
    return pl.read_ipc, (pickle.PickleBuffer(buffer.getbuffer().toreadonly()),)


if __name__ == "__main__":
    copyreg.pickle(pl.DataFrame, _reduce)
    try:
        while True:  # Until an error, or the end of the input
            kind, arguments = pickle.load(sys.stdin.buffer)
            pickle.dump(globals()[kind](*arguments), sys.stdout.buffer, protocol=5)
            sys.stdout.buffer.flush()
    except BaseException as error:  # A panic in Rust is not an Exception.
        sys.exit(f"\n{type(error).__name__}: " + str(error).strip().partition("\n")[0])
