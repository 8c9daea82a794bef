"""Layouts with a row for each pair: one answer, one for each judge, or counts of them."""

from dataclasses import replace

import numpy as np
import polars as pl

from pairlearn._data.layouts import names, sides, words
from pairlearn._data.layouts.answer_cells import AnswerCells
from pairlearn._data.layouts.by_row import by_row
from pairlearn._data.layouts.judge_names import are_judges
from pairlearn._data.layouts.meanings import read_answers
from pairlearn._data.layouts.names import SIDES, WINNER_FIRST
from pairlearn._data.layouts.ranks import could_be_ranks, read_scores
from pairlearn._data.layouts.readers.rank_matrix import ranked_columns
from pairlearn._data.layouts.search import Layout, Search, either, key
from pairlearn._data.tables.parsing.notation import read_numbers
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.types import Bools

_BY_PLACE, _BY_RESULT = ("first", "second"), ("winner", "loser")
_ANSWERS = ("winner", "outcome", "same", "different", "answer")
_NO_JUDGES = ("majority", "consensus", "gold", "truth", "expected", "agreement", "correct")
_ABOUT_ANSWERS = {*names.ROLES["judge"], "winner", "vote", "answer", "result", "verdict"}
_MOST_JUDGES = 2_000


def with_named_sides(search: Search) -> Layout | None:
    found = sides.named_sides(search, _BY_PLACE, SIDES)
    return _answered(search, found) if found and not _are_items(search, found) else None


def _are_items(search: Search, found: tuple[str, str]) -> bool:
    """In a matrix, Black and White may be two of the items."""
    if "first" in search.named or not all(
        could_be_ranks(search, n, len(search.table.columns)) for n in found
    ):
        return False
    if search.ids is not None and all(map(search.holds_ids, found)):
        return False
    return set(found) < set(ranked_columns(search.anew()))


def with_other_sides(search: Search) -> Layout | None:
    """The items are in columns of unusual names or, with no table of items, are their features."""
    if found := sides.guessed_sides(search, _BY_PLACE, SIDES):
        return _answered(search, found)
    if search.ids is None:
        return _answered(search, None) if sides.feature_twins(search, SIDES) else None
    known = {name for role in (*_ANSWERS, "judge", "weight") for name in search.candidates(role)}
    ids = [name for name in search.free if name not in known and search.holds_ids(name)]
    if len(ids) != 2:
        return None
    search.keep("first", ids[:1])
    search.keep("second", ids[1:])
    return _answered(search, (ids[0], ids[1]))


def winner_and_loser(search: Search) -> Layout | None:
    found = sides.named_sides(search, _BY_RESULT, WINNER_FIRST) or sides.guessed_sides(
        search, _BY_RESULT, WINNER_FIRST
    )
    if found and names.tokens(found[0]) != ("winner",) and _are_marks(search, found):
        return None  # As best and worst are, in a row for each item.
    if search.choices.alike or (found and _repeat_down_groups(search, found[0])):
        return None
    outcomes = np.where(_flagged_as_ties(search), 0.5, 1.0)
    layout = by_row(search, "The winner and the loser in each row", False, outcomes)
    places = sides.places(search, found, WINNER_FIRST, layout)
    return replace(layout, places=places) if found or places[0].features else None


def _repeat_down_groups(search: Search, winner: str) -> bool:
    """With a row for each item shown, the best one's id is in all, and once beside itself."""
    best = search.table.text(winner)
    shares = (
        best.eq_missing(search.table.text(n)).to_numpy().mean() for n in search.candidates("item")
    )
    return (
        "best" in names.tokens(winner)
        and "winner" not in search.named
        and any(0 < share <= 0.5 for share in shares)
    )


def _flagged_as_ties(search: Search) -> Bools:
    """Beside the winner, a column such as `draw` may say that there was none."""
    tied = np.zeros(search.table.n_rows, bool)
    for name in search.candidates("ties"):
        if (flags := words.flags(search.table.text(name))) is not None:
            search.keep("ties", [*search.taken.get("ties", []), name])
            tied |= flags == 1
    return tied


def _are_marks(search: Search, columns: tuple[str, str]) -> bool:
    cells = [search.table.text(name).drop_nulls() for name in columns]
    few = all(each.n_unique() <= 2 for each in cells)
    return few and all(
        key(cell) in ("0", "1", *words.CHOSEN) for each in cells for cell in each.unique()
    )


