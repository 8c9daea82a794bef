"""A test of whether a column splits the answers into questions that have opposed orders.

The answers under each of the column's values are a part. With y from 1 for a win of the first item
to −1 for one of the second, each part gets scores s and a lean b by ridge regression:

    y = s[first] − s[second] + b + noise

A part's answers are then predicted twice, each scaled to unit length: as u by the scores of its
other half, and as v by those of another part. The shortfall Σ y (0.3 u − v) is above 0 if the other
part's scores have less than 0.3 of the skill of its own. Two parts are opposed if that clearly
holds both ways. So opposite orders are found from few answers and unrelated ones from many, while
orders that mostly agree pass at any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import as_text, factorised
from pairlearn._data.tables.notation import read_numbers
from pairlearn._layouts import names, words
from pairlearn._layouts.inline import first_equal
from pairlearn._layouts.meanings import AnswerCells
from pairlearn._layouts.pair_rows import several_readings
from pairlearn._layouts.search import (
    BY_PLACE,
    GLANCE,
    MOST_OFFERED,
    Layout,
    Search,
    distinct_cells,
    either,
    key,
)
from pairlearn._utils.arrays import Floats, Ints, distinct
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.significance import CLEAR, Level

_MOST_VALUES, _MOST_COLUMNS = 60, 40
"""Nobody asks more questions than the first of these. Such a column holds ids, dates or amounts."""
_FEW_QUESTIONS = 6
_SAMPLE, _SAMPLE_AN_ITEM, _LARGEST_SAMPLE = 20_000, 20, 200_000
_MARKINGS = names.phrases(
    "correct incorrect accuracy acc hit error upset gold majority agree agrees agreed agreement "
    "consistent expected"
)
"""A flag with such a name says whether the answer was the usual one."""


@dataclass(frozen=True)
class _Votes:
    """Each array has an entry for each answer."""

    pairs: Ints
    """The first items above the second."""
    lead: Floats
    """From 1 for a win of the first item to -1 for one of the second."""
    weight: Floats
    copies: Floats
    """How many independent answers, or lists, the weight counts."""
    unit: Ints
    """Answers from one row or one list share a number, as they are not independent."""
    sided: bool
    """Whether the judges may lean to the first side."""

    def take(self, at: Ints) -> "_Votes":
        """Return these answers, with their items and units numbered anew."""
        pairs, unit = _renumbered(self.pairs[:, at]), _renumbered(self.unit[at])
        return _Votes(pairs, self.lead[at], self.weight[at], self.copies[at], unit, self.sided)


class _Opposition(NamedTuple):
    evidence: float
    """In standard errors."""
    parts: list[int]


def refuse_mixed_questions(search: Search, layout: Layout, pairs: Ints) -> None:
    """Refuse comparisons that a column splits into opposed orders.

    `pairs` has each answer's two items, and the layout has the answers' final weights.
    """
    judges = [] if search.is_named("judges") else search.taken_as("judges")
    doubtful = judges and not names.are_named_as_judges(judges)
    if layout.alike or not ((columns := _splitting_columns(search)) or doubtful):
        return
    sample = _Sample(search, layout, pairs)
    if doubtful and _opposed_parts(sample.votes, sample.judge):
        readings = [{"answer": name} for name in judges]
        raise several_readings(search, readings, ", and they put the items in opposed orders")
    if splits := {n: split for n in columns if (split := sample.opposition(n, len(columns)))}:
        # Of a question's number and its name, the name makes the better message.
        name = max(splits, key=lambda n: (round(splits[n].evidence), len(sample.values(n)[0][0])))
        cells = sample.values(name)[0]
        raise _refusal(search, name, [cells[k] for k in splits[name].parts])


def _splitting_columns(search: Search) -> list[str]:
    """Return the columns of a few values that describe a whole answer, and are not its prompt."""
    table = search.table
    passed = names.twin_columns(table.columns, names.SIDES + names.WINNER_FIRST)
    passed.update(search.kept_apart, search.find_all(search.choices.marks))
    return [
        name
        for name in dict.fromkeys([*search.free, *search.taken_as("group", "features")])
        if name not in passed
        and as_text(table.columns[name][:GLANCE]).n_unique() <= _MOST_VALUES
        and not _is_prompt(search, name)
    ][:_MOST_COLUMNS]


def _is_prompt(search: Search, name: str) -> bool:
    """Return whether a column is the prompt. `question` or `task` is, if it has many values."""
    if not names.may_be_prompt(name):
        return False
    plain = names.is_one_of(name, ("prompt", "prompt text", "query", "query text", "qid"))
    return plain or search.text(name).n_unique() > _FEW_QUESTIONS


def _refusal(search: Search, name: str, opposed: list[str]) -> InputError:
    table, text = search.table, search.text(name)
    values = list(dict.fromkeys([*opposed, *distinct_cells(text)]))
    picks = [search.where(name, value) for value in values[:MOST_OFFERED]]
    if len(values) > MOST_OFFERED:
        picks.append("the like for another value")
    ways = [f"To read one question, give {either(picks)}."]
    if not (search.choices.by or text.has_nulls()):
        ways.append(f"For a table of each, run leaderboard with {table.spell_option(by=name)}.")
    ways.append(f"If it is all one question, give {table.spell_option(pool=name)}.")
    if not search.taken_as("judge", "judges") and name in search.free:
        ways.append(f"If the column names who judged, give {search.option(judge=name)}.")
    return InputError(
        f"{table.place(None, name)}: the answers under {quote(opposed[0])} and {quote(opposed[1])} "
        "put the items in opposed orders, so they may be about different questions. "
        + " ".join(ways)
    )


class _Sample:
    """As many of the answers as a test needs, with the cells of their rows."""

    def __init__(self, search: Search, layout: Layout, pairs: Ints) -> None:
        self._search, self._id_columns = search, layout.id_columns
        n_answers = len(layout.answer)
        size = np.clip(_SAMPLE_AN_ITEM * len(distinct(pairs.ravel())[0]), _SAMPLE, _LARGEST_SAMPLE)
        at = np.flatnonzero(np.random.default_rng(0).random(n_answers) * n_answers < size)
        self._rows = layout.ends[:, at] % search.table.n_rows
        votes = _votes(search, layout, pairs).take(at)
        self._winners = np.sign(votes.lead)
        # The lean that all share would give two orders to a column of sides.
        lean = _ridge_scores(votes, np.zeros(len(at), np.intp), 1)[1]
        self.votes = replace(votes, lead=votes.lead - lean)
        if kept_apart := search.kept_apart:
            # An item counts anew under each value, so only the splits within one are tested.
            layer = first_equal(map(self._text, kept_apart)) * (pairs.max() + 1)
            self.votes = replace(self.votes, pairs=_renumbered(layer + votes.pairs))
        judges = [None] * len(at) if layout.judge is None else layout.judge[at].tolist()
        self.judge = factorised(pl.Series(judges, dtype=pl.String).fill_null(""))[1]
        prompts = [name for name in search.table.columns if _is_prompt(search, name)]
        self._tastes = [self.judge, *(self.values(name)[1] for name in prompts)]
        """The judges and the prompts, each of which may have an order of its own."""

    def values(self, name: str) -> tuple[list[str], Ints]:
        """Return a column's distinct cells, and each answer's."""
        cells, part = factorised(self._text(name).fill_null(""))
        return cells.to_list(), part

    def opposition(self, name: str, n_tests: int) -> _Opposition | None:
        cells, part = self.values(name)
        shared = self._text(name).eq_missing(self._text(name, 1)).to_numpy()
        if not 1 < len(cells) <= _MOST_VALUES or shared.mean() < 0.9:
            return None
        split = _opposed_parts(self.votes, np.where(shared, part, -1), self._tastes, n_tests)
        return split if split and not self._tells_the_answer(name, part, split.parts) else None

    def _tells_the_answer(self, name: str, part: Ints, opposed: list[int]) -> bool:
        """Return whether the column is another verdict, or was worked out from the answer.

        Such a column splits the answers by who won, which is no sign of another question.
        """
        search, text, in_opposed = self._search, self._text(name), np.isin(part, opposed)
        flags = words.flags(text) is not None
        if flags and any(word in _MARKINGS for word in names.tokens(name)):
            return True
        coded = flags or not read_numbers(text.filter(in_opposed)).words.any()
        ids = [self._text(column) for column in self._id_columns]
        # A number may be an id by chance, so it must be one of its own row's.
        named = [text.eq_missing(x) if coded else text.is_in(x.unique().implode()) for x in ids]
        if ids and np.any(named, axis=0)[in_opposed].mean() > 0.9:
            return True
        if self._sorts_by_result(part, opposed):
            return True
        leads = [self._winners[part == k] for k in opposed]
        gap = np.ptp([lead.sum() / max(np.abs(lead).sum(), 1) for lead in leads])
        answers = search.taken_as("winner", "answer", "outcome")
        said = {key(cell) for column in answers for cell in self.values(column)[0]}
        sides = search.taken_as(*BY_PLACE)
        is_verdict = set(map(key, self.values(name)[0])) <= said
        if is_verdict or AnswerCells(search, [name], sides).are_answers(False):
            return bool(gap > 0.4)
        return bool(sides and coded and gap > 1.95)  # As a margin of goals does.

    def _sorts_by_result(self, part: Ints, opposed: list[int]) -> bool:
        """Return whether the parts have other winners, or other losers, as in a sorted table."""
        results = np.where(self._winners > 0, self.votes.pairs, self.votes.pairs[::-1])
        former, latter = (results[:, (part == k) & (self._winners != 0)] for k in opposed)
        n_shared = min(len(np.intersect1d(former[end], latter[end])) for end in (0, 1))
        return n_shared <= 1 and len(np.union1d(former, latter)) > 4

    def _text(self, name: str, side: int = 0) -> pl.Series:
        return as_text(self._search.table.columns[name][self._rows[side]])


def _votes(search: Search, layout: Layout, pairs: Ints) -> _Votes:
    n_answers, unit = len(layout.answer), layout.list_id
    if unit is None:
        # Copies of counted votes are independent, and the other answers of one row are not.
        unit = layout.first % search.table.n_rows if layout.sided else np.arange(n_answers)
    weight, copies, lead = np.ones(n_answers), np.ones(n_answers), 2 * layout.answer - 1
    if layout.weight is not None and layout.weight.any():
        weight = layout.weight / layout.weight.mean()
        # A column called weight may hold a survey's weights, which count nothing.
        if not any("weight" in name.casefold() for name in search.taken_as("weight")):
            copies = np.maximum(layout.weight, 1)
    # Where nearly all winners are on one side, they were put there afterwards.
    sided = layout.sided and abs(lead.sum()) < 0.8 * np.abs(lead).sum()
    return _Votes(pairs, lead, weight, copies, unit, bool(sided))


def _opposed_parts(
    votes: _Votes,
    part: Ints,
    tastes: Sequence[Ints] = (),
    n_tests: int = 1,
    fewest_answers: int = 12,
    most_parts: int = 12,
) -> _Opposition | None:
    """Return the two parts that are most clearly opposed, if any are.

    `part` numbers each answer's part, or is -1. Each of `tastes` numbers the answers' judges, or
    their prompts, which may have orders of their own. The level holds over all twos of parts in
    the caller's `n_tests` calls. A part needs `fewest_answers` for its two halves to have scores,
    and only the `most_parts` largest are tried, as the cost grows with their square.
    """
    sizes = np.bincount(part[part >= 0])
    largest = np.argsort(-sizes, kind="stable")[:most_parts]
    if len(tried := np.sort(largest[sizes[largest] >= fewest_answers])) < 2:
        return None
    total, variance = _shortfalls(votes, part, tried)
    one_way = total / np.sqrt(variance)
    evidence = np.triu(np.minimum(one_way, one_way.T))
    n_twos = len(tried) * (len(tried) - 1) / 2
    clear = np.argwhere(evidence > Level(CLEAR.chance / (n_twos * n_tests)).z)
    for two in sorted(clear, key=lambda two: -evidence[*two])[:most_parts]:
        if all(_holds_across(votes, part, tried[two], taste, n_twos) for taste in tastes):
            return _Opposition(float(evidence[*two]), tried[two].tolist())
    return None


def _holds_across(
    votes: _Votes, part: Ints, two: Ints, taste: Ints, n_twos: float, leniency: float = 2
) -> bool:
    """Where two parts have other judges or prompts, test again with each of those as one unit.

    The level is wider by `leniency`, or questions with four judges each would often be pooled.
    """
    shares = [np.bincount(taste, part == k) / np.sum(part == k) for k in two]
    if np.minimum(*shares).sum() > 0.5:
        return True
    by_taste = replace(votes, unit=taste, copies=np.ones(len(taste)))
    total, variance = _shortfalls(by_taste, part, two)
    return bool(total.sum() / np.sqrt(variance.sum()) > Level(leniency * CLEAR.chance / n_twos).z)


def _shortfalls(
    votes: _Votes, part: Ints, tried: Ints, least_skill: float = 0.3
) -> tuple[Floats, Floats]:
    """Return how far each part's scores fall short on each other's answers, and the variances.

    With `least_skill` of a part's own, they are taken to be about the same question.
    """
    at, n_parts = np.flatnonzero(np.isin(part, tried)), len(tried)
    votes, part = votes.take(at), np.searchsorted(tried, part[at])
    (first, second), weight = votes.pairs, votes.weight
    units, unit = distinct(part * len(part) + votes.unit)
    part_of_unit = units // len(part)
    half = _halves(part_of_unit)[unit]
    scores, lean = _ridge_scores(votes, part, n_parts)
    by_half, other_half = _ridge_scores(votes, 2 * part + half, 2 * n_parts)[0], 2 * part + 1 - half
    from_within = np.nan_to_num(by_half[other_half, first] - by_half[other_half, second])
    said = weight * (votes.lead - lean[part])
    total, variance = np.zeros((2, n_parts, n_parts))
    for k in range(n_parts):
        from_across = scores[k, first] - scores[k, second]
        shared = np.flatnonzero(~np.isnan(from_across) & (part != k))
        within = _unit_length(from_within[shared], weight[shared], part[shared])
        across = _unit_length(from_across[shared], weight[shared], part[shared])
        shortfall = said[shared] * (least_skill * within - across)
        total[k] = np.bincount(part[shared], shortfall, n_parts)
        by_unit = np.bincount(unit[shared], shortfall / np.sqrt(votes.copies[shared]), len(units))
        variance[k] = np.bincount(part_of_unit, by_unit**2, n_parts)
    return total, np.maximum(variance, 1e-12)


def _halves(part: Ints) -> Ints:
    """Divide each part's units in two, evenly and at random."""
    order = np.lexsort([np.random.default_rng(0).random(len(part)), part])
    half = np.empty_like(order)
    half[order] = np.arange(len(order)) % 2
    return half


