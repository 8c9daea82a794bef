"""Batches of pairs that share their items, so that a network has fewer rows to score."""

import numpy as np

from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Ints

_LONGEST_RUN = 4
"""More pairs of one item in a row would save little, and make a batch's gradient noisier."""


def shuffled(first: Ints, second: Ints, rng: np.random.Generator) -> Ints:
    """Return the pairs' positions in a random order, in short runs that have an item in common."""
    rank = rng.permutation(max(first.max(), second.max()) + 1)
    order = rng.permutation(len(first))
    centres = np.minimum(rank[first[order]], rank[second[order]])
    by_centre = np.argsort(centres, kind="stable")
    order, centres = order[by_centre], centres[by_centre]
    place = np.arange(len(order)) - np.searchsorted(centres, centres)
    run = np.cumsum(place % _LONGEST_RUN == 0) - 1
    return order[np.argsort(rng.permutation(run[-1] + 1)[run], kind="stable")]


def gathered(first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
    """Return each row of some pairs once, and the places of the pairs' two items among those."""
    rows, place = distinct(np.append(first, second))
    return rows, place[: len(first)], place[len(first) :]
