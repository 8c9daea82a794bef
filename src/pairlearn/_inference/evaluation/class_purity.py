"""Whether the answers describe many more classes than a model has."""

import numpy as np
from sklearn.isotonic import IsotonicRegression

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.evaluation.proportions import unflipped
from pairlearn._utils.types import Bools, Floats, Ints, Singles
from pairlearn._utils.warnings import warn

_FEW = 1 / 3
"""Classes are too few if fewer than this share of the pairs within one are alike."""
_NEAREST, _MOSTLY = 30, 0.6
"""Distance shows likeness if the nearest so many pairs are called alike at least so often."""
_MOST_PAIRS, _DRAWN = 50_000, 20_000


def warn_if_too_few_classes(
    counts: PairCounts,
    n_classes: int,
    together: Bools,
    items: tuple[Floats | Singles, Ints] | None,
    flip: float,
) -> float:
    """Return about the least error that so few classes allow, or 0 if they may be enough.

    `together` marks the pairs that the model puts in one class, and `items` has each item's
    features and class, if there are features.
    """
    inside, outside = (counts.where(each).thinned(_MOST_PAIRS) for each in (together, ~together))
    rates = [_rate(inside), 0.0, 0.0]
    if items and min(len(inside.first), len(outside.first)) >= 2 * _NEAREST:
        rates = _by_distance(inside, outside, *items)
    overall, within, nearest, floor = unflipped(np.array([_rate(counts, 3), *rates]), flip)
    # K classes make 1/K of random pairs alike, or more. False answers can hide a lower share, but
    # then the nearest rows still show how often the judges know a likeness.
    if overall < _FEW / n_classes:
        alike = within
    elif nearest > _MOSTLY and floor < _FEW:
        alike = max(within - floor, 0) / (nearest - floor)
    else:
        return 0.0
    if alike >= _FEW:
        return 0.0
    warn(
        "too_few_classes",
        f"The answers need many more than {n_classes} classes: of two rows that the model puts in "
        f"one class, only about {alike:.0%} are alike. Ask for more classes, or for 'auto'. If "
        '"same" means two records of one person or thing, a classifier is the wrong tool: use '
        "record linkage, as in Splink or dedupe."
        + " If most alike pairs were left out on purpose, ignore this."
        * bool(nearest <= _MOSTLY),
    )
    return float(1 - alike)


def _rate(counts: PairCounts, errors: float = 0.0) -> float:
    """Return the share of "same", plus so many standard errors."""
    if not (n := len(counts.first)):
        return 0.0
    rate = counts.yes.sum() / counts.weight.sum()
    return float(rate + errors * np.sqrt(max(rate * (1 - rate), 1 / n) / n))


def _by_distance(
    inside: PairCounts, outside: PairCounts, points: Floats | Singles, classes: Ints
) -> list[float]:
    """Return the rates of "same" of random pairs within a class, of the nearest, and of far ones.

    Pairs about duplicates are mostly picked for being close, so their own rate would be too high.
    """

    def distances(first: Ints, second: Ints) -> Floats:
        return np.linalg.norm(points[first] - points[second], axis=1).astype(np.float64)

    within, between = (distances(each.first, each.second) for each in (inside, outside))
    curve = IsotonicRegression(increasing=False, out_of_bounds="clip")
    curve.fit(within, inside.yes / inside.weight, inside.weight)
    rng, order, sizes = np.random.default_rng(0), np.argsort(classes), np.bincount(classes)
    first = rng.integers(len(classes), size=_DRAWN)
    second = order[np.cumsum(sizes)[classes[first]] - 1 - rng.integers(sizes[classes[first]])]
    return [
        float(curve.predict(distances(first, second)[first != second]).mean()),
        _rate(inside.take(np.argsort(within)[:_NEAREST]), -1),
        _rate(outside.where(between >= np.median(between))),
    ]
