"""Finding the groups of items that were compared among themselves, and hardly with others."""

import numpy as np
from scipy import sparse

from pairlearn._data.answers.pair_counts import PairCounts, find_components
from pairlearn._utils.types import Bools, Floats, Ints

_STEPS, _N_VECTORS = 16, 4
_WELL_MIXED = 0.4
"""No group's pairs are mostly its own if partners still differ by this share of the variance."""
_CYCLES_A_LINK, _CYCLES_AN_ITEM = 1.25, 0.25


def find_groups(counts: PairCounts) -> Ints:
    """Number each item's group. 0 is the largest, and also has the items that are in none.

    Random pairs leave loose items and small trees too, and those are as like the rest as any
    items are. So a group must be denser than such a tree, or larger.
    """
    counts = counts.once_each()
    component = find_components(counts.first, counts.second, counts.n_items)
    group, sizes = component, np.bincount(component)
    is_group = _is_closed(sizes, np.bincount(group[counts.first], minlength=len(sizes)), 0)
    if (distances := _distances(counts, component)) is not None:
        order = np.argsort(distances, kind="stable")
        group, is_group = _agglomerate(counts.first[order], counts.second[order], counts.n_items)
    sizes = np.bincount(group)
    if len(sizes) > 1:
        ends = np.random.default_rng(0).permutation(np.append(counts.first, counts.second))
        by_luck = np.sort(np.bincount(find_components(ends[::2], ends[1::2], counts.n_items)))[:-1]
        is_group |= sizes > 3 * by_luck.max(initial=1)
    is_group[sizes.argmax()] = False
    return np.where(is_group, np.cumsum(is_group), 0)[group]


def _distances(counts: PairCounts, component: Ints) -> Floats | None:
    """Return each pair's algebraic distance (Chen and Safro, 2011), unless no link can be weak.

    Averaging over partners evens random values out within a group long before it does between two.
    """
    if len(counts.first) <= counts.n_items - component.max() - 1:  # A forest
        return None
    links = counts.as_matrix(np.ones(len(counts.first), np.float32))
    degrees = np.maximum(counts.degrees, 1).astype(np.float32)[:, None]
    values = np.random.default_rng(0).standard_normal((counts.n_items, _N_VECTORS), np.float32)
    members = sparse.csr_array((degrees[:, 0], (component, np.arange(counts.n_items))))
    for _ in range(_STEPS):
        values -= (members @ values / members.sum(axis=1)[:, None])[component]
        values /= np.abs(values).max() + 1e-30
        around = (links @ values + links.T @ values) / degrees
        alike = np.vdot(degrees * values, around) / (np.vdot(degrees * values, values) + 1e-30)
        values = 0.3 * values + 0.7 * around
    if alike < 1 - _WELL_MIXED:
        return None
    return np.square(values[counts.first] - values[counts.second]).sum(axis=1)


def _agglomerate(first: Ints, second: Ints, n_items: int) -> tuple[Ints, Bools]:
    """Join each set along its shortest link, as Borůvka does, until it is closed or has no link.

    The pairs come from the shortest up. Return each item's set, and which sets are closed.
    """
    group, sizes, inner = np.arange(n_items), np.ones(n_items, np.intp), np.zeros(n_items, np.intp)
    while True:
        ends, n = np.append(first, second), len(sizes)
        links = np.bincount(ends, minlength=n)
        closed = _is_closed(sizes, inner, links)
        if not (joining := ~closed & (links > 0)).any():
            return group, closed
        shortest = np.full(n, len(first))
        np.minimum.at(shortest, ends, np.tile(np.arange(len(first)), 2))
        joined = find_components(first[shortest[joining]], second[shortest[joining]], n)
        group, first, second = joined[group], joined[first], joined[second]
        sizes, apart = np.bincount(joined, sizes).astype(np.intp), first != second
        inner = np.bincount(joined, inner).astype(np.intp)
        inner += np.bincount(first[~apart], minlength=len(sizes))
        first, second = first[apart], second[apart]


def _is_closed(sizes: Ints, inner: Ints, links: Ints | int) -> Bools:
    cycles = inner - sizes + 1
    return (cycles >= _CYCLES_AN_ITEM * sizes) & (cycles >= _CYCLES_A_LINK * links)
