"""Layouts with a row for each item of a group: a pair, a choice task or a ranked list."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from pairlearn._data.tables.ids import loosely
from pairlearn._layouts import names, sides, words
from pairlearn._layouts.choice_columns import has_best_and_worst, leaders, read_marks
from pairlearn._layouts.inline import first_equal
from pairlearn._layouts.meanings import AnswerCells, read_answers
from pairlearn._layouts.rank_breaking import Kind, break_groups
from pairlearn._layouts.ranks import read_ranks, read_scores
from pairlearn._layouts.search import Layout, Place, Search
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.types import Floats, Ints

_MOST_TRIED = 200
_MARKS = ("best", "chosen", "rank", "pile", "same", "score")
"""The roles of the columns that hold the answers, from the surest down."""
_POSITIONS = [("position",), ("pos",), ("finish",)], [("result",)]
_BEST_WORST = ("value", "code", "bw", "bws", "maxdiff", "max diff", "mark")


def row_for_each_item(search: Search) -> Layout | None:
    table = search.table
    search.take("judge")
    ranks = search.candidates("rank")
    found = [name for name in search.candidates("group") if name not in ranks]
    search.keep("group", found or ([] if "judge" in search.taken else _called(search, names.RACES)))
    if not (keys := _keys(search)):
        return None
    group = first_equal(map(table.text, keys))
    item = _item_column(search, group)
    if np.bincount(group).max() < 2 or not (item or search.ids is None):
        return None
    if item and "group" not in search.named:
        group = _parted(search, group, item)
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


def _keys(search: Search) -> list[str]:
    return [name for role in ("group", "judge") for name in search.taken.get(role, [])]


def _called(search: Search, usual: Sequence[str]) -> list[str]:
    return [name for name in search.free if names.standing(name, usual) is not None]


def _parted(search: Search, group: Ints, item: str) -> Ints:
    """Part the groups by a column such as block or season, if they hold several lists each.

    They do if items recur in them, or if most have several winners.
    """
    marks = [name for role in ("best", "chosen", "rank") for name in _marking(search, role)]
    ones = leaders(search.table.text(marks[0])) if marks else np.zeros(len(group), bool)

    def merged(group: Ints) -> bool:
        once = first_equal([pl.Series(group), search.table.text(item)]) == np.arange(len(group))
        return bool(not once.all() or np.median(np.bincount(group, ones)[np.unique(group)]) > 1)

    for name in [*search.kept_apart, *_called(search, names.GROUPINGS)] if merged(group) else ():
        finer = first_equal([pl.Series(group), search.table.text(name)])
        if (finer != group).any() and np.median(np.bincount(finer)[finer]) > 1:
            search.keep("group", [*search.taken.get("group", []), name])
            if not merged(group := finer):
                break
    return group


def _marking(search: Search, role: str) -> list[str]:
    """Return the columns that may play a role, with those whose name alone would not show it."""
    found = search.candidates(role)
    if role == "rank" and role not in search.named and _is_race(search):
        # Beside the position, a rank may be that of the fastest lap.
        before, after = ([n for n in search.free if names.tokens(n) in each] for each in _POSITIONS)
        return before + found + after
    if found or role != "chosen":
        return found
    return [name for name in _called(search, _BEST_WORST) if has_best_and_worst(search, name)]


def _is_race(search: Search) -> bool:
    """Elsewhere, a position is where an item stood on the screen."""
    usual = names.RACES + names.RACERS
    scored = _called(search, [name for name in names.ROLES["score"] if name != "points"])
    return not scored and any(names.standing(n, usual) is not None for n in search.table.columns)


def _item_column(search: Search, group: Ints) -> str | None:
    """Take the column of ids, but not one that only numbers the places of each group."""
    finer = map(search.table.text, _called(search, names.GROUPINGS))
    sizes = np.bincount(first_equal([pl.Series(group), *finer]))
    largest = (sizes if np.median(sizes[sizes > 0]) > 1 else np.bincount(group)).max()
    racers = _called(search, names.RACERS)

    def varied(name: str) -> bool:
        return search.table.text(name).n_unique() > largest

    found = search.candidates("item")
    found = found if "item" in search.named else racers + found
    found += [name for name in search.free if names.names_items(name) == 1 and name not in found]
    if "item" not in search.named:
        found = [name for name in found if not _same_within(search, name, group)]
        found = [name for name in found if not _in_runs(search, name, group)] or found
        if search.ids is None:
            # Beside features, a column that numbers the places is a feature too.
            bare = len(search.free) + len(set(search.named) & set(_MARKS)) <= 3
            found = [name for name in found if varied(name) or name in racers or bare]
        else:
            found.sort(key=lambda name: (not search.holds_ids(name), not varied(name)))
            found = found or [n for n in search.free if search.holds_ids(n) and varied(n)]
    search.keep("item", found[:1])
    return found[0] if found else None


def _in_runs(search: Search, name: str, group: Ints) -> bool:
    """An id that goes on down the rows of a group is the respondent's."""
    text, inside = search.table.text(name), group[1:] == group[:-1]
    return bool(2 * (text[1:].eq_missing(text[:-1]).to_numpy() & inside).sum() > inside.sum())


