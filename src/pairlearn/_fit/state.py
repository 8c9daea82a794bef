"""What the stages of a default fit hand on. It holds rows, so it is never saved."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pairlearn._data.tables.table import Table
from pairlearn._data.targets.target import Target
from pairlearn._diagnosis.record import LabelPlot, Validities
from pairlearn._fit.data import FitData
from pairlearn._fit.latent import Latent
from pairlearn._fit.result import FitResult
from pairlearn._inference.classes.belief_propagation import ClassPosterior
from pairlearn._inference.crossfit.task import Task
from pairlearn._inference.labels.drift import Drifts
from pairlearn._inference.learners.blend import Blend
from pairlearn._inference.values.histogram import Histogram
from pairlearn._inference.values.link import Link
from pairlearn._inference.values.posterior import ValuePosterior
from pairlearn._judges.weighted_answers import WeightedAnswers
from pairlearn._utils.types import Floats, Ints

Posterior = TypeVar("Posterior", ValuePosterior, ClassPosterior)


@dataclass(frozen=True)
class Learned(Generic[Posterior]):
    """A fit that is still on the scale of its scores."""

    data: FitData
    task: Task
    answers: WeightedAnswers
    judges: Table
    blend: Blend
    posterior: Posterior
    """What the features and their own answers say of the compared items."""


@dataclass(frozen=True)
class ValueFindings:
    """What the diagnosis needs of the stages for values."""

    predictions: Histogram
    """Those of all rows, in the target's units."""
    consensus: Latent
    truth: Latent
    """What the answers alone say of the sample's rows, and what the labels make of that."""
    group: Ints
    """For each compared item, the set of items that it was compared among."""
    target: Target | None
    """As the labels have moved it, or have given it."""
    link: Link
    """That of the answers alone, which suits the posterior."""
    validity: float
    """The one that predictions follow."""
    drifts: Drifts
    validities: Validities | None = None
    labels: LabelPlot | None = None


@dataclass(frozen=True)
class Fit(Learned[Posterior]):
    result: FitResult[Any]
    estimates: Table
    findings: ValueFindings | None = None
    confusion: Floats | None = None
    """For classes that labels have checked, as `Diagnostics` has it."""
