"""The layout with a row for each item of a list: a pair, a choice task, a ranking or a sorting.

To the user, the column that tells the lists apart has the role `group`. Here `list_id` gives each
row the first row of its list.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from pairlearn._data.tables.ids import loosely
from pairlearn._layouts import names, sides, words
from pairlearn._layouts.inline import first_equal
from pairlearn._layouts.meanings import AnswerCells, read_answers
from pairlearn._layouts.rank_breaking import Kind, break_lists, read_ranks, read_scores
from pairlearn._layouts.search import (
    EXTREMES,
    OUTCOMES,
    Layout,
    Place,
    Search,
    among,
    as_number,
    distinct_cells,
)
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.errors import InputError, listing

_ANSWERS = ("best", "chosen", "rank", "pile", "same", "score")
"""The roles of the columns that hold the answers, from the surest down."""
_POSITIONS = (("position",), ("pos",), ("finish",))
_BEST_WORST = ("value", "code", "bw", "bws", "maxdiff", "max diff", "mark")
_MOST_TRIED = 200
"""Of a table's columns, or of a column's distinct cells."""


def row_for_each_item(search: Search) -> Layout | None:
    search.take("judge")
    ranks = search.candidates("rank")
    search.keep("group", (name for name in search.candidates("group") if name not in ranks))
    if not search.taken:
        search.keep("group", search.called(names.RACES))
    if not search.taken:
        return None
    list_id = first_equal(map(search.text, search.taken_as("group", "judge")))
    item = _item_column(search, list_id)
    if np.bincount(list_id).max() < 2 or not (item or search.ids is None):
        return None
    if item and not search.is_named("group"):
        list_id = _parted(search, list_id, item)
    if (layout := _answers(search, list_id, item)) is None:
        return None
    for name in search.taken_as("group")[:1]:
        search.table.filled_text(name)
    _take_weight(search, list_id)
    features = search.free if search.ids is None else []
    if not item:  # What the items of a list share describes the judge or the task.
        features = [name for name in features if not same_within(search.text(name), list_id)]
    search.keep("features", features)
    place = Place(item, {name: name for name in features})
    return replace(layout, places=[place]) if item or features else None


def split_by(list_id: Ints, *columns: pl.Series) -> Ints:
    """Return the finer lists whose rows are also equal in these columns."""
    return first_equal([pl.Series(list_id), *columns])


def recurs_within(text: pl.Series, list_id: Ints) -> Bools:
    """Find the rows whose cell an earlier row of their list has too."""
    return split_by(list_id, text) != np.arange(len(list_id))


def same_within(text: pl.Series, list_id: Ints) -> bool:
    return text.eq_missing(text[list_id]).all()


def leaders(text: pl.Series) -> Bools:
    """Find the cells that mark an item as chosen, or rank it first."""
    cells = distinct_cells(text, _MOST_TRIED)
    return among(text, (cell for cell in cells if 1 in (as_number(cell), words.choice(cell))))


def _item_column(search: Search, list_id: Ints) -> str | None:
    """Take the column of ids, but not one that only numbers the places of each list."""
    if search.is_named("item"):
        return search.take("item")
    sizes = np.bincount(split_by(list_id, *map(search.text, search.called(names.GROUPINGS))))
    largest = (sizes if np.median(sizes[sizes > 0]) > 1 else np.bincount(list_id)).max()

    def varied(name: str) -> bool:
        return search.text(name).n_unique() > largest

    racers = search.called(names.RACERS)
    usual = racers + search.candidates("item")
    usual += [name for name in search.free if names.names_items(name) == 1 and name not in usual]
    differing = [name for name in usual if not same_within(search.text(name), list_id)]
    columns = [name for name in differing if not _in_runs(search.text(name), list_id)] or differing
    if search.ids is not None:
        columns.sort(key=lambda name: (not search.holds_ids(name), not varied(name)))
        columns = columns or [n for n in search.free if search.holds_ids(n) and varied(n)]
    elif len(search.free) + len(set(search.named) & set(_ANSWERS)) > 3:
        # Beside features, a column that numbers the places is a feature too.
        columns = [name for name in columns if varied(name) or name in racers]
    search.keep("item", columns[:1])
    return columns[0] if columns else None


def _in_runs(text: pl.Series, list_id: Ints) -> bool:
    """Return whether an id goes on down the rows of a list, as the respondent's does."""
    inside = list_id[1:] == list_id[:-1]
    return bool(2 * (text[1:].eq_missing(text[:-1]).to_numpy() & inside).sum() > inside.sum())


def _parted(search: Search, list_id: Ints, item: str) -> Ints:
    """Part merged lists by a column such as block or season.

    They are merged if items recur in them, or if most have several winners.
    """
    marks = [name for role in ("best", "chosen", "rank") for name in _columns_for(search, role)]
    won = leaders(search.text(marks[0])) if marks else np.zeros(len(list_id), bool)

    def are_merged(list_id: Ints) -> bool:
        n_winners = np.bincount(list_id, won)[np.unique(list_id)]
        return bool(recurs_within(search.text(item), list_id).any() or np.median(n_winners) > 1)

    for name in [*search.kept_apart, *search.called(names.GROUPINGS)]:
        if not are_merged(list_id):
            break
        finer = split_by(list_id, search.text(name))
        if (finer != list_id).any() and np.median(np.bincount(finer)[finer]) > 1:
            search.keep("group", [*search.taken_as("group"), name])
            list_id = finer
    return list_id


