"""Stata and SPSS files, with their value labels and their codes for no answer."""

import json
import re
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from pairlearn._data.tables.cells import spell
from pairlearn._data.tables.frames import as_table
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._files.formats import native
from pairlearn._files.formats.records import check_shape, room, without_long_cells
from pairlearn._utils.errors import count, listing
from pairlearn._utils.warnings import Private

_STARTS = {"SPSS": rb"\$FL[23]", "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"}
_NO_ANSWER = re.compile(
    r"(?i)\W*(-?\d+\W+)?(refus(ed|al)|(do ?n.?t|did ?n.?t|does ?n.?t) know|dk|n/a|missing|no "
    r"(answer|response)|not (applicable|asked|answered|stated|ascertained|in universe)|"
    r"inapplicable|prefer not to \w+|skipped)\W*"
)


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
    none = [code for code, label in labels.items() if _NO_ANSWER.fullmatch(label[:100])]
    if n_none := int(text.is_in(none).sum()):
        table.warn(
            "labelled_as_missing",
            "{where}: {labels} is read as an empty cell, in {rows}.",
            column=name,
            labels=Private(listing(labels[code] for code in none if code in text)),
            rows=count(n_none, "row"),
        )
        table = table.with_columns({name: (text := text.replace(none, None))})
    used = {code: labels.get(code) for code in text.drop_nulls().unique().head(len(labels) + 1)}
    codes = {label: code for code, label in used.items() if label}
    if len(codes) < len(used):
        return table
    table = table.with_columns({name: text.replace(used)})
    return replace(
        table, categorical=table.categorical | {name}, codes={**table.codes, name: codes}
    )
