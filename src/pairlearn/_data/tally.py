"""Answers merged by pair: the form that every fit works on."""

from dataclasses import dataclass, replace

import numpy as np

from pairlearn._types import Bools, Floats, Ints


@dataclass(frozen=True)
class Tally:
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
        cls, first: Ints, second: Ints, share: Floats, weight: Floats, n_items: int
    ) -> "Tally":
        """Merge answers whose `share` of yes is stated for the lower row coming first."""
        used = weight > 0
        key = np.minimum(first, second).astype(np.int64) * n_items + np.maximum(first, second)
        keys, group = np.unique(key[used], return_inverse=True)
        yes = np.bincount(group, (weight * share)[used])
        no = np.bincount(group, (weight * (1 - share))[used])
        low, high = np.divmod(keys, n_items)
        return cls(low, high, yes.astype(float), no.astype(float), n_items)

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

    def within(self, items: Bools) -> "Tally":
        """Keep the pairs that have both items in the mask. Items keep their numbers."""
        return self.where(items[self.first] & items[self.second])

    def touching(self, items: Bools) -> "Tally":
        """Keep the pairs that have either item in the mask."""
        return self.where(items[self.first] | items[self.second])

    def where(self, kept: Bools) -> "Tally":
        return Tally(
            self.first[kept], self.second[kept], self.yes[kept], self.no[kept], self.n_items
        )

    def compact(self, also: Ints | None = None) -> tuple[Ints, "Tally"]:
        """Return the rows that are in a pair or in `also`, and the tally renumbered to those."""
        ends = np.concatenate([self.first, self.second, *([] if also is None else [also])])
        rows, item = np.unique(ends, return_inverse=True)
        first, second = item[: 2 * len(self.first)].reshape(2, -1)
        return rows, Tally(first, second, self.yes, self.no, len(rows))

    def find(self, first: Ints, second: Ints) -> Ints:
        """Return the places of some of the tally's pairs, whose items may be in either order."""
        keys = np.minimum(first, second).astype(np.int64) * self.n_items + np.maximum(first, second)
        return np.searchsorted(self.first.astype(np.int64) * self.n_items + self.second, keys)

    def __add__(self, other: "Tally") -> "Tally":
        weight = np.append(self.weight, other.weight)
        first, second = np.append(self.first, other.first), np.append(self.second, other.second)
        return Tally.merge(
            first, second, np.append(self.yes, other.yes) / weight, weight, self.n_items
        )

    def distance(self, other: "Tally") -> float:
        """Return the share of the weight that differs from another tally of the same pairs."""
        mine, theirs = (np.append(each.yes, each.no) / each.weight.sum() for each in (self, other))
        return float(np.abs(mine - theirs).sum())

    def as_evidence(self) -> "Tally":
        """Rescale the weights to about the number of independent facts about the features.

        However often a pair or an item recurs, it remains one example of the features. On this
        scale tolerances, priors and thresholds mean the same for every design and unit of weight.
        """
        return self.summing_to(evidence(len(self.first), self.n_items))

    def summing_to(self, total: float) -> "Tally":
        factor = total / self.weight.sum()
        return replace(self, yes=self.yes * factor, no=self.no * factor)


def evidence(n_distinct_pairs: int, n_items: int) -> float:
    """Return about how many independent facts such answers give about the features."""
    return 1 / (1 / n_distinct_pairs + 1 / (4 * n_items))
