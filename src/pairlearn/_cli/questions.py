"""Tables of pairs that are still to be answered."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.layouts.reader import RANDOM, SAMPLING, TARGETED
from pairlearn._files.inputs.files import AnyItems, Inputs
from pairlearn._files.inputs.folders import expanded
from pairlearn._files.inputs.large_items import LargeItems
from pairlearn._files.inputs.rounds import refuse_mixing
from pairlearn._planning.questions import Questions

ANSWER_COLUMNS = {"larger": "winner", "same": "same"}
_OPEN_COLUMNS = ("larger", "outcome"), *ANSWER_COLUMNS.items()
"""Where an empty cell is a pair still to be answered. A later one overrides an earlier."""


def as_table(questions: Questions, ids: pl.Series) -> dict[str, Any]:
    """`ids` begins with those of the first items, and then of the second."""
    n = questions.n_pairs
    return {
        "first": ids[:n],
        "second": ids[n : 2 * n],
        ANSWER_COLUMNS[questions.question]: blanks(n),
        SAMPLING: np.where(questions.targeted, TARGETED, RANDOM),
    }


def blanks(n_rows: int) -> pl.Series:
    return pl.Series([None] * n_rows, dtype=pl.String)


def ids_of(items: AnyItems, rows: Any) -> pl.Series:
    rows = np.asarray(rows, np.intp)
    return items.ids_of(rows) if isinstance(items, LargeItems) else items.ids.text.gather(rows)


def read_asked(files: Inputs, paths: Sequence[Path], items: AnyItems) -> list[Any]:
    """Return the answers in these files, and the rows of any tidy one that have none yet."""
    if isinstance(items, LargeItems) and not paths:
        items.count()
    pending: list[Questions] = []
    answers: dict[Path, Any] = {}
    for path in expanded(paths):
        table = files.pairs_table(path)
        sides = [name for role in ("first", "second") if (name := table.find(role))]
        answer = {word: name for word, own in _OPEN_COLUMNS if (name := table.find(own))}
        empty = np.zeros(table.n_rows, bool)
        if len(sides) == 2 and len(answer) == 1:
            ((question, column),) = answer.items()
            empty = table.text(column).is_null().to_numpy()
        if empty.any():
            unanswered = table.take(np.flatnonzero(empty))
            ids, rows, n_items = files.lookup(unanswered, items)
            first, second = (rows[ids.rows(unanswered, side)] for side in sides)
            pending.append(Questions(first, second, np.zeros(len(first), bool), n_items, question))
        if not (table.n_rows and empty.all()):
            answers[path] = files.answers(table.take(np.flatnonzero(~empty)), items)
    refuse_mixing(
        files, {path: pairs for path, pairs in answers.items() if isinstance(pairs, Pairs)}
    )
    return [*pending, *answers.values()]
