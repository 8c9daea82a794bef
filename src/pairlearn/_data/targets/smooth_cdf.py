"""A smooth CDF, as a fine table of values and levels: through published points, or from a sample.

Through brackets or quantiles, Φ⁻¹(F(y)) is drawn straight against log y, or against y where values
can be 0 or less. So each piece is log-normal or normal, and so are the tails.

From a sample it is the Gaussian kernel estimate F(y) = mean Φ((y − yᵢ) / h). The bandwidth h
minimises the leave-one-out error, mean ∫(1{y ≥ yᵢ} − F₋ᵢ(y))² dy, as in Bowman, Hall and Prvan
(1998). The estimators use the CDF and not the density, and unlike the likelihood this error is not
ruled by the farthest value.
"""

import numpy as np
import scipy  # Its subpackages load on first use.
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from pairlearn._utils import checks
from pairlearn._utils.arrays import Bools, Floats
from pairlearn._utils.errors import InputError

_NORMAL_GRID = np.linspace(-5, 5, 4_001)
_REACH = 6.0
"""Of a kernel, in bandwidths. Its mass beyond that is 2e-9."""
_STEPS_PER_BANDWIDTH, _MOST_STEPS = 64, 2_000_000


def from_brackets(edges: ArrayLike, counts: ArrayLike) -> tuple[Floats, Floats]:
    """Return values and their CDF, which gives each bracket its share of the counts."""
    mass = checks.vector(counts, "counts")
    checks.refuse(mass < 0, mass, "counts", "A count must be 0 or more.")
    ends = checks.vector(edges, "edges", finite=False)
    if len(ends) != len(mass) + 1:
        raise InputError(
            f"{len(mass):,} counts need {len(mass) + 1:,} edges, but there are {len(ends):,}. "
            "End with inf if the last bracket is open."
        )
    stalled = np.append(False, (ends[1:] <= ends[:-1]) & ~_is_exact(ends))
    remedy = "Each edge must be above the one before it or, for one exact value, equal to it."
    checks.refuse(stalled, ends, "edges", remedy)
    if not mass.any():
        raise InputError("Every bracket's count is 0. Give counts, or shares.")
    filled = np.flatnonzero(mass)
    used = slice(filled[0], filled[-1] + 2)
    values, running = ends[used], np.append(0.0, np.cumsum(mass))[used]
    if values[0] == values[-1]:
        raise InputError("Only one exact value has any count. Give a target whose values differ.")
    return _through(running / running[-1], values)


def from_quantiles(levels: ArrayLike, values: ArrayLike) -> tuple[Floats, Floats]:
    """Return values and their CDF, which has these quantiles. An end that is not given is open."""
    at = checks.vector(levels, "levels")
    quantiles = checks.vector(values, "values", len(at))
    checks.refuse((at < 0) | (at > 1), at, "levels", "Give a share from 0 to 1, such as 0.25.")
    order = np.argsort(at, kind="stable")
    at, quantiles = at[order], quantiles[order]
    if len(at) < 2 or quantiles[0] == quantiles[-1]:
        raise InputError("The target needs at least two quantiles whose values differ.")
    if (bad := (np.diff(at) == 0) | (np.diff(quantiles) < 0)).any():
        k = int(bad.argmax())
        raise InputError(
            f"The quantile at {at[k]:g} is {quantiles[k]:.15g}, and that at {at[k + 1]:g} is "
            f"{quantiles[k + 1]:.15g}. Give each level once, with values that rise with the levels."
        )
    # A value that is the first two quantiles is a floor, such as 0, and the last two a top code.
    has_floor, has_ceiling = _is_exact(quantiles)[[0, -1]]
    open_floor = 0.0 if quantiles[0] > 0 else -np.inf
    floor = quantiles[0] if has_floor else open_floor
    ceiling = quantiles[-1] if has_ceiling else np.inf
    if at[0] > 0:
        at, quantiles = np.append(0.0, at), np.append(floor, quantiles)
    if at[-1] < 1:
        at, quantiles = np.append(at, 1.0), np.append(quantiles, ceiling)
    return _through(at, quantiles)


def _is_exact(edges: Floats) -> Bools:
    """Mark the brackets that hold a single value."""
    return (edges[1:] == edges[:-1]) & np.isfinite(edges[1:])


