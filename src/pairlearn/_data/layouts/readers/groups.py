"""Layouts with a row for each item of a group: a pair, a choice task or a ranked list."""

from dataclasses import replace

import numpy as np
import polars as pl

from pairlearn._data.layouts import names, sides, words
from pairlearn._data.layouts.answer_cells import AnswerCells
from pairlearn._data.layouts.breaking import Kind, break_groups
from pairlearn._data.layouts.inline import first_equal
from pairlearn._data.layouts.meanings import read_answers
from pairlearn._data.layouts.search import OUTCOMES, Layout, Place, Search, as_number, key
from pairlearn._data.tables.ids import loosely
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.types import Floats, Ints

_FEW_MARKS = 200


def row_for_each_item(search: Search) -> Layout | None:
    table = search.table
    search.take("judge")
    ranks = search.candidates("rank")
    search.keep("group", [name for name in search.candidates("group") if name not in ranks])
    keys = [name for role in ("group", "judge") for name in search.taken.get(role, [])]
    if not keys:
        return None
    group = first_equal(map(table.text, keys))
    item = _item_column(search, group)
    if np.bincount(group).max() < 2 or not (item or search.ids is None):
        return None
    twins = [] if item else sides.feature_twins(search, names.SIDES)
    if (layout := _answers(search, group, item, bool(twins))) is None:
        return None
    for name in search.taken.get("group", [])[:1]:
        table.filled_text(name)
    search.take("weight", lambda name: _same_within(search, name, group))
    for name in search.taken.get("weight", []):
        if not _same_within(search, name, group):
            differs = (table.text(name) != table.text(name)[group]).fill_null(True).to_numpy()
            table.fail(differs, name, "{} differs from its group's weight", "Give a group one.")
    features = {name: name for name in search.free} if search.ids is None else {}
    if not item:  # What the items of a group share describes the judge or the task.
        features = {name: name for name in features if not _same_within(search, name, group)}
    search.keep("features", features)
    return replace(layout, places=[Place(item, features)]) if item or features else None


def _item_column(search: Search, group: Ints) -> str | None:
    """Take the column of ids, but not one that only numbers the places of each group."""
    largest = np.bincount(group).max()

    def varied(name: str) -> bool:
        return search.table.text(name).n_unique() > largest

    found = search.candidates("item")
    found += [name for name in search.free if names.names_items(name) == 1 and name not in found]
    if "item" not in search.named:
        found = [name for name in found if not _same_within(search, name, group)]
        if search.ids is None:
            # Beside features, a column that numbers the places is a feature too.
            found = [name for name in found if varied(name) or len(search.free) <= 3]
        else:
            found.sort(key=lambda name: (not search.holds_ids(name), not varied(name)))
            found = found or [n for n in search.free if search.holds_ids(n) and varied(n)]
    search.keep("item", found[:1])
    return found[0] if found else None


def _answers(search: Search, group: Ints, item: str | None, doubtful: bool) -> Layout | None:
    """With `doubtful`, the rows may instead be whole pairs, so only a clear choice is taken."""
    roles = ("best", "chosen", "rank", "pile", "same", "score")
    for role in [role for role in roles if role in search.named] or roles:
        if search.choices.alike not in (None, role in ("pile", "same")) and role != "chosen":
            continue
        for name in search.candidates(role):
            if role in ("chosen", "same") and _same_within(search, name, group):
                if item and (own := _own_id(search, name, item, group)) is not None:
                    search.keep(role, [name])
                    return _broken(search, "choices", group, own)
                if np.bincount(group).max() == 2 and AnswerCells(search, [name]).are_answers(True):
                    return _alike(search, role, name, group)
            elif role != "same" and (read := _levels(search, role, name)) is not None:
                kind, level = read
                if doubtful and role not in search.named and _at_the_top(group, level) != 1:
                    continue
                search.keep(role, [name])
                if kind != "piles" and role != "score":
                    _refuse_merged_groups(search, name, group, level)
                return _broken(search, kind, group, level)
    return None


def _levels(search: Search, role: str, name: str) -> tuple[Kind, Floats] | None:
    table = search.table
    if role == "pile":
        return "piles", table.filled_text(name).rank("dense").to_numpy().astype(float)
    if role in ("rank", "score"):
        skip = search.choices.means.get("") == "skip"
        values = table.numbers(name) if skip else table.filled_numbers(name)
        return "ranks", -values if role == "rank" else values
    if search.choices.alike or (marks := _marks(search, name, role in search.named)) is None:
        return None
    if role == "best" and (worst := search.take("worst")):
        worst_marks = _marks(search, worst, True)
        assert worst_marks is not None
        if (both := (marks > 0) & (worst_marks != 0)).any():
            table.fail(both, worst, "the item is both the best and the worst", "Correct one.")
        marks = marks - np.abs(worst_marks)
    return "choices", marks


