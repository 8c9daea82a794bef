"""Layouts with a row for each pair.

`sides` finds the two items. The answer is in one column, in one for each judge, in two for a judge
who was asked in both orders, in counts of votes or in two scores. Or the winner comes first.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.tables.notation import read_numbers
from pairlearn._layouts import names, sides, words
from pairlearn._layouts.matrices import ranked_columns
from pairlearn._layouts.meanings import AnswerCells, read_answers
from pairlearn._layouts.names import SIDES, WINNER_FIRST
from pairlearn._layouts.rank_breaking import as_copies, could_be_ranks, read_scores
from pairlearn._layouts.search import (
    BY_PLACE,
    BY_RESULT,
    GLANCE,
    MOST_OFFERED,
    Layout,
    Search,
    either,
    key,
)
from pairlearn._layouts.sides import Sides
from pairlearn._utils.arrays import Bools, Floats
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.significance import CLEAR
from pairlearn._utils.warnings import collecting

_IdColumns = tuple[str, ...]
"""The two columns of ids, or none where the items go by their features."""

_ANSWERS = ("winner", "outcome", "same", "different", "answer")
_SCORES = ("first_score", "second_score")
_NO_JUDGES = {"majority", "consensus", "gold", "truth", "expected", "agreement", "correct"}
_ABOUT_ANSWERS = {*names.ROLES["judge"], "winner", "vote", "answer", "result", "verdict"}
_WINS = {"win", "wins", "won", "chosen", "selected", "preferred", "better", "larger"}
_MOST_JUDGES = 2_000
_WHOLE = 0.9
"""A reading must explain this share of its cells to stand against one that explains them all."""


@dataclass(frozen=True)
class _Rival:
    """One reading of the answers."""

    roles: dict[str, str]
    """The column for each role, as the user would name them to get this reading."""
    explained: float = 1.0
    """The share of those columns' filled cells that it makes sense of."""


def with_named_sides(search: Search) -> Layout | None:
    """Read a table whose names show the two sides, as model_a and model_b do."""
    ids = sides.named_sides(search, BY_PLACE, SIDES)
    return _answered(search, ids) if ids and not _are_items(search, ids) else None


def with_other_sides(search: Search) -> Layout | None:
    """Read a table whose items are in columns of unusual names, or go by their features."""
    counted = search.candidates("first_wins") and search.candidates("second_wins")
    owners = sides.named_sides(search, BY_PLACE, names.OWNER_FIRST) if counted else None
    if ids := owners or sides.guessed_sides(search, BY_PLACE, SIDES):
        return _answered(search, ids)
    if search.ids is None:
        return _answered(search, None) if sides.feature_twins(search, SIDES) else None
    known = {name for role in (*_ANSWERS, "judge", "weight") for name in search.candidates(role)}
    columns = [name for name in search.free if name not in known and search.holds_ids(name)]
    if len(columns) != 2:
        return None
    search.keep_each(BY_PLACE, columns)
    return _answered(search, (columns[0], columns[1]))


def winner_and_loser(search: Search) -> Layout | None:
    """Read a table with the winner in one column and the loser in another."""
    ids = sides.named_sides(search, BY_RESULT, WINNER_FIRST)
    ids = ids or sides.guessed_sides(search, BY_RESULT, WINNER_FIRST)
    if search.choices.alike:
        return None
    if ids and (_are_marks(search, ids) or _repeats_best(search, ids) or _are_counts(search, ids)):
        return None
    outcomes = np.where(_flagged_as_ties(search), 0.5, 1.0)
    layout = _by_row(search, "The winner and the loser in each row", False, outcomes)
    layout = replace(layout, winner_first=True)
    places = sides.places(search, ids, WINNER_FIRST, layout)
    return replace(layout, places=places) if ids or places[0].features else None


