"""Pairs that join groups which earlier pairs have hardly linked."""

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.values.groups import find_groups
from pairlearn._planning.ledger import Ledger
from pairlearn._utils.types import Ints

_LINKS = 30
"""So many pairs with other groups fix a group's level about as well as any item's value."""


def fill_with_links(ledger: Ledger, total: int, asked: Ints, rng: np.random.Generator) -> None:
    """Add pairs across the groups of `asked`, until each has enough or there are `total`.

    A sweep sets the groups in a ring, so that one connects them all. Its items are random, and so
    these pairs are no closer than random ones.
    """
    if not asked.size:
        return
    ones = np.ones(asked.shape[1])
    rows, counts = PairCounts.merge(
        asked[0], asked[1], ones, ones, len(ledger.appearances)
    ).compact()
    if not (group := find_groups(counts)).any():
        return
    across = group[counts.first] != group[counts.second]
    links = np.bincount(group, counts.per_item(across, across))
    for _ in range(2 * _LINKS):
        items = rng.permutation(np.flatnonzero(ledger.open()[rows]))
        items = items[np.argsort(group[items], kind="stable")]
        groups, starts, sizes = np.unique(group[items], return_index=True, return_counts=True)
        needy = links[groups] < _LINKS
        if ledger.n_added >= total or not needy[1:].any():
            return
        needy[0] = True  # The largest, so that no set of groups is linked only within itself.
        ring = rng.permutation(np.flatnonzero(needy))
        first, second = items[starts[ring]], np.roll(items[(starts + sizes - 1)[ring]], -1)
        added = ledger.add(rows[first], rows[second], total - ledger.n_added)
        np.add.at(links, group[np.append(first[added], second[added])], 1)
