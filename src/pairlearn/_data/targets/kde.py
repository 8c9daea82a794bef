"""A Gaussian kernel estimate of a distribution function, and the choice of its bandwidth."""

import numpy as np
from scipy.signal import oaconvolve
from scipy.spatial.distance import pdist
from scipy.special import ndtr

from pairlearn._utils.types import Floats

_MOST_ROWS = 3_000
_N_BINS = 2_000
_REACH = 6.0
"""In bandwidths. The kernel's mass beyond it is 2e-9."""
_STEPS_PER_BANDWIDTH = 64
_MOST_STEPS = 2_000_000


def cross_validated_bandwidth(sample: Floats) -> float:
    """Minimise the leave-one-out squared error of the CDF (Bowman, Hall and Prvan, 1998).

    The estimators use the CDF, not the density, and unlike the likelihood this error is not ruled
    by the farthest value.
    """
    sample = np.sort(sample)
    # On rounded values every criterion prefers spikes. Half their spacing just merges those.
    gaps = np.diff(distinct := np.unique(sample))
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    least = float(np.median(nearest[np.searchsorted(distinct, sample)])) / 2
    part = np.random.default_rng(0).permutation(sample)[:_MOST_ROWS]
    distances = pdist(part[:, None], "cityblock")
    if not distances.any():
        return least
    candidates = np.geomspace(least, distances.max() + least, 400)
    best = candidates[_leave_one_out_errors(distances, len(part), candidates).argmin()]
    # The best bandwidth for a CDF shrinks with the cube root of the sample's size.
    return max(least, float(best * np.cbrt(len(part) / len(sample))))


def _leave_one_out_errors(distances: Floats, n: int, bandwidths: Floats) -> Floats:
    """Return the mean of ∫(1{y ≥ yᵢ} − F₋ᵢ(y))² dy for each bandwidth, less a constant.

    That integral is E|Y − yᵢ| − E|Y − Y′|/2, which needs only the distances between values.
    """
    logs = np.log(distances[distances > 0])
    counts, edges = np.histogram(logs, _N_BINS, (logs.min() - 1e-6, logs.max() + 1e-6))
    shares = np.append(len(distances) - len(logs), counts) / len(distances)
    centres = np.append(0.0, np.exp((edges[1:] + edges[:-1]) / 2))

    def added(widths: Floats) -> Floats:
        """E|d + width·Z| − d, for each width and each distance d."""
        z = centres / widths[:, None]
        return 2 * widths[:, None] * (np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z))

    between = added(np.sqrt(2) * bandwidths)
    return added(bandwidths) @ shares - (between[:, 0] + (n - 2) * between @ shares) / (2 * n - 2)


def tabulate(support: Floats, mass: Floats, bandwidth: float) -> tuple[Floats, Floats]:
    """Return values and the estimate's CDF at them, close enough together to interpolate."""
    # Stretches that no kernel reaches are cut out, so a far value costs no resolution.
    gaps = np.minimum(np.diff(support) / bandwidth, 2 * _REACH + 4)
    pace = float(np.clip(_MOST_STEPS / gaps.sum(), 1, _STEPS_PER_BANDWIDTH))
    reach = int(_REACH * pace)
    position = reach + 1 + pace * np.append(0.0, np.cumsum(gaps))
    below = position.astype(np.intp)
    size, excess = below[-1] + reach + 3, position - below
    binned = np.bincount(below, mass * (1 - excess), size)
    binned += np.bincount(below + 1, mass * excess, size)
    kernel = np.diff(ndtr((np.arange(-reach, reach + 1)) / pace))
    rises = np.maximum(oaconvolve(binned, kernel)[reach - 1 : reach - 1 + size], 0)
    levels = np.cumsum(rises)
    levels = (levels - levels[0]) / (levels[-1] - levels[0])
    steps = np.arange(size)
    nearest = np.searchsorted((position[1:] + position[:-1]) / 2, steps)
    values = support[nearest] + (steps - position[nearest]) * bandwidth / pace
    return np.maximum.accumulate(values), levels
