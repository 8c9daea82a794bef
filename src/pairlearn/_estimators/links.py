"""From a score of about unit size to the number that a Bregman divergence judges."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import expit

from pairlearn._utils.types import Floats


class Link(Protocol):
    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return the values, and their derivatives by the scores."""


@dataclass(frozen=True)
class Straight:
    centre: float
    spread: float

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        return self.centre + self.spread * scores, np.full_like(scores, self.spread)


@dataclass(frozen=True)
class Logistic:
    low: float
    high: float

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        share, span = expit(scores), self.high - self.low
        return self.low + span * share, span * share * (1 - share)


class Curve:
    """A smooth, rising curve through the given points, which is level beyond them."""

    def __init__(self, scores: Floats, values: Floats) -> None:
        self._curve = PchipInterpolator(scores, values)
        self._ends = scores[0], scores[-1]

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        inside = np.clip(scores, *self._ends)
        return self._curve(inside), np.where(inside == scores, self._curve(inside, 1), 0.0)