def _marks(search: Search, name: str, sure: bool) -> Floats | None:
    """Read 1 for the chosen item, 0 for another and -1 for the worst, or None if it is no such."""
    text, means = search.table.text(name).fill_null(""), search.choices.means

    def mark(cell: str) -> float:
        if (word := means.get(key(cell))) is not None:
            return np.inf if word == "skip" else OUTCOMES.get(word, as_number(word))
        value = as_number(cell)
        return value if abs(value) <= 1 else words.CHOSEN.get(words.phrase(cell), np.nan)

    found = {cell: mark(cell) for cell in text.unique(maintain_order=True).head(_FEW_MARKS)}
    if "" not in means and 0 not in found.values():
        found[""] = 0.0  # Only the chosen items are marked.
    marks = text.replace_strict(found, default=np.nan, return_dtype=pl.Float64).to_numpy()
    unknown = np.isnan(marks)
    if unknown.mean() > 0.25 and not sure:
        return None
    if unknown.any():
        cell = text[int(unknown.argmax())]
        option = search.meaning((cell, "yes" if cell else "skip"))
        remedy = (
            f"Write 1 if the item was chosen and 0 if not; or say what it means, as in {option}."
        )
        search.table.fail(
            unknown, name, "{} is no answer" if cell else "the value is missing", remedy
        )
    return np.where(np.isinf(marks), np.nan, marks)


def _alike(search: Search, role: str, name: str, group: Ints) -> Layout | None:
    """Read pairs whose two rows both carry the answer."""
    search.keep(role, [name])
    alike, outcomes = read_answers(
        AnswerCells(search, [name]), "same" if role == "same" else "answer"
    )
    if not alike:
        return None
    layout = _broken(search, "piles", group, 0 * outcomes)
    return replace(layout, title="Two rows for each answer", answer=outcomes[layout.first])


def _broken(search: Search, kind: Kind, group: Ints, level: Floats) -> Layout:
    title = {
        "ranks": "A row for each item of a list, in which "
        + ("rank 1" if "rank" in search.taken else "the highest score")
        + " wins",
        "choices": "A row for each item of a choice, in which the chosen one wins",
        "piles": "A row for each item of a sorting, in which those in one pile are alike",
    }
    layout = break_groups(search, title[kind], [], kind, group, level)
    if kind != "choices" or np.bincount(group).max() > 2:
        return layout
    # Between two, 0.7 and 0.3 are shares of the votes.
    first, second = level[layout.first], level[layout.second]
    outcomes = (first + second == 1) & (first * second > 0)
    return replace(layout, answer=np.where(outcomes, first, layout.answer))


def _own_id(search: Search, name: str, item: str, group: Ints) -> Floats | None:
    """If the column repeats the id of one of its group's items, return 1 for that item."""
    cells = loosely(search.table.text(name))
    own = cells.eq_missing(loosely(search.table.text(item))).to_numpy()
    tied = cells.str.to_lowercase().is_in(list(words.EVEN)).fill_null(False).to_numpy()
    strange = ~np.isin(group, group[own]) & ~tied
    if strange.mean() > 0.1 or cells.filter(~tied).is_in(["0", "1", "2"]).all():
        return None
    if strange.any():
        search.table.fail(strange, name, "{} is none of its group's items", "Correct it.")
    return own.astype(float)


def _at_the_top(group: Ints, level: Floats) -> float:
    """Return how many items share the top level of a typical group."""
    top = np.full(len(group), -np.inf)
    np.fmax.at(top, group, level)
    return float(np.median(np.bincount(group, level == top[group])[np.unique(group)]))


def _refuse_merged_groups(search: Search, name: str, group: Ints, level: Floats) -> None:
    """Tasks that each judge numbers from 1 look like a few large groups with many winners."""
    if "group" in search.named or np.bincount(group).max() <= 2 or _at_the_top(group, level) < 2:
        return
    keys = [name for role in ("group", "judge") for name in search.taken.get(role, [])]
    raise InputError(
        f"{search.table.source}, column {listing([name])}: most groups, as {listing(keys)} makes "
        "them, have several winners. If another column tells the judges or the groups apart, name "
        f"it, as in {search.option(judge='NAME')}. If the groups are right, confirm that with "
        f"{search.option(group=keys[0])}."
    )


def _same_within(search: Search, name: str, group: Ints) -> bool:
    text = search.table.text(name)
    return bool(text.eq_missing(text[group]).all())