def _answers(search: Search, group: Ints, item: str | None, doubtful: bool) -> Layout | None:
    """With `doubtful`, the rows may instead be whole pairs, so only a clear choice is taken."""
    for role in [role for role in _MARKS if role in search.named] or _MARKS:
        if search.choices.alike not in (None, role in ("pile", "same")) and role != "chosen":
            continue
        for name in _marking(search, role):
            if (
                role == "best"
                and item
                and (ends := _named_ends(search, name, item, group)) is not None
            ):
                return _broken(search, "choices", group, ends)
            if role in ("chosen", "same") and _same_within(search, name, group):
                if item and (own := _own_id(search, name, item, group)) is not None:
                    search.keep(role, [name])
                    return _broken(search, "choices", group, own)
                if np.bincount(group).max() == 2 and AnswerCells(search, [name]).are_answers(True):
                    return _alike(search, role, name, group)
            elif role != "same" and (read := _levels(search, role, name, group)) is not None:
                kind, level = read
                if doubtful and role not in search.named and _at_the_top(group, level) != 1:
                    continue
                search.keep(role, [name])
                if kind != "piles":
                    _refuse_merged_groups(search, name, group, None if role == "score" else level)
                return _broken(search, kind, group, level)
    return None


def _levels(search: Search, role: str, name: str, group: Ints) -> tuple[Kind, Floats] | None:
    table = search.table
    if role == "pile":
        return "piles", table.filled_text(name).rank("dense").to_numpy().astype(float)
    if role == "rank":
        return "ranks", -read_ranks(search, [name], group, gaps=False, race=_is_race(search))
    if role == "score":
        return "ranks", read_scores(search, [name])
    if search.choices.alike or (marks := read_marks(search, name, role in search.named)) is None:
        return None
    if role == "best" and (worst := search.take("worst")):
        worst_marks = read_marks(search, worst, True)
        assert worst_marks is not None
        if (both := (marks > 0) & (worst_marks != 0)).any():
            table.fail(both, worst, "the item is both the best and the worst", "Correct one.")
        marks = marks - np.abs(worst_marks)
    return "choices", marks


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


def _named_ends(search: Search, best: str, item: str, group: Ints) -> Floats | None:
    """Read columns that repeat, down each group, the ids of its best and its worst."""
    if (
        not _same_within(search, best, group)
        or (level := _own_id(search, best, item, group)) is None
    ):
        return None
    search.keep("best", [best])
    for name in search.candidates("worst")[:1]:
        if (lowest := _own_id(search, name, item, group)) is not None:
            search.keep("worst", [name])
            level -= lowest
    return level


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


def _refuse_merged_groups(search: Search, name: str, group: Ints, level: Floats | None) -> None:
    """Tasks that each judge numbers from 1 look like a few large groups with many winners.

    There is no `level` for scores, which may well tie. Only items that recur show it then.
    """

    def items_recur(group: Ints) -> bool:
        items = map(search.table.text, search.taken.get("item", []))
        again = first_equal([pl.Series(group), *items]) != np.arange(len(group))
        return "item" in search.taken and bool(again.mean() > 0.05)

    def several_win(group: Ints) -> bool:
        return level is not None and _at_the_top(group, level) >= 2

    if "group" in search.named or np.bincount(group).max() <= 2:
        return
    if not ((recur := items_recur(group)) or several_win(group)):
        return
    keys, groups = _keys(search), search.taken.get("group", [])
    option = search.option(judge="NAME")
    for other in search.free[:_MOST_TRIED]:
        finer = first_equal([pl.Series(group), search.table.text(other)])
        if np.bincount(finer)[finer].min() > 1 and not (several_win(finer) or items_recur(finer)):
            option = search.option(group=[*groups, other] if groups else other)
            break
    sign = "most have several winners" if several_win(group) else "many hold an item twice"
    confirm = search.option(group=groups if groups[1:] else keys[0])
    raise InputError(
        f"{search.table.source}, column {listing([name])}: of the groups that {listing(keys)} "
        f"makes, {sign}. If another column tells the judges or the groups apart, name it, as in "
        f"{option}." + f" If the groups are right, confirm that with {confirm}." * (not recur)
    )


def _same_within(search: Search, name: str, group: Ints) -> bool:
    text = search.table.text(name)
    return bool(text.eq_missing(text[group]).all())