def several_readings(search: Search, readings: list[dict[str, str]], more: str = "") -> InputError:
    """Return the refusal that gives the option for each reading. `more` ends its first sentence."""
    columns = [name for roles in readings if len(roles) == 1 for name in roles.values()]
    scores = [f" and the scores {listing(roles.values())}" for roles in readings if len(roles) > 1]
    offered = sorted(readings, key=len, reverse=True)[:MOST_OFFERED]
    text = (
        f"{search.table.source}: each of {listing(columns)}{''.join(scores)} could hold the "
        f"answers{more}. Name the one that is meant, with "
        f"{either(search.option(**roles) for roles in offered)}."
    )
    if len(columns) == 2:
        option = search.option(orders=columns)
        text += f" If they are one judge's verdicts in both orders, give {option}."
    if len(columns) > 1 and not (search.candidates("judge") or "judge" in search.taken):
        text += f" If each is one judge's, give {search.option(judges=columns)}."
    return InputError(text)


# Two columns that only look like the sides


def _are_items(search: Search, columns: Sides) -> bool:
    """Return whether they are two items of a matrix of ranks, as Black and White may be."""
    n_columns = len(search.table.columns)
    if search.is_named("first") or not all(could_be_ranks(search, n, n_columns) for n in columns):
        return False
    if search.ids is not None and all(map(search.holds_ids, columns)):
        return False
    return set(columns) < set(ranked_columns(search.anew()))


def _are_marks(search: Search, columns: Sides) -> bool:
    """Return whether they say yes or no, as best and worst do in a row for each item."""
    if names.tokens(columns[0]) == ("winner",):
        return False
    cells = [search.text(name).drop_nulls().unique() for name in columns]
    few = all(len(distinct) <= 2 for distinct in cells)
    return few and all(key(cell) in ("0", "1", *words.CHOSEN) for cell in (*cells[0], *cells[1]))


def _repeats_best(search: Search, columns: Sides) -> bool:
    """Return whether each item shown has a row, which names the best: once, the item itself."""
    if "best" not in names.tokens(columns[0]) or search.is_named("winner"):
        return False
    best, items = search.text(columns[0]), map(search.text, search.candidates("item"))
    return any(0 < best.eq_missing(item).to_numpy().mean() <= 0.5 for item in items)


def _are_counts(search: Search, columns: Sides) -> bool:
    """Return whether they are numbers under `won` and `lost`, beside two columns of items."""
    if search.is_named("winner") or names.tokens(columns[0]) not in (("won",), ("better",)):
        return False
    table = search.table.take(slice(0, GLANCE))
    if any(read_numbers(table.columns[name]).words.any() for name in columns):
        return False
    return sides.adjacent_items(table, search.free) is not None


# Which columns hold the answers


def _answered(search: Search, ids: Sides | None) -> Layout | None:
    if (layout := _answer_columns(search, ids or ())) is None:
        return None
    return replace(layout, places=sides.places(search, ids, SIDES, layout))


def _answer_columns(search: Search, ids: _IdColumns) -> Layout | None:
    """Read the columns that the user named, or else those with the surest names that fit."""
    if search.is_named("judges"):
        return _by_judge(search, search.all_named["judges"], ids)
    if search.is_named("first_score"):
        scores = {role: search.named.get(role, "") for role in _SCORES}
        return _read(search, scores, ids) if all(scores.values()) and ids else None
    for read in (_orders, _tidy_answer, _counts, _usual_answer, _any_answer):
        if layout := read(search, ids):
            return layout
    return None


def _orders(search: Search, ids: _IdColumns) -> Layout | None:
    """Take the verdicts in both orders, unless another column holds the final one."""
    if search.is_named("orders"):
        if len(named := search.all_named["orders"]) != 2:
            raise InputError(f"The orders are {listing(named)}. Name two columns, one for each.")
        return _both_orders(search, (named[0], named[1]), ids)
    if search.is_named("answer") and search.is_named("swapped"):
        return _both_orders(search, (search.named["answer"], search.named["swapped"]), ids)
    if search.is_named(*_ANSWERS, "first_wins", "n_same"):
        return None
    rivals = [two for two in names.find_orders(search.free) if _are_verdicts(search, two, ids)]
    if len(rivals) != 1:
        return None
    usual = search.candidates("winner") + search.candidates("answer")
    if any(AnswerCells(search, [n], ids).are_answers(False) for n in usual if n not in rivals[0]):
        return None
    return _both_orders(search, rivals[0], ids)


