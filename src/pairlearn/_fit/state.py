"""What the stages of a default fit hand on. It holds rows, so it is never saved."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pairlearn._data.tables.table import Table
from pairlearn._fit.data import FitData
from pairlearn._fit.result import FitResult
from pairlearn._inference.classes.belief_propagation import ClassPosterior
from pairlearn._inference.crossfit.task import Task
from pairlearn._inference.judges.dawid_skene import WeightedAnswers
from pairlearn._inference.learners.blend import Blend
from pairlearn._inference.values.histogram import Histogram
from pairlearn._inference.values.posterior import ValuePosterior

Posterior = TypeVar("Posterior", ValuePosterior, ClassPosterior)


@dataclass(frozen=True)
class Learned(Generic[Posterior]):
    """A fit that is still on the scale of its scores."""

    data: FitData
    task: Task
    answers: WeightedAnswers
    blend: Blend
    posterior: Posterior
    """What the features and their own answers say of the compared items."""


@dataclass(frozen=True)
class Fit(Learned[Posterior]):
    result: FitResult[Any]
    estimates: Table
    population: Histogram | None = None
    """For values, the scores of all rows."""
