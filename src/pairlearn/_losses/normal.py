"""log Φ and its derivatives from a table, which is several times faster than SciPy's function."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from pairlearn._utils.types import Floats

_LOWEST, _HIGHEST, _PER_UNIT = -12, 8, 1_024
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_FEW = 400


def log_cdf_and_slope(x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return log Φ(x) and φ(x)/Φ(x), without underflow, in the precision of x.

    In double precision they are right to within 1e-10 and 1e-7.
    """
    if x.size < _FEW:
        return _exactly(x)
    values, slopes = _TABLES[x.dtype]
    inside = np.clip(x, _LOWEST, _HIGHEST)
    nearest = np.rint(inside * _PER_UNIT)
    entry = (nearest - _LOWEST * _PER_UNIT).astype(np.intp)
    nearest *= 1 / _PER_UNIT
    # Two terms of Taylor's series, from the nearest entry.
    step, slope = inside - nearest, slopes.take(entry, mode="clip")
    fall = slope * (slope + nearest) * step
    value = values.take(entry, mode="clip") + step * (slope - 0.5 * fall)
    slope -= fall
    if x.min() < _LOWEST:
        far = x < _LOWEST
        value[far], slope[far] = _exactly(x[far])
    return value, slope


def log_chance_and_slope(x: NDArray[Any], flip: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return log(flip + (1 − 2·flip)·Φ(x)) and its derivative. `flip` may differ by entry."""
    value, slope = log_cdf_and_slope(x)
    if not np.any(flip):
        return value, slope
    meant = np.exp(value) * (1 - 2 * flip)
    return np.log(meant + flip), slope * meant / (meant + flip)


def _exactly(given: NDArray[Any]) -> tuple[Floats, Floats]:
    log_cdf = log_ndtr(x := np.asarray(given, np.float64))
    return log_cdf, np.exp(-0.5 * x * x - _LOG_ROOT_TWO_PI - log_cdf)


_GRID = np.linspace(_LOWEST, _HIGHEST, (_HIGHEST - _LOWEST) * _PER_UNIT + 1)
_TABLES = {np.dtype(kind): np.array(_exactly(_GRID), kind) for kind in (np.float32, np.float64)}
