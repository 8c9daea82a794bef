"""A table may hold the answers to several questions, which a column tells apart.

A test of whether two parts of the answers put the items in opposed orders.

Each part gets its own scores, by least squares. Its answers are then predicted twice: by the scores
of its other half, and by those of another part. Two parts are opposed if, in both of them, the
other's scores plainly have less than 0.3 of the skill of their own. So opposite orders are found
from few answers and unrelated ones from many, while orders that mostly agree pass at any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import as_text, factorised
from pairlearn._data.tables.notation import read_numbers
from pairlearn._layouts import names, words
from pairlearn._layouts.answer_columns import are_named_as_judges, several_readings
from pairlearn._layouts.inline import first_equal
from pairlearn._layouts.meanings import AnswerCells
from pairlearn._layouts.search import GLANCE, Layout, Search, either, key, spelled
from pairlearn._utils.distinct import distinct
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.significance import Level
from pairlearn._utils.types import Floats, Ints

_LEAST_ALIKE = 0.3
_FALSE_ALARMS = 0.01
"""At most this share of tables whose parts all have one order, or none, are called opposed."""
_FALSE_ALARMS_BY_TASTE = 0.02
"""The same for each column, where its parts differ only by the tastes that they happen to have."""
_FEWEST_ANSWERS, _MOST_PARTS = 12, 12
_LEAN = 0.3
"""The prior's spread for a lean to one side, where an item's is 1. If the sides are never swapped,
a lean can't be told from the items' scores, and this leaves nearly all of it to them."""


@dataclass(frozen=True)
class Votes:
    """Each array has an entry for each answer."""

    first: Ints
    second: Ints
    lead: Floats
    """From 1 for a win of the first item to -1 for one of the second."""
    weight: Floats
    copies: Floats
    """How many independent answers, or lists, the weight counts."""
    unit: Ints
    """Answers from one row or one list share a number, as they are not independent."""
    sided: bool
    """Whether the judges may lean to the first side."""

    def take(self, at: Ints) -> "Votes":
        """Return these answers, with their items and units numbered anew."""
        first, second = distinct(np.append(self.first[at], self.second[at]))[1].reshape(2, -1)
        unit = distinct(self.unit[at])[1]
        return Votes(
            first, second, self.lead[at], self.weight[at], self.copies[at], unit, self.sided
        )

    def without_lean(self) -> "Votes":
        """Take out the lean that all share, which would give two orders to a column of sides."""
        return replace(self, lead=self.lead - _fitted(self, 0 * self.first, 1)[1])


class Opposition(NamedTuple):
    evidence: float
    """In standard errors."""
    parts: list[int]


def opposed_parts(
    votes: Votes, part: Ints, tastes: Sequence[Ints] = (), n_tests: int = 1
) -> Opposition | None:
    """Return the two parts that are most plainly opposed, if any are.

    `part` numbers each answer's part, or is -1. Only the largest parts are tried. Each of `tastes`
    numbers the answers' judges, or their prompts, which may have orders of their own. `n_tests`
    counts the caller's calls for one table.
    """
    sizes = np.bincount(part[part >= 0])
    tried = np.argsort(-sizes, kind="stable")[:_MOST_PARTS]
    if (n_parts := len(tried := np.sort(tried[sizes[tried] >= _FEWEST_ANSWERS]))) < 2:
        return None
    total, variance = _shortfalls(votes, part, tried)
    one_way = total / np.sqrt(variance)
    evidence = np.triu(np.minimum(one_way, one_way.T))
    n_pairs = n_parts * (n_parts - 1) / 2
    plain = np.argwhere(evidence > Level(_FALSE_ALARMS / (n_pairs * n_tests)).z)
    for two in sorted(plain, key=lambda two: -evidence[*two])[:_MOST_PARTS]:
        if all(_holds_across(votes, part, tried[two], taste, n_pairs) for taste in tastes):
            return Opposition(float(evidence[*two]), tried[two].tolist())
    return None


def _holds_across(votes: Votes, part: Ints, two: Ints, taste: Ints, n_pairs: float) -> bool:
    """Where two parts have other judges or prompts, test again with each of those as one unit."""
    shares = [np.bincount(taste, part == k) / np.sum(part == k) for k in two]
    if np.minimum(*shares).sum() > 0.5:
        return True
    by_taste = replace(votes, unit=taste, copies=np.ones(len(taste)))
    total, variance = _shortfalls(by_taste, part, two)
    return bool(total.sum() / np.sqrt(variance.sum()) > Level(_FALSE_ALARMS_BY_TASTE / n_pairs).z)


def _shortfalls(votes: Votes, part: Ints, tried: Ints) -> tuple[Floats, Floats]:
    """Return how far each part's scores fall short on each other's answers, and the variances."""
    at, n_parts = np.flatnonzero(np.isin(part, tried)), len(tried)
    votes, part = votes.take(at), np.searchsorted(tried, part[at])
    first, second, weight = votes.first, votes.second, votes.weight
    cells, cell = distinct(part * len(part) + votes.unit)
    half = _halves(cells // len(part))[cell]
    scores, lean = _fitted(votes, part, n_parts)
    halves, other_half = _fitted(votes, 2 * part + half, 2 * n_parts)[0], 2 * part + 1 - half
    own = np.nan_to_num(halves[other_half, first] - halves[other_half, second])
    said = weight * (votes.lead - lean[part])
    total, variance = np.zeros((2, n_parts, n_parts))
    for k in range(n_parts):
        predicted = scores[k, first] - scores[k, second]
        shared = np.flatnonzero(~np.isnan(predicted) & (part != k))
        expected, found = (
            _standardised(each[shared], weight[shared], part[shared]) for each in (own, predicted)
        )
        shortfall = said[shared] * (_LEAST_ALIKE * expected - found)
        total[k] = np.bincount(part[shared], shortfall, n_parts)
        by_unit = np.bincount(cell[shared], shortfall / np.sqrt(votes.copies[shared]), len(cells))
        variance[k] = np.bincount(cells // len(part), by_unit**2, n_parts)
    return total, np.maximum(variance, 1e-12)


def _halves(part: Ints) -> Ints:
    """Divide each part's units in two, evenly and at random."""
    order = np.lexsort([np.random.default_rng(0).random(len(part)), part])
    half = np.empty_like(order)
    half[order] = np.arange(len(order)) % 2
    return half


