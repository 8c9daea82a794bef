"""Pairs with a known answer, which test a judge and are no part of any fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.tables.frames import as_table
from pairlearn._study.inputs import ids_of, with_reply_ids
from pairlearn._study.items import ShownItems
from pairlearn._study.scheduler import Key, Pair
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.forks import fork_safe


@dataclass(frozen=True)
class CheckPairs:
    """The checks, and when a judge gets one: at a random place in each block of their pairs."""

    known: dict[Key, float] = field(default_factory=dict)
    """The right answer, with the lower row first."""
    are_ordered: bool = True
    """Whether the answer turns round with the sides."""
    shortest_block: int = 4
    usual_block: int = 10
    """For judges with no set number of pairs. Otherwise the checks are spread over that number."""

    def expected(self, pair: Pair) -> float:
        return _turned(self.known[pair.key], pair, self.are_ordered)

    def draw(
        self,
        had: set[Key],
        barred: frozenset[int],
        n_pairs: int | None,
        seed: Sequence[int],
    ) -> Pair | None:
        """Return a check, if one is due for a judge who has `had` these. `seed` is their own."""
        if not self.known:
            return None
        size = self.usual_block
        if n_pairs:
            size = min(max(n_pairs // len(self.known), self.shortest_block), n_pairs)
        block, place = divmod(len(had), size)
        rng = np.random.default_rng([*seed, block])
        if len(had & self.known.keys()) > block or place < rng.integers(size):
            return None
        left = [key for key in self.known if key not in had and barred.isdisjoint(key)]
        return Pair(*left[rng.integers(len(left))], 0) if left else None


@fork_safe
def read_checks(checks: Any, items: ShownItems, kind: str) -> CheckPairs:
    """Read a table of answers in any layout, by the items' ids."""
    table = with_reply_ids(as_table(checks, "checks", nested=True), items)
    are_ordered = kind == "larger"
    pairs: Any = (Comparisons if are_ordered else Similarities).from_frame(table, ids_of(items))
    answers = pairs.outcome if are_ordered else pairs.same
    known: dict[Key, float] = {}
    for *ends, answer in zip(pairs.first.tolist(), pairs.second.tolist(), answers, strict=True):
        pair = Pair(ends[0], ends[1], 0)
        right = _turned(float(answer), pair, are_ordered)
        which = f"{table.source}: the pair {listing(items.ids[row] for row in ends)}"
        if right not in ((0, 0.5, 1) if are_ordered else (0, 1)):
            raise InputError(f"{which} has a share as its answer. Give one that a button gives.")
        if known.setdefault(pair.key, right) != right:
            raise InputError(f"{which} has two different answers. Keep one.")
        if items.groups is not None and np.ptp(items.groups[ends]):
            raise InputError(f"{which} is from two groups, so it can't be shown. Remove it.")
    return CheckPairs(known, are_ordered)


def _turned(answer: float, pair: Pair, are_ordered: bool) -> float:
    """Restate an answer from the pair's own order to that of its key, or back."""
    return 1 - answer if are_ordered and pair.first > pair.second else answer