def _through(levels: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Return a fine table of values and their CDF, through points whose levels go from 0 to 1."""
    if not len(wide := np.flatnonzero(~_is_exact(values) & (np.diff(levels) > 0))):
        return values, levels
    # A mass at the lowest value stands apart, so that incomes above 0 are log-normal too.
    if start := wide[0]:
        mass = levels[start]
        above, at = _through((levels[start:] - mass) / (1 - mass), values[start:])
        above_levels = np.minimum(mass + at * (1 - mass), 1)
        return np.append(values[: start + 1], above), np.append(levels[: start + 1], above_levels)
    inner, normal = values[1:-1], ndtri(levels[1:-1])
    if len(inner) < 2 or inner[0] == inner[-1] or normal[0] == normal[-1]:
        if np.isfinite(values).all():
            return values, levels
        raise InputError(
            "The target has too few points to say how its open end falls off. Give three or more "
            "brackets that hold something, or both of its ends."
        )
    logarithmic = values[0] >= 0 and inner[0] > 0
    with np.errstate(divide="ignore"):
        x = np.log(values) if logarithmic else values
    between = _NORMAL_GRID[(normal[0] < _NORMAL_GRID) & (normal[-1] > _NORMAL_GRID)]
    low_levels, low = _tail(normal, x[1:-1], x[0])
    high_levels, high = _tail(-normal[::-1], -x[-2:0:-1], -x[-1])
    fine_x = np.concatenate([low, np.interp(between, normal, x[1:-1]), -high])
    fine = np.append(np.exp(fine_x) if logarithmic else fine_x, inner)
    fine_levels = np.concatenate([low_levels, ndtr(between), 1 - high_levels, levels[1:-1]])
    return np.clip(np.sort(fine), values[0], values[-1]), np.sort(fine_levels)


def _tail(normal: Floats, x: Floats, end: float, base: float = 0.4) -> tuple[Floats, Floats]:
    """Return levels from 0 up to the first point's, and their x, which stay above `end`.

    The slope is measured over `base` normal deviations or more, since a narrow bracket's is noisy.
    """
    if end == x[0]:
        return np.zeros(1), x[:1]
    usable = (x > x[0]) & (normal > normal[0] + min(base, (normal[-1] - normal[0]) / 2))
    k = int(usable.argmax())
    slope = (x[k] - x[0]) / (normal[k] - normal[0])
    top, cut = ndtr(normal[0]), ndtr(normal[0] + (end - x[0]) / slope)
    shares = ndtr(np.linspace(normal[0] - 5, normal[0], 1_000, endpoint=False)) / top
    tail = x[0] + slope * (ndtri(cut + shares * (top - cut)) - normal[0])
    return np.append(0.0, shares * top), np.append(tail[0], tail)


def from_kernels(support: Floats, mass: Floats, bandwidth: float) -> tuple[Floats, Floats]:
    """Return values and the kernel estimate's CDF, close enough together to interpolate."""
    # Stretches that no kernel reaches are cut out, so a far value costs no resolution.
    gaps = np.minimum(np.diff(support) / bandwidth, 2 * _REACH + 4)
    pace = float(np.clip(_MOST_STEPS / gaps.sum(), 1, _STEPS_PER_BANDWIDTH))
    reach = int(_REACH * pace)
    position = reach + 1 + pace * np.append(0.0, np.cumsum(gaps))
    below = position.astype(np.intp)
    size, excess = below[-1] + reach + 3, position - below
    binned = np.bincount(below, mass * (1 - excess), size)
    binned += np.bincount(below + 1, mass * excess, size)
    kernel = np.diff(ndtr(np.arange(-reach, reach + 1) / pace))
    rises = np.maximum(scipy.signal.oaconvolve(binned, kernel)[reach - 1 : reach - 1 + size], 0)
    levels = np.cumsum(rises)
    levels = (levels - levels[0]) / (levels[-1] - levels[0])
    steps = np.arange(size)
    nearest = np.searchsorted((position[1:] + position[:-1]) / 2, steps)
    values = support[nearest] + (steps - position[nearest]) * bandwidth / pace
    return np.maximum.accumulate(values), levels


def cross_validated_bandwidth(sample: Floats, most_rows: int = 3_000) -> float:
    """Return the bandwidth with the least leave-one-out error.

    The error takes the distances between all values, so it is measured on `most_rows` of them.
    """
    sample = np.sort(sample)
    # On rounded values every criterion prefers spikes. Half their spacing just merges those.
    gaps = np.diff(distinct := np.unique(sample))
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    least = float(np.median(nearest[np.searchsorted(distinct, sample)])) / 2
    part = np.random.default_rng(0).permutation(sample)[:most_rows]
    distances = scipy.spatial.distance.pdist(part[:, None], "cityblock")
    if not distances.any():
        return least
    candidates = np.geomspace(least, distances.max() + least, 400)
    best = candidates[_leave_one_out_errors(distances, len(part), candidates).argmin()]
    # The best bandwidth for a CDF shrinks with the cube root of the sample's size.
    return max(least, float(best * np.cbrt(len(part) / len(sample))))


def _leave_one_out_errors(
    distances: Floats, n: int, bandwidths: Floats, n_bins: int = 2_000
) -> Floats:
    """Return each bandwidth's error, less a constant.

    Its integral is E|Y − yᵢ| − E|Y − Y′|/2, which needs only the distances between values. Those
    are put in `n_bins`, so that each bandwidth costs little.
    """
    logs = np.log(distances[distances > 0])
    counts, edges = np.histogram(logs, n_bins, (logs.min() - 1e-6, logs.max() + 1e-6))
    shares = np.append(len(distances) - len(logs), counts) / len(distances)
    centres = np.append(0.0, np.exp((edges[1:] + edges[:-1]) / 2))

    def added(widths: Floats) -> Floats:
        """Return E|d + width·Z| − d, for each width and each distance d."""
        z = centres / widths[:, None]
        return 2 * widths[:, None] * (np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z))

    between = added(np.sqrt(2) * bandwidths)
    return added(bandwidths) @ shares - (between[:, 0] + (n - 2) * between @ shares) / (2 * n - 2)
