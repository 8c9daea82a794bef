"""Answers merged by pair: the form that every fit works on."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # Its subpackages load on first use.

from pairlearn._utils.arrays import Bools, Floats, Ints, distinct

MANY_PAIRS = 50_000
"""From here on, work on pairs is done in single precision."""
_BY_PAIR = ("first", "second", "yes", "no", "ties", "covariates", "offset")


@dataclass(frozen=True)
class PairCounts:
    """Each pair once for each set of covariates, with the weight of its answers each way.

    For comparisons, `yes` says that the first item is larger; for similarities, that the two are
    alike. Since a fit sees only this, a weight of k equals k copies exactly, and the order of
    the answers does not matter. Merging loses the judge, and the side unless it is a covariate.
    """

    first: Ints
    second: Ints
    yes: Floats
    no: Floats
    n_items: int
    ties: Floats | None = None
    """The part of each pair's weight that is ties, if any is. It is half in `yes`, half in `no`."""
    unit: float = 1.0
    """The weight of one answer."""
    covariates: Floats | None = None
    """A row for each pair, of what sways a judge towards its first item."""
    offset: Floats | None = None
    """What that adds to the first item's lead: covariates @ effects."""

    @classmethod
    def merge(
        cls,
        first: Ints,
        second: Ints,
        outcome: Floats,
        weight: Floats,
        n_items: int,
        covariates: Floats | None = None,
        offset: Floats | None = None,
    ) -> "PairCounts":
        """Merge the answers about each pair, unless their covariates or offsets differ.

        Those two and `outcome` are stated for the lower row coming first.
        An outcome of ½ is a tie if its weight is under 2, and otherwise a split vote.
        """
        if not (used := weight > 0).all():
            first, second, outcome, weight = first[used], second[used], outcome[used], weight[used]
            covariates, offset = (None if x is None else x[used] for x in (covariates, offset))
        keys, place = merged_keys(pair_keys(first, second, n_items), covariates, offset)

        def shared(column: Floats | None) -> Floats | None:
            if column is None:
                return None
            merged = np.empty((len(keys), *column.shape[1:]))
            merged[place] = column
            return merged

        def total(share: Floats | Bools) -> Floats:
            return np.asarray(np.bincount(place, weight * share), float)

        yes, no, tied = total(outcome), total(1 - outcome), (outcome == 0.5) & (weight < 2)
        ties = total(tied) if tied.any() else None
        low, unit = keys // n_items, _unit(weight, yes, no, ties)
        high = keys - low * n_items
        return cls(low, high, yes, no, n_items, ties, unit, shared(covariates), shared(offset))

    @cached_property
    def wins(self) -> "PairCounts":
        """For comparisons: the winner first, always. A pair that went both ways is there twice."""
        won, both = self._results()
        winners = self.second + won * (self.first - self.second)
        losers = np.append(self.first + self.second - winners, self.first[both])
        weight = np.append(self.yes + ~won * self.no, self.no[both])
        none = np.broadcast_to(0.0, weight.shape)
        return PairCounts(np.append(winners, self.second[both]), losers, weight, none, self.n_items)

    @cached_property
    def to_wins(self) -> Any:
        """The sparse matrix that takes what favours each first item to what favours each winner."""
        (won, both), n = self._results(), len(self.first)
        signs, pairs = np.append(2.0 * won - 1, -np.ones(len(both))), np.append(np.arange(n), both)
        return scipy.sparse.csr_array((signs, pairs, np.arange(len(pairs) + 1)), (len(pairs), n))

    def _results(self) -> tuple[Bools, Ints]:
        """Return where the first item won at all, and the pairs that went both ways."""
        won = self.yes > 0
        return won, np.flatnonzero(won & (self.no > 0))

    @cached_property
    def incidence(self) -> Any:
        """The sparse matrix that takes the items' values to each pair's difference."""
        n = len(self.first)
        kind = np.float32 if n >= MANY_PAIRS else np.float64
        index = np.int32 if max(2 * n, self.n_items) < 2**31 else np.int64
        ends = np.stack([self.first, self.second], axis=1, dtype=index).ravel()
        layout, signs = (ends, np.arange(0, 2 * n + 1, 2, dtype=index)), np.ones(2 * n, kind)
        signs[1::2] = -1
        return scipy.sparse.csr_array((signs, *layout), (n, self.n_items))

    @cached_property
    def degrees(self) -> Ints:
        """How many of the pairs each item is in."""
        n = self.n_items
        return np.bincount(self.first, minlength=n) + np.bincount(self.second, minlength=n)

    @cached_property
    def components(self) -> Ints:
        """Each item's connected component. The pairs must be sorted."""
        links = self.as_matrix(np.ones(len(self.first)))
        return scipy.sparse.csgraph.connected_components(links, directed=False)[1].astype(np.intp)

    @property
    def weight(self) -> Floats:
        return self.yes + self.no

    @property
    def offsets(self) -> Floats:
        """The offset, or zeros."""
        return np.broadcast_to(0.0, self.yes.shape) if self.offset is None else self.offset

    @property
    def n_answers(self) -> Floats:
        """How many answers each pair's weight stands for."""
        return self.weight / self.unit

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
        return _with_values(self._layouts[0], values)

    def from_partners(self, factors: Floats, values: Floats) -> Floats:
        """For each item, sum its partners' rows of `values`, each times its pair's factor."""
        by_first, by_second = (_with_values(layout, factors) for layout in self._layouts)
        return by_first @ values + by_second @ values

    @cached_property
    def _layouts(self) -> tuple[Any, Any]:
        starts = np.searchsorted(self.first, np.arange(self.n_items + 1))
        matrix = scipy.sparse.csr_array((self.yes, self.second, starts), (self.n_items,) * 2)
        return matrix, matrix.T

    def within(self, items: Bools) -> "PairCounts":
        """Keep the pairs that have both items in the mask. Items keep their numbers."""
        return self.where(items[self.first] & items[self.second])

    def touching(self, items: Bools) -> "PairCounts":
        """Keep the pairs that have either item in the mask."""
        return self.where(items[self.first] | items[self.second])

    def once_each(self) -> "PairCounts":
        """Keep one entry of each pair, for questions of which items have met."""
        if self.covariates is None:
            return self
        return self.where(np.diff(pair_keys(self.first, self.second, self.n_items), prepend=-1) > 0)

    def where(self, kept: Bools) -> "PairCounts":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def take(self, at: Ints) -> "PairCounts":
        present = (name for name in _BY_PAIR if getattr(self, name) is not None)
        return replace(self, **{name: getattr(self, name)[at] for name in present})

    def thinned(self, most: int) -> "PairCounts":
        """Keep a fixed random choice of about so many pairs, with the weight of them all."""
        if (n := len(self.first)) <= most:
            return self
        return self.where(self.drawn(most / n)).summing_to(self.yes.sum() + self.no.sum())

    def drawn(self, fraction: float) -> Bools:
        """Mark a fixed random fraction of the pairs. A larger one includes a smaller."""
        return np.random.default_rng(0).random(len(self.first), np.float32) < fraction

    def compact(self) -> tuple[Ints, "PairCounts"]:
        """Return the rows that are in a pair, and the counts renumbered to those."""
        if self.n_items <= 2 * len(self.first) and self.degrees.all():
            return np.arange(self.n_items), self
        rows, first, second = gathered(self.first, self.second)
        return rows, replace(self, first=first, second=second, n_items=len(rows))

    def __add__(self, more: "PairCounts") -> "PairCounts":
        """Merge two sets of answers about the same items."""
        weight = np.append(self.weight, more.weight)
        first, second = np.append(self.first, more.first), np.append(self.second, more.second)
        outcome, offset = np.append(self.yes, more.yes) / weight, None
        if self.offset is not None or more.offset is not None:
            offset = np.append(self.offsets, more.offsets)
        return PairCounts.merge(first, second, outcome, weight, self.n_items, offset=offset)

    def distance(self, reweighted: "PairCounts") -> float:
        """Return the share of the weight that differs from other counts of the same pairs."""
        if reweighted is self:
            return 0.0
        mine, theirs = (np.append(c.yes, c.no) / c.weight.sum() for c in (self, reweighted))
        return float(np.abs(mine - theirs).sum())

    def to_effective_size(self, flip: float = 0.0) -> "PairCounts":
        """Rescale the weights to about the number of independent facts about the features.

        However often a pair or an item recurs, it remains one example of the features. On this
        scale tolerances, priors and thresholds mean the same for every design and unit of weight.
        Answers that were flipped with the chance `flip` each say less, and so repeat less.
        """
        information = (1 - 2 * flip) ** 2
        size = effective_size(information * len(self.first), self.n_items)
        return self.summing_to(size / information)

    def as_if_flipped(self, flip: float) -> "PairCounts":
        """Return the expected result of flipping, with the weight that makes up for it."""
        turned, information = flip * (self.yes - self.no), (1 - 2 * flip) ** 2
        yes, no = (self.yes - turned) / information, (self.no + turned) / information
        return replace(self, yes=yes, no=no)

    def summing_to(self, total: float) -> "PairCounts":
        return self.scaled(total / self.weight.sum())

    def scaled(self, factor: float) -> "PairCounts":
        """Return the same answers in another unit of weight."""
        ties = None if self.ties is None else self.ties * factor
        yes, no, unit = self.yes * factor, self.no * factor, self.unit * factor
        return replace(self, yes=yes, no=no, ties=ties, unit=unit)

    def reweighted(self, yes: Floats, no: Floats) -> "PairCounts":
        """Return the same pairs with other weights, of which ties keep their part."""
        ties = self.ties
        if ties is not None:
            ties = np.minimum(ties * (yes + no) / self.weight, 2 * np.minimum(yes, no))
        return replace(self, yes=yes, no=no, ties=ties)