def _standardised(predicted: Floats, weight: Floats, part: Ints) -> Floats:
    size = np.sqrt(np.bincount(part, weight * predicted**2))
    return predicted / np.maximum(size, 1e-6)[part]


def _fitted(votes: Votes, part: Ints, n_parts: int) -> tuple[Floats, Floats]:
    """Return each part's ridge scores, with NaN for an item that it lacks, and its lean."""
    from scipy import sparse  # These are slow to import, and most tables need no test.
    from scipy.sparse.linalg import cg

    n_answers, n_items = len(part), int(max(votes.first.max(), votes.second.max())) + 1
    nodes, node = distinct(np.append(part * n_items + votes.first, part * n_items + votes.second))
    columns = np.column_stack([*node.reshape(2, -1), len(nodes) + part]).ravel()
    values = np.outer(np.sqrt(votes.weight), [1, -1, _LEAN * votes.sided]).ravel()
    size = len(nodes) + n_parts
    design = sparse.csr_array((values, columns, 3 * np.arange(n_answers + 1)), (n_answers, size))
    normal = (design.T @ design + sparse.identity(size)).tocsr()
    target, diagonal = design.T @ (np.sqrt(votes.weight) * votes.lead), normal.diagonal()
    # Any scores that don't use the answers they predict give a valid test, so a few steps will do.
    solution = cg(normal, target, maxiter=15, M=sparse.diags(1 / diagonal))[0]
    scores = np.full(n_parts * n_items, np.nan)
    scores[nodes] = solution[: len(nodes)]
    return scores.reshape(n_parts, n_items), _LEAN * solution[len(nodes) :]


_MOST_VALUES, _MOST_COLUMNS, _MOST_OFFERED = 60, 40, 6
"""Nobody asks more questions than the first of these. Such a column holds ids, dates or amounts."""
_FEW_QUESTIONS = 6
_SAMPLE, _SAMPLE_AN_ITEM, _LARGEST_SAMPLE = 20_000, 20, 200_000
_MARKINGS = {"correct", "incorrect", "accuracy", "acc", "hit", "error", "upset", "gold", "majority"}
_MARKINGS |= {"agree", "agrees", "agreed", "agreement", "consistent", "expected"}
"""A flag with such a name says whether the answer was the usual one."""


