"""The learning curve, and what it foretells for twice the answers."""

import numpy as np

from pairlearn._diagnosis.record import Curve
from pairlearn._utils.types import Floats

_POWERS = np.linspace(0.4, 1, 13)
"""The excess error falls as one of these powers of the answers. 1 is a parametric model's."""


def curve_of(smaller: dict[float, float], error: float) -> Curve | None:
    """`smaller` has the errors with some fractions of the answers."""
    return Curve(np.array([*smaller, 1]), np.array([*smaller.values(), error])) if smaller else None


def forecast(curve: Curve, times: Floats | float = 2.0) -> Floats:
    """Return the error with so many times the answers, by a + b·n⁻ᶜ through the last points."""
    heights = curve.fractions ** -_POWERS[:, None] - 1
    excess = curve.errors - curve.errors[-1]
    slopes = max(excess[1], 0) / heights[:, 1]
    best = np.abs(slopes * heights[:, 0] - excess[0]).argmin()
    gain = slopes[best] * (1 - np.asarray(times) ** -_POWERS[best])
    # No error falls faster than in proportion to the answers.
    return np.maximum(curve.errors[-1] - gain, curve.errors[-1] / np.asarray(times))
