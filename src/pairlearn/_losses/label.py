"""The cross-entropy with given class probabilities, which leads a classifier to its start."""

import numpy as np

from pairlearn._losses.base import Loss
from pairlearn._losses.softmax import outputs, probabilities
from pairlearn._utils.types import Floats


class LabelLoss(Loss):
    """`labels` has one row an item and one column a class. A row's sum is its weight."""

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