def _answered(search: Search, ids: tuple[str, str] | None) -> Layout | None:
    told = [
        read
        for role, read in (("judges", _judges), ("first_score", _scores))
        if role in search.named
    ]
    for read in told or (_tidy_answer, _counts, _one_answer, _judges, _scores):
        if layout := read(search, ids or ()):
            return replace(layout, places=sides.places(search, ids, SIDES, layout))
    return None


def _tidy_answer(search: Search, ids: tuple[str, ...]) -> Layout | None:
    """Take the column that the user named, or one called winner, outcome or same."""
    found = {role: search.named[role] for role in _ANSWERS if role in search.named}
    if not found and not {"first_wins", "n_same"} & set(search.named):
        free = search.table.without(search.named.values())
        # Elsewhere than in the tidy layout, an outcome of 1 need not be the first item's.
        tidy = "first" in search.named or [name.casefold() for name in ids] == list(_BY_PLACE)
        roles = ["winner", "outcome"][: 1 + tidy] + ["same"] * (not free.find("different"))
        found = {role: name for role in _wanted(search, roles) if (name := free.find(role))}
        if "same" in found and len(found) > 1:
            raise InputError(
                f"{search.table.source} has the columns {listing(found.values())}, so it could "
                "hold comparisons or similarities. Name one, with "
                f"{either(search.option(**{role: name}) for role, name in found.items())}."
            )
    return _single(search, *next(iter(found.items())), ids) if found else None


def _one_answer(search: Search, ids: tuple[str, ...]) -> Layout | None:
    """Take a column with a usual name whose cells could be answers."""
    specific = [
        (role, name)
        for role in _wanted(search, ["winner", "same", "different"])
        for name in search.candidates(role)
    ]
    specific += [(role, name) for name in search.free if (role := _one_sided(name))]
    generic = [("answer", name) for name in search.candidates("answer")]
    for found in (specific, generic):
        fitting = [each for each in found if AnswerCells(search, [each[1]], ids).are_answers(True)]
        if len(fitting) > 1:
            raise _several(search, fitting)
        if fitting:
            return _single(search, *fitting[0], ids)
    return None


def _several(search: Search, found: list[tuple[str, str]]) -> InputError:
    """`found` has columns that could each hold the answers, after the roles they would play."""
    columns = [name for _, name in found]
    options = (search.option(**{role: name}) for role, name in found[:6])
    judges = f" If each is one judge's, give {search.option(judges=columns)}."
    return InputError(
        f"{search.table.source}: each of {listing(columns)} could hold the answers. Name the one "
        f"that is meant, with {either(options)}.{judges * (not search.candidates('judge'))}"
    )


def _one_sided(name: str) -> str | None:
    """Return the role of a column such as left_won."""
    words = [word for word in names.tokens(name) if word not in (*names.ITEMS, "is")]
    verbs = ("win", "wins", "won", "chosen", "selected", "preferred", "better", "larger")
    for family in SIDES[:3]:
        for role, marker in zip(("first_wins", "second_wins"), family, strict=True):
            if len(words) == 2 and marker in words and set(words) & set(verbs):
                return role
    return None


def _single(search: Search, role: str, name: str, ids: tuple[str, ...]) -> Layout:
    search.keep(role, [name])
    if role == "winner" and (tied := _flagged_as_ties(search)).any():
        search.table = search.table.with_columns(
            {name: search.table.text(name).set(pl.Series(tied), "tie")}
        )
    return by_row(
        search, "One answer in each row", *read_answers(AnswerCells(search, [name], ids), role)
    )


def _judges(search: Search, ids: tuple[str, ...]) -> Layout | None:
    """Take the column of answers, whatever its name; or several, if they plainly are judges'."""
    if "judges" in search.named:
        return _by_judge(search, search.lists["judges"], ids)
    others = {name for role in ("judge", "weight", "group") for name in search.candidates(role)[:1]}
    if search.ids is None:
        others |= {
            name
            for each in sides.feature_twins(search, SIDES)
            for name in each.columns
            if each.stem.casefold() != "j"
            and not _ABOUT_ANSWERS.intersection(names.tokens(each.stem))
        }
    free = [
        n for n in search.free if n not in others and not set(names.tokens(n)) & set(_NO_JUDGES)
    ]
    cells = {name: AnswerCells(search, [name], ids) for name in free[: _MOST_JUDGES + 1]}
    found = [name for name in cells if cells[name].are_answers(False)]
    coded = not found and not search.choices.means
    if not found or search.choices.means:
        scores = {name for each in _score_twins(search) for name in each.columns}
        found = [name for name in cells if name not in scores and cells[name].are_answers(True)]
    if len(found) < 2:
        unread = search.candidates("winner") + search.candidates("answer")
        if not (found or unread):
            return None
        layout = _single(search, "answer", (found or unread)[0], ids)
        _refuse_another_score(search, layout)
        return layout
    if len(free) > _MOST_JUDGES:
        raise InputError(
            f"{search.table.source} has more than the limit of {_MOST_JUDGES:,} columns of judges. "
            "Give each answer its own row, with a column 'judge'."
        )
    amounts = coded and any(len(cells[name].distinct) > 2 for name in found)
    if search.candidates("judge") or not are_judges(found, by_first_name=not amounts):
        if amounts:
            return None  # They are likelier counts or scores.
        raise _several(search, [("answer", name) for name in found])
    return _by_judge(search, found, ids)


