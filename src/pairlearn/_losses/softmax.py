"""From scores to class probabilities. Two classes need one score, and K > 2 classes need K."""

import numpy as np

from pairlearn._utils.types import Floats


def output_count(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def logits(scores: Floats) -> Floats:
    """Return one logit a class. A single score is the log-odds of the second class."""
    return np.hstack([-scores / 2, scores / 2]) if scores.shape[1] == 1 else scores


def scores_of(per_class: Floats) -> Floats:
    """Undo `logits`."""
    return per_class[:, 1:] - per_class[:, :1] if per_class.shape[1] == 2 else per_class


def probabilities(scores: Floats) -> Floats:
    # Class by class in memory: NumPy is slow to reduce along short rows.
    by_class = np.array(logits(scores).T, order="C")
    by_class -= by_class.max(axis=0)
    np.exp(by_class, out=by_class)
    by_class /= by_class.sum(axis=0)
    return np.ascontiguousarray(by_class.T)


def softmax_in_place(values: Floats) -> Floats:
    """For large arrays of any precision. Nothing underflows, as subnormal numbers are slow."""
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
