"""What the readers of a survey with a row for each respondent share.

A survey with a column for each item of a question: best and worst (MaxDiff), or a rank order.

A survey with a column for each pair, whose cells name the item that was picked.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.tables.notation import read_numbers
from pairlearn._layouts import names, words
from pairlearn._layouts.rank_breaking import Kind, break_groups, with_items
from pairlearn._layouts.ranks import could_be_ranks, read_ranks, share_of_rankings
from pairlearn._layouts.search import EXTREMES, Layout, Search, as_number, either, key
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.types import Floats

_FEW_CELLS = 20
_UNANSWERED = "-99"
"""What Qualtrics can write for a question that was seen, and left."""
_DISPLAY_ORDER = re.compile(r"(^|_)DO(_|-|$)")
_BOOKKEEPING = (
    *("start date", "end date", "status", "progress", "duration in seconds", "finished"),
    *("recorded date", "response", "distribution channel", "user language", "timestamp"),
    *("ip address", "location latitude", "location longitude", "external reference"),
    *("recipient last name", "recipient first name", "recipient email"),
)


def respondents(search: Search) -> NDArray[np.object_]:
    """Return each row's judge, and take the columns that the survey's tool adds."""
    table = search.table
    own = [name for name in search.free if names.standing(name, ("response",)) is not None]
    own += [name for name in search.free if table.captions.get(name) == "ResponseID"]
    search.keep("judge", search.candidates("judge")[:1] or own[:1])
    search.passed += [
        name for name in search.free if names.standing(name, _BOOKKEEPING) is not None
    ]
    search.passed += [name for name in search.free if _DISPLAY_ORDER.search(name)]
    if "judge" in search.taken:
        return table.text(search.taken["judge"][0]).to_numpy()
    return np.array([table.row_name(k) for k in range(table.n_rows)], dtype=object)


def wording(search: Search, name: str) -> str:
    return search.table.captions.get(name, name)


def answers(search: Search, name: str) -> pl.Series:
    """Return a question's cells, with null where there is no answer."""
    text = search.table.text(name)
    cells = text.drop_nulls().unique(maintain_order=True).head(_FEW_CELLS)
    none = [
        cell
        for cell in cells
        if search.skips(cell)
        or key(cell) == _UNANSWERED
        or words.phrase(cell[:100]) in words.NO_ANSWER
    ]
    return text.replace(none, None)


def say_unanswered(search: Search, columns: Iterable[str]) -> None:
    texts = [search.table.text(n).filter(answers(search, n).is_null()).rename("") for n in columns]
    if len(cells := pl.concat(texts).drop_nulls()):
        shown = listing(cells.unique().sort(), 3)
        search.left_out.append(f"{count(len(cells), 'cell')} with no answer ({shown})")


def refuse_two_questions(
    search: Search, asked: Sequence[tuple[str, frozenset[str], list[str]]]
) -> None:
    """`asked` has each question's wording less its items, those items, and its columns.

    Items are being judged on something else if they recur under other words, or if two wordings
    each recur.
    """
    by_wording: dict[str, list[list[str]]] = {}
    earliest: dict[frozenset[str], str] = {}
    differ = False
    for text, items, columns in asked:
        text = " ".join(re.findall(r"[^\W\d_]+", text.casefold()))
        by_wording.setdefault(text, []).append(columns)
        differ |= earliest.setdefault(items, text) != text
    differ |= sum(len(each) > 1 for each in by_wording.values()) > 1
    if differ and "questions" not in search.named:
        own = [[name for columns in each for name in columns] for each in by_wording.values()]
        options = (search.option(questions=each) for each in sorted(own, key=len, reverse=True)[:3])
        raise InputError(
            f"{search.table.source} asks more than one question about its items. Name the columns "
            f"of the one that is meant, with {either(options)}. If all mean the same, list all."
        )


Question = dict[str, str]
"""Its columns, and the item of each."""
_NUMBERED = re.compile(r"(.+)[_.#]\d+")
_BRACKETED = re.compile(r"(.*\S)\s*\[(.+)\]", re.DOTALL)
_BEFORE_ITEM = (r"\s[-\u2013\u2014]\s", "-", r"[:?]\s")
_TITLES = {
    "choices": "A column for each item of a question, which marks the best and the worst",
    "ranks": "A column for each item of a question, in which rank 1 wins",
}


