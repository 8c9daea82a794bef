"""A test of whether two parts of the answers put the items in opposed orders.

Each part gets its own scores, by least squares. Its answers are then predicted twice: by the scores
of its other half, and by those of another part. Two parts are opposed if, in both of them, the
other's scores plainly have less than 0.3 of the skill of their own. So opposite orders are found
from few answers and unrelated ones from many, while orders that mostly agree pass at any size.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.special import ndtri

from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Floats, Ints

_LEAST_ALIKE = 0.3
_FALSE_ALARMS = 0.002
"""At most this share of tables whose parts all have one order, or none, are called opposed."""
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


class Opposition(NamedTuple):
    evidence: float
    """In standard errors."""
    parts: tuple[int, int]


def opposed_parts(votes: Votes, part: Ints, units: Ints, n_tests: int = 1) -> Opposition | None:
    """Return the two parts that are most plainly opposed, if any are.

    `part` numbers each answer's part, or is -1. Only the largest parts are tried. Answers that
    share a number in `units` stay in one half. `n_tests` counts the caller's calls for one table.
    """
    sizes = np.bincount(part[part >= 0])
    tried = np.argsort(-sizes, kind="stable")[:_MOST_PARTS]
    if (n_parts := len(tried := np.sort(tried[sizes[tried] >= _FEWEST_ANSWERS]))) < 2:
        return None
    at = np.flatnonzero(np.isin(part, tried))
    half = np.random.default_rng(0).permutation(units.max() + 1)[units] % 2
    evidence = _evidence(votes.take(at), np.searchsorted(tried, part[at]), half[at], n_parts)
    both_ways = np.minimum(evidence, evidence.T)
    one, other = np.unravel_index(both_ways.argmax(), both_ways.shape)
    n_pairs = n_parts * (n_parts - 1) / 2
    if both_ways[one, other] < -ndtri(_FALSE_ALARMS / (n_pairs * n_tests)):
        return None
    return Opposition(float(both_ways[one, other]), (int(tried[one]), int(tried[other])))


def _evidence(votes: Votes, part: Ints, half: Ints, n_parts: int) -> Floats:
    """Return, for each two parts, how far the first's scores fall short on the second's answers."""
    first, second, weight = votes.first, votes.second, votes.weight
    lead = votes.lead - _fitted(votes, votes.lead, 0 * part, 1)[1]
    scores, lean = _fitted(votes, lead, part, n_parts)
    halves = _fitted(votes, lead, 2 * part + half, 2 * n_parts)[0]
    other_half = 2 * part + 1 - half
    own = np.nan_to_num(halves[other_half, first] - halves[other_half, second])
    said = weight * (lead - lean[part])
    cells, cell = distinct(votes.unit * n_parts + part)

    def standardised(predicted: Floats) -> Floats:
        size = np.sqrt(np.bincount(part, weight * predicted**2, n_parts))
        return predicted / np.maximum(size, 1e-6)[part]

    evidence = np.zeros((n_parts, n_parts))
    for k in range(n_parts):
        predicted = scores[k, first] - scores[k, second]
        shared = ~np.isnan(predicted) & (part != k)
        expected = _LEAST_ALIKE * standardised(own * shared)
        shortfall = said * (expected - standardised(np.where(shared, predicted, 0)))
        by_unit = np.bincount(cell, shortfall / np.sqrt(votes.copies))
        variance = np.bincount(cells % n_parts, by_unit**2, n_parts)
        evidence[k] = np.bincount(part, shortfall, n_parts) / np.sqrt(np.maximum(variance, 1e-12))
    return evidence


def _fitted(votes: Votes, lead: Floats, part: Ints, n_parts: int) -> tuple[Floats, Floats]:
    """Return each part's ridge scores, with NaN for an item that it lacks, and its lean."""
    n_answers, n_items = len(part), int(max(votes.first.max(), votes.second.max())) + 1
    nodes, node = distinct(np.append(part * n_items + votes.first, part * n_items + votes.second))
    columns = np.column_stack([*node.reshape(2, -1), len(nodes) + part]).ravel()
    values = np.outer(np.sqrt(votes.weight), [1, -1, _LEAN * votes.sided]).ravel()
    size = len(nodes) + n_parts
    design = sparse.csr_array((values, columns, 3 * np.arange(n_answers + 1)), (n_answers, size))
    normal = (design.T @ design + sparse.identity(size)).tocsr()
    target, diagonal = design.T @ (np.sqrt(votes.weight) * lead), normal.diagonal()
    # Any scores that don't use the answers they predict give a valid test, so a few steps will do.
    solution = cg(normal, target, maxiter=25, M=sparse.diags(1 / diagonal))[0]
    scores = np.full(n_parts * n_items, np.nan)
    scores[nodes] = solution[: len(nodes)]
    return scores.reshape(n_parts, n_items), _LEAN * solution[len(nodes) :]
