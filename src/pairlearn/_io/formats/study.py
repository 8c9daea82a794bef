"""A study's replies as answers, one for each pair and judge, and as the tables that it exports.

A judge that gets a pair in both orders gives two chances, p and q, that the same item is the
larger. Its answer is expit((logit p + logit q) / 2), in which a liking for one side cancels.
Where it called a tie in one order, the answer is (p + q) / 2.

If the items have names, as models' replies do, a table has the names as `first` and `second`, and
then all else that the study keeps of the two.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from pairlearn._io.formats.study_database import PERSON, Details, Study
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.errors import count

if TYPE_CHECKING:
    from pairlearn._data.tables.source_table import SourceTable
    from pairlearn._layouts.battles import Replies

_ANSWER_COLUMNS = {
    "larger": ("first", "second", "outcome", "judge", "sampling"),
    "same": ("first", "second", "same", "judge", "sampling"),
}
_REPLY_COLUMNS = {
    **dict.fromkeys(("judge", "first", "second"), object),
    **{"answer": float, "reason": object, "reply": object, "round": np.int64, "time": object},
    **{"seconds": float, "input_tokens": np.int64, "output_tokens": np.int64},
}
_COMMENT_COLUMNS = dict.fromkeys(("id", "judge", "comment"), object)
_CHECK_COLUMNS = {
    **dict.fromkeys(("judge", "first", "second"), object),
    **dict.fromkeys(("expected", "given"), float),
}
_LAST_COLUMNS = "id_a", "id_b", "battle"
"""These end the answers about named items."""
_OWN_NAMES = {*sum(_ANSWER_COLUMNS.values(), ()), *_LAST_COLUMNS, "id", "winner"}


def is_export(columns: Sequence[str]) -> bool:
    """Return whether a study is exported with these columns."""
    columns = tuple(columns)
    tidy = columns[:5] if columns[-3:] == _LAST_COLUMNS else columns
    others = map(tuple, (_REPLY_COLUMNS, _COMMENT_COLUMNS))
    return tidy in _ANSWER_COLUMNS.values() or columns in others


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
            columns = np.array(study.pairs(), float).reshape(-1, 10).T
        except ValueError as error:
            raise study.damaged(error) from None
        judge, first, second, round_number, targeted = columns[:5].astype(np.intp)
        (straight, swapped), (finished, twice, may_tie) = columns[5:7], columns[7:] > 0
        by_order = np.stack([straight, swapped if kind == "same" else 1 - swapped])
        has_tie = may_tie & (by_order == 0.5).any(axis=0)
        of_both = np.where(has_tie, by_order.mean(axis=0), combined(*by_order))
        answer = np.where(twice, of_both, straight)
        return cls(judge, first, second, round_number, targeted > 0, by_order, finished, answer)

    @property
    def answered(self) -> Bools:
        return ~np.isnan(self.answer)

    @property
    def skipped(self) -> Bools:
        return self.finished & ~self.answered

    @property
    def leanings(self) -> Floats:
        """For each answer to a comparison: the share that went to the side shown first, less ½."""
        straight, swapped = self.by_order[:, self.answered]
        return np.where(np.isnan(swapped), straight - 0.5, (straight - swapped) / 2)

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
    return _tidy(pairs.take(pairs.answered), study)[0]


def reply_columns(study: Study) -> dict[str, Any]:
    """Return a row for each reply, with the items in the order in which they were shown."""
    return _as_columns(study.replies(), _REPLY_COLUMNS, study)


def comment_columns(study: Study) -> dict[str, Any]:
    """Return a row for each comment, item by item."""
    return _as_columns(study.comments(), _COMMENT_COLUMNS, study)


def check_columns(study: Study) -> dict[str, Any]:
    """Return a row for each reply to a pair with a known answer. A skip has NaN as `given`."""
    return _as_columns(study.checks(), _CHECK_COLUMNS, study)


def _as_columns(rows: list[Any], kinds: Mapping[str, Any], study: Study) -> dict[str, Any]:
    columns = zip(kinds.items(), np.array(rows, object).reshape(-1, len(kinds)).T, strict=True)
    try:
        return {name: column.astype(kind) for (name, kind), column in columns}
    except (ValueError, TypeError) as error:
        raise study.damaged(error) from None


def study_table(study: Study) -> "SourceTable":
    """Return all pairs as a table for the reader of layouts, with NaN for no answer."""
    # `pairlearn study` starts without Polars, which these load.
    from pairlearn._data.tables.notation import Dialect
    from pairlearn._data.tables.source_table import SourceTable, StudyFacts

    with study.transaction(writing=False):
        pairs = StudyPairs.of(study)
        (columns, shown), judges = _tidy(pairs, study), study.judges()
    biases = {
        judges[number].name: float(own.leanings.mean())
        for number, own in pairs.take(pairs.answered).by_judge().items()
        if judges[number].orders == 2
    }
    people = frozenset(judge.name for judge in judges.values() if judge.kind == PERSON)
    sizes = [count(int(pairs.answered.sum()), "answer")]
    unanswered = {"skipped": pairs.skipped.sum(), "to come": (~pairs.finished).sum()}
    sizes += [f"{n_pairs:,} {word}" for word, n_pairs in unanswered.items() if n_pairs]
    dialect = Dialect("typed", description=f"a study: {', '.join(sizes)}")
    n_rows = len(pairs.first)
    columns, lines = with_polars_text(columns), np.arange(1, n_rows + 1)
    facts = StudyFacts(people, biases, shown)
    return SourceTable(columns, n_rows, study.source, lines, dialect=dialect, study=facts)


def with_polars_text(columns: dict[str, Any]) -> dict[str, Any]:
    """Type the columns of text, which would have no type where all their cells are empty."""
    import polars as pl

    return {
        name: pl.Series(column.tolist(), dtype=pl.String) if column.dtype == object else column
        for name, column in columns.items()
    }


def _tidy(pairs: StudyPairs, study: Study) -> tuple[dict[str, Any], list[str]]:
    """Return the pairs' columns and, if the items have names, those that the judges saw."""
    ids, judges = study.ids(), {number: judge.name for number, judge in study.judges().items()}
    try:
        first = _named(pairs.first, ids)
        second = _named(pairs.second, ids)
    except KeyError:
        raise study.damaged("a pair's item is lost") from None
    sampling = _named(pairs.targeted, {False: "random", True: "targeted"})
    columns = first, second, pairs.answer, _named(pairs.judge, judges), sampling
    heading, details = study.heading(), study.details()
    tidy = dict(zip(_ANSWER_COLUMNS[heading.kind], columns, strict=True))
    if not details:
        return tidy, []
    items = {
        number: NamedItem(
            name, dict(zip(heading.columns, cells, strict=False)), details.get(number)
        )
        for number, name, cells in study.items()
    }
    ends = [[items[number] for number in side.tolist()] for side in (pairs.first, pairs.second)]
    named, shown = named_columns(*ends)
    return tidy | named, shown


