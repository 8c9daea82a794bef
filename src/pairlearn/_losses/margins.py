"""Losses of a margin m, which is positive where a prediction is right."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from pairlearn._utils.types import Floats

Margin: TypeAlias = Callable[[Floats], tuple[Floats, Floats, Floats]]
"""Returns the loss, its derivative, and its second derivative or a positive stand-in for it."""

ROUNDING = 0.01
"""The hinge's corner is a parabola this wide, so that L-BFGS can cross it."""


def logistic(m: Floats) -> tuple[Floats, Floats, Floats]:
    miss = expit(-m)
    return np.logaddexp(0, -m), -miss, miss * (1 - miss)


def squared(m: Floats) -> tuple[Floats, Floats, Floats]:
    return (1 - m) ** 2 / 4, (m - 1) / 2, np.full_like(m, 0.5)


def hinge(m: Floats) -> tuple[Floats, Floats, Floats]:
    """max(0, 1 − m), to within an eighth of `ROUNDING`."""
    share = np.clip((1 - m) / ROUNDING + 0.5, 0, 1)
    value = np.where(share < 1, ROUNDING / 2 * share**2, 1 - m)
    return value, -share, np.full_like(m, 0.25)


def unhinged(m: Floats) -> tuple[Floats, Floats, Floats]:
    return 1 - m, np.full_like(m, -1), np.full_like(m, 0.25)


MARGINS: dict[str, Margin] = {each.__name__: each for each in (logistic, squared, hinge, unhinged)}


class TwoSided:
    """Σ positive·ℓ(z) + Σ negative·ℓ(−z), for numbers z that may each be of either sign."""

    def __init__(self, margin: Margin, positive: Floats, negative: Floats) -> None:
        self._margin, self._size = margin, len(positive)
        # Most entries have weight on one side only, so the other is never computed.
        weight = np.concatenate([positive, negative])
        (used,) = weight.nonzero()
        side, self._entry = np.divmod(used, self._size)
        self._weight, self._sign = weight[used], 1.0 - 2 * side

    def __call__(self, z: Floats) -> tuple[float, Floats, Floats]:
        """Return the sum, and its first and second derivatives by each z."""
        value, slope, bend = self._margin(self._sign * z[self._entry])
        return (
            float(self._weight @ value),
            np.bincount(self._entry, self._weight * self._sign * slope, self._size).astype(float),
            np.bincount(self._entry, self._weight * bend, self._size).astype(float),
        )
