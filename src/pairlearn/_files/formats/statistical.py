"""Stata and SPSS files, with their value labels and their codes for no answer."""

import json
import re
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import spell
from pairlearn._data.tables.frames import as_table
from pairlearn._data.tables.missing_codes import missing_codes
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._files.formats import native
from pairlearn._files.formats.records import check_shape, room, without_long_cells
from pairlearn._files.formats.value_labels import no_answer_codes
from pairlearn._utils.errors import count, listing
from pairlearn._utils.warnings import Private

_STARTS = {"SPSS": rb"\$FL[23]", "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"}


def program_of(content: bytes) -> str | None:
    return next((name for name, start in _STARTS.items() if re.match(start, content)), None)


def read_statistical(
    content: bytes, source: str, program: str, encoding: str | None
) -> SourceTable:
    """A value that the file declares to be missing is an empty cell."""
    if find_spec("pyreadstat") is None:
        raise ImportError(
            f"{source} is a file of {program}, which needs pairlearn's extra 'survey'. In its "
            "folder, run: pip install '.[survey]'"
        )
    arguments = [program, str(room(len(content))), encoding or ""]
    with closing(native.frames("statistical", content, arguments, source)) as frames:
        n_rows, n_columns = next(frames)["shape"]
        check_shape(n_rows, n_columns, len(content), source)
        frame, about = frames
    captions, value_labels = json.loads(about.item())
    table = as_table(frame, source)
    captions = {name: text for name, text in captions.items() if text}
    table = replace(table, lines=np.arange(1, table.n_rows + 1), captions=captions)
    for name, labels in value_labels.items():
        table = _labelled(table, name, {str(spell(code)): text.strip() for code, text in labels})
    return without_long_cells(table)


def _labelled(table: SourceTable, name: str, labels: dict[str, str]) -> SourceTable:
    """Write the labels if every value has one. A scale that labels its ends stays numbers."""
    text = table.text(name)
    if none := no_answer_codes(labels, set(text.drop_nulls().unique())):
        table.warn(
            "labelled_as_missing",
            "{where}: {labels} is read as an empty cell, in {rows}.",
            column=name,
            labels=Private(listing(labels[code] for code in none)),
            rows=count(int(text.is_in(none).sum()), "row"),
        )
        table = table.with_columns({name: (text := text.replace(none, None))})
    used = {code: labels.get(code) for code in text.drop_nulls().unique().head(len(labels) + 1)}
    codes = {label: code for code, label in used.items() if label}
    if len(codes) < len(used):
        _warn_of_labelled_codes(table, name, labels)
        return table
    table = table.with_columns({name: text.replace(used)})
    return replace(
        table, categorical=table.categorical | {name}, codes={**table.codes, name: codes}
    )


def _warn_of_labelled_codes(table: SourceTable, name: str, labels: dict[str, str]) -> None:
    """Warn of an answer such as 88 for "None", whose number is no quantity."""
    text = table.text(name)
    far = missing_codes(text.cast(pl.Float64, strict=False).to_numpy())
    if (coded := far & text.is_in(list(labels)).fill_null(False).to_numpy()).any():
        row = int(coded.argmax())
        table.warn(
            "labelled_code",
            "{where}: {cell} has the label {label} and lies far from the other values, but it is "
            "read as that number. If it is a code, recode it or declare it missing.",
            row,
            name,
            label=Private.cell(labels[text[row]]),
        )
