"""The formats that name their own columns: JSON, JSON Lines and Parquet."""

import json
import re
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
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.warnings import Private, warn

JSON_START = re.compile(r'\s*(```\w*\s*|//.*\s*)?(\[\s*)?\{\s*["}]')
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)
"""Numbers keep their text, as ids must."""
_DEDUPE_START = re.compile(r'\s*\{\s*"(match|distinct|uncertain|unsure)"\s*:\s*\[\s*[][{]')
_DEDUPE_ANSWERS = {"match": "yes", "distinct": "no"}


def read_json(text: str, source: str) -> SourceTable:
    """Read one object a line, one list of them, or the training file of the library dedupe."""
    if _DEDUPE_START.match(text) and _is_dedupe(document := _parse(text, source, 1)):
        table = _as_table(_dedupe_records(document, source), source)
        return replace(table, roles={"features": list(table.without(["same"]).columns)})
    if text.lstrip().startswith("["):
        return _as_table(_parse(text, source, 1), source)
    records = {
        k: _parse(line, source, k)
        for k, line in enumerate(text.split("\n"), start=1)
        if line.strip() and not line.startswith(("```", "//"))
    }
    return _as_table(list(records.values()), source, np.array(list(records)))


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


def _as_table(records: list[Any], source: str, lines: Ints | None = None) -> SourceTable:
    if lines is None:
        lines = np.arange(1, len(records) + 1)
    for line, record in zip(lines, records, strict=True):
        if not isinstance(record, dict):
            raise InputError(f"{source}, row {line} is no JSON object. Give one for each row.")
    fields = list(spread("", records, source))
    refuse_repeated_names([name for name, _ in fields], source)
    limits.check_columns(len(fields), source)
    try:
        columns = {name: from_objects(cells, source) for name, cells in fields}
        "".join(columns).encode()
    except UnicodeError:
        raise InputError(
            f"{source} has half of a surrogate pair, which is no character. Correct it."
        ) from None
    return without_long_cells(SourceTable(columns, len(records), source, lines))


def _is_dedupe(document: dict[str, Any]) -> bool:
    answered = not _DEDUPE_ANSWERS.keys().isdisjoint(document)
    return answered and all(isinstance(pairs, list) for pairs in document.values())


def _dedupe_records(document: dict[str, list[Any]], source: str) -> list[dict[str, Any]]:
    """Return a record for each pair, with each field twice, as name_a and name_b."""
    records = []
    for key, pairs in document.items():
        if key in _DEDUPE_ANSWERS:
            records += [
                _side_by_side(_untagged(pair), f"{source}: entry {k} of '{key}'")
                | {"same": _DEDUPE_ANSWERS[key]}
                for k, pair in enumerate(pairs, 1)
            ]
        elif pairs:
            warn(
                "rows_left_out",
                "{where}: left out {pairs} under {key}.",
                where=Private.file(source),
                pairs=count(len(pairs), "pair"),
                key=Private.cell(key),
            )
    if not records:
        raise InputError(f"{source} has no pair. Label some as a match, and some as distinct.")
    return records


def _side_by_side(pair: Any, place: str) -> dict[str, Any]:
    if not isinstance(pair, list) or list(map(type, pair)) != [dict, dict]:
        raise InputError(f"{place} is not two records. Correct it.")
    cells = {}
    for side, record in zip("ab", pair, strict=True):
        for field in pair[0] | pair[1]:
            cell = _untagged(record.get(field))
            cells[f"{field}_{side}"] = " ".join(map(str, cell)) if isinstance(cell, list) else cell
    return cells


def _untagged(value: Any) -> Any:
    """Return a tuple or a set, which dedupe writes as its class and its value."""
    tagged = isinstance(value, dict) and "__class__" in value and "__value__" in value
    return value["__value__"] if tagged else value


def read_parquet(content: bytes, source: str) -> SourceTable:
    (n_rows, n_columns), frame = native.read("parquet", source, content, most_cells(len(content)))
    check_shape(n_rows, n_columns, len(content), source)
    return parquet_table(frame, source)


def parquet_table(frame: pl.DataFrame, source: str, rows_before: int = 0) -> SourceTable:
    for index in ("__index_level_0__", "__null_dask_index__"):
        if index in frame.columns:
            frame = frame.drop(index) if INDEX in frame.columns else frame.rename({index: INDEX})
    table = as_table(frame, source, nested=True)
    limits.check_columns(len(table.columns), source)
    return without_long_cells(replace(table, lines=rows_before + np.arange(1, table.n_rows + 1)))


def most_cells(size: int) -> int:
    """Return how many cells a file of this size may hold."""
    return max(limits.SMALL, limits.PACKING * size)


def check_shape(n_rows: int, n_columns: int, size: int, source: str) -> None:
    limits.check_columns(n_columns, source)
    if n_rows * n_columns > most_cells(size):
        raise InputError(
            f"{source} states {n_rows:,} rows of {n_columns:,} columns, past the limit of "
            f"{limits.PACKING} cells for each byte. If that is right, save it as CSV."
        )


def without_long_cells(table: SourceTable) -> SourceTable:
    for name, column in table.columns.items():
        if isinstance(column, pl.Series):
            long = column.str.len_chars() > limits.CELL_LENGTH
            if long.any():
                raise limits.long_cell(table.place(long.arg_max() or 0, name))
    return table
