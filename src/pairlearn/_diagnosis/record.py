"""What a default fit keeps for its report."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from pairlearn._inference.evaluation.proportions import Estimate
from pairlearn._utils.types import Floats, Ints

SHAPES = ("number", "date", "category", "words")


class Agreement(NamedTuple):
    """How often two untied answers about one pair agree, and the number of such pairs."""

    share: float
    n_pairs: int


class Reliability(NamedTuple):
    """Held-out answers, grouped by the chance that the model gave them."""

    predicted: Floats
    observed: Floats
    n_pairs: Floats


class Curve(NamedTuple):
    """The error to expect from some fractions of the answers. The last is 1."""

    fractions: Floats
    errors: Floats


class Shape(NamedTuple):
    """The mean prediction, were every row given one value of a feature."""

    kind: str
    values: list[float] | list[str]
    predictions: Floats
    """A row for each value, and a column for each class."""


class Effect(NamedTuple):
    name: str
    change: float
    """How far a prediction moves, on average, when the feature is shuffled among the rows."""
    shape: Shape | None


class Spread(NamedTuple):
    """The shares of the predictions, and of the target, between some edges."""

    edges: Floats
    predicted: Floats
    target: Floats


@dataclass(frozen=True)
class Diagnostics:
    accuracy: Estimate
    n_targeted: int
    """The answers that a model chose, and that the figures therefore leave out."""
    agreement: Agreement | None
    reliability: Reliability
    curve: Curve | None
    effects: list[Effect]
    """From the strongest down."""
    spread: Spread | None = None

    def reordered(self, classes: Ints) -> "Diagnostics":
        def moved(shape: Shape | None) -> Shape | None:
            return shape and shape._replace(predictions=shape.predictions[:, classes])

        return replace(self, effects=[e._replace(shape=moved(e.shape)) for e in self.effects])
