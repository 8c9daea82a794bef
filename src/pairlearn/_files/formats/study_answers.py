"""A study's replies as answers, one for each pair and judge."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.layouts.reader import RANDOM, SAMPLING, TARGETED
from pairlearn._data.tables.parsing.dialect import Dialect
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._files.formats.study import Study
from pairlearn._utils.errors import count
from pairlearn._utils.types import Bools, Floats, Ints

_LEAST_CHANCE = 1e-9
_PAIRS = """
    SELECT judge, first, second, round, targeted, one.answer, other.answer,
        (one.pair IS NOT NULL) + (other.pair IS NOT NULL) >= orders, orders = 2
    FROM pairs JOIN judges ON judges.number = judge
    LEFT JOIN replies AS one ON one.pair = pairs.number AND one.swapped = 0
    LEFT JOIN replies AS other ON other.pair = pairs.number AND other.swapped = 1
    ORDER BY pairs.number
"""
_REPLIES = """
    SELECT name, a.id, b.id, answer, reason, reply, round, time, seconds,
        input_tokens, output_tokens
    FROM replies JOIN pairs ON pairs.number = pair JOIN judges ON judges.number = judge
    JOIN items AS a ON a.number = CASE WHEN swapped THEN second ELSE first END
    JOIN items AS b ON b.number = CASE WHEN swapped THEN first ELSE second END
    ORDER BY pair, swapped
"""
_REPLY_COLUMNS = {
    **dict.fromkeys(("judge", "first", "second"), pl.String),
    "answer": pl.Float64,
    **dict.fromkeys(("reason", "reply"), pl.String),
    "round": pl.Int64,
    "time": pl.String,
    "seconds": pl.Float64,
    **dict.fromkeys(("input_tokens", "output_tokens"), pl.Int64),
}
EXPORTS = (
    *(("first", "second", answer, "judge", SAMPLING) for answer in ("outcome", "same")),
    tuple(_REPLY_COLUMNS),
)
"""The columns of each table that a study is exported as."""


@dataclass(frozen=True)
class StudyPairs:
    """Every pair that was planned for a judge. Judges and items have the study's numbers."""

    judge: Ints
    first: Ints
    second: Ints
    round: Ints
    targeted: Bools
    by_order: Floats
    """A row for each order, with both stated for the pair as it stands."""
    finished: Bools
    answer: Floats
    """NaN where a pair is skipped, or is not finished."""

    @classmethod
    def of(cls, study: Study) -> "StudyPairs":
        kind = study.heading().kind
        try:
            columns = np.array(study.rows(_PAIRS), float).reshape(-1, 9).T
        except ValueError as error:
            raise study.damaged(error) from None
        judge, first, second, turn = columns[:4].astype(np.intp)
        (one, other), (finished, twice) = columns[5:7], columns[7:] > 0
        by_order = np.stack([one, other if kind == "same" else 1 - other])
        answer = np.where(twice, combined(*by_order), one)
        return cls(judge, first, second, turn, columns[4] > 0, by_order, finished, answer)

    def by_judge(self) -> dict[int, "StudyPairs"]:
        """Return each judge's pairs, in their order, by the judge's number."""
        order = np.argsort(self.judge, kind="stable")
        numbers, starts = np.unique(self.judge[order], return_index=True)
        columns = [getattr(self, column.name) for column in fields(self)]
        return {
            number: StudyPairs(*(column[..., rows] for column in columns))
            for number, rows in zip(numbers.tolist(), np.split(order, starts)[1:], strict=True)
        }

    @property
    def answered(self) -> Bools:
        return ~np.isnan(self.answer)

    @property
    def skipped(self) -> Bools:
        return self.finished & ~self.answered


def combined(one: Floats, other: Floats) -> Floats:
    """Average the log odds, in which a liking for one side cancels. A flat contradiction is ½."""
    return np.round(1 / (1 + np.exp(-(log_odds(one) + log_odds(other)) / 2)), 6)


def log_odds(chances: Floats) -> Floats:
    yes, no = (np.log(np.maximum(each, _LEAST_CHANCE)) for each in (chances, 1 - chances))
    return yes - no


def tidy_pairs(study: Study) -> tuple[dict[str, Any], StudyPairs]:
    """Return the columns of all pairs in the tidy layout, with NaN for no answer."""
    with study.transaction(writing=False):
        pairs, kind = StudyPairs.of(study), study.heading().kind
        ids = dict(study.rows("SELECT number, '' || id FROM items"))
        judges = dict(study.rows("SELECT number, '' || name FROM judges"))
    columns = {
        "first": _named(pairs.first, ids, study),
        "second": _named(pairs.second, ids, study),
        "same" if kind == "same" else "outcome": pairs.answer,
        "judge": _named(pairs.judge, judges, study),
        SAMPLING: pl.Series(np.where(pairs.targeted, TARGETED, RANDOM).tolist(), dtype=pl.String),
    }
    return columns, pairs


def answer_table(study: Study) -> dict[str, Any]:
    """Return the pairs that have an answer, in the tidy layout."""
    columns, pairs = tidy_pairs(study)
    rows = np.flatnonzero(pairs.answered)
    return {name: column[rows] for name, column in columns.items()}


def _named(numbers: Ints, names: dict[int, str], study: Study) -> pl.Series:
    try:
        return pl.Series([names[k] for k in numbers.tolist()], dtype=pl.String)
    except KeyError:
        raise study.damaged("a pair's item is lost") from None


def read_study(study: Study) -> SourceTable:
    columns, pairs = tidy_pairs(study)
    n_rows, n_skipped, n_open = len(pairs.first), pairs.skipped.sum(), (~pairs.finished).sum()
    sizes = [count(int(pairs.answered.sum()), "answer")]
    sizes += [f"{n:,} {word}" for n, word in ((n_skipped, "skipped"), (n_open, "to come")) if n]
    dialect = Dialect("typed", description=f"a study: {', '.join(sizes)}")
    return SourceTable(columns, n_rows, study.source, np.arange(1, n_rows + 1), dialect=dialect)


def reply_table(study: Study) -> dict[str, pl.Series]:
    """Return a row for each reply, with the items in the order in which they were shown."""
    return pl.DataFrame(study.rows(_REPLIES), _REPLY_COLUMNS, orient="row").to_dict()
