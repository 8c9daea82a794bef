"""Label Studio's exports: JSON with a task's annotations in a list, or a row for each of them."""

from typing import Any

import numpy as np

from pairlearn._data.tables.cells import from_objects
from pairlearn._data.tables.frames import parsed
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts.search import Search
from pairlearn._utils.errors import count

_BOOKKEEPING = ("id", "annotation_id", "created_at", "updated_at", "lead_time")
_SELECTED = r'^\[?\s*\{\s*"selected":\s*"(\w+)"\s*\}\s*\]?$'


def from_label_studio(search: Search) -> None:
    table = search.table
    if "annotations" in table.columns and any(name.startswith("data.") for name in table.columns):
        table = _row_for_each_annotation(search)
    elif {"annotation_id", "lead_time"} <= set(table.columns):
        given = {name for each in search.lists.values() for name in each}
        table = table.without(set(_BOOKKEEPING) - given)
        table = table.with_columns(
            {name: table.text(name).str.replace(_SELECTED, "${1}") for name in table.columns}
        )
    else:
        return
    search.table = table
    search.notes.append("It is an export of Label Studio.")


def _row_for_each_annotation(search: Search) -> SourceTable:
    table = search.table
    tasks = [_records(each) for each in parsed(table, "annotations")]
    if n_open := tasks.count([]):
        search.left_out.append(f"{count(n_open, 'task')} with no answer yet")
    rows = [_cells(each) for task in tasks for each in task]
    keys = dict.fromkeys(key for row in rows for key in row)
    own = {key: from_objects([row.get(key) for row in rows], table.source) for key in keys}
    data = {name: name.removeprefix("data.") for name in table.columns if name.startswith("data.")}
    table = table.without(set(table.columns) - set(data)).renamed(data)
    return table.take(np.repeat(np.arange(table.n_rows), list(map(len, tasks)))).with_columns(own)


def _cells(annotation: dict[str, Any]) -> dict[str, Any]:
    who = annotation.get("completed_by")
    cells = {
        "annotator": who.get("email", who.get("id")) if isinstance(who, dict) else who,
        "was_cancelled": annotation.get("was_cancelled"),
    }
    for result in _records(annotation.get("result")):
        value = next(iter(_records([result.get("value")])), {})
        choices = value.get("choices")
        if (
            answer := ", ".join(map(str, choices))
            if isinstance(choices, list)
            else value.get("selected")
        ):
            cells[str(result.get("from_name"))] = answer
    return cells


def _records(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
