"""Letting the spread of ε depend on the row, where the data show that it does."""

import numpy as np

from pairlearn._scorers.design import Design
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Floats, Ints

_WILDEST = 5.0
"""Squares are cut here, so that one wild row can't widen all that are like it."""
_UNUSUAL_MEAN, _UNUSUAL_VARIANCE = 0.1, 0.01
"""The prior of the slope on a row's distance from the others. A score errs most on unusual rows."""
_PRIOR_VARIANCES = np.geomspace(1e-3, 1, 25)[:, None]
_EVIDENCE = 3.0
"""In nats."""


def fit_log_spread(
    design: Design, linear: Design, squares: Floats, resolved: Floats, rows: Ints | None = None
) -> Score | None:
    """Return the log of a factor on each row's spread, or None if one spread suits them all.

    `squares` has E[ε²]/ρ for these rows of the dense designs, given their answers or labels, which
    leave 1 − `resolved` of their variance. Less 1, it is the gradient of the log-likelihood by the
    log of the spread. This takes one step of Fisher scoring along the rows' distance from the
    others, and one under the ridge prior that has the most evidence.
    """
    gradient = np.minimum(squares, _WILDEST) - 1
    # An error in the one spread for all would show most in the rows that are resolved best.
    gradient -= resolved * gradient.sum() / max(resolved.sum(), 1e-9)
    if gradient.std() < 1e-6:
        return None
    gradient *= np.mean(gradient * squares) / gradient.var()
    own, direction = design if rows is None else design.of_rows(rows), _unusual(design, linear)
    distances = own.scores(direction)[:, 0]
    slope = _slope(distances @ gradient, distances @ distances * gradient.var())
    coefficients = slope * direction
    coefficients[:-1, 0] += _ridge(own, gradient - gradient.var() * slope * distances)
    return design.as_score(coefficients) if coefficients.any() else None


def _unusual(design: Design, linear: Design) -> Floats:
    """Return the coefficients that come closest to the rows' standardised Mahalanobis distance."""
    weights = 1 / (linear.variances + 0.1 * linear.variances.mean() + 1e-12)
    matrix = linear.matrix
    distances = np.sqrt(np.einsum("ij,ij,j->i", matrix, matrix, weights.astype(matrix.dtype)))
    direction = design.pull_back(distances[:, None] - distances.mean()) / design.n_rows
    direction[:-1, 0] /= design.variances + 1e-5
    direction[-1] = 0
    return direction / (design.scores(direction).std() + 1e-6)


def _slope(pull: float, information: float) -> float:
    precision = information + 1 / _UNUSUAL_VARIANCE
    slope = (pull + _UNUSUAL_MEAN / _UNUSUAL_VARIANCE) / precision
    gain = slope**2 * precision - _UNUSUAL_MEAN**2 / _UNUSUAL_VARIANCE
    return slope if gain - np.log(precision * _UNUSUAL_VARIANCE) > 2 * _EVIDENCE else 0.0


def _ridge(design: Design, gradient: Floats) -> Floats:
    pull, squared = design.pull_back(gradient[:, None])[:-1, 0], gradient**2
    # A few rows can hold most of an axis, so each axis has an information of its own.
    information = np.einsum("i,ij,ij->j", squared.astype(np.float32), design.matrix, design.matrix)
    information = np.maximum(information, squared.sum() * design.variances)
    variances = _PRIOR_VARIANCES / (1 + _PRIOR_VARIANCES * information)
    evidence = np.sum(pull**2 * variances + np.log(variances / _PRIOR_VARIANCES), axis=1) / 2
    return pull * variances[evidence.argmax()] * (evidence.max() > _EVIDENCE)
