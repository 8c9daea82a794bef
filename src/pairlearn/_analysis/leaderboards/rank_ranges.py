"""Ranges that hold all the true ranks at once, from simultaneous intervals for the differences."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr, stdtr
from scipy.stats import studentized_range

from pairlearn._analysis.leaderboards.sandwich import Errors
from pairlearn._utils.types import Floats, Ints


def rank_ranges(scores: Floats, errors: Errors, component: Ints, level: float) -> tuple[Ints, Ints]:
    """Count the items that are surely above each, and below, by Tukey and Kramer's method.

    Nothing is sure about two items that no answers connect.
    """
    n = len(scores)
    variances, degrees = np.diag(errors.covariance)[:n], errors.effective
    se = np.sqrt(np.maximum(variances[:, None] + variances - 2 * errors.covariance[:n, :n], 1e-18))
    ratios, bar = (scores[:, None] - scores) / se, _critical_value(n, level)
    high, low = np.nonzero((ratios > bar) & (component[:, None] == component))
    if np.isfinite(degrees).any():  # Satterthwaite's degrees, if the same clusters are behind both
        both = (variances[high] + variances[low]) / (
            variances[high] / degrees[high] + variances[low] / degrees[low] + 1e-300
        )
        sure = stdtr(both, -ratios[high, low]) < ndtr(-bar)
        high, low = high[sure], low[sure]
    return 1 + np.bincount(low, minlength=n), n - np.bincount(high, minlength=n)


@lru_cache(maxsize=256)
def _critical_value(n_items: int, level: float) -> float:
    return float(studentized_range.ppf(level, n_items, np.inf) / np.sqrt(2))