def _unit_length(predicted: Floats, weight: Floats, part: Ints) -> Floats:
    length = np.sqrt(np.bincount(part, weight * predicted**2))
    return predicted / np.maximum(length, 1e-6)[part]


def _ridge_scores(
    votes: _Votes, part: Ints, n_parts: int, lean_spread: float = 0.3
) -> tuple[Floats, Floats]:
    """Return each part's scores, with NaN for an item that it lacks, and its lean.

    `lean_spread` is the prior's for the lean, where an item's is 1. If the sides are never swapped,
    a lean can't be told from the items' scores, and this leaves nearly all of it to them.
    """
    from scipy import sparse  # These are slow to import, and most tables need no test.
    from scipy.sparse.linalg import cg

    n_answers, n_items = len(part), int(votes.pairs.max()) + 1
    nodes, node = distinct((part * n_items + votes.pairs).ravel())
    columns = np.column_stack([*node.reshape(2, -1), len(nodes) + part]).ravel()
    values = np.outer(np.sqrt(votes.weight), [1, -1, lean_spread if votes.sided else 0]).ravel()
    size = len(nodes) + n_parts
    design = sparse.csr_array((values, columns, 3 * np.arange(n_answers + 1)), (n_answers, size))
    normal = (design.T @ design + sparse.identity(size)).tocsr()
    target, diagonal = design.T @ (np.sqrt(votes.weight) * votes.lead), normal.diagonal()
    # Any scores that don't use the answers they predict give a valid test, so a few steps will do.
    solution = cg(normal, target, maxiter=15, M=sparse.diags(1 / diagonal))[0]
    scores = np.full(n_parts * n_items, np.nan)
    scores[nodes] = solution[: len(nodes)]
    return scores.reshape(n_parts, n_items), lean_spread * solution[len(nodes) :]


def _renumbered(numbers: Ints) -> Ints:
    return distinct(numbers.ravel())[1].reshape(numbers.shape)