def _are_verdicts(search: Search, columns: Sides, ids: _IdColumns) -> bool:
    """Tell a second verdict from a flag that says whether the sides were swapped."""
    forward, backward = (search.text(name).drop_nulls() for name in columns)
    if 2 * backward.is_in(forward.unique().implode()).sum() <= len(backward):
        return False
    coded = bool(search.choices.means) or names.speaks_of_answers(columns[1])
    return AnswerCells(search, columns, ids).are_answers(coded)


def _tidy_answer(search: Search, ids: _IdColumns) -> Layout | None:
    """Take the column that the user named, or one called winner, outcome or same."""
    for role in _ANSWERS:
        if search.is_named(role):
            return _read(search, {role: search.named[role]}, ids)
    if search.is_named("first_wins", "n_same"):
        return None
    free, roles = search.table.without(search.named.values()), ["winner"]
    # Elsewhere than in the tidy layout, an outcome of 1 need not be the first item's.
    if search.is_named("first") or tuple(map(str.casefold, ids)) == BY_PLACE:
        roles.append("outcome")
    if not free.find("different"):
        roles.append("same")
    columns = [(role, name) for role in _wanted(search, roles) if (name := free.find(role))]
    if len(columns) > 1 and columns[-1][0] == "same":
        raise InputError(
            f"{search.table.source} has the columns {listing(name for _, name in columns)}, so it "
            "could hold comparisons or similarities. Name one, with "
            f"{either(search.option(**{role: name}) for role, name in columns)}."
        )
    return _read(search, dict(columns[:1]), ids) if columns else None


def _wanted(search: Search, roles: list[str]) -> list[str]:
    """Return the roles that fit the kind of answers, if that is known."""
    return [role for role in roles if search.choices.alike in (None, role in ("same", "different"))]


def _counts(search: Search, ids: _IdColumns) -> Layout | None:
    """Take two columns that count each side's votes, or those for same and for different."""
    for alike, roles in ((False, ("first_wins", "second_wins")), (True, ("n_same", "n_different"))):
        columns = [name for role in roles for name in search.candidates(role)[:1]]
        named = search.is_named(*roles)
        if not alike and not named and (twins := _tally_twins(search)):
            # Beside a column of answers, votes_a and votes_b may be features.
            if search.candidates("winner") and not {"win", "wins"} & set(names.tokens(twins.stem)):
                continue
            columns = list(twins.columns)
        fits = search.choices.alike in (None, alike) and len(columns) == 2
        if fits and (named or not _has_words(search, columns[0])):
            search.keep_each(roles, columns)
            return _counted(search, columns, alike)
    return None


def _tally_twins(search: Search) -> names.Twins | None:
    tallies = filter(sides.counts_wins, names.find_twins(search.free, SIDES))
    return next((twins for twins in tallies if not _has_words(search, twins.columns[0])), None)


def _has_words(search: Search, name: str) -> bool:
    return bool(read_numbers(search.table.columns[name][:100]).words.mean() > 0.5)


def _usual_answer(search: Search, ids: _IdColumns) -> Layout | None:
    """Take a column with a usual name whose cells could be answers."""
    specific = [
        (role, name)
        for role in _wanted(search, ["winner", "same", "different"])
        for name in search.candidates(role)
    ]
    specific += [(role, name) for name in search.free if (role := _winning_side(name))]
    generic = [("answer", name) for name in search.candidates("answer")]
    for columns in (specific, generic):
        rivals = [
            _Rival({role: name}, explained)
            for role, name in columns
            if (explained := AnswerCells(search, [name], ids).explained(True)) > 0.5
        ]
        if rivals:
            # A name such as `type` is too vague to overrule two scores.
            if columns is generic and not any(names.speaks_of_answers(n) for _, n in generic):
                rivals += _scores(search, ids)
            return _settle(search, rivals, ids)
    return None