def column_for_each_choice(search: Search) -> Layout | None:
    if search.choices.alike:
        return None
    judges, n_rows = respondents(search), search.table.n_rows
    found = _questions(search)
    marked = [(text, each, _marks(search, each)) for text, each in found]
    levels = [level for *_, level in marked if level is not None]
    kind: Kind = "choices" if levels else "ranks"
    if levels:
        found = [(text, each) for text, each, level in marked if level is not None]
    else:
        found = [(text, each) for text, each in found if _is_ranking(search, each)]
    if not found:
        return None
    refuse_two_questions(
        search, [(text, frozenset(each.values()), list(each)) for text, each in found]
    )
    items = {name: item for _, each in found for name, item in each.items()}
    question = np.repeat(np.arange(len(found)), [len(each) for _, each in found])
    group = (np.arange(n_rows) * len(found) + question[:, None]).ravel()
    search.keep("questions", items)
    if levels:
        level = np.concatenate(levels).ravel()
    else:
        search.keep("ranks", items)
        level = -read_ranks(search, list(items), group, gaps=True)
    layout = break_groups(search, _TITLES[kind], with_items(search, items), kind, group, level)
    return replace(layout, judge=judges[layout.first % n_rows])


def _questions(search: Search) -> list[tuple[str, Question]]:
    """Return each question's wording, and its columns, whose own wording ends in their item."""
    grouped: dict[str, list[str]] = {}
    for name in search.lists.get("questions") or search.free:
        numbered = name in search.table.captions and _NUMBERED.fullmatch(name)
        if stem := numbered or _BRACKETED.fullmatch(name):
            grouped.setdefault(stem[1], []).append(name)
    found = [_parted([wording(search, name) for name in each]) for each in grouped.values()]
    return [
        (text, dict(zip(columns, items, strict=True)))
        for columns, (text, items) in zip(grouped.values(), found, strict=True)
        if len(set(items)) == len(columns) > 1 and all(items) and _knows(search, items)
    ]


def _knows(search: Search, items: list[str]) -> bool:
    return search.ids is None or bool(search.ids.knows(pl.Series(items)).any())


def _parted(texts: list[str]) -> tuple[str, list[str]]:
    """Return the words that the columns share, and the item that follows them in each."""
    if all(bracketed := [_BRACKETED.fullmatch(text) for text in texts]):
        return texts[0].partition("[")[0], [each[2].strip() for each in bracketed if each]
    shared = "".join(
        each[0] for each in takewhile(lambda each: len(set(each)) == 1, zip(*texts, strict=False))
    )
    ends = ([found.end() for found in re.finditer(mark, shared)] for mark in _BEFORE_ITEM)
    end = next(filter(None, ends), [0])[-1]
    return shared[:end], [text[end:].strip() for text in texts]


def _marks(search: Search, question: Question) -> Floats | None:
    """Return 1 for the best, -1 for the worst and 0 for the rest, with NaN where none is marked."""
    texts = [answers(search, name) for name in question]
    cells = pl.concat([text.rename("") for text in texts]).drop_nulls().unique().head(10)
    meanings = {
        cell: EXTREMES.get(search.choices.means.get(key(cell), ""), words.extreme(cell))
        for cell in cells
    }
    if not any(meanings.values()):
        return None
    for name, text in zip(question, texts, strict=True):
        known = [cell for cell in meanings if meanings[cell] or key(cell) == "0"]
        if (strange := ~text.is_in(known).fill_null(True).to_numpy()).any():
            option = search.meanings(text[int(strange.argmax())], "best", "worst", "skip")
            search.table.fail(
                strange,
                name,
                "{} is neither the best nor the worst",
                f"Say what it means, with {option}.",
            )
    read = {cell: mark or 0.0 for cell, mark in meanings.items()}
    level = np.stack(
        [text.replace_strict(read, default=0.0, return_dtype=pl.Float64) for text in texts]
    )
    return np.where(level.any(axis=0), level, np.nan)


def _is_ranking(search: Search, question: Question) -> bool:
    filled = [name for name in question if answers(search, name).count()]
    if not filled or not all(could_be_ranks(search, name, len(question)) for name in filled):
        return False
    ranks = np.stack([read_numbers(answers(search, name)).values for name in question])
    if share_of_rankings(ranks) < 0.8:
        return False
    if np.nanmax(ranks) == 2 < len(question) and "questions" not in search.named:
        one, other = (
            search.meaning(("1", a), ("2", b)) for a, b in (("best", "worst"), ("worst", "best"))
        )
        raise InputError(
            f"{search.table.source}, column {listing(question, 4)}: the codes 1 and 2 don't show "
            f"which is the best. Export the choices' text, or say which, with {one} or {other}."
        )
    return True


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
