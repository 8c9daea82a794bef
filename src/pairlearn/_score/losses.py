"""What a learner needs of a loss, and the softmax that turns scores into class probabilities.

Two classes need one score, the log-odds of the second. K > 2 classes need K.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from pairlearn._utils.arrays import Floats

_SIDES = np.array([-1, 1], np.float32)


class Loss(ABC):
    """A sum over answers. Scores have one row an item, and one column an output."""

    def value(self, scores: Floats) -> float:
        return self.value_and_gradient(scores)[0]

    @abstractmethod
    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]: ...

    @abstractmethod
    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return the gradient, and the Hessian's diagonal or a stand-in that is never negative."""

    def rough_derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return the same to two or three digits, which is all that a tree needs."""
        return self.gradient_and_curvature(scores)


@dataclass(frozen=True)
class Adjusted(Loss):
    """A loss as one part of a score sees it: factor·loss(scores + rest)."""

    loss: Loss
    factor: float = 1.0
    rest: Floats | float = 0.0

    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]:
        value, gradient = self.loss.value_and_gradient(scores + self.rest)
        return self.factor * value, self.factor * gradient

    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        gradient, curvature = self.loss.gradient_and_curvature(scores + self.rest)
        return self.factor * gradient, self.factor * curvature


def output_count(n_classes: int) -> int:
    """Return how many scores so many classes need."""
    return 1 if n_classes == 2 else n_classes


def logits(scores: Floats) -> Floats:
    """Return one logit a class. A single score is the log-odds of the second class."""
    return scores * _SIDES / 2 if scores.shape[1] == 1 else scores


def scores_of(per_class: Floats) -> Floats:
    """Undo `logits`."""
    return per_class[:, 1:] - per_class[:, :1] if per_class.shape[1] == 2 else per_class


def probabilities(scores: Floats) -> Floats:
    """Return each row's probability of each class."""
    if scores.shape[1] == 1:
        return expit(scores * _SIDES)
    # Class by class in memory: NumPy is slow to reduce along short rows.
    by_class = np.array(scores.T, order="C")
    by_class -= by_class.max(axis=0)
    np.exp(by_class, out=by_class)
    by_class /= by_class.sum(axis=0)
    return np.ascontiguousarray(by_class.T)


def softmax_in_place(values: Floats) -> Floats:
    """Take each row's softmax, in any precision. Nothing underflows: subnormals are slow."""
    values -= values.max(axis=1, keepdims=True)
    np.exp(np.maximum(values, -40, out=values), out=values)
    values /= values.sum(axis=1, keepdims=True)
    return values


def outputs(per_class: Floats) -> Floats:
    """Of derivatives by each class's logit, keep those that belong to the scores."""
    return per_class[:, 1:] if per_class.shape[1] == 2 else per_class


def expected_error(p: Floats) -> float:
    """Return the error that class probabilities foretell of their own likeliest classes."""
    return float(1 - p.max(axis=1).mean())


class LabelLoss(Loss):
    """The cross-entropy with `labels`: class probabilities, times each row's weight."""

    def __init__(self, labels: Floats) -> None:
        self._labels = labels
        self._weight = labels.sum(axis=1, keepdims=True)

    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]:
        p = probabilities(scores)
        value = -np.vdot(self._labels, np.log(np.maximum(p, 1e-300)))
        return float(value), outputs(self._weight * p - self._labels)

    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        p = probabilities(scores)
        return outputs(self._weight * p - self._labels), outputs(self._weight * p * (1 - p))