def _winning_side(name: str) -> str | None:
    """Return the role of a column such as left_won."""
    rest = [word for word in names.tokens(name) if word not in (*names.ITEMS, "is")]
    if len(rest) == 2 and _WINS.intersection(rest):
        for first, second in SIDES[:3]:
            if first in rest or second in rest:
                return "first_wins" if first in rest else "second_wins"
    return None


def _any_answer(search: Search, ids: _IdColumns) -> Layout | None:
    """With no usual name to go by, weigh every column of answers, and any two scores."""
    cells, scores = _spare_columns(search, ids), _scores(search, ids)
    explained = {name: cells[name].explained(False) for name in cells}
    coded = max(explained.values(), default=0) <= 0.5
    for name in cells:
        # Nearly any table has a column of a few numbers, so these need a name to rival the scores.
        may_be_codes = coded or (search.choices.means and explained[name] > 0)
        if may_be_codes and (not scores or names.speaks_of_answers(name)):
            explained[name] = cells[name].explained(True)
    columns = [name for name in cells if explained[name] > 0.5]
    many_values = any(len(cells[name].distinct) > 2 for name in columns)
    amounts = coded and many_values and not search.choices.means
    if panel := _panel(search, columns, by_first_name=not amounts):
        return _by_judge(search, panel, ids)
    if amounts and len(columns) > 1 and not scores:
        return None  # They are likelier counts or scores.
    rivals = [
        _Rival({"answer": name}, explained[name])
        for name in columns
        # A column that often names neither of the row's items, as a host does, is no answer.
        if explained[name] >= _WHOLE or not cells[name].are_ids
    ]
    rivals = (rivals or _unreadable_answer(search, bool(scores))) + scores
    return _settle(search, rivals, ids) if rivals else None


def _spare_columns(search: Search, ids: _IdColumns) -> dict[str, AnswerCells]:
    """Return the cells of the columns that play no other part, and that copy neither side."""
    busy = {name for role in ("judge", "weight", "group") for name in search.candidates(role)[:1]}
    busy.update(*_score_twins(search))
    if search.ids is None:
        for twins in sides.feature_twins(search, SIDES):
            if twins.stem.casefold() != "j" and _ABOUT_ANSWERS.isdisjoint(names.tokens(twins.stem)):
                busy.update(twins.columns)
    spare = [n for n in search.free if n not in busy and _NO_JUDGES.isdisjoint(names.tokens(n))]
    columns = {name: AnswerCells(search, [name], ids) for name in spare[: _MOST_JUDGES + 1]}
    return {
        name: cells
        for name, cells in columns.items()
        if names.speaks_of_answers(name) or not cells.are_ids or np.nanstd(cells.by_id) > 0
    }


def _panel(search: Search, columns: list[str], by_first_name: bool) -> list[str]:
    """Return those of the columns of answers that are each a judge's, if there are several."""
    if search.candidates("judge") or len(columns) < 2:
        return []
    if len(search.free) > _MOST_JUDGES:
        raise InputError(
            f"{search.table.source} has more than the limit of {_MOST_JUDGES:,} columns of judges. "
            "Give each answer its own row, with a column 'judge'."
        )
    named = list(filter(names.has_judge_word, columns))
    numbered = [name for name in columns if name in named or name[-1].isdigit()]
    for panel in (columns, numbered, named):
        # Columns such as `turn` beside them explain less. Another verdict may be the real answer.
        rest = [name for name in columns if name not in panel]
        strays = all(
            not names.speaks_of_answers(name) and AnswerCells(search, [name]).are_codes
            for name in rest
        )
        if len(panel) > max(len(rest), 1) and strays and names.are_named_as_judges(panel):
            return panel
    return columns if by_first_name and names.may_be_people(columns) else []