def details_of(replies: "Replies", apart_from: Sequence[str]) -> list[Details]:
    """Return what a study keeps of each reply: its name, its battle, and the other columns."""
    table = replies.table
    kept = {name: table.text(name).to_list() for name in table.without(apart_from).columns}
    battles = [None] * table.n_rows if replies.battles is None else replies.battles
    return [
        Details(name, battle, {column: cells[row] for column, cells in kept.items()})
        for row, (name, battle) in enumerate(zip(replies.names, battles, strict=True))
    ]


class NamedItem(NamedTuple):
    """A reply: its id, the cells that judges see, and what they don't."""

    id: str
    shown: dict[str, str | None]
    details: Details | None


def named_columns(
    first: Sequence[NamedItem], second: Sequence[NamedItem]
) -> tuple[dict[str, Any], list[str]]:
    """Return a row for each pair of named items, and the names of the columns that judges see.

    A column in which the two never differ stands once, as a prompt does. Another is twins.
    """
    nameless = Details("", None, {})
    details = [[item.details or nameless for item in side] for side in (first, second)]
    shown = _side_by_side([[item.shown for item in side] for side in (first, second)])
    kept = _side_by_side([[own.cells for own in side] for side in details])
    names = ([own.name or None for own in side] for side in details)
    ids = [[item.id for item in side] for side in (first, second)]
    battles = [
        own.battle or " ".join(sorted(two)) for own, *two in zip(details[0], *ids, strict=True)
    ]
    columns = dict(zip(("first", "second"), names, strict=True)) | shown | kept
    columns |= dict(zip(_LAST_COLUMNS, [*ids, battles], strict=True))
    return {name: np.array(cells, object) for name, cells in columns.items()}, list(shown)


def _side_by_side(sides: list[list[dict[str, str | None]]]) -> dict[str, list[Any]]:
    """A column with the name of one of the study's own gets "given_" before it."""
    columns: dict[str, list[Any]] = {}
    for name in dict.fromkeys(name for side in sides for cells in side for name in cells):
        first, second = ([cells.get(name) for cells in side] for side in sides)
        is_taken = name.casefold() in _OWN_NAMES and (name != "id" or first != second)
        stem = f"given_{name}" if is_taken else name
        columns |= {stem: first} if first == second else {f"{stem}_a": first, f"{stem}_b": second}
    return columns


def _named(numbers: Ints | Bools, names: dict[int, str]) -> Any:
    return np.array([names[number] for number in numbers.tolist()], object)
