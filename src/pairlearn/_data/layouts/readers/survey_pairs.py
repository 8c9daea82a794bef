"""A survey with a column for each pair, whose cells name the item that was picked."""

import re
from collections import Counter

import numpy as np
import polars as pl

from pairlearn._data.layouts import words
from pairlearn._data.layouts.breaking import with_items
from pairlearn._data.layouts.search import Layout, Search, as_number, key
from pairlearn._data.layouts.survey_columns import (
    answers,
    refuse_two_questions,
    respondents,
    say_unanswered,
    wording,
)
from pairlearn._utils.errors import count, listing
from pairlearn._utils.types import Floats

_FEWEST_ITEMS, _FEWEST_ROWS, _MOST_ANSWERS = 3, 8, 5
_SCALE = re.compile(r"(?i)\b(agree|disagree|likely|unlikely|satisfied|often|never|somewhat)\b")


def column_for_each_pair(search: Search) -> Layout | None:
    # In a few rows, any column has only two values.
    sure = search.table.captions or "questions" in search.named
    if search.choices.alike or not (sure or search.table.n_rows >= _FEWEST_ROWS):
        return None
    judges, n_rows = respondents(search), search.table.n_rows
    picked = _picked_items(search)
    known = {item for items in picked.values() for item in items}
    # Two columns may be the two sides of one pair.
    if len(known) < _FEWEST_ITEMS or len(picked) < (2 if sure else 3):
        return None
    if search.ids is not None and len(search.ids) < 10_000:
        known |= set(search.ids.text)
    pairs = {name: _both(search, name, items, known) for name, items in picked.items()}
    if lone := [name for name in pairs if len(pairs[name]) < 2]:
        search.left_out.append(
            f"{count(len(lone), 'question')} with only one item named ({listing(lone, 4)})"
        )
        search.passed += lone
    if not (pairs := {name: items for name, items in pairs.items() if len(items) == 2}):
        return None
    refuse_two_questions(
        search,
        [(_without(wording(search, n), two), frozenset(two), [n]) for n, two in pairs.items()],
    )
    search.keep("questions", pairs)
    say_unanswered(search, pairs)
    outcomes = np.stack([_outcomes(answers(search, name), two) for name, two in pairs.items()])
    row, question = np.nonzero(~np.isnan(outcomes.T))
    # One column's place holds the first item, and a new one the second.
    own = {
        f"{name} ({k + 1})" if k else name: two[k] for name, two in pairs.items() for k in (0, 1)
    }
    search.passed += own
    first = 2 * question * n_rows + row
    return Layout(
        "A column for each pair, which names the winner",
        with_items(search, own),
        False,
        first,
        first + n_rows,
        outcomes[question, row],
        judge=judges[row],
    )


def _picked_items(search: Search) -> dict[str, list[str]]:
    """Return the columns that ask about pairs, each with the one or two items that it names."""
    found, crowded = {}, Counter[str]()
    for name in search.lists.get("questions") or search.free:
        column = search.table.columns[name]
        if isinstance(column, np.ndarray) and len(np.unique(column[:100])) > _MOST_ANSWERS:
            continue
        cells = answers(search, name).drop_nulls().unique().sort()
        items = [cell for cell in cells.head(_MOST_ANSWERS + 1) if not _is_tie(search, cell)]
        if len(items) > 2:
            crowded.update(items)
        elif items and (search.ids is None or search.ids.knows(pl.Series(items)).any()):
            found[name] = items
    if "questions" in search.named:
        for name in set(search.lists["questions"]) - set(found):
            problem = "{} is no id of an item, or the column names more than two"
            search.table.fail(
                answers(search, name).is_not_null().to_numpy(), name, problem, "Leave it out."
            )
        return found
    numbers = [items for items in found.values() if not np.isnan(as_number(items[0]))]
    if numbers and (
        search.ids is None or 2 * Counter(map(tuple, numbers)).most_common(1)[0][1] > len(numbers)
    ):
        found = {name: items for name, items in found.items() if items not in numbers}  # Codes
    if search.ids is not None:
        return found
    times = Counter(item for items in found.values() for item in items)
    linked = _largest_web(
        {name: items for name, items in found.items() if all(times[i] > crowded[i] for i in items)}
    )
    return {
        name: items
        for name, items in found.items()
        if name in linked
        or (len(items) == 2 and all(_place(search, name, i) is not None for i in items) and linked)
    }


def _is_tie(search: Search, cell: str) -> bool:
    return search.choices.means.get(key(cell)) == "tie" or words.is_even(cell)


def _largest_web(found: dict[str, list[str]]) -> set[str]:
    """Pairs share their items. A question such as "Do you agree?" has two answers of its own."""
    webs: list[set[str]] = []
    for items in found.values():
        near = [web for web in webs if web.intersection(items)]
        webs = [web for web in webs if web not in near] + [set(items).union(*near)]
    largest = max(webs, key=len, default=set())
    scale = any(words.phrase(item) in words.YES_NO or _SCALE.search(item) for item in largest)
    return {name for name, items in found.items() if items[0] in largest and not scale}


def _place(search: Search, name: str, item: str) -> int | None:
    """Return where the question's wording names the item, if it does."""
    text = wording(search, name).casefold()
    found = item.casefold() in text and re.search(
        rf"(?<![^\W_]){re.escape(item.casefold())}(?![^\W_])", text
    )
    return found.start() if found else None


def _both(search: Search, name: str, items: list[str], known: set[str]) -> list[str]:
    """Put the items in the question's order. It also names the loser, where all picked the same."""
    if len(items) == 1:
        rest = _without(wording(search, name), items)
        named = [
            item
            for item in known - {*items}
            if item.casefold() in rest and _place(search, name, item) is not None
        ]
        whole = [
            item for item in named if not any(item in other for other in named if other != item)
        ]
        items = items + whole * (len(whole) == 1)
    return sorted(items, key=lambda item: _place(search, name, item) or 0)


def _without(text: str, items: list[str]) -> str:
    text = text.casefold()
    for item in sorted(items, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(item.casefold())}(?![^\W_])", " ", text)
    return text


def _outcomes(text: pl.Series, items: list[str]) -> Floats:
    read = text.replace_strict(items, [1.0, 0.0], default=0.5, return_dtype=pl.Float64)
    return np.where(text.is_null(), np.nan, read)
