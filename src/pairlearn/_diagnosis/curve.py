"""The learning curve, and what it foretells for twice the answers."""

from collections.abc import Callable

import numpy as np

from pairlearn._diagnosis.record import Curve
from pairlearn._types import Floats

_STEP, _FEWEST_PAIRS, _MOST_PAIRS = 3, 45, 40_000
_POWERS = np.linspace(0.4, 1, 13)
"""The excess error falls as one of these powers of the answers. 1 is a parametric model's."""


def measure(
    n_pairs: int, error: float, error_at: Callable[[float], float], costly: bool = True
) -> Curve | None:
    """`error_at` fits a share of the answers. If that is `costly`, the shares of many are small."""
    if n_pairs < _FEWEST_PAIRS:
        return None
    share = min(1 / _STEP, _MOST_PAIRS / n_pairs if costly else 1)
    shares = np.array([share / _STEP, share, 1])
    return Curve(shares, np.array([*map(error_at, shares[:-1].tolist()), error]))


def forecast(curve: Curve, times: Floats | float = 2.0) -> Floats:
    """Return the error with so many times the answers, by a + b·n⁻ᶜ through the last points."""
    heights = curve.shares ** -_POWERS[:, None] - 1
    excess = curve.errors - curve.errors[-1]
    slopes = max(excess[1], 0) / heights[:, 1]
    best = np.abs(slopes * heights[:, 0] - excess[0]).argmin()
    gain = slopes[best] * (1 - np.asarray(times) ** -_POWERS[best])
    # No error falls faster than in proportion to the answers.
    return np.maximum(curve.errors[-1] - gain, curve.errors[-1] / np.asarray(times))
