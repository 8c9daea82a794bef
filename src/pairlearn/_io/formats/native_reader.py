"""The program that `native.py` runs: a binary file in, and Arrow frames out.

It imports nothing from pairlearn, so that it starts quickly.
"""

import io
import json
import sys
from collections.abc import Iterator
from functools import partial

import polars as pl


def workbook(content: bytes, wanted: list[str]) -> Iterator[pl.DataFrame]:
    """Yield the sheets' names, and then for each that is read its name and its cells in three ways.

    Those are as text, as numbers, and for dates and times as the time since the calendar began.
    The first of `wanted` that exists is read, or else all that are not hidden.
    """
    import fastexcel

    book = fastexcel.read_excel(content)
    yield pl.DataFrame({"name": book.sheet_names}, {"name": pl.String})
    folded = {name.casefold(): name for name in book.sheet_names}
    chosen = [folded[name.casefold()] for name in wanted if name.casefold() in folded][:1]
    for name in chosen or book.sheet_names:
        text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if chosen or text.visible == "visible":
            yield pl.DataFrame({"name": [name]})
            yield text.to_polars()
            yield book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
            yield book.load_sheet(name, header_row=None, skip_rows=0, dtypes="duration").to_polars()


def parquet(content: bytes, arguments: list[str]) -> Iterator[pl.DataFrame]:
    """Yield the table's shape and then, if it has no more cells than the argument, the table."""
    lazy = pl.scan_parquet(io.BytesIO(content))
    yield (shape := _shape(lazy))
    if shape.item(0, 0) * shape.item(1, 0) <= int(arguments[0]):
        yield lazy.collect()


def statistical(content: bytes, arguments: list[str]) -> Iterator[pl.DataFrame]:
    """Yield the shape and then, if it is small enough, the table and its labels as JSON."""
    import pyreadstat

    program, room, encoding = arguments
    reader = pyreadstat.read_sav if program == "SPSS" else pyreadstat.read_dta
    read = partial(reader, output_format="polars", encoding=encoding or None)
    about = read(io.BytesIO(content), metadataonly=True)[1]
    shape = max(about.number_rows or 0, 0), about.number_columns
    yield pl.DataFrame({"shape": shape})
    if shape[0] * shape[1] <= int(room):
        frame, about = read(io.BytesIO(content), row_limit=int(room) // max(shape[1], 1))
        labels = {name: list(each.items()) for name, each in about.variable_value_labels.items()}
        yield frame
        yield pl.DataFrame({"about": [json.dumps([about.column_names_to_labels, labels])]})


def parts() -> Iterator[pl.DataFrame]:
    """For each line of input, yield some rows of a Parquet file, or its shape."""
    for path, rows in map(json.loads, sys.stdin.buffer):
        lazy = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        yield lazy.slice(*rows).collect() if rows else _shape(lazy)


def _shape(lazy: pl.LazyFrame) -> pl.DataFrame:
    shape = lazy.select(pl.len()).collect().item(), len(lazy.collect_schema())
    return pl.DataFrame({"shape": shape})


def main(kind: str, *arguments: str) -> None:
    read = {"workbook": workbook, "parquet": parquet, "statistical": statistical}.get(kind)
    for frame in read(sys.stdin.buffer.read(), list(arguments)) if read else parts():
        frame.write_ipc(buffer := io.BytesIO())
        sys.stdout.buffer.write(buffer.tell().to_bytes(8))
        sys.stdout.buffer.write(buffer.getbuffer())
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except BaseException as error:  # A panic in Rust is not an Exception.
        sys.exit(f"\n{type(error).__name__}: " + str(error).strip().partition("\n")[0])