def _columns_for(search: Search, role: str) -> list[str]:
    """Return the columns that may play a role, with those whose name alone would not show it."""
    columns = search.candidates(role)
    if role == "rank" and not search.is_named(role) and _is_race(search):
        # Beside the position, a rank may be that of the fastest lap.
        positions = [name for name in search.free if names.tokens(name) in _POSITIONS]
        return positions + columns + [n for n in search.free if names.tokens(n) == ("result",)]
    if role == "chosen" and not columns:
        return [n for n in search.called(_BEST_WORST) if _has_best_and_worst(search.text(n))]
    return columns


def _is_race(search: Search) -> bool:
    """Return whether a position is a result. Elsewhere it is where an item stood on the screen."""
    scored = search.called([name for name in names.ROLES["score"] if name != "points"])
    usual = names.RACES + names.RACERS
    return not scored and any(names.is_one_of(name, usual) for name in search.table.columns)


def _has_best_and_worst(text: pl.Series) -> bool:
    cells = distinct_cells(text, _MOST_TRIED)
    marks = {words.extreme(cell) or np.nan_to_num(as_number(cell)) for cell in cells}
    return {-1, 1} <= marks <= {-1, 0, 1}


def _answers(search: Search, list_id: Ints, item: str | None) -> Layout | None:
    """Read the first column that fits a role of answers."""
    # With twins of features, the rows may instead be whole pairs, so only a clear choice is taken.
    doubtful = not item and sides.feature_twins(search, names.SIDES)
    for role in list(filter(search.is_named, _ANSWERS)) or _ANSWERS:
        if search.choices.alike not in (None, role in ("pile", "same")) and role != "chosen":
            continue
        for name in _columns_for(search, role):
            repeated = role in ("best", "chosen", "same") and same_within(
                search.text(name), list_id
            )
            if repeated and item and (layout := _by_repeated_id(search, role, name, item, list_id)):
                return layout
            if repeated and role != "best":
                of_pairs = np.bincount(list_id).max() == 2
                if of_pairs and AnswerCells(search, [name]).are_answers(True):
                    return _repeated_likeness(search, role, name, list_id)
            elif role != "same" and (read := _levels(search, role, name, list_id)):
                kind, level = read
                if doubtful and not search.is_named(role) and _n_at_the_top(list_id, level) != 1:
                    continue
                search.keep(role, [name])
                if kind != "piles":
                    _refuse_merged_lists(search, name, list_id, None if role == "score" else level)
                return _broken(search, kind, list_id, level)
    return None


def _by_repeated_id(
    search: Search, role: str, name: str, item: str, list_id: Ints
) -> Layout | None:
    """Read columns that repeat, down each list, the ids of its best and its worst."""
    if (level := _is_named_item(search, name, item, list_id)) is None:
        return None
    search.keep(role, [name])
    if role == "best" and (worst := search.candidates("worst")):
        lowest = _is_named_item(search, worst[0], item, list_id)
        if lowest is not None:
            search.keep("worst", worst[:1])
            level -= lowest
    return _broken(search, "choices", list_id, level)


def _is_named_item(search: Search, name: str, item: str, list_id: Ints) -> Floats | None:
    """If the column repeats the id of one of its list's items, return 1 for that item."""
    cells = loosely(search.text(name))
    named = cells.eq_missing(loosely(search.text(item))).to_numpy()
    tied = among(cells.str.to_lowercase(), words.EVEN)
    strange = ~np.isin(list_id, list_id[named]) & ~tied
    if strange.mean() > 0.1 or cells.filter(~tied).is_in(["0", "1", "2"]).all():
        return None
    if strange.any():
        search.table.fail(strange, name, "{} is none of its group's items", "Correct it.")
    return named.astype(float)


def _repeated_likeness(search: Search, role: str, name: str, list_id: Ints) -> Layout | None:
    """Read pairs whose two rows both say whether they are alike."""
    search.keep(role, [name])
    cells = AnswerCells(search, [name])
    alike, outcomes = read_answers(cells, "same" if role == "same" else "answer")
    if not alike:
        return None
    layout = _broken(search, "piles", list_id, 0 * outcomes)
    return replace(layout, title="Two rows for each answer", answer=outcomes[layout.first])