def refuse_mixed_questions(search: Search, layout: Layout, items: Ints) -> None:
    """Refuse comparisons that a column splits into opposed orders.

    `items` has each answer's two items, and the layout has the answers' final weights.
    """
    judges = search.taken.get("judges", [])
    doubtful = judges and "judges" not in search.named and not are_named_as_judges(judges)
    if layout.alike or not ((columns := _splitting_columns(search)) or doubtful):
        return
    sample = _Sample(search, layout, items)
    if doubtful and opposed_parts(sample.votes, sample.judge):
        readings = [{"answer": name} for name in judges]
        raise several_readings(search, readings, ", and they put the items in opposed orders")
    tests = {name: sample.opposition(name, len(columns)) for name in columns}
    if splits := {name: opposition for name, opposition in tests.items() if opposition}:
        # Of a question's number and its name, the name makes the better message.
        name = max(splits, key=lambda n: (round(splits[n].evidence), len(sample.values(n)[0][0])))
        cells = sample.values(name)[0]
        raise _refusal(search, name, [cells[k] for k in splits[name].parts])


def _splitting_columns(search: Search) -> list[str]:
    """Return the columns of a few values that describe a whole answer, and are not its prompt."""
    table = search.table
    twins = names.find_twins(table.columns, names.SIDES + names.WINNER_FIRST)
    passed = {*(name for each in twins for name in each.columns), *search.kept_apart}
    passed.update(filter(None, map(table.find, search.choices.marks)))
    others = (name for role in ("group", "features") for name in search.taken.get(role, []))
    return [
        name
        for name in dict.fromkeys([*search.free, *others])
        if name not in passed
        and as_text(table.columns[name][:GLANCE]).n_unique() <= _MOST_VALUES
        and not _is_prompt(search, name)
    ][:_MOST_COLUMNS]


def _is_prompt(search: Search, name: str) -> bool:
    """A column such as `question` or `task` is the prompt only if it has many values."""
    if not names.may_be_prompt(name):
        return False
    plain = names.standing(name, ("prompt", "prompt text", "query", "query text", "qid"))
    return plain is not None or search.table.text(name).n_unique() > _FEW_QUESTIONS


def _votes(search: Search, layout: Layout, items: Ints) -> Votes:
    n_answers = len(layout.answer)
    # Copies of counted votes are independent, and the other answers of one row are not.
    unit = layout.first % search.table.n_rows if layout.sided else np.arange(n_answers)
    weight, copies, lead = np.ones(n_answers), np.ones(n_answers), 2 * layout.answer - 1
    if layout.weight is not None and layout.weight.any():
        weight = layout.weight / layout.weight.mean()
        # A column called weight may hold a survey's weights, which count nothing.
        if not any("weight" in name.casefold() for name in search.taken.get("weight", [])):
            copies = np.maximum(layout.weight, 1)
    # Where nearly all winners are on one side, they were put there afterwards.
    sided = layout.sided and abs(lead.sum()) < 0.8 * np.abs(lead).sum()
    unit = unit if layout.group is None else layout.group
    return Votes(items[0], items[1], lead, weight, copies, unit, bool(sided))


