"""Splitting items into folds while cutting few pairs."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._utils.types import Bools, Ints


def assign_folds(
    counts: PairCounts, n_folds: int, rng: np.random.Generator, prompts: Sequence[Ints] = ()
) -> Ints:
    """Give each item a fold. Small connected groups stay whole, and larger ones are split.

    The folds get about equal numbers of compared items, and about equal numbers of items.
    Each of `prompts` numbers the items' prompts, as by topic or by question. A prompt's items stay
    together too, unless they would fill more than two folds or half of all, or the prompts are too
    few to fill the folds.
    """
    n = counts.n_items
    n_groups, group = _groups(counts)
    size = np.bincount(group)[group]
    compared = size > 1
    largest_whole = max(compared.sum() // (2 * n_folds), 2 if n >= 2 * n_folds else 1)
    # A unit is a whole group or a single item.
    unit = np.where(size <= largest_whole, group, n_groups + np.arange(n))
    for codes in sorted(prompts, key=lambda codes: -len(np.unique(codes))):  # The coarsest last
        size = np.bincount(codes)[codes]
        whole = (size > 1) & (size <= n * min(2 / n_folds, 0.5))
        joined = np.where(whole, unit.max() + 1 + codes, unit)
        if len(np.unique(joined[compared])) >= n_folds:
            unit, compared = joined, compared | whole
    _, unit, unit_size = np.unique(unit[compared], return_inverse=True, return_counts=True)

    fold = np.empty(n, dtype=np.intp)
    unit_fold = np.empty(len(unit_size), dtype=np.intp)
    order = rng.permutation(len(unit_size))
    load = np.zeros(n_folds, dtype=np.intp)
    for each in np.unique(unit_size)[::-1]:
        units = order[unit_size[order] == each]
        unit_fold[units] = _fill(load, len(units), each)
    fold[compared] = unit_fold[unit]
    rest = rng.permutation(np.flatnonzero(~compared))
    fold[rest] = _fill(load, len(rest), 1)
    return fold


def find_hubs(counts: PairCounts) -> Bools:
    """Find the few items that very many others were set against, or in a small study most."""
    degree = counts.degrees
    usual, n_compared = np.median(degree[degree > 0]), np.count_nonzero(degree)
    many = min(max(30, 15 * usual), max(0.8 * n_compared, 5 * usual))
    return degree >= max(many, len(counts.first) / 50)


def spanning_hubs(counts: PairCounts, fold: Ints) -> Bools:
    """Find the hubs whose partners are in other folds. That of one prompt's replies is not one."""
    cut = (fold[counts.first] != fold[counts.second]).astype(float)
    return find_hubs(counts) & (counts.per_item(cut, cut) > counts.degrees / 4)


def strata(counts: PairCounts) -> Ints:
    """Number the sets of items that could change places: each connected group, less its hubs."""
    n_groups, group = _groups(counts)
    hubs = np.flatnonzero(find_hubs(counts))
    group[hubs] = n_groups + np.arange(len(hubs))
    return group


def count_groups(counts: PairCounts) -> int:
    """Count the sets of compared items that no pair joins."""
    return len(np.unique(_groups(counts)[1][counts.first]))


def _groups(counts: PairCounts) -> tuple[int, Ints]:
    links = counts.as_matrix(np.ones(len(counts.first)))
    return connected_components(links, directed=False)


def _fill(load: Ints, n_units: int, size: int) -> Ints:
    """Put each of some equal units into the lightest fold, and update `load`."""
    n_folds = len(load)
    depth = min(n_units, n_units // n_folds + int(np.ptp(load)) // size + 2)
    loads_met = load + size * np.arange(depth)[:, None]
    folds = np.argsort(loads_met, axis=None, kind="stable")[:n_units] % n_folds
    load += size * np.bincount(folds, minlength=n_folds)
    return folds