def _levels(search: Search, role: str, name: str, list_id: Ints) -> tuple[Kind, Floats] | None:
    if role == "pile":
        return "piles", search.table.filled_text(name).rank("dense").to_numpy().astype(float)
    if role == "rank":
        return "ranks", -read_ranks(search, [name], list_id, gaps=False, race=_is_race(search))
    if role == "score":
        return "ranks", read_scores(search, [name])
    if search.choices.alike:
        return None
    if np.isnan(marks := _marks(search, name)).mean() > 0.25 and not search.is_named(role):
        return None
    level = _checked(search, name, marks)
    if role == "best" and (worst := search.take("worst")):
        lowest = _checked(search, worst, _marks(search, worst))
        if (both := (level > 0) & (lowest != 0)).any():
            search.table.fail(
                both, worst, "the item is both the best and the worst", "Correct one."
            )
        level -= np.abs(lowest)
    return "choices", level


def _marks(search: Search, name: str) -> Floats:
    """Read 1 for a chosen item, 0 for another, -1 for the worst, ∞ to skip, and NaN if unknown."""

    def mark(cell: str) -> float:
        if (word := search.meant(cell)) is not None:
            return (OUTCOMES | EXTREMES | {"skip": np.inf}).get(word, as_number(word))
        if abs(value := as_number(cell)) <= 1:
            return value
        return np.nan if (said := words.choice(cell)) is None else said

    text = search.text(name).fill_null("")
    marks = {cell: mark(cell) for cell in distinct_cells(text, _MOST_TRIED)}
    if search.meant("") is None and 0 not in marks.values():
        marks[""] = 0.0  # Only the chosen items are marked.
    return text.replace_strict(marks, default=np.nan, return_dtype=pl.Float64).to_numpy()


def _checked(search: Search, name: str, marks: Floats) -> Floats:
    """Refuse an unknown mark, and return NaN for one that is to be skipped."""
    if (unknown := np.isnan(marks)).any():
        if cell := search.text(name)[int(unknown.argmax())]:
            problem, option = "{} is no answer", search.meanings(cell, "yes", "no", "worst", "skip")
        else:
            problem, option = "the value is missing", search.meanings("", "skip")
        remedy = "Write 1 if the item was chosen and 0 if not; or say what it means, with"
        search.table.fail(unknown, name, problem, f"{remedy} {option}.")
    return np.where(np.isinf(marks), np.nan, marks)


def _n_at_the_top(list_id: Ints, level: Floats) -> float:
    """Return how many items share the top level of a typical list."""
    top = np.full(len(list_id), -np.inf)
    np.fmax.at(top, list_id, level)
    return float(np.median(np.bincount(list_id, level == top[list_id])[np.unique(list_id)]))


def _refuse_merged_lists(search: Search, name: str, list_id: Ints, level: Floats | None) -> None:
    """Refuse a few long lists with many winners, as tasks that each judge numbers from 1 make.

    There is no `level` for scores, which may well tie. Only items that recur show it then.
    """

    def items_recur(list_id: Ints) -> bool:
        items = map(search.text, search.taken_as("item"))
        return any(recurs_within(item, list_id).mean() > 0.05 for item in items)

    def several_win(list_id: Ints) -> bool:
        return level is not None and _n_at_the_top(list_id, level) >= 2

    if search.is_named("group") or np.bincount(list_id).max() <= 2:
        return
    if not (items_recur(list_id) or several_win(list_id)):
        return
    keys, option = search.taken_as("group"), search.option(judge="NAME")
    for column in search.free[:_MOST_TRIED]:
        finer = split_by(list_id, search.text(column))
        if np.bincount(finer)[finer].min() > 1 and not (several_win(finer) or items_recur(finer)):
            option = search.option(group=[*keys, column] if keys else column)
            break
    all_keys = search.taken_as("group", "judge")
    sign = "most have several winners" if several_win(list_id) else "many hold an item twice"
    message = (
        f"{search.place([name])}: of the groups that {listing(all_keys)} makes, {sign}. If another "
        f"column tells the judges or the groups apart, name it, as in {option}."
    )
    if not items_recur(list_id):
        confirm = search.option(group=keys if keys[1:] else all_keys[0])
        message += f" If the groups are right, confirm that with {confirm}."
    raise InputError(message)


def _broken(search: Search, kind: Kind, list_id: Ints, level: Floats) -> Layout:
    winner = "rank 1" if "rank" in search.taken else "the highest score"
    titles = {
        "ranks": f"A row for each item of a list, in which {winner} wins",
        "choices": "A row for each item of a choice, in which the chosen one wins",
        "piles": "A row for each item of a sorting, in which those in one pile are alike",
    }
    layout = break_lists(search, titles[kind], [], kind, list_id, level)
    if kind != "choices" or np.bincount(list_id).max() > 2:
        return layout
    # Between two, 0.7 and 0.3 are shares of the votes.
    first, second = level[layout.ends]
    are_shares = (first + second == 1) & (first * second > 0)
    return replace(layout, answer=np.where(are_shares, first, layout.answer))


def _take_weight(search: Search, list_id: Ints) -> None:
    if name := search.take("weight", lambda name: same_within(search.text(name), list_id)):
        text = search.text(name)
        if not same_within(text, list_id):
            differs = (text != text[list_id]).fill_null(True).to_numpy()
            problem = "{} differs from its group's weight"
            search.table.fail(differs, name, problem, "Give a group one.")
