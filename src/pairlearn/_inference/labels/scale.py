"""The population's distribution, from labels alone, where there is no target.

The k-th lowest label belongs at the k-th quantile of the labelled rows' latent values. So the
labels need not be a fair sample. A tail rests on several labels, and never on the last one alone.
"""

import numpy as np
from scipy.special import ndtr, ndtri, stdtr
from scipy.stats import rankdata

from pairlearn._data.targets.target import Target, of_sample
from pairlearn._inference.values.link import Link
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Bools, Floats

FEWEST_FOR_TAILS = 10
_N_CAPPED, _STEEPEST = 2, 1.4
"""The last labels count as at most so many times further out than the tail before them implies."""
_BASES, _BEYOND = (1.6, 0.8), 1.5
"""A tail has the lesser of its slopes over so many normal deviations, and goes on for so many."""
_MOST_WILD, _APART = 0.02, 1.5
"""Beside the capped ones, this share may be wild, if so many times further out than all others."""
_BEYOND_NORMAL = 4.5
"""A wild label also lies so many robust standard deviations out, where no normal value does."""
_DEGREES, _FALSE_ALARMS = 8, 0.1
"""Even on a log scale, real tails are as heavy as Student's with these degrees of freedom."""


def target_from(labels: Floats, mean: Floats, variance: Floats, percentiles: Link) -> Target:
    """Infer the distribution. `mean` and `variance` are of the labelled rows' latent values."""
    n, values = len(labels), np.sort(labels)
    if values[0] == values[-1]:
        raise InputError(
            "With no target the labels give the scale, so they need two different values or more. "
            "Add labels, or give a target."
        )
    if len(np.unique(values)) < min(n / 2, 30):  # Ratings and counts keep their own values.
        edges = percentiles.level(_latent_at(np.arange(1, n) / n, mean, variance, percentiles))
        return of_sample(values, np.maximum(np.diff(edges, prepend=0, append=1), 1e-9))
    latent = _latent_at((np.arange(n) + 0.5) / n, mean, variance, percentiles)
    levels = percentiles.level(latent) + 1e-12 * np.arange(n)
    places = np.unique(np.linspace(0, n - 1, min(n, 3 + 2 * int(np.sqrt(n)))).round()).astype(int)
    if n < FEWEST_FOR_TAILS:
        return Target.from_quantiles(levels[places], values[places])
    points = np.array([ndtri(levels), values])
    inner = points[:, places[(places >= _N_CAPPED) & (places < n - _N_CAPPED)]]
    scores, values = np.hstack([_tail(points[:, ::-1], -1)[:, ::-1], inner, _tail(points, 1)])
    return Target.from_quantiles(ndtr(scores), values)


def find_wild(labels: Floats, mean: Floats, variance: Floats, percentiles: Link) -> Bools:
    """Find labels that lie far from all others, on rows that the answers don't place so far out.

    A typing error is such a label. The top of a true heavy tail belongs to a row that ranks high.
    """
    n, wild = len(labels), np.zeros(len(labels), bool)
    for sign in (1, -1) if n >= FEWEST_FOR_TAILS else ():
        if not (apart := _apart(sign * labels)).any():
            continue
        degrees = 1 / (1 / _DEGREES + 2 / n)  # Few labels show their own spread only roughly.
        beyond = stdtr(degrees, -_deviations(sign * labels, sign * labels[apart]))
        beyond = np.minimum(beyond, (rankdata(-sign * labels)[apart] - 0.5) / n)
        latent = _latent_at(0.5 + sign * (0.5 - beyond), mean, variance, percentiles)
        wild[apart] = (
            n * ndtr(sign * (mean[apart] - latent) / variance[apart] ** 0.5) < _FALSE_ALARMS
        )
    return wild


def _apart(values: Floats) -> Bools:
    """Return the highest values, down to the last wide gap among them."""
    excess = values - np.median(values)
    most = min(_N_CAPPED + int(_MOST_WILD * len(values)), len(values) // FEWEST_FOR_TAILS)
    top = np.sort(excess)[::-1][: most + 1]
    # Where most values are equal, a gap must also be wide beside those below them.
    gaps = top[:-1] > _APART * np.maximum(top[1:], 0 if top[-1] else -excess.min())
    gaps &= top[:-1] > _BEYOND_NORMAL * np.abs(np.quantile(excess, [0.1, 0.9])).max() / ndtri(0.9)
    return excess >= top[:-1][gaps].min(initial=np.inf)


def _deviations(values: Floats, highest: Floats) -> Floats:
    """Return how many robust standard deviations they lie above the middle, in logs if possible."""
    if np.quantile(values, 0.1) >= 0:
        values, highest = np.log(values[values > 0]), np.log(highest)
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    spread = (high - middle or middle - low) / ndtri(0.9)
    return (highest - middle) / (spread or np.abs(values - middle).mean() or 1.0)


def _tail(points: Floats, sign: int) -> Floats:
    """Return the normal scores and values of the last label, capped, and of a point beyond it.

    `points` has those of all labels, in order towards the tail. `sign` is -1 for the lower one.
    """
    reach = sign * (points[0, -1 - _N_CAPPED] - points[0])
    used = (reach <= _BASES[0]) | (np.arange(len(reach)) >= len(reach) - _N_CAPPED - 3)
    logarithmic = points[1, used].min() > 0
    scores = sign * points[0, used]
    values = sign * (np.log(points[1, used]) if logarithmic else points[1, used])

    last, tied = -1 - _N_CAPPED, values[-1] == values[-2]  # A tie is a floor or a top code.
    steepness = _slope(scores[:-_N_CAPPED], values[:-_N_CAPPED])
    caps = values[last] + _STEEPEST * steepness * (scores[last:] - scores[last])
    values[last:] = values[last:] if tied else np.minimum(values[last:], caps)
    onward = 0.0 if tied else _slope(scores, values)
    ends = sign * (np.array([[scores[-1]], [values[-1]]]) + np.outer([1, onward], [0, _BEYOND]))
    floor = 0 if points[1].min() >= 0 else -np.inf
    ends[1] = np.exp(ends[1]) if logarithmic else np.maximum(ends[1], floor)
    # Rounding in the log must not put the ends inside the labels before them.
    ends[1] = points[1, -1] if tied else sign * np.maximum(sign * ends[1], sign * points[1, last])
    return np.asarray(ends)


def _slope(scores: Floats, values: Floats) -> float:
    """Return how fast the values rise with the scores, towards their end."""
    stretches = [scores >= min(scores[-1] - base, scores[-3]) for base in _BASES]
    unit = np.abs(values).max() or 1.0  # Squares of extreme values overflow.
    return float(unit * min(np.std(values[k] / unit) / scores[k].std() for k in stretches))


def _latent_at(levels: Floats, mean: Floats, variance: Floats, percentiles: Link) -> Floats:
    """Return the quantiles of the labelled rows' latent values."""
    grid = percentiles.grid[:: max(1, len(percentiles.grid) // 1_000)]
    some = slice(None, None, max(1, len(mean) // 2_000))
    among_labelled = ndtr((grid[:, None] - mean[some]) / np.sqrt(variance[some])).mean(axis=1)
    return np.interp(levels, among_labelled, grid)
