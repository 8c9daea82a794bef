"""The rules for a new pair: no repeat, no item past its cap, and both items in one group."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.answers.pair_counts import pair_keys
from pairlearn._data.tables.cells import factorised
from pairlearn._data.tables.frames import as_column_table
from pairlearn._data.tables.rows import Rows
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.arrays import Bools, Ints
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.warnings import Private, warn


class PairConstraints:
    """The distinct pairs so far, and which new ones are allowed."""

    def __init__(
        self, n_items: int, first: Ints, second: Ints, cap: int | None, groups: Ints | None = None
    ) -> None:
        self._n_items = n_items
        self._groups = groups = np.zeros(n_items, np.intp) if groups is None else groups
        self._keys = np.unique(pair_keys(first, second, n_items))
        ends = np.array(np.divmod(self._keys, n_items))
        self.appearances = np.bincount(ends.ravel(), None, n_items)
        """How many distinct pairs each item is in."""
        across = np.bincount(ends[:, groups[ends[0]] != groups[ends[1]]].ravel(), None, n_items)
        possible = np.bincount(groups)[groups] - 1 + across
        self._cap = np.minimum(possible, min(cap or n_items, n_items))
        self.added = [np.empty((2, 0), np.intp)]
        self.n_added = 0

    def open(self) -> Bools:
        """Return which items may be in another pair."""
        return self.appearances < self._cap

    def holds(self, first: Ints, second: Ints) -> Bools:
        keys = pair_keys(first, second, self._n_items)
        return np.append(self._keys, -1)[np.searchsorted(self._keys, keys)] == keys

    def allows(self, first: Ints, second: Ints) -> Bools:
        """Return which of these pairs could be the next one."""
        room, together = self.open(), self._groups[first] == self._groups[second]
        return (
            ~self.holds(first, second) & (first != second) & room[first] & room[second] & together
        )

    def allows_in_turn(self, first: Ints, second: Ints) -> Bools:
        """Return which of these distinct pairs could be added, one after the other."""
        allowed, room = self.allows(first, second), (self._cap - self.appearances).tolist()
        for k in np.flatnonzero(allowed).tolist():
            if room[first[k]] and room[second[k]]:
                room[first[k]] -= 1
                room[second[k]] -= 1
            else:
                allowed[k] = False
        return allowed

    def within_groups(
        self, first: Ints, second: Ints, among: Ints, rng: np.random.Generator
    ) -> Ints:
        """Replace each partner from another group by a random one of `among` that is not."""
        if not (apart := self._groups[first] != self._groups[second]).any():
            return second
        among = among[np.argsort(self._groups[among], kind="stable")]
        low, high = (np.searchsorted(self._groups[among], self._groups[first] + k) for k in (0, 1))
        return np.where(apart, among[rng.integers(low, high)], second)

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
        self, total: int, among: Bools, rng: np.random.Generator, even: bool, stalled: float = 0.05
    ) -> None:
        """Add pairs until there are `total`, or no more can be. `even` favours the least asked.

        A sweep sets each group's items in a ring, and pairs each with one neighbour and then the
        other. So all appear about equally often, and a whole sweep connects them. Once a sweep adds
        only `stalled` pairs an item, nearly all are taken, and it is quicker to list the rest.
        """
        while self.n_added < total and len(ring := self._with_company(among & self.open())):
            ring, before = rng.permutation(ring), self.n_added
            if even:
                ring = ring[np.argsort(self.appearances[ring], kind="stable")]
            leads = np.sort(np.unique(self._groups[ring], return_index=True)[1])
            for turned in (ring, np.append(np.delete(ring, leads), ring[leads])):
                self._pair_off(turned, total, rng)
            if self.n_added < min(total, before + stalled * len(ring)):
                self._exhaust(total, ring, rng)
                return

    def _with_company(self, marked: Bools) -> Ints:
        return np.flatnonzero(marked & (np.bincount(self._groups, marked)[self._groups] > 1))

    def _pair_off(
        self, items: Ints, total: int, rng: np.random.Generator, n_tries: int = 4
    ) -> None:
        """Pair neighbours in a group. Those who have met already are shuffled, and try again."""
        for _ in range(n_tries):
            order = np.argsort(self._groups[items], kind="stable")
            groups = self._groups[items[order]]
            odd = np.flatnonzero((np.arange(len(items)) - np.searchsorted(groups, groups)) % 2)
            places = order[np.stack([odd - 1, odd])[:, np.argsort(order[odd - 1], kind="stable")]]
            at = self.add(items[places[0]], items[places[1]], total - self.n_added)
            items = np.delete(items, places[:, at].ravel())
            if self.n_added == total or len(items) < 2:
                return
            items = rng.permutation(items)

    def _exhaust(self, total: int, items: Ints, rng: np.random.Generator) -> None:
        """List the pairs that are left, which costs no more than listing those that are taken."""
        items = items[np.argsort(self._groups[items], kind="stable")]
        groups = np.split(items, np.flatnonzero(np.diff(self._groups[items])) + 1)
        every = np.hstack([rows[np.array(np.triu_indices(len(rows), 1))] for rows in groups])
        pairs = rng.permutation(every, axis=1)
        while self.n_added < total and (pairs := pairs[:, self.allows(*pairs)]).size:
            self.add(pairs[0], pairs[1], total - self.n_added)


def why_no_more(cap: int | None, grouped: bool) -> str:
    """Say why no further pair is allowed, and what to do."""
    if not cap:
        return f"every pair{' within a group' if grouped else ''} has been asked. Add items."
    faults = "be a repeat, cross between groups" if grouped else "be a repeat"
    return (
        f"any other would {faults}, or put an item in more than {count(cap, 'pair')}. Raise the "
        "cap, or add items."
    )


def group_codes(source: Rows, within: Any) -> Ints:
    """Number the rows' groups. `within` names a column, or has a value for each row."""
    if isinstance(within, str | Integral):
        cells = pl.concat(source.total(partial(_cells, within)))
    else:
        cells = as_column_table(within, "within").filled_text("within")
        if len(cells) != source.n_rows:
            raise InputError(f"within has {len(cells):,} entries, but it needs {source.n_rows:,}.")
    names, codes = factorised(cells.str.normalize("NFC"))
    if (alone := np.bincount(codes) == 1).all():
        raise InputError(
            f"No two rows of {source.source} are in one group, so there is no pair within one. "
            "Name a column whose values recur."
        )
    if alone.any():
        warn(
            "alone_in_group",
            "{where}: no pair can be made for {rows} with a group of its own, such as {group}.",
            where=Private.file(source.source),
            rows=count(int(alone.sum()), "row"),
            group=Private.cell(names[int(alone.argmax())]),
        )
    return codes.astype(np.intp)


def _cells(name: object, block: SourceTable, marked: Ints) -> list[pl.Series]:
    column = block.column(name, "Name the one that pairs should stay within.")
    return [block.filled_text(column).rename("")]


def neighbours(groups: Ints, rng: np.random.Generator) -> Ints:
    """Set each group's rows in a random ring, and return the row that follows each."""
    order = np.lexsort((rng.random(len(groups)), groups))
    in_order = groups[order]
    is_last = np.append(in_order[1:] != in_order[:-1], True)
    places = np.where(is_last, np.searchsorted(in_order, in_order), np.arange(len(order)) + 1)
    following = np.empty_like(order)
    following[order] = order[places]
    return following
