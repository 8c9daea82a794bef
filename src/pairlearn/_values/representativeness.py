"""How the labelled rows were drawn: whether as a fair sample, and whether by cluster.

Only a fair sample can check a model. The test sets the labelled rows' shares in some sets of rows,
such as a feature's quarters, against the population's, by binomial tails with Bonferroni's bound.
Labels that come by cluster, as when every household of a few villages was measured, count as fewer.
"""

from collections.abc import Iterable

import numpy as np
from scipy.stats import binom

from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.targets.target import Target
from pairlearn._utils.arrays import Bools, Floats, Ints, Singles
from pairlearn._utils.errors import listing
from pairlearn._utils.significance import OVERWHELMING, PLAIN
from pairlearn._utils.warnings import warn

FEWEST_CLUSTERS = 10
"""Labels from fewer are no sample of the population."""
_QUARTILES = np.array([0.25, 0.5, 0.75])

Shares = tuple[Floats, Floats]
"""Of the labelled rows and of the population, in each of some sets of rows."""


def of_labels(labels: Floats, target: Target) -> Shares:
    """Return the shares below the target's quartiles."""
    cuts = target.ppf(_QUARTILES)
    return _with_middle(np.mean(labels[:, None] <= cuts, axis=0), target.cdf(cuts))


def of_numbers(labelled: Floats | Singles, everyone: Floats | Singles) -> Shares:
    """Return the shares below everyone's quartiles. An empty cell counts as the highest."""
    cuts = np.sort(everyone)[(_QUARTILES * len(everyone)).astype(np.intp)]
    return _with_middle(*(np.mean(rows[:, None] <= cuts, axis=0) for rows in (labelled, everyone)))


def of_levels(labelled: Ints | Singles, everyone: Ints | Singles) -> Shares:
    """Return the shares at each level of a category."""
    levels, level = np.unique(np.append(labelled, everyone), return_inverse=True)
    seen, expected = (np.bincount(k, None, len(levels)) for k in np.split(level, [len(labelled)]))
    return seen / seen.sum(), (expected + 0.5 / len(levels)) / (expected.sum() + 0.5)


def of_features(
    encoder: Encoder, features: Singles, labelled: Ints, fair: Bools, most_rows: int = 5_000
) -> dict[str, Shares]:
    """Return the shares for each column of numbers or categories, by its name."""
    if encoder.is_sparse:
        return {}
    others = np.random.default_rng(0).permutation(np.flatnonzero(fair))[:most_rows]
    return {
        feature.name: (of_levels if feature.n_levels else of_numbers)(
            features[labelled, position], features[others, position]
        )
        for feature, position in zip(encoder.features, encoder.positions, strict=True)
        if feature.holds in ("number", "category")
    }


def warn_if_unfair(n_labels: int, traits: dict[str, Shares], columns: dict[str, Shares]) -> bool:
    """Return whether the labels pass. `traits` are named in words, and `columns` by the user."""
    names = _unlike(n_labels, traits)
    if unlike_columns := _unlike(n_labels, columns):
        names.append(listing(unlike_columns, 3))
    if names:
        warn_of_unfair(f"they differ from the rest in {', and in '.join(names)}")
    return not names


def warn_of_unfair(reason: str) -> None:
    warn(
        "unfair_labels",
        f"The labelled rows are no fair sample: {reason}. So the stated error is not checked. "
        "Label rows that are drawn at random, as pairlearn suggest --to-label FILE --n-labels N "
        "does.",
    )


def _unlike(n: int, shares: dict[str, Shares], least_gap: float = 0.15) -> list[str]:
    """Name what differs plainly. A gap under `least_gap` is no matter, however sure it is."""
    if not shares:
        return []
    seen, expected = np.hstack(list(shares.values()))
    counts = np.rint(n * seen)
    tail = np.minimum(binom.cdf(counts, n, expected), binom.sf(counts - 1, n, expected))
    # Each has two tails, and the traits and the columns share the level.
    unlike = (4 * tail * len(tail) < PLAIN.chance) & (np.abs(seen - expected) > least_gap)
    owners = np.repeat(np.arange(len(shares)), [len(part[0]) for part in shares.values()])
    return [list(shares)[k] for k in np.unique(owners[unlike])]


def _with_middle(seen: Floats, expected: Floats) -> Shares:
    """Add the middle half, which is empty where only extremes were labelled."""
    return np.append(seen, seen[2] - seen[0]), np.append(expected, expected[2] - expected[0])


def find_clusters(
    factors: Iterable[Floats], labelled: Ints, most_reach: float = 0.8
) -> Ints | None:
    """Return each row's cluster, if the labelled rows keep to a few levels of some factor.

    That is to at most `most_reach` times as many as random rows reach. A factor has a number for
    each row, or NaN. A row with NaN is a cluster of its own.
    """
    reaches = ((_reach(factor, labelled), factor) for factor in factors)
    reach, factor = min(reaches, key=lambda pair: pair[0], default=(1.0, np.empty(0)))
    if reach > most_reach:
        return None
    return np.unique(factor, return_inverse=True, equal_nan=False)[1]


def _reach(factor: Floats, labelled: Ints, nearly_all: float = 0.9) -> float:
    """Return how many levels have a label, over what random labels give. It is 1 if luck may do."""
    placed = factor[labelled][~np.isnan(factor[labelled])]
    if len(placed) < nearly_all * len(labelled):
        return 1.0
    sizes = np.unique(factor[~np.isnan(factor)], return_counts=True)[1]
    chances = 1 - (1 - len(placed) / sizes.sum()) ** sizes
    reached, expected = len(np.unique(placed)), chances.sum()
    is_fewer = expected - reached > OVERWHELMING.z * np.sqrt(chances @ (1 - chances))
    return float(reached / expected) if is_fewer and expected >= FEWEST_CLUSTERS else 1.0


def design_effect(values: Floats, clusters: Ints | None) -> float:
    """Return how many times the clusters raise the variance of the values' mean (Kish, 1965)."""
    if clusters is None:
        return 1.0
    cluster = np.unique(clusters, return_inverse=True)[1]
    deviations, sizes = values - values.mean(), np.bincount(cluster)
    if len(sizes) == 1 or not deviations.any():
        return 1.0
    between = np.sum(np.bincount(cluster, deviations) ** 2 / (1 - sizes / len(values)))
    return max(float(between / (deviations @ deviations)), 1.0)
