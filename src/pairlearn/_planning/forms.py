"""The tables that `pairlearn suggest` writes to be filled in, and reads back as asked."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.answers.pairs import Pairs
from pairlearn._io.files import AnyItems, Inputs
from pairlearn._io.items import LargeItems, ids_of
from pairlearn._io.pairs import refuse_mixing
from pairlearn._io.parts import expanded
from pairlearn._layouts.reader import RANDOM, SAMPLING, TARGETED
from pairlearn._planning.suggestions import Questions

ANSWER_COLUMNS = {"larger": "winner", "same": "same"}
_OPEN_COLUMNS = ("larger", "outcome"), *ANSWER_COLUMNS.items()
"""Where an empty cell is a pair still to be answered. A later one overrides an earlier."""


def blank_forms(questions: Questions, items: AnyItems) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the columns of the form for answers, and of that for labels."""
    to_label = [questions.to_check] if len(questions.to_check) else questions.to_label.values()
    # One call, as it is a pass over a large file
    ids = ids_of(items, np.concatenate([questions.first, questions.second, *to_label]))
    n_pairs = questions.n_pairs
    for_answers = {
        "first": ids[:n_pairs],
        "second": ids[n_pairs : 2 * n_pairs],
        ANSWER_COLUMNS[questions.question]: _blanks(n_pairs),
        SAMPLING: np.where(questions.targeted, TARGETED, RANDOM),
    }
    return for_answers, {"id": ids[2 * n_pairs :], "label": _blanks(len(ids) - 2 * n_pairs)}


def read_asked(files: Inputs, paths: Sequence[Path], items: AnyItems) -> list[Any]:
    """Return the answers in these files, and the rows of any tidy one that have none yet."""
    if isinstance(items, LargeItems) and not paths:
        items.count()
    pending: list[Questions] = []
    answers: dict[Path, Any] = {}
    for path in expanded(paths):
        table = files.pairs_table(path)
        sides = [name for role in ("first", "second") if (name := table.find(role))]
        answer = {word: name for word, usual in _OPEN_COLUMNS if (name := table.find(usual))}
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


def _blanks(n_rows: int) -> pl.Series:
    return pl.Series([None] * n_rows, dtype=pl.String)
