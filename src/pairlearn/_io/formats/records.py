"""The formats that name their own columns: JSON Lines and Parquet.

The training file of the library dedupe: pairs of records, under "match" and "distinct".
"""

import json
import re
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import from_objects
from pairlearn._data.tables.frames import as_table, nesting, spread
from pairlearn._data.tables.source_table import SourceTable, refuse_repeated_names
from pairlearn._io.formats import native
from pairlearn._io.formats.grid import INDEX
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.warnings import Private, warn

_ANSWERS = {"match": "yes", "distinct": "no"}
SAME = "same"


def is_training_file(document: Any) -> bool:
    if not isinstance(document, dict) or not set(document) & set(_ANSWERS):
        return False
    return all(isinstance(each, list) for each in document.values())


def as_records(document: dict[str, list[Any]], source: str) -> list[dict[str, Any]]:
    """Return a record for each pair, with each field twice, as name_a and name_b."""
    records = []
    for key, pairs in document.items():
        if key not in _ANSWERS and pairs:
            warn(
                "rows_left_out",
                "{where}: left out {pairs} under {key}.",
                where=Private.file(source),
                pairs=count(len(pairs), "pair"),
                key=Private.cell(key),
            )
        for k, two in enumerate(map(_untagged, pairs if key in _ANSWERS else ()), 1):
            if not (isinstance(two, list) and [type(each) for each in two] == [dict, dict]):
                raise InputError(f"{source}: entry {k} of '{key}' is not two records. Correct it.")
            fields = dict.fromkeys([*two[0], *two[1]])
            cells = {
                f"{field}_{side}": _cell(record.get(field))
                for side, record in zip("ab", two, strict=True)
                for field in fields
            }
            records.append(cells | {SAME: _ANSWERS[key]})
    return records


def _untagged(value: Any) -> Any:
    """dedupe writes a tuple or a set as its class and its value."""
    tagged = isinstance(value, dict) and "__class__" in value and "__value__" in value
    return value["__value__"] if tagged else value


def _cell(value: Any) -> Any:
    value = _untagged(value)
    return " ".join(map(str, value)) if isinstance(value, list) else value


JSON_START = re.compile(r'\s*(```\w*\s*|//.*\s*)?(\[\s*)?\{\s*["}]')
_TRAINING = re.compile(r'\s*\{\s*"(match|distinct|uncertain|unsure)"\s*:\s*\[\s*[][{]')


def read_json(text: str, source: str) -> SourceTable:
    """Read one object a line, or one list of them. Numbers keep their text, as ids must."""
    training = _TRAINING.match(text) and _training_records(text, source)
    if training or text.lstrip().startswith("["):
        records = training or _parse(text, source, 1)
        lines = np.arange(1, len(records) + 1)
    else:
        numbered = [
            (k, line)
            for k, line in enumerate(text.split("\n"), start=1)
            if line.strip() and not line.startswith(("```", "//"))
        ]
        records = [_parse(line, source, k) for k, line in numbered]
        lines = np.array([k for k, _ in numbered])
    if strange := [k for k, each in zip(lines, records, strict=True) if not isinstance(each, dict)]:
        raise InputError(f"{source}, row {strange[0]} is no JSON object. Give one for each row.")
    found = list(spread("", records, source))
    refuse_repeated_names([name for name, _ in found], source)
    limits.check_columns(len(found), source)
    try:
        columns = {name: from_objects(cells, source) for name, cells in found}
        "".join(columns).encode()
    except UnicodeError:
        raise InputError(
            f"{source} has half of a surrogate pair, which is no character. Correct it."
        ) from None
    roles = {"features": [name for name in columns if name != SAME]} if training else {}
    return without_long_cells(SourceTable(columns, len(records), source, lines, roles=roles))


def _training_records(text: str, source: str) -> list[Any] | None:
    if is_training_file(document := _parse(text, source, 1)):
        if not (records := as_records(document, source)):
            raise InputError(f"{source} has no pair. Label some as a match, and some as distinct.")
        return records
    return None


def read_parquet(content: bytes, source: str) -> SourceTable:
    with closing(native.frames("parquet", content, [str(room(len(content)))], source)) as frames:
        n_rows, n_columns = next(frames)["shape"]
        check_shape(n_rows, n_columns, len(content), source)
        (frame,) = frames
    return parquet_table(frame, source)


def check_shape(n_rows: int, n_columns: int, size: int, source: str) -> None:
    limits.check_columns(n_columns, source)
    if n_rows * n_columns > room(size):
        raise InputError(
            f"{source} states {n_rows:,} rows of {n_columns:,} columns, past the limit of "
            f"{limits.PACKING} cells for each byte. If that is right, save it as CSV."
        )


def parquet_table(frame: pl.DataFrame, source: str, rows_before: int = 0) -> SourceTable:
    for index in ("__index_level_0__", "__null_dask_index__"):
        if index in frame.columns:
            frame = frame.drop(index) if INDEX in frame.columns else frame.rename({index: INDEX})
    table = as_table(frame, source, nested=True)
    limits.check_columns(len(table.columns), source)
    return without_long_cells(replace(table, lines=rows_before + np.arange(1, table.n_rows + 1)))


def room(size: int) -> int:
    """Return how many cells a file of this size may hold."""
    return max(limits.SMALL, limits.PACKING * size)


def _parse(text: str, source: str, line: int) -> Any:
    if text.count("[") + text.count("{") > limits.NESTING and nesting(text) > limits.NESTING:
        raise InputError(
            f"{source}, row {line}: the JSON is nested past the limit of {limits.NESTING} levels. "
            "Flatten it."
        )
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, row {line + error.lineno - 1}: the JSON can't be read ({error.msg}, at "
            f"character {error.colno}). Give one whole object on each line."
        ) from None


def without_long_cells(table: SourceTable) -> SourceTable:
    for name, column in table.columns.items():
        if isinstance(column, pl.Series):
            long = column.str.len_chars() > limits.CELL_LENGTH
            if long.any():
                raise limits.long_cell(table.place(long.arg_max() or 0, name))
    return table


_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)
