"""Answers merged by pair: the form that every fit works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Bools, Floats, Ints

MANY_PAIRS = 50_000
"""From here on, work on pairs is done in single precision."""


@dataclass(frozen=True)
class PairCounts:
    """Each distinct pair once, with the weight of its answers each way.

    For comparisons, `yes` says that the first item is larger; for similarities, that the two are
    alike. Since a fit sees only this, a weight of k equals k copies exactly, and the order of
    the answers does not matter. Judges and sides matter only through the weights.
    """

    first: Ints
    second: Ints
    yes: Floats
    no: Floats
    n_items: int

    @classmethod
    def merge(
        cls, first: Ints, second: Ints, outcome: Floats, weight: Floats, n_items: int
    ) -> "PairCounts":
        """Merge answers whose `outcome` is stated for the lower row coming first."""
        if not (used := weight > 0).all():
            first, second, outcome, weight = first[used], second[used], outcome[used], weight[used]
        keys, group = distinct(pair_keys(first, second, n_items))
        yes, no = (np.bincount(group, weight * part) for part in (outcome, 1 - outcome))
        low = keys // n_items
        high = keys - low * n_items
        return cls(low, high, np.asarray(yes, float), np.asarray(no, float), n_items)

    @cached_property
    def wins(self) -> "PairCounts":
        """For comparisons: the winner first, always. A pair that went both ways is there twice."""
        won = self.yes > 0
        both = np.flatnonzero(won & (self.no > 0))
        winners = self.second + won * (self.first - self.second)
        losers = np.append(self.first + self.second - winners, self.first[both])
        weight = np.append(self.yes + ~won * self.no, self.no[both])
        none = np.broadcast_to(0.0, weight.shape)
        return PairCounts(np.append(winners, self.second[both]), losers, weight, none, self.n_items)

    @cached_property
    def incidence(self) -> Any:
        """The sparse matrix that takes the items' values to each pair's difference."""
        n = len(self.first)
        kind = np.float32 if n >= MANY_PAIRS else np.float64
        index = np.int32 if max(2 * n, self.n_items) < 2**31 else np.int64
        ends = np.stack([self.first, self.second], axis=1, dtype=index).ravel()
        layout, signs = (ends, np.arange(0, 2 * n + 1, 2, dtype=index)), np.ones(2 * n, kind)
        signs[1::2] = -1
        return sparse.csr_array((signs, *layout), (n, self.n_items))

    @cached_property
    def degrees(self) -> Ints:
        """How many of the pairs each item is in."""
        first, second = (
            np.bincount(at, minlength=self.n_items) for at in (self.first, self.second)
        )
        return first + second

    @property
    def weight(self) -> Floats:
        return self.yes + self.no

    @property
    def surprise(self) -> Floats:
        """Each pair's weight of yes, less what the overall share of yes would give it."""
        return self.yes - self.weight * self.yes.sum() / self.weight.sum()

    def per_item(self, of_first: Floats, of_second: Floats) -> Floats:
        """Sum values from the pairs back to their items."""
        total = np.zeros(self.n_items)
        total += np.bincount(self.first, of_first, self.n_items)
        total += np.bincount(self.second, of_second, self.n_items)
        return total

    def as_matrix(self, values: Floats) -> Any:
        """Put each pair's value in its first item's row. The pairs must be sorted."""
        return sparse.csr_array((values, self.second, self._row_starts), (self.n_items,) * 2)

    @cached_property
    def _row_starts(self) -> Ints:
        return np.searchsorted(self.first, np.arange(self.n_items + 1))

    def within(self, items: Bools) -> "PairCounts":
        """Keep the pairs that have both items in the mask. Items keep their numbers."""
        return self.where(items[self.first] & items[self.second])

    def touching(self, items: Bools) -> "PairCounts":
        """Keep the pairs that have either item in the mask."""
        return self.where(items[self.first] | items[self.second])

    def where(self, kept: Bools) -> "PairCounts":
        if kept.all():
            return self
        at = np.flatnonzero(kept)
        return PairCounts(self.first[at], self.second[at], self.yes[at], self.no[at], self.n_items)

    def thinned(self, most: int) -> "PairCounts":
        """Keep a fixed random choice of about so many pairs, with the weight of them all."""
        if (n := len(self.first)) <= most:
            return self
        return self.where(self.drawn(most / n)).summing_to(self.yes.sum() + self.no.sum())

    def drawn(self, fraction: float) -> Bools:
        """Mark a fixed random fraction of the pairs. A larger one includes a smaller."""
        return np.random.default_rng(0).random(len(self.first), np.float32) < fraction

    def compact(self, also: Ints | None = None) -> tuple[Ints, "PairCounts"]:
        """Return the rows that are in a pair or in `also`, and the counts renumbered to those."""
        if self.n_items <= 2 * len(self.first) and self.degrees.all():
            return np.arange(self.n_items), self
        ends = np.concatenate([self.first, self.second, *([] if also is None else [also])])
        rows, item = distinct(ends)
        first, second = item[: 2 * len(self.first)].reshape(2, -1)
        return rows, PairCounts(first, second, self.yes, self.no, len(rows))

    def __add__(self, other: "PairCounts") -> "PairCounts":
        weight = np.append(self.weight, other.weight)
        first, second = np.append(self.first, other.first), np.append(self.second, other.second)
        return PairCounts.merge(
            first, second, np.append(self.yes, other.yes) / weight, weight, self.n_items
        )

    def distance(self, other: "PairCounts") -> float:
        """Return the share of the weight that differs from other counts of the same pairs."""
        if other is self:
            return 0.0
        mine, theirs = (np.append(each.yes, each.no) / each.weight.sum() for each in (self, other))
        return float(np.abs(mine - theirs).sum())

    def to_effective_size(self, flip: float = 0.0) -> "PairCounts":
        """Rescale the weights to about the number of independent facts about the features.

        However often a pair or an item recurs, it remains one example of the features. On this
        scale tolerances, priors and thresholds mean the same for every design and unit of weight.
        Answers that were flipped with the chance `flip` each say less, and so repeat less.
        """
        information = (1 - 2 * flip) ** 2
        return self.summing_to(
            effective_size(information * len(self.first), self.n_items) / information
        )

    def as_if_flipped(self, flip: float) -> "PairCounts":
        """Return the expected result of flipping, with the weight that makes up for it."""
        turned, information = flip * (self.yes - self.no), (1 - 2 * flip) ** 2
        return replace(
            self, yes=(self.yes - turned) / information, no=(self.no + turned) / information
        )

    def summing_to(self, total: float) -> "PairCounts":
        factor = total / self.weight.sum()
        return replace(self, yes=self.yes * factor, no=self.no * factor)


def pair_keys(first: Ints, second: Ints, n_items: int) -> Ints:
    """Number the pairs in the order of merged pairs, whichever item comes first."""
    return np.minimum(first, second) * n_items + np.maximum(first, second)


def effective_size(n_distinct_pairs: float, n_items: int) -> float:
    """Return about how many independent facts such answers give about the features."""
    return 1 / (1 / n_distinct_pairs + 1 / (4 * n_items))
