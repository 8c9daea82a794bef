"""The results of Mechanical Turk, Toloka and Appen: the task's own columns, under plain names."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import as_text, from_objects
from pairlearn._data.tables.frames import parsed, spread
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import names, words
from pairlearn._layouts.search import Search, as_line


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


def without_platform(search: Search) -> None:
    table = search.table
    for platform in _PLATFORMS:
        signs = platform.sign, platform.prefix
        if not all(any(re.match(sign, n, re.IGNORECASE) for n in table.columns) for sign in signs):
            continue
        given = {name for each in search.lists.values() for name in each}
        table = table.without(
            n
            for n in table.columns
            if n not in given and re.match(platform.bookkeeping, n, re.IGNORECASE)
        )
        table = _one_column_a_question(_unpacked(table), platform, given)
        bare = {n: re.sub(f"(?i)^{platform.prefix}", "", n) for n in table.columns}
        taken = list(bare.values())
        bare = {n: each if each and taken.count(each) == 1 else n for n, each in bare.items()}
        asked = [
            bare[n]
            for n in table.columns
            if re.match(platform.answer, n, re.IGNORECASE)
            and not _REMARKS.intersection(names.tokens(n))
        ]
        columns = {
            role: [bare.get(name, name) for name in search.lists[role]]
            for role in search.choices.columns
        }
        search.choices = replace(
            search.choices,
            columns={k: as_line(v if v[1:] else v[0]) for k, v in columns.items()},
            pooled=tuple(bare.get(name, name) for name in search.choices.pooled),
        )
        search.aside = [bare.get(name, name) for name in search.aside]
        search.table = _one_pair_a_row(table.with_columns({}).renamed(bare), asked)
        search.notes.append(f"It is an export of {platform.title}.")
        return


def _unpacked(table: SourceTable) -> SourceTable:
    """Mechanical Turk's own form elements may put all the answers in one cell, as JSON."""
    if not (name := table.find("Answer.taskAnswers")):
        return table
    forms = [each[0] if isinstance(each, list) and each else each for each in parsed(table, name)]
    columns = {
        key: from_objects(cells, table.source)
        for key, cells in spread("Answer", forms, table.source)
    }
    return table.without([name]).with_columns(columns)


def _one_column_a_question(table: SourceTable, platform: _Platform, given: set[str]) -> SourceTable:
    """Join radio buttons, which come as Answer.pick.left and Answer.pick.right, true or false."""
    buttons: dict[str, dict[str, str]] = {}
    for name in table.columns:
        parts = re.fullmatch(r"([^.]+)(\..+)?\.([^.]+)", name.removesuffix(".on"))
        answers = name not in given and re.match(platform.answer, name, re.IGNORECASE)
        if parts and answers and words.flags(table.text(name)) is not None:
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
    """A task may hold several pairs, as left_1, right_1, pick_1, left_2 and so on."""
    series: dict[str, dict[str, str]] = {}
    numbers = [re.findall(r"\d+", name) for name in asked]
    if len(asked) < 2 or any(len(each) != 1 for each in numbers):
        return table
    wanted = [each[0] for each in numbers]
    for name in table.columns:
        for found in re.finditer(r"\d+", name):
            stem = (name[: found.start()].rstrip("_.-") + name[found.end() :]).strip("_.-")
            series.setdefault(stem, {})[found[0]] = name
    # Sides may be numbered too, so of two readings of a name only the later one is kept.
    whole = {stem: each for stem, each in series.items() if stem and sorted(each) == sorted(wanted)}
    stem_of = {name: stem for stem, each in whole.items() for name in each.values()}
    whole = {
        stem: each for stem, each in whole.items() if all(stem_of[n] == stem for n in each.values())
    }
    if len(whole) < 3 or not set(asked) <= set(stem_of):
        return table
    row, turn = np.divmod(np.arange(table.n_rows * len(wanted)), len(wanted))
    stacked = {
        stem: pl.concat([as_text(table.columns[each[k]]).rename("") for k in wanted]).gather(
            turn * table.n_rows + row
        )
        for stem, each in whole.items()
    }
    long = table.without(stem_of).take(row).with_columns(stacked)
    used = np.any([column.is_not_null() for column in stacked.values()], axis=0)
    return long.take(np.flatnonzero(used)).with_columns({})