def _refuse_another_score(search: Search, layout: Layout) -> None:
    """A result that the final score contradicts is that of a part of the match."""
    for twins in _score_twins(search):
        if twins.family != ("home", "away"):
            continue
        home, away = (read_numbers(search.table.columns[name]).values for name in twins.columns)
        differs = np.abs((1 + np.sign(home - away)[layout.first]) / 2 - layout.answer) > 0.25
        if differs.sum() > 0.1 * len(differs):
            (name,), (one, other) = search.taken["answer"], twins.columns
            raise InputError(
                f"{search.table.source}: {listing([name])} and the scores often disagree. Name "
                f"what is meant, with {search.option(first_score=one, second_score=other)} or "
                f"{search.option(answer=name)}."
            )


def _by_judge(search: Search, found: list[str], ids: tuple[str, ...]) -> Layout:
    search.keep("judges", found)
    alike, outcomes = read_answers(AnswerCells(search, found, ids), "answer")
    judges = np.array(found, dtype=object)
    return by_row(search, "A column for each judge", alike, outcomes, judges=judges)


def _counts(search: Search, ids: tuple[str, ...]) -> Layout | None:
    tallies = filter(sides.counts_wins, names.find_twins(search.free, SIDES))
    twins = next((t for t in tallies if not _has_words(search, t.columns[0])), None)
    for alike, roles in ((False, ("first_wins", "second_wins")), (True, ("n_same", "n_different"))):
        found = [search.candidates(role)[:1] for role in roles]
        if twins and not alike and not set(roles) & set(search.named):
            # Beside a column of answers, votes_a and votes_b may be features.
            if search.candidates("winner") and not set(names.tokens(twins.stem)) & {"win", "wins"}:
                continue
            found = [[name] for name in twins.columns]
        if search.choices.alike not in (None, alike) or not all(found):
            continue
        for role, columns in zip(roles, found, strict=True):
            search.keep(role, columns)
        search.keep("ties", ties := _counts_of_ties(search))
        columns = [found[0][0], found[1][0], *ties]
        votes = np.concatenate([search.table.counts(name, filled=False) for name in columns])
        outcomes = np.repeat([1.0, 0.0] + [0.5] * len(ties), search.table.n_rows)
        outcomes[votes == 0] = np.nan
        # A column called n or count is then their total, and no weight.
        if "weight" not in search.named:
            totals = search.candidates("weight", lambda name: "weight" not in name.casefold())
            search.keep("total", totals)
        return by_row(search, "Counts of the answers in each row", alike, outcomes, votes)
    return None


def _has_words(search: Search, name: str) -> bool:
    return bool(read_numbers(search.table.columns[name][:100]).words.mean() > 0.5)


def _counts_of_ties(search: Search) -> list[str]:
    """An arena counts "both are bad" apart from its other ties."""
    found = search.candidates("ties")
    return found[:1] + [
        name for name in found[1:] if {"bad", "bothbad", "good"} & set(names.tokens(name))
    ]


def _score_twins(search: Search) -> list[names.Twins]:
    twins = names.find_twins(search.free, SIDES)
    return [each for each in twins if names.standing(each.stem, sides.SCORES) is not None]


def _scores(search: Search, ids: tuple[str, ...]) -> Layout | None:
    roles = ("first_score", "second_score")
    if search.choices.alike or not ids:
        return None
    if set(roles) <= set(search.named):
        columns = [name for role in roles if (name := search.take(role))]
    elif len(twins := _score_twins(search)) == 1:
        search.keep("scores", columns := list(twins[0].columns))
    else:
        return None
    first, second = read_scores(search, columns).reshape(2, -1)
    title = "Two scores in each row, of which the higher wins"
    return by_row(search, title, False, (1 + np.sign(first - second)) / 2)


def _wanted(search: Search, roles: list[str]) -> list[str]:
    alike = search.choices.alike
    return [role for role in roles if alike in (None, role in ("same", "different"))]
