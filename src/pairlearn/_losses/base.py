"""What a scorer needs of a loss."""

from typing import Protocol

from pairlearn._utils.types import Floats


class Loss(Protocol):
    """A sum over answers. Scores have one row an item, and one column an output."""

    def value(self, scores: Floats) -> float: ...

    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]: ...

    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        """The curvature is the Hessian's diagonal, or a stand-in that is never negative."""