def _unreadable_answer(search: Search, beside_scores: bool) -> list[_Rival]:
    """Return a column with a usual name, if any, whose reader will say what is wrong with it."""
    for name in search.candidates("winner") + search.candidates("answer"):
        plain = names.speaks_of_answers(name) and search.text(name).n_unique() < 8
        if plain or not beside_scores:
            return [_Rival({"answer": name})]
    return []


def _score_twins(search: Search) -> list[Sides]:
    every = names.find_twins(search.free, SIDES)
    return [twins.columns for twins in every if names.is_one_of(twins.stem, sides.SCORES)]


def _scores(search: Search, ids: _IdColumns) -> list[_Rival]:
    """Return the reading in which the higher of two scores wins, if the table has just two."""
    if not ids or search.choices.alike or len(twins := _score_twins(search)) != 1:
        return []
    return [_Rival(dict(zip(_SCORES, twins[0], strict=True)))]


def _settle(search: Search, rivals: list[_Rival], ids: _IdColumns) -> Layout:
    """Take the reading that explains its columns. If several do, and differ, ask for one."""
    whole = [rival for rival in rivals if rival.explained >= _WHOLE] or rivals
    readings = [rival.roles for rival in whole]
    one_and_scores = len(readings) == 2 and _SCORES[0] in readings[1]
    if len(readings) > 1 and not (one_and_scores and _agree(search, readings, ids)):
        raise several_readings(search, readings)
    return _read(search, readings[0], ids)


def _agree(search: Search, readings: list[dict[str, str]], ids: _IdColumns) -> bool:
    """Return whether two readings give nearly every row the same winner."""
    outcomes = np.full((2, search.table.n_rows), np.nan)
    with suppress(InputError), collecting():
        for k, roles in enumerate(readings):
            layout = _read(search.branch(), roles, ids)
            outcomes[k, layout.first] = np.nan if layout.alike else layout.answer
    gaps = np.abs(outcomes[0] - outcomes[1])
    return bool((gaps <= 0.25).sum() > _WHOLE * (gaps >= 0).sum())


# Reading those columns


def _read(search: Search, roles: dict[str, str], ids: _IdColumns) -> Layout:
    """Read one column of answers, or two of scores."""
    search.keep_each(roles, roles.values())
    if len(roles) == 2:
        first, second = read_scores(search, list(roles.values())).reshape(2, -1)
        title = "Two scores in each row, of which the higher wins"
        return _by_row(search, title, False, (1 + np.sign(first - second)) / 2)
    ((role, name),) = roles.items()
    if role == "winner" and (tied := _flagged_as_ties(search)).any():
        search.rewrite({name: search.text(name).set(pl.Series(tied), "tie")})
    alike, outcomes = read_answers(AnswerCells(search, [name], ids), role)
    return _by_row(search, "One answer in each row", alike, outcomes)


def _flagged_as_ties(search: Search) -> Bools:
    """Find the rows in which a column such as `draw` says that there was no winner."""
    tied = np.zeros(search.table.n_rows, bool)
    for name in search.candidates("ties"):
        if (flags := words.flags(search.text(name))) is not None:
            search.keep("ties", [*search.taken_as("ties"), name])
            tied |= flags == 1
    return tied


def _by_judge(search: Search, columns: list[str], ids: _IdColumns) -> Layout:
    search.keep("judges", columns)
    alike, outcomes = read_answers(AnswerCells(search, columns, ids), "answer")
    judges = np.array(columns, dtype=object)
    return _by_row(search, "A column for each judge", alike, outcomes, judges=judges)


