"""The results of Mechanical Turk, Toloka, Appen and Label Studio, made into a plain table.

That has a row for each answer, and the task's own columns under plain names.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import from_objects
from pairlearn._data.tables.frames import parsed, spread
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import names, words
from pairlearn._layouts.search import Search, as_line, end_to_end
from pairlearn._utils.errors import count


@dataclass(frozen=True)
class _Platform:
    title: str
    sign: str
    """A column that shows an export to be this platform's."""
    prefix: str
    """What begins the names of a task's inputs, and of its answers."""
    answer: str
    bookkeeping: str


_PLATFORMS = (
    _Platform(
        "Mechanical Turk",
        r"HITId|AssignmentId|WorkerId",
        r"(Input|Answer)\.",
        r"Answer\.",
        r"(HIT.*|Title|Description|Keywords|Reward|MaxAssignments|Requester.*|Expiration|Approve"
        r"|AssignmentId|NumberOfSimilarHITs|.*InSeconds|.*ApprovalRate"
        r"|(Creation|Accept|Submit|AutoApproval|Approval)Time)$",
    ),
    _Platform(
        "Toloka",
        r"OUTPUT:.+",
        r"(INPUT|OUTPUT|ASSIGNMENT):",
        r"OUTPUT:",
        r"(GOLDEN|HINT|CONFIDENCE|ACCEPT|AI|TASK):|ASSIGNMENT:(?!worker_id$|status$)",
    ),
    _Platform(
        "Appen",
        r"_unit_id",
        r"",
        r"(?!)",
        r"_(?!worker_id$|tainted$)|orig_|.*(_gold|_gold_reason|:confidence)$",
    ),
)
_REMARKS = {"comment", "comments", "feedback", "reason", "explanation", "notes", "submit"}
_STUDIO_BOOKKEEPING = {"id", "annotation_id", "created_at", "updated_at", "lead_time"}
_STUDIO_PICK = r'^\[?\s*\{\s*"selected":\s*"(\w+)"\s*\}\s*\]?$'


def without_platform(search: Search) -> None:
    """Rewrite an export of Mechanical Turk, Toloka or Appen, and the user's names for it."""
    table, named = search.table, set().union(*search.all_named.values())
    for platform in _PLATFORMS:
        if _matching(table, platform.sign) and _matching(table, platform.prefix):
            break
    else:
        return
    table = _unpacked(table.without(set(_matching(table, platform.bookkeeping)) - named))
    table = _with_buttons_joined(
        table, [n for n in _matching(table, platform.answer) if n not in named]
    )
    stripped = {name: re.sub(f"(?i)^{platform.prefix}", "", name) for name in table.columns}
    times = Counter(stripped.values())
    bare = {name: short for name, short in stripped.items() if short and times[short] == 1}

    def renamed(columns: Iterable[str]) -> list[str]:
        return [bare.get(name, name) for name in columns]

    roles = {role: renamed(search.all_named[role]) for role in search.choices.columns}
    lines = {
        role: as_line(columns if columns[1:] else columns[0]) for role, columns in roles.items()
    }
    pooled = tuple(renamed(search.choices.pooled))
    search.choices = replace(search.choices, columns=lines, pooled=pooled)
    search.aside = renamed(search.aside)
    asked = [n for n in _matching(table, platform.answer) if _REMARKS.isdisjoint(names.tokens(n))]
    search.table = _one_pair_a_row(table.with_columns({}).renamed(bare), renamed(asked))
    search.notes.append(f"It is an export of {platform.title}.")


def _matching(table: SourceTable, pattern: str) -> list[str]:
    return [name for name in table.columns if re.match(pattern, name, re.IGNORECASE)]


def _unpacked(table: SourceTable) -> SourceTable:
    """Spread the answers that Mechanical Turk's own form elements put in one cell, as JSON."""
    if not (name := table.find("Answer.taskAnswers")):
        return table
    forms = [cell[0] if isinstance(cell, list) and cell else cell for cell in parsed(table, name)]
    columns = {
        key: from_objects(cells, table.source)
        for key, cells in spread("Answer", forms, table.source)
    }
    return table.without([name]).with_columns(columns)