class _Sample:
    """As many of the answers as a test needs, with the cells of their rows."""

    def __init__(self, search: Search, layout: Layout, items: Ints) -> None:
        self._search, self._id_columns = search, [each.id for each in layout.places if each.id]
        n_rows, n_answers = search.table.n_rows, len(layout.answer)
        size = np.clip(_SAMPLE_AN_ITEM * len(distinct(items.ravel())[0]), _SAMPLE, _LARGEST_SAMPLE)
        at = np.flatnonzero(np.random.default_rng(0).random(n_answers) * n_answers < size)
        self._rows = np.stack([layout.first[at], layout.second[at]]) % n_rows
        votes = _votes(search, layout, items).take(at)
        self._winners, self.votes = np.sign(votes.lead), votes.without_lean()
        if kept_apart := search.kept_apart:
            # An item counts anew under each value, so only the splits within one are tested.
            layer = first_equal(self._text(name) for name in kept_apart) * (items.max() + 1)
            layered = replace(self.votes, first=layer + self.votes.first)
            self.votes = replace(layered, second=layer + self.votes.second).take(np.arange(len(at)))
        names_of_judges = [None] * len(at) if layout.judge is None else layout.judge[at].tolist()
        self.judge = _numbered(pl.Series(names_of_judges, dtype=pl.String))[1]
        prompts = [name for name in search.table.columns if _is_prompt(search, name)]
        self._tastes = [self.judge, *(self.values(name)[1] for name in prompts)]
        """The judges and the prompts, each of which may have an order of its own."""

    def values(self, name: str) -> tuple[list[str], Ints]:
        """Return a column's distinct cells, and each answer's."""
        return _numbered(self._text(name))

    def opposition(self, name: str, n_tests: int) -> Opposition | None:
        cells, part = self.values(name)
        shared = self._text(name).eq_missing(self._text(name, 1)).to_numpy()
        if not 1 < len(cells) <= _MOST_VALUES or shared.mean() < 0.9:
            return None
        found = opposed_parts(self.votes, np.where(shared, part, -1), self._tastes, n_tests)
        return None if not found or self._tells_the_answer(name, part, found) else found

    def _tells_the_answer(self, name: str, part: Ints, found: Opposition) -> bool:
        """Return whether the column is another verdict, or was worked out from the answer.

        Such a column splits the answers by who won, which is no sign of another question.
        """
        search, text = self._search, self._text(name)
        flags = words.flags(text) is not None
        if flags and _MARKINGS.intersection(names.tokens(name)):
            return True
        opposed = pl.Series(np.isin(part, found.parts))
        coded = flags or not read_numbers(text.filter(opposed)).words.any()
        ids = [self._text(each) for each in self._id_columns]
        # A number may be an id by chance, so it must be one of its own row's.
        named = [text.eq_missing(x) if coded else text.is_in(x.unique().implode()) for x in ids]
        if ids and np.any(named, axis=0)[opposed.to_numpy()].mean() > 0.9:
            return True
        if self._sorts_by_result(part, found):
            return True
        leads = [self._winners[part == k] for k in found.parts]
        one, other = (each.sum() / max(np.abs(each).sum(), 1) for each in leads)
        answers = [
            n for role in ("winner", "answer", "outcome") for n in search.taken.get(role, [])
        ]
        said = {key(cell) for each in answers for cell in self.values(each)[0]}
        sides = [n for role in ("first", "second") for n in search.taken.get(role, [])]
        cells = AnswerCells(search, [name], sides)
        if set(map(key, self.values(name)[0])) <= said or cells.are_answers(False):
            return bool(abs(one - other) > 0.4)
        return bool(sides and coded and abs(one - other) > 1.95)  # As a margin of goals does.

    def _sorts_by_result(self, part: Ints, found: Opposition) -> bool:
        """Return whether the parts have other winners, or other losers, as in a sorted table."""
        ends = np.stack([self.votes.first, self.votes.second])
        results = np.where(self._winners > 0, ends, ends[::-1])
        one, other = (results[:, (part == k) & (self._winners != 0)] for k in found.parts)
        n_shared = min(len(np.intersect1d(*two)) for two in zip(one, other, strict=True))
        return n_shared <= 1 and len(np.union1d(one, other)) > 4

    def _text(self, name: str, side: int = 0) -> pl.Series:
        return as_text(self._search.table.columns[name][self._rows[side]])


def _numbered(text: pl.Series) -> tuple[list[str], Ints]:
    cells, at = factorised(text.fill_null(""))
    return cells.to_list(), at


def _refusal(search: Search, name: str, opposed: list[str]) -> InputError:
    table, text = search.table, search.table.text(name)
    values = list(dict.fromkeys([*opposed, *text.drop_nulls().unique(maintain_order=True)]))
    picks = [search.where(name, value) for value in values[:_MOST_OFFERED]]
    picks += ["the like for another value"] * (len(values) > _MOST_OFFERED)
    ways = [f"To read one question, give {either(picks)}."]
    if not (search.choices.by or text.has_nulls()):
        ways.append(f"For a table of each, run leaderboard with {spelled(table, by=name)}.")
    ways.append(f"If it is all one question, give {spelled(table, pool=name)}.")
    if not {"judge", "judges"} & set(search.taken) and name in search.free:
        ways.append(f"If the column names who judged, give {search.option(judge=name)}.")
    return InputError(
        f"{table.place(None, name)}: the answers under {quote(opposed[0])} and {quote(opposed[1])} "
        "put the items in opposed orders, so they may be about different questions. "
        + " ".join(ways)
    )