def _counted(search: Search, columns: list[str], alike: bool) -> Layout:
    # An arena counts "both are bad" apart from its other ties.
    ties = search.candidates("ties")
    ties = ties[:1] + [n for n in ties[1:] if {"bad", "bothbad", "good"} & set(names.tokens(n))]
    search.keep("ties", ties)
    votes = np.concatenate([search.table.counts(name, filled=False) for name in columns + ties])
    outcomes = np.repeat([1.0, 0.0] + [0.5] * len(ties), search.table.n_rows)
    outcomes[votes == 0] = np.nan
    if not search.is_named("weight"):  # A column called n or count is their total, and no weight.
        search.keep("total", search.candidates("weight", lambda n: "weight" not in n.casefold()))
    return _by_row(search, "Counts of the answers in each row", alike, outcomes, votes)


def _both_orders(search: Search, columns: Sides, ids: _IdColumns) -> Layout:
    """Make one answer of the two verdicts, which is a tie unless they favour the same item."""
    cells = AnswerCells(search, columns, ids)
    if swapped := search.is_named("swapped"):
        search.keep_each(("answer", "swapped"), columns)
    else:
        search.keep("orders", columns)
    alike, outcomes = read_answers(cells, "answer")
    verdicts = outcomes.reshape(2, -1)
    if swapped or not (search.is_named("orders") or alike or _name_the_same_sides(cells, verdicts)):
        verdicts[1] = 1 - verdicts[1]
        search.notes.append(f"In {quote(columns[1])} the two sides are swapped.")
    forward, backward = np.where(np.isnan(verdicts), verdicts[::-1], verdicts)
    differ = (np.sign(forward - 0.5) != np.sign(backward - 0.5)) & ~np.isnan(forward)
    search.notes.append(f"The orders differ in {count(int(differ.sum()), 'row')}, each a tie.")
    title = "One judge's verdicts in both orders in each row"
    layout = _by_row(search, title, alike, np.where(differ, 0.5, (forward + backward) / 2))
    if n_silent := int(np.isnan(forward).sum()):
        search.left_out.append(f"{count(n_silent, 'row')} with no answer")
    return replace(layout, sided=False)


def _name_the_same_sides(cells: AnswerCells, verdicts: Floats) -> bool:
    """Return whether the second column names the row's own sides, and not the swapped ones.

    A lean to one side moves the two columns' means, but not the sign of their correlation.
    """
    if np.mean(~np.isnan(cells.by_id) & np.isnan(cells.codes)[cells.at]) > 0.5:
        return True
    both = verdicts[:, ~np.isnan(verdicts).any(axis=0)]
    if both.size:
        products = (both - both.mean(axis=1, keepdims=True)).prod(axis=0)
        evidence = products.sum() / max(float(np.linalg.norm(products)), 1e-9)
        if abs(evidence) >= CLEAR.z:
            return bool(evidence > 0)
    search, (forward, backward) = cells.search, cells.columns
    raise InputError(
        f"{search.table.source}: {listing(cells.columns)} hold the verdicts in two orders, but "
        f"don't show which side {quote(backward)} calls the first. If it is the row's first, give "
        f"{search.option(orders=[forward, backward])}. If it is the row's second, give "
        f"{search.option(answer=forward, swapped=backward)}."
    )


def _by_row(
    search: Search,
    title: str,
    alike: bool,
    outcomes: Floats,
    votes: Floats | None = None,
    judges: NDArray[np.object_] | None = None,
) -> Layout:
    """Make the layout. `outcomes` has one or more columns, end to end, with NaN for no answer."""
    n_rows = search.table.n_rows
    row, column = np.nonzero(~np.isnan(outcomes.reshape(-1, n_rows).T))
    if len(outcomes) > n_rows and (n_silent := n_rows - len(np.unique(row))):
        search.left_out.append(f"{count(n_silent, 'row')} with no answer")
    weight = None
    if votes is not None:
        (row, column), weight = as_copies(np.stack([row, column]), votes[column * n_rows + row])
    judge = None if judges is None else judges[column]
    answer = outcomes[column * n_rows + row]
    return Layout(title, [], alike, row, row + n_rows, answer, weight, judge, sided=votes is None)