def _with_buttons_joined(table: SourceTable, answers: list[str]) -> SourceTable:
    """Join radio buttons, which come as Answer.pick.left and Answer.pick.right, true or false."""
    buttons: dict[str, dict[str, str]] = {}
    for name in answers:
        parts = re.fullmatch(r"([^.]+)(\..+)?\.([^.]+)", name.removesuffix(".on"))
        if parts and words.flags(table.text(name)) is not None:
            buttons.setdefault(parts[1] + (parts[2] or ".choice"), {})[parts[3]] = name
    for question, columns in buttons.items():
        pressed = np.stack([words.flags(table.text(name)) == 1 for name in columns.values()])
        if len(columns) > 1 and (pressed.sum(axis=0) <= 1).all():
            labels = pl.Series(list(columns)).gather(pressed.argmax(axis=0))
            table = table.without(columns.values()).with_columns(
                {question: labels.set(pl.Series(pressed.sum(axis=0) == 0), None)}
            )
    return table


def _one_pair_a_row(table: SourceTable, asked: list[str]) -> SourceTable:
    """Give a row to each of a task's pairs, which come as left_1, right_1, pick_1, left_2, ...."""
    numbers = [re.findall(r"\d+", name) for name in asked]
    if len(asked) < 2 or any(len(in_name) != 1 for in_name in numbers):
        return table
    turns = [in_name[0] for in_name in numbers]
    series: dict[str, dict[str, str]] = {}
    for name in table.columns:
        for number in re.finditer(r"\d+", name):
            stem = (name[: number.start()].rstrip("_.-") + name[number.end() :]).strip("_.-")
            series.setdefault(stem, {})[number[0]] = name
    complete = {
        stem: [by_turn[turn] for turn in turns]
        for stem, by_turn in series.items()
        if stem and sorted(by_turn) == sorted(turns)
    }
    # Sides may be numbered too, so of two readings of a name only the later one is kept.
    stem_of = {name: stem for stem, run in complete.items() for name in run}
    runs = {stem: run for stem, run in complete.items() if all(stem_of[n] == stem for n in run)}
    if len(runs) < 3 or not set(asked) <= set(stem_of):
        return table
    row, turn = np.divmod(np.arange(table.n_rows * len(turns)), len(turns))
    cell = turn * table.n_rows + row
    stacked = {stem: end_to_end(map(table.text, run)).gather(cell) for stem, run in runs.items()}
    long = table.without(stem_of).take(row).with_columns(stacked)
    used = np.any([column.is_not_null() for column in stacked.values()], axis=0)
    return long.take(np.flatnonzero(used)).with_columns({})


def from_label_studio(search: Search) -> None:
    """Rewrite its JSON, with a task's annotations in a list, or its CSV, with a row for each."""
    table = search.table
    if "annotations" in table.columns and any(name.startswith("data.") for name in table.columns):
        search.table = _row_for_each_annotation(search)
    elif {"annotation_id", "lead_time"} <= set(table.columns):
        search.table = table.without(_STUDIO_BOOKKEEPING.difference(*search.all_named.values()))
        columns = search.table.columns
        search.rewrite({n: table.text(n).str.replace(_STUDIO_PICK, "${1}") for n in columns})
    else:
        return
    search.notes.append("It is an export of Label Studio.")


def _row_for_each_annotation(search: Search) -> SourceTable:
    table = search.table
    tasks = [_records(cell) for cell in parsed(table, "annotations")]
    if n_open := tasks.count([]):
        search.left_out.append(f"{count(n_open, 'task')} with no answer yet")
    rows = [_annotation_cells(annotation) for task in tasks for annotation in task]
    keys = dict.fromkeys(key for row in rows for key in row)
    answers = {key: from_objects([row.get(key) for row in rows], table.source) for key in keys}
    data = {name: name.removeprefix("data.") for name in table.columns if name.startswith("data.")}
    inputs = table.without(set(table.columns) - set(data)).renamed(data)
    task_of_row = np.repeat(np.arange(table.n_rows), list(map(len, tasks)))
    return inputs.take(task_of_row).with_columns(answers)


def _annotation_cells(annotation: dict[str, Any]) -> dict[str, Any]:
    who = annotation.get("completed_by")
    cells = {
        "annotator": who.get("email", who.get("id")) if isinstance(who, dict) else who,
        "was_cancelled": annotation.get("was_cancelled"),
    }
    for result in _records(annotation.get("result")):
        value = next(iter(_records([result.get("value")])), {})
        choices = value.get("choices")
        answer = (
            ", ".join(map(str, choices)) if isinstance(choices, list) else value.get("selected")
        )
        if answer:
            cells[str(result.get("from_name"))] = answer
    return cells


def _records(value: Any) -> list[dict[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []
