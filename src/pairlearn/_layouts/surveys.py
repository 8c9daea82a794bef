"""Surveys with a row for each respondent, as Qualtrics and forms export them.

A question may have a column for each item, which marks the best and the worst (MaxDiff) or gives
a rank. Or it may be about one pair, with a column whose cells name the item that was picked.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os.path import commonprefix
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import names, words
from pairlearn._layouts.rank_breaking import (
    MOSTLY_RANKINGS,
    Kind,
    break_lists,
    could_be_ranks,
    fixed_places,
    read_ranks,
    share_of_rankings,
)
from pairlearn._layouts.search import (
    EXTREMES,
    Layout,
    Search,
    among,
    as_number,
    distinct_cells,
    either,
    end_to_end,
    key,
)
from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import InputError, count, listing

_Row = Sequence[str | None]

_UNANSWERED = "-99"
"""What Qualtrics can write for a question that was seen, and left."""
_DISPLAY_ORDER = re.compile(r"(^|_)DO(_|-|$)")
_BOOKKEEPING = names.phrases(
    "start_date end_date status progress duration_in_seconds finished recorded_date response "
    "distribution_channel user_language timestamp ip_address location_latitude location_longitude "
    "external_reference recipient_last_name recipient_first_name recipient_email"
)
_NUMBERED = re.compile(r"(.+)[_.#]\d+")
_BRACKETED = re.compile(r"(.*\S)\s*\[(.+)\]", re.DOTALL)
_BEFORE_ITEM = (r"\s[-\u2013\u2014]\s", "-", r"[:?]\s")
_SCALE = re.compile(r"(?i)\b(agree|disagree|likely|unlikely|satisfied|often|never|somewhat)\b")
_FEW_CELLS, _FEWEST_ROWS, _MOST_ANSWERS = 20, 8, 5


class _Question(NamedTuple):
    wording: str
    """Without its items."""
    items: list[str]
    columns: list[str]
    """One for each item, or one in all for a pair."""


# The rows that Qualtrics writes below its header: the questions, and then their import ids


def count_caption_rows(header: _Row, below: Sequence[_Row]) -> int:
    """Count those rows. A workbook, and the legacy export, have the questions alone."""
    if len(below) > 1 and any('"ImportId"' in (cell or "") for cell in below[1]):
        return 2
    pairs = zip(header, below[0], strict=False) if below else ()
    return int(any(_is_response_id(cell) and _is_response_id(name, "v1") for name, cell in pairs))


def with_captions(table: SourceTable) -> SourceTable:
    """Take those rows out of a data frame that was read with them."""
    top = table.take(slice(0, 2))
    below = list(zip(*map(top.text, top.columns), strict=True))
    if table.captions or not (n_rows := count_caption_rows(list(table.columns), below)):
        return table
    captions = {name: cell for name, cell in zip(table.columns, below[0], strict=True) if cell}
    return replace(table.take(slice(n_rows, None)), captions=captions, whole=None)


def is_qualtrics(table: SourceTable) -> bool:
    return any(map(_is_response_id, table.captions.values()))


def _is_response_id(cell: str | None, *aliases: str) -> bool:
    return re.sub(r"[\s_]", "", (cell or "")[:20].lower()) in ("responseid", *aliases)


# A column for each item of a question


def column_for_each_choice(search: Search) -> Layout | None:
    if search.choices.alike:
        return None
    judges, n_rows = _respondents(search), search.table.n_rows
    every = _questions(search)
    marked = [(q, marks) for q in every if (marks := _marks(search, q.columns)) is not None]
    questions = [q for q, _ in marked] or [q for q in every if _is_ranking(search, q.columns)]
    if not questions:
        return None
    _refuse_two_wordings(search, questions)
    items = {name: item for q in questions for name, item in zip(q.columns, q.items, strict=True)}
    question = np.repeat(np.arange(len(questions)), [len(q.columns) for q in questions])
    list_id = (np.arange(n_rows) * len(questions) + question[:, None]).ravel()
    search.keep("questions", items)
    kind: Kind = "choices" if marked else "ranks"
    if marked:
        title = "A column for each item of a question, which marks the best and the worst"
        level = np.concatenate([marks for _, marks in marked]).ravel()
    else:
        title = "A column for each item of a question, in which rank 1 wins"
        search.keep("ranks", items)
        level = -read_ranks(search, list(items), list_id, gaps=True)
    layout = break_lists(search, title, fixed_places(search, items), kind, list_id, level)
    return replace(layout, judge=judges[layout.first % n_rows])


def _questions(search: Search) -> list[_Question]:
    """Return the questions whose columns each have a wording that ends in an item."""
    by_stem: dict[str, list[str]] = {}
    for name in search.all_named.get("questions") or search.free:
        numbered = _NUMBERED.fullmatch(name) if name in search.table.captions else None
        if stem := numbered or _BRACKETED.fullmatch(name):
            by_stem.setdefault(stem[1], []).append(name)
    questions = []
    for columns in by_stem.values():
        wording, items = _parted([_wording(search, name) for name in columns])
        if len(set(items)) == len(columns) > 1 and all(items) and _may_be_items(search, items):
            questions.append(_Question(wording, items, columns))
    return questions


def _parted(texts: list[str]) -> tuple[str, list[str]]:
    """Return the words that the columns share, and the item that follows them in each."""
    if all(bracketed := [_BRACKETED.fullmatch(text) for text in texts]):
        return texts[0].partition("[")[0], [match[2].strip() for match in bracketed if match]
    shared = commonprefix(texts)  # noqa: RUF071
    ends = ([match.end() for match in re.finditer(mark, shared)] for mark in _BEFORE_ITEM)
    end = next(filter(None, ends), [0])[-1]
    return shared[:end], [text[end:].strip() for text in texts]


def _marks(search: Search, columns: list[str]) -> Floats | None:
    """Return 1 for the best, -1 for the worst and 0 for the rest, with NaN where none is marked."""
    text = end_to_end(_answers(search, name) for name in columns)
    marks = {
        cell: EXTREMES.get(search.meant(cell) or "") or words.extreme(cell) or 0.0
        for cell in distinct_cells(text, 10)
    }
    if not any(marks.values()):
        return None
    known = among(text, (cell for cell in marks if marks[cell] or key(cell) == "0"))
    if (strange := ~known & text.is_not_null().to_numpy()).any():
        option = search.meanings(text[int(strange.argmax())], "best", "worst", "skip")
        problem = "{} is neither the best nor the worst"
        search.fail(strange, columns, problem, f"Say what it means, with {option}.")
    level = text.replace_strict(marks, default=0.0, return_dtype=pl.Float64).to_numpy()
    by_column = level.reshape(len(columns), -1)
    return np.where(by_column.any(axis=0), by_column, np.nan)


def _is_ranking(search: Search, columns: list[str]) -> bool:
    answers = {name: _answers(search, name) for name in columns}
    filled = [name for name in columns if answers[name].count()]
    if not filled or not all(could_be_ranks(search, name, len(columns)) for name in filled):
        return False
    ranks = np.stack([read_numbers(text).values for text in answers.values()])
    if share_of_rankings(ranks) < MOSTLY_RANKINGS:
        return False
    if np.nanmax(ranks) == 2 < len(columns) and not search.is_named("questions"):
        raise InputError(
            f"{search.place(columns, 4)}: the codes 1 and 2 don't show which is the best. Export "
            f"the choices' text, or say which, with "
            f"{search.meaning(('1', 'best'), ('2', 'worst'))} or "
            f"{search.meaning(('1', 'worst'), ('2', 'best'))}."
        )
    return True


# A column for each pair


def column_for_each_pair(search: Search) -> Layout | None:
    sure = search.table.captions or search.is_named("questions")
    n_rows = search.table.n_rows
    # In a few rows, any column has only two values.
    if search.choices.alike or not (sure or n_rows >= _FEWEST_ROWS):
        return None
    judges, picked = _respondents(search), _picked_items(search)
    # Two columns may be the two sides of one pair.
    if len(set().union(*picked.values())) < 3 or len(picked) < (2 if sure else 3):
        return None
    if not (pairs := _pairs(search, picked)):
        return None
    questions = [_Question(_without(search, n, pair), pair, [n]) for n, pair in pairs.items()]
    _refuse_two_wordings(search, questions)
    search.keep("questions", pairs)
    answers = [_answers(search, name) for name in pairs]
    if len(declined := search.stacked(pairs).filter(end_to_end(answers).is_null()).drop_nulls()):
        shown = listing(declined.unique().sort(), 3)
        search.left_out.append(f"{count(len(declined), 'cell')} with no answer ({shown})")
    outcomes = np.stack(list(map(_outcomes, answers, pairs.values())))
    row, question = np.nonzero(~np.isnan(outcomes.T))
    items: dict[str, str] = {}  # A question's column holds one item, and a new one the other.
    for name, (first_item, second_item) in pairs.items():
        items |= {name: first_item, f"{name} (2)": second_item}
    search.passed += items
    title, first = "A column for each pair, which names the winner", 2 * question * n_rows + row
    places, answer = fixed_places(search, items), outcomes[question, row]
    return Layout(title, places, False, first, first + n_rows, answer, judge=judges[row])


def _picked_items(search: Search) -> dict[str, list[str]]:
    """Return the columns that ask about pairs, each with the one or two items that it names."""
    named, picked, crowded = search.all_named.get("questions", []), {}, Counter[str]()
    for name in named or search.free:
        column = search.table.columns[name]
        if isinstance(column, np.ndarray) and len(np.unique(column[:100])) > _MOST_ANSWERS:
            continue
        cells = _answers(search, name).drop_nulls().unique().sort().head(_MOST_ANSWERS + 1)
        items = [cell for cell in cells if search.meant(cell) != "tie" and not words.is_even(cell)]
        if len(items) > 2:
            crowded.update(items)
        elif items and _may_be_items(search, items):
            picked[name] = items
    for name in named:
        if name not in picked:
            filled = _answers(search, name).is_not_null().to_numpy()
            problem = "{} is no id of an item, or the column names more than two"
            search.table.fail(filled, name, problem, "Leave it out.")
    if named:
        return picked
    picked = _without_codes(search, picked)
    return picked if search.ids is not None else _linked(search, picked, crowded)


def _without_codes(search: Search, picked: dict[str, list[str]]) -> dict[str, list[str]]:
    """Leave out the columns of numbers, unless those are known ids that vary between columns."""
    numbers = Counter(tuple(xs) for xs in picked.values() if not np.isnan(as_number(xs[0])))
    if search.ids is not None and 2 * max(numbers.values(), default=0) <= numbers.total():
        return picked
    return {name: items for name, items in picked.items() if tuple(items) not in numbers}


def _linked(
    search: Search, picked: dict[str, list[str]], crowded: Counter[str]
) -> dict[str, list[str]]:
    """Keep the columns that share items. "Do you agree?" has two answers of its own.

    `crowded` counts the mentions of each cell in columns that have more than two.
    """
    times = Counter(item for items in picked.values() for item in items)
    plain = [name for name, items in picked.items() if all(times[i] > crowded[i] for i in items)]
    components: list[set[str]] = []
    for name in plain:
        near = [component for component in components if component.intersection(picked[name])]
        components = [component for component in components if component not in near]
        components.append(set(picked[name]).union(*near))
    largest = max(components, key=len, default=set())
    if not largest or any(words.phrase(x) in words.YES_NO or _SCALE.search(x) for x in largest):
        return {}
    return {
        name: items
        for name, items in picked.items()
        if (name in plain and items[0] in largest)
        or (len(items) == 2 and all(_mention(search, name, item) for item in items))
    }


def _pairs(search: Search, picked: dict[str, list[str]]) -> dict[str, list[str]]:
    """Return each column's two items, in its wording's order. That names one that nobody picked."""
    known = set().union(*picked.values())
    if search.ids is not None and len(search.ids) < 10_000:
        known |= set(search.ids.text)
    pairs, lone = {}, []
    for name, items in picked.items():
        pair = items if len(items) == 2 else items + _loser(search, name, items[0], known)
        if len(pair) == 2:
            starts = [m.start() if (m := _mention(search, name, item)) else 0 for item in pair]
            pairs[name] = pair if starts[0] <= starts[1] else pair[::-1]
        else:
            lone.append(name)
    if lone:
        search.left_out.append(
            f"{count(len(lone), 'question')} with only one item named ({listing(lone, 4)})"
        )
        search.passed += lone
    return pairs


def _loser(search: Search, name: str, winner: str, known: Iterable[str]) -> list[str]:
    """Return the other items that a question names, and that are no part of a longer one."""
    rest = _without(search, name, [winner])
    named = [x for x in known if x != winner and x.casefold() in rest and _mention(search, name, x)]
    return [item for item in named if not any(item in longer for longer in set(named) - {item})]


def _mention(search: Search, name: str, item: str) -> re.Match[str] | None:
    """Find an item in a question's wording."""
    return re.search(_as_word(item), _wording(search, name).casefold())


