"""Letting the spread of ε depend on the row, where the data show that it does."""

import numpy as np
from scipy import sparse

from pairlearn._scorers.design import Design
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Floats

_DEGREES = 5
"""Of the Student's t whose gradient is used, so that one wild row can't widen all like it."""
_PRIOR_VARIANCES = np.geomspace(1e-3, 1, 25)[:, None]
_EVIDENCE = 4.0
"""In nats."""


def fit_log_spread(design: Design, squares: Floats) -> Score | None:
    """Return the log of a factor on each row's spread, or None if one spread suits them all.

    `squares` has E[ε²]/ρ for each row of the design, given what is known of it. That less 1 is the
    gradient of the log-likelihood by the log of the spread, whether the row has answers or a label.
    This takes one step of Fisher scoring, under the ridge prior with the most evidence.
    """
    gradient = (_DEGREES + 1) * squares / (_DEGREES + squares)
    gradient -= gradient.mean()
    if sparse.issparse(design.matrix) or gradient.std() < 1e-6:
        return None
    gradient *= np.mean(gradient * squares) / gradient.var()
    pull = design.pull_back(gradient[:, None])[:-1, 0]
    information = (gradient @ gradient) * design.variances
    variances = _PRIOR_VARIANCES / (1 + _PRIOR_VARIANCES * information)
    evidence = np.sum(pull**2 * variances + np.log(variances / _PRIOR_VARIANCES), axis=1) / 2
    if evidence.max() < _EVIDENCE:
        return None
    coefficients = np.append(pull * variances[evidence.argmax()], 0)[:, None]
    coefficients[-1] = -np.log(np.exp(design.scores(coefficients)).mean())
    return design.as_score(coefficients)
