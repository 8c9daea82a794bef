"""What a default fit keeps for its report. The model file stores these records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pairlearn._score.assessment import Estimate
from pairlearn._utils.arrays import Floats, Ints

SHAPES = ("number", "date", "category", "words")


class Agreement(NamedTuple):
    """How often two untied answers about one pair agree, and the number of such pairs."""

    share: float
    n_pairs: int


class Reliability(NamedTuple):
    """Held-out answers, binned by the chance that the model gave them."""

    predicted: Floats
    observed: Floats
    n_pairs: Floats


class Curve(NamedTuple):
    """The error to expect from some fractions of the answers. The last is 1."""

    fractions: Floats
    errors: Floats


class Shape(NamedTuple):
    """The mean prediction at some values of a feature."""

    kind: str
    values: list[float] | list[str]
    predictions: Floats
    """A row for each value, and a column for each class."""


class Effect(NamedTuple):
    """A feature's importance."""

    name: str
    change: float
    """How far a prediction moves, on average, when the feature is shuffled among the rows."""
    shape: Shape | None


class Wording(NamedTuple):
    """How far a text's prediction moves with each of some words, or of its traits of style."""

    name: str
    kind: str
    """Either "words" or "style"."""
    terms: list[str]
    changes: Floats
    """A row for each term, and a column for each class."""


class Spread(NamedTuple):
    """The shares of the predictions, and of the target, between some edges."""

    edges: Floats
    predicted: Floats
    target: Floats


class Validities(NamedTuple):
    """What the error would be, were the judges less than valid."""

    validities: Floats
    errors: Floats
    """Of the predictions that take them to be valid."""
    assumed: Floats
    """Of those that assume each validity."""
    labels_needed: int


class LabelPlot(NamedTuple):
    """The labelled rows in bins of five or more, by their estimates from the answers alone."""

    estimates: Floats
    corrected: Floats
    """Held out from the rows' labels."""
    labels: Floats
    deviations: Floats


class Compared(NamedTuple):
    """How good the compared items' own estimates are."""

    beats_chance: bool
    accuracy: float
    """These two are of predicting each answer from all the others, balanced for classes."""
    error: float
    """The expected share of their pairs in the wrong order, or of them in the wrong class."""
    n_groups: int = 1
    """If there are several, only pairs within a group, a prompt or a component count."""
    by_prompt: bool = False
    """Whether each is the replies to one prompt."""


@dataclass(frozen=True)
class Diagnostics:
    """All that the report shows of a fit, beside its summary."""

    accuracy: Estimate
    n_targeted: int
    """The answers that a model chose, and that the figures therefore leave out."""
    agreement: Agreement | None
    reliability: Reliability
    curve: Curve | None
    effects: list[Effect]
    """From the strongest down."""
    spread: Spread | None = None
    held_fixed: bool = True
    """Up to format 5, a shape gave every row one value. Since then it groups the rows by theirs."""
    validities: Validities | None = None
    labels: LabelPlot | None = None
    confusion: Floats | None = None
    """The labelled rows, by their label and by their class as the answers alone give it."""
    wordings: Sequence[Wording] = ()
    compared: Compared | None = None
    """A file before format 7 lacks it."""

    def reordered(self, classes: Ints) -> "Diagnostics":
        """Return the same with the classes in another order."""

        def moved(shape: Shape | None) -> Shape | None:
            return shape._replace(predictions=shape.predictions[:, classes]) if shape else None

        effects = [effect._replace(shape=moved(effect.shape)) for effect in self.effects]
        confusion = None if self.confusion is None else self.confusion[np.ix_(classes, classes)]
        wordings = [text._replace(changes=text.changes[:, classes]) for text in self.wordings]
        return replace(self, effects=effects, confusion=confusion, wordings=wordings)
