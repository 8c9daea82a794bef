"""A test of whether two parts of the answers put the items in opposed orders.

Each part gets its own scores, by least squares. Its answers are then predicted twice: by the scores
of its other half, and by those of another part. Two parts are opposed if, in both of them, the
other's scores plainly have less than 0.3 of the skill of their own. So opposite orders are found
from few answers and unrelated ones from many, while orders that mostly agree pass at any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.special import ndtri

from pairlearn._utils.distinct import distinct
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
    plain = np.argwhere(evidence > -ndtri(_FALSE_ALARMS / (n_pairs * n_tests)))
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
    return bool(total.sum() / np.sqrt(variance.sum()) > -ndtri(_FALSE_ALARMS_BY_TASTE / n_pairs))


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
