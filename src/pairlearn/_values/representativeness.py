"""Whether the labelled rows could be a random sample. Only those can check a model."""

import numpy as np
from scipy.stats import binom

from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.targets.target import Target
from pairlearn._utils.errors import listing
from pairlearn._utils.types import Bools, Floats, Ints, Singles
from pairlearn._utils.warnings import warn

_FALSE_ALARMS = 5e-4
_PLAIN = 0.15
"""A smaller gap between two shares is no matter, however many labels show it."""
_QUARTILES = np.array([0.25, 0.5, 0.75])
_MOST_ROWS = 5_000

Shares = tuple[Floats, Floats]
"""Of the labelled rows and of the population, in each of some sets of rows."""


def of_labels(labels: Floats, target: Target) -> Shares:
    cuts = target.ppf(_QUARTILES)
    return _with_middle(np.mean(labels[:, None] <= cuts, axis=0), target.cdf(cuts))


def of_numbers(labelled: Floats | Singles, everyone: Floats | Singles) -> Shares:
    """An empty cell counts as higher than any number."""
    cuts = np.sort(everyone)[(_QUARTILES * len(everyone)).astype(np.intp)]
    return _with_middle(*(np.mean(each[:, None] <= cuts, axis=0) for each in (labelled, everyone)))


def of_levels(labelled: Ints | Singles, everyone: Ints | Singles) -> Shares:
    levels, level = np.unique(np.append(labelled, everyone), return_inverse=True)
    own, others = (np.bincount(k, minlength=len(levels)) for k in np.split(level, [len(labelled)]))
    return own / own.sum(), (others + 0.5 / len(levels)) / (others.sum() + 0.5)


def of_features(
    encoder: Encoder, features: Singles, labelled: Ints, fair: Bools
) -> dict[str, Shares]:
    if encoder.is_sparse:
        return {}
    some = np.random.default_rng(0).permutation(np.flatnonzero(fair))[:_MOST_ROWS]
    return {
        feature.name: (of_levels if feature.n_levels else of_numbers)(
            features[labelled, position], features[some, position]
        )
        for feature, position in zip(encoder.features, encoder.positions, strict=True)
        if feature.holds in ("number", "category")
    }


def warn_if_unfair(n_labels: int, traits: dict[str, Shares], columns: dict[str, Shares]) -> bool:
    """Return whether the labels pass. `traits` are named in words, and `columns` by the user."""
    names = _unlike(n_labels, traits)
    if found := _unlike(n_labels, columns):
        names.append(listing(found, 3))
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


def _unlike(n: int, shares: dict[str, Shares]) -> list[str]:
    if not shares:
        return []
    found, expected = np.hstack(list(shares.values()))
    counts = np.rint(n * found)
    chance = np.minimum(binom.cdf(counts, n, expected), binom.sf(counts - 1, n, expected))
    unlike = (2 * chance * len(chance) < _FALSE_ALARMS) & (np.abs(found - expected) > _PLAIN)
    owners = np.repeat(np.arange(len(shares)), [len(each[0]) for each in shares.values()])
    return [list(shares)[k] for k in np.unique(owners[unlike])]


def _with_middle(found: Floats, expected: Floats) -> Shares:
    """Add the middle half, which is empty where only extremes were labelled."""
    return np.append(found, found[2] - found[0]), np.append(expected, expected[2] - expected[0])