def _without(search: Search, name: str, items: list[str]) -> str:
    """Return a question's wording, less these items."""
    text = _wording(search, name).casefold()
    for item in sorted(items, key=len, reverse=True):
        text = re.sub(_as_word(item), " ", text)
    return text


def _as_word(item: str) -> str:
    return rf"(?<![^\W_]){re.escape(item.casefold())}(?![^\W_])"


def _outcomes(text: pl.Series, pair: list[str]) -> Floats:
    picks = [text.is_null().to_numpy(), among(text, pair[:1]), among(text, pair[1:])]
    return np.select(picks, [np.nan, 1.0, 0.0], 0.5)


# What both layouts share


def _respondents(search: Search) -> NDArray[np.object_]:
    """Return each row's judge, and take the columns that the survey's tool adds."""
    table = search.table
    captioned = [name for name in search.free if table.captions.get(name) == "ResponseID"]
    judge = [*search.candidates("judge"), *search.called(["response"]), *captioned][:1]
    search.keep("judge", judge)
    search.passed += search.called(_BOOKKEEPING)
    search.passed += filter(_DISPLAY_ORDER.search, search.free)
    if judge:
        return table.text(judge[0]).to_numpy()
    return np.array([table.row_name(k) for k in range(table.n_rows)], dtype=object)


