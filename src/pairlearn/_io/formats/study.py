"""A study's replies as answers, one for each pair and judge, and as the tables that it exports.

A judge that gets a pair in both orders gives two chances, p and q, that the same item is the
larger. Its answer is expit((logit p + logit q) / 2), in which a liking for one side cancels.
"""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pairlearn._io.formats.study_database import Study
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.errors import count

if TYPE_CHECKING:
    from pairlearn._data.tables.source_table import SourceTable

_ANSWER_COLUMNS = {
    "larger": ("first", "second", "outcome", "judge", "sampling"),
    "same": ("first", "second", "same", "judge", "sampling"),
}
_REPLY_COLUMNS = {
    **dict.fromkeys(("judge", "first", "second"), object),
    **{"answer": float, "reason": object, "reply": object, "round": np.int64, "time": object},
    **{"seconds": float, "input_tokens": np.int64, "output_tokens": np.int64},
}
EXPORTS = (*_ANSWER_COLUMNS.values(), tuple(_REPLY_COLUMNS))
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
    def of(cls, study: Study) -> Self:
        kind = study.heading().kind
        try:
            columns = np.array(study.pairs(), float).reshape(-1, 9).T
        except ValueError as error:
            raise study.damaged(error) from None
        judge, first, second, round_number, targeted = columns[:5].astype(np.intp)
        (straight, swapped), (finished, twice) = columns[5:7], columns[7:] > 0
        by_order = np.stack([straight, swapped if kind == "same" else 1 - swapped])
        answer = np.where(twice, combined(*by_order), straight)
        return cls(judge, first, second, round_number, targeted > 0, by_order, finished, answer)

    @property
    def answered(self) -> Bools:
        return ~np.isnan(self.answer)

    @property
    def skipped(self) -> Bools:
        return self.finished & ~self.answered

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(*(getattr(self, column.name)[..., rows] for column in fields(self)))

    def by_judge(self) -> dict[int, Self]:
        """Return each judge's pairs, in their order, by the judge's number."""
        order = np.argsort(self.judge, kind="stable")
        numbers, starts = np.unique(self.judge[order], return_index=True)
        return dict(zip(numbers.tolist(), map(self.take, np.split(order, starts)[1:]), strict=True))


def combined(straight: Floats, swapped: Floats) -> Floats:
    """Average the log odds of the two orders. A flat contradiction is ½."""
    return np.round(1 / (1 + np.exp(-(log_odds(straight) + log_odds(swapped)) / 2)), 6)


def log_odds(chances: Floats, least: float = 1e-9) -> Floats:
    """Return the log odds, which the `least` chance keeps finite for a plain yes or no."""
    return np.log(np.maximum(chances, least)) - np.log(np.maximum(1 - chances, least))


def answer_columns(study: Study) -> dict[str, Any]:
    """Return the pairs that have an answer, in the tidy layout."""
    pairs = StudyPairs.of(study)
    return _tidy(pairs.take(pairs.answered), study)


def reply_columns(study: Study) -> dict[str, Any]:
    """Return a row for each reply, with the items in the order in which they were shown."""
    cells = np.array(study.replies(), object).reshape(-1, len(_REPLY_COLUMNS)).T
    columns = zip(_REPLY_COLUMNS.items(), cells, strict=True)
    try:
        return {name: column.astype(kind) for (name, kind), column in columns}
    except (ValueError, TypeError) as error:
        raise study.damaged(error) from None


def study_table(study: Study) -> "SourceTable":
    """Return all pairs as a table for the reader of layouts, with NaN for no answer."""
    # `pairlearn study` starts without Polars, which these load.
    from pairlearn._data.tables.notation import Dialect
    from pairlearn._data.tables.source_table import SourceTable

    with study.transaction(writing=False):
        pairs = StudyPairs.of(study)
        columns = with_polars_text(_tidy(pairs, study))
    sizes = [count(int(pairs.answered.sum()), "answer")]
    unanswered = {"skipped": pairs.skipped.sum(), "to come": (~pairs.finished).sum()}
    sizes += [f"{n_pairs:,} {word}" for word, n_pairs in unanswered.items() if n_pairs]
    dialect = Dialect("typed", description=f"a study: {', '.join(sizes)}")
    n_rows = len(pairs.first)
    return SourceTable(columns, n_rows, study.source, np.arange(1, n_rows + 1), dialect=dialect)


def with_polars_text(columns: dict[str, Any]) -> dict[str, Any]:
    """Type the columns of text, which would have no type where all their cells are empty."""
    import polars as pl

    return {
        name: pl.Series(column.tolist(), dtype=pl.String) if column.dtype == object else column
        for name, column in columns.items()
    }


def _tidy(pairs: StudyPairs, study: Study) -> dict[str, Any]:
    ids, judges = study.ids(), {number: judge.name for number, judge in study.judges().items()}
    try:
        first = _named(pairs.first, ids)
        second = _named(pairs.second, ids)
    except KeyError:
        raise study.damaged("a pair's item is lost") from None
    sampling = _named(pairs.targeted, {False: "random", True: "targeted"})
    columns = first, second, pairs.answer, _named(pairs.judge, judges), sampling
    return dict(zip(_ANSWER_COLUMNS[study.heading().kind], columns, strict=True))


def _named(numbers: Ints | Bools, names: dict[int, str]) -> Any:
    return np.array([names[number] for number in numbers.tolist()], object)
