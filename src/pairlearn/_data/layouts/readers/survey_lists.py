"""A survey with a column for each item of a question: best and worst (MaxDiff), or a rank order."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np
import polars as pl

from pairlearn._data.layouts import words
from pairlearn._data.layouts.breaking import Kind, break_groups, with_items
from pairlearn._data.layouts.ranks import could_be_ranks, read_ranks, share_of_rankings
from pairlearn._data.layouts.search import EXTREMES, Layout, Search, key
from pairlearn._data.layouts.survey_columns import (
    answers,
    refuse_two_questions,
    respondents,
    wording,
)
from pairlearn._data.tables.parsing.notation import read_numbers
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.types import Floats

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