def _wording(search: Search, name: str) -> str:
    return search.table.captions.get(name, name)


def _answers(search: Search, name: str) -> pl.Series:
    """Return a question's cells, with null where there is no answer."""
    text = search.text(name)
    cells = distinct_cells(text, _FEW_CELLS)
    none = [x for x in cells if search.skips(x) or key(x) == _UNANSWERED or words.declines(x)]
    return text.replace(none, None) if none else text


def _may_be_items(search: Search, cells: list[str]) -> bool:
    return search.ids is None or bool(search.known_ids(cells))


def _refuse_two_wordings(search: Search, questions: list[_Question]) -> None:
    """Refuse a survey that asks two things about its items.

    It does if the same items recur under other words, or if two wordings each recur.
    """
    by_wording: dict[str, list[_Question]] = {}
    earliest: dict[frozenset[str], str] = {}
    differ = False
    for question in questions:
        wording = " ".join(re.findall(r"[^\W\d_]+", question.wording.casefold()))
        by_wording.setdefault(wording, []).append(question)
        differ |= earliest.setdefault(frozenset(question.items), wording) != wording
    differ |= sum(len(alike) > 1 for alike in by_wording.values()) > 1
    if differ and not search.is_named("questions"):
        sets = [[name for q in alike for name in q.columns] for alike in by_wording.values()]
        largest = sorted(sets, key=len, reverse=True)[:3]
        options = either(search.option(questions=columns) for columns in largest)
        raise InputError(
            f"{search.table.source} asks more than one question about its items. Name the columns "
            f"of the one that is meant, with {options}. If all mean the same, list all."
        )
