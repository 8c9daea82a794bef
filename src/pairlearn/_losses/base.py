"""What a scorer needs of a loss."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from pairlearn._utils.types import Floats


class Loss(ABC):
    """A sum over answers. Scores have one row an item, and one column an output."""

    def value(self, scores: Floats) -> float:
        return self.value_and_gradient(scores)[0]

    @abstractmethod
    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]: ...

    @abstractmethod
    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        """The curvature is the Hessian's diagonal, or a stand-in that is never negative."""


@dataclass(frozen=True)
class Adjusted(Loss):
    """factor·loss(scores + rest). With `rest`, it is the loss as one part of a score sees it."""

    loss: Loss
    factor: float = 1.0
    rest: Floats | float = 0.0

    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]:
        value, gradient = self.loss.value_and_gradient(scores + self.rest)
        return self.factor * value, self.factor * gradient

    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        gradient, curvature = self.loss.gradient_and_curvature(scores + self.rest)
        return self.factor * gradient, self.factor * curvature
