"""Labels that come by cluster, as when every household of a few villages was measured."""

from collections.abc import Iterable

import numpy as np

from pairlearn._utils.types import Floats, Ints

FEWEST_CLUSTERS = 10
"""Labels from fewer are no sample of the population."""
_PLAINLY, _FEWER = 4.0, 0.8
"""Clustered labels reach fewer levels than random ones: by so many errors, and by this factor."""
_NEARLY_ALL = 0.9


def find_clusters(factors: Iterable[Floats], labelled: Ints) -> Ints | None:
    """Return each row's cluster, if the labelled rows keep to a few levels of some factor.

    A factor has a number for each row, or NaN. A row with NaN is a cluster of its own.
    """
    ratio, factor = min(
        ((_reach(factor, labelled), factor) for factor in factors),
        key=lambda pair: pair[0],
        default=(1.0, np.empty(0)),
    )
    if ratio > _FEWER:
        return None
    return np.unique(factor, return_inverse=True, equal_nan=False)[1]


def _reach(factor: Floats, labelled: Ints) -> float:
    """Return how many levels have a label, over what random labels give. It is 1 if luck may do."""
    placed = factor[labelled][~np.isnan(factor[labelled])]
    if len(placed) < _NEARLY_ALL * len(labelled):
        return 1.0
    sizes = np.unique(factor[~np.isnan(factor)], return_counts=True)[1]
    chances = 1 - (1 - len(placed) / sizes.sum()) ** sizes
    reached, expected = len(np.unique(placed)), chances.sum()
    plain = expected - reached > _PLAINLY * np.sqrt(chances @ (1 - chances))
    return float(reached / expected) if plain and expected >= FEWEST_CLUSTERS else 1.0


def design_effect(values: Floats, clusters: Ints | None) -> float:
    """Return how many times the clusters raise the variance of the values' mean (Kish, 1965)."""
    if clusters is None:
        return 1.0
    cluster = np.unique(clusters, return_inverse=True)[1]
    deviations, sizes = values - values.mean(), np.bincount(cluster)
    if len(sizes) == 1 or not deviations.any():
        return 1.0
    totals = np.bincount(cluster, deviations)
    between = np.sum(totals**2 / (1 - sizes / len(values)))
    return max(float(between / (deviations @ deviations)), 1.0)
