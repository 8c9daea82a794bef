"""The pairs so far, and the rules for adding one: no repeat, and no item past its cap."""

import numpy as np

from pairlearn._data.answers.pair_counts import pair_keys
from pairlearn._utils.types import Bools, Ints

_RETRIES = 4
_STALLED = 0.05
"""Once a sweep adds so few pairs an item, nearly all pairs of its items are taken."""


class Ledger:
    def __init__(self, n_items: int, first: Ints, second: Ints, cap: int | None) -> None:
        self._n_items, self._cap = n_items, cap or np.inf
        self._keys = np.unique(pair_keys(first, second, n_items))
        self.appearances = np.bincount(np.append(*np.divmod(self._keys, n_items)), None, n_items)
        """How many distinct pairs each item is in."""
        self.added = [np.empty((2, 0), np.intp)]
        self.n_added = 0

    def open(self) -> Bools:
        return self.appearances < self._cap

    def allows(self, first: Ints, second: Ints) -> Bools:
        keys = pair_keys(first, second, self._n_items)
        after = np.append(self._keys, -1)[np.searchsorted(self._keys, keys)]
        room = np.maximum(self.appearances[first], self.appearances[second]) < self._cap
        return (after != keys) & (first != second) & room

    def add(self, first: Ints, second: Ints, most: int) -> Ints:
        """Add the earliest pairs that are allowed and share no item. Return their positions."""
        at = np.flatnonzero(self.allows(first, second))
        ends = np.column_stack([first[at], second[at]]).ravel()
        earliest = np.zeros(len(ends), bool)
        earliest[np.unique(ends, return_index=True)[1]] = True
        at = at[earliest.reshape(-1, 2).all(axis=1)][:most]
        self.added.append(pairs := np.stack([first[at], second[at]]))
        self.appearances[pairs.ravel()] += 1
        keys = np.sort(pair_keys(first[at], second[at], self._n_items))
        self._keys = np.insert(self._keys, np.searchsorted(self._keys, keys), keys)
        self.n_added += len(at)
        return at

    def fill_at_random(
        self, total: int, among: Bools, rng: np.random.Generator, even: bool
    ) -> None:
        """Add pairs until there are `total`, or no more can be. `even` favours the least asked.

        A sweep sets the items in a ring, and pairs each with one neighbour and then the other. So
        all appear about equally often, and a whole sweep connects them.
        """
        while self.n_added < total and len(ring := np.flatnonzero(among & self.open())) > 1:
            ring, before = rng.permutation(ring), self.n_added
            if even:
                ring = ring[np.argsort(self.appearances[ring], kind="stable")]
            for turned in (ring, np.roll(ring, -1)):
                self._pair_off(turned, total, rng)
            if self.n_added < min(total, before + _STALLED * len(ring)):
                self._exhaust(total, ring, rng)
                return

    def _pair_off(self, items: Ints, total: int, rng: np.random.Generator) -> None:
        """Pair neighbours. Those who have met already are shuffled, and try again."""
        for _ in range(_RETRIES):
            at = self.add(items[:-1:2], items[1::2], total - self.n_added)
            items = np.delete(items, np.append(2 * at, 2 * at + 1))
            if self.n_added == total or len(items) < 2:
                return
            items = rng.permutation(items)

    def _exhaust(self, total: int, items: Ints, rng: np.random.Generator) -> None:
        """List the pairs that are left, which costs no more than listing those that are taken."""
        pairs = items[rng.permutation(np.triu_indices(len(items), 1), axis=1)]
        while self.n_added < total and (pairs := pairs[:, self.allows(*pairs)]).size:
            self.add(pairs[0], pairs[1], total - self.n_added)
