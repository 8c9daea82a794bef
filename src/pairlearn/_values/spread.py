"""A spread of ε that depends on the row, where the answers or the labels show that it does.

    log sd(ε | x) = log √ρ + a·unusual(x) + wᵀx

unusual(x) is the row's distance from the others, since a score errs most on unusual rows. Each of
the two terms takes one step of Fisher scoring from 0, and is kept only if its evidence is likely.
"""

import numpy as np

from pairlearn._score.bases import Score
from pairlearn._score.design import Design
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.significance import LIKELY


def fit_log_spread(
    design: Design,
    linear: Design,
    squares: Floats,
    resolved: Floats,
    rows: Ints | None = None,
    wildest: float = 5.0,
) -> Score | None:
    """Return the log of a factor on each row's spread, or None if one spread suits them all.

    `squares` has E[ε²]/ρ for these rows of the dense designs, given their answers or labels, which
    leave 1 − `resolved` of their variance. Less 1, it is the gradient of the log-likelihood by the
    log of the spread. It is cut at `wildest`, so that one row can't widen all that are like it.
    """
    gradient = np.minimum(squares, wildest) - 1
    # An error in the one spread for all would show most in the rows that are resolved best.
    gradient -= resolved * gradient.sum() / max(resolved.sum(), 1e-9)
    if gradient.std() < 1e-6:
        return None
    gradient *= np.mean(gradient * squares) / gradient.var()

    observed = design if rows is None else design.of_rows(rows)
    direction = _unusual_direction(design, linear)
    distances = observed.scores(direction)[:, 0]
    slope = _slope(distances @ gradient, distances @ distances * gradient.var())
    coefficients = slope * direction
    coefficients[:-1, 0] += _ridge(observed, gradient - gradient.var() * slope * distances)
    return design.as_score(coefficients) if coefficients.any() else None


def _unusual_direction(design: Design, linear: Design) -> Floats:
    """Return the coefficients that come closest to the rows' standardised Mahalanobis distance."""
    weights = 1 / (linear.variances + 0.1 * linear.variances.mean() + 1e-12)
    matrix = linear.matrix
    distances = np.sqrt(np.einsum("ij,ij,j->i", matrix, matrix, weights.astype(matrix.dtype)))
    direction = design.pull_back(distances[:, None] - distances.mean()) / design.n_rows
    direction[:-1, 0] /= design.variances + 1e-5
    direction[-1] = 0
    return direction / (design.scores(direction).std() + 1e-6)


def _slope(pull: float, information: float, expected: float = 0.1) -> float:
    """Return a, whose normal prior has `expected` as both its mean and its deviation."""
    precision = information + expected**-2
    slope = (pull + 1 / expected) / precision
    evidence = (slope**2 * precision - 1 - np.log(precision * expected**2)) / 2
    return slope if evidence > -np.log(LIKELY.chance) else 0.0


def _ridge(design: Design, gradient: Floats) -> Floats:
    """Return w, under the ridge prior that has the most evidence."""
    pull, squared = design.pull_back(gradient[:, None])[:-1, 0], gradient**2
    # A few rows can hold most of an axis, so each axis has an information of its own.
    information = np.einsum("i,ij,ij->j", squared.astype(np.float32), design.matrix, design.matrix)
    information = np.maximum(information, squared.sum() * design.variances)
    priors = np.geomspace(1e-3, 1, 25)[:, None]
    variances = priors / (1 + priors * information)
    evidence = np.sum(pull**2 * variances + np.log(variances / priors), axis=1) / 2
    if evidence.max() <= -np.log(LIKELY.chance):
        return np.zeros(len(pull))
    return pull * variances[evidence.argmax()]
