"""A loss as one part of a score sees it, while the rest stays as it is."""

from dataclasses import dataclass

from pairlearn._losses.base import Loss
from pairlearn._utils.types import Floats


@dataclass(frozen=True)
class Shifted:
    loss: Loss
    rest: Floats

    def value(self, scores: Floats) -> float:
        return self.loss.value(scores + self.rest)

    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]:
        return self.loss.value_and_gradient(scores + self.rest)

    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        return self.loss.gradient_and_curvature(scores + self.rest)