def _unit(weight: Floats, yes: Floats, no: Floats, ties: Floats | None) -> float:
    """Return the weight of one answer. This alone decides if weights are votes, or a survey's.

    Whole weights count votes if some pair went both ways. If none did, they may as well be a
    survey's, and the median pair counts as one answer. Other weights are a survey's, and the median
    one is one answer.
    """
    if (weight != np.rint(weight)).any():
        return float(np.median(weight))
    of_ties = 0 if ties is None else ties / 2 + 1e-9
    if not len(yes) or (np.minimum(yes, no) > of_ties).any():
        return 1.0
    return float(np.median(yes + no))


def _with_values(layout: Any, values: Floats) -> Any:
    """Copy a sparse matrix's layout. SciPy's checks of a new one take longer than a product."""
    matrix = copy(layout)
    matrix.data = values
    return matrix


def pair_keys(first: Ints, second: Ints, n_items: int) -> Ints:
    """Number the pairs in the order of merged pairs, whichever item comes first."""
    return np.minimum(first, second) * n_items + np.maximum(first, second)


def merged_keys(keys: Ints, *columns: Floats | None) -> tuple[Ints, Ints]:
    """Return the merged pairs' keys, and each answer's place. Unequal `columns` keep two apart."""
    keys, place = distinct(keys)
    if not (present := [column for column in columns if column is not None]):
        return keys, place
    kinds, kind = np.unique(np.column_stack(present), axis=0, return_inverse=True)
    both, place = distinct(place * len(kinds) + kind.ravel())
    return keys[both // len(kinds)], place


def find_components(first: Ints, second: Ints, n_items: int) -> Ints:
    """Number each item by its connected component in the graph of these pairs."""
    edges = np.ones(len(first), np.float32), (first, second)
    links = scipy.sparse.coo_array(edges, (n_items, n_items))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1].astype(np.intp)


def effective_size(n_distinct_pairs: float, n_items: int) -> float:
    """Return about how many independent facts such answers give about the features.

    Few pairs give one each. Many give no more than four an item, since the items recur.
    """
    return 1 / (1 / n_distinct_pairs + 1 / (4 * n_items))


def shuffled(first: Ints, second: Ints, rng: np.random.Generator, longest_run: int = 4) -> Ints:
    """Return the pairs' positions in a random order, in short runs that have an item in common.

    A batch of them then has fewer rows to score. Longer runs would save little more, and would make
    its gradient noisier.
    """
    rank = rng.permutation(max(first.max(), second.max()) + 1)
    order = rng.permutation(len(first))
    centres = np.minimum(rank[first[order]], rank[second[order]])
    by_centre = np.argsort(centres, kind="stable")
    order, centres = order[by_centre], centres[by_centre]
    place = np.arange(len(order)) - np.searchsorted(centres, centres)
    run = np.cumsum(place % longest_run == 0) - 1
    return order[np.argsort(rng.permutation(run[-1] + 1)[run], kind="stable")]


def gathered(first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
    """Return each row of some pairs once, and the places of the pairs' two items among those."""
    rows, place = distinct(np.append(first, second))
    return rows, place[: len(first)], place[len(first) :]
