"""Bayesian ridge regression of what the answers leave unexplained, averaged over its priors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from pairlearn._utils.types import Floats

_SHARES = np.array([0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 0.95, 0.99])
"""The share of the variance that a set of features may explain."""
_PRIOR_ROWS = 4
"""The belief that the rows' variance is about 1 is worth so many of them."""


class Priors(NamedTuple):
    variances: Floats
    """A row for each prior, of the variance of each column's slope."""
    chances: Floats
    featureless: float
    """The chance that the features explain nothing."""


class Regression(NamedTuple):
    slopes: Floats
    coefficients: list[Floats]
    """For each set of features."""


def regress(y: Floats, columns: Floats, sets: Sequence[Floats], priors: Priors) -> Regression:
    """Return the posterior means for y = columns @ slopes + features @ coefficients + noise.

    The features are one of the `sets`, whose rows have a mean square length of about 1. The noise
    has the variance σ²·(1 − q), each coefficient σ²·q, and each slope σ² times its prior's.
    The set, q, that prior and σ² are all integrated out.
    """
    n, both = len(y), np.column_stack([y, columns])
    chance_of_share = np.full(len(_SHARES), (1 - priors.featureless) / (len(_SHARES) - 1))
    chance_of_share[0] = priors.featureless
    roots, q = np.sqrt(priors.variances), _SHARES[:, None]
    evidence, slopes, coefficients = [], [], []
    for features in sets or [np.zeros((n, 1))]:
        sizes, axes = np.linalg.eigh(features.T @ features)
        along, variances = axes.T @ (features.T @ both), 1 - q + q * np.maximum(sizes, 0)
        # The products of y and the columns, in the metric of the features and the noise.
        gram = (both.T @ both - (along.T * (q / variances)[:, None]) @ along) / (1 - q[..., None])
        precision = (
            np.eye(roots.shape[1]) + roots[:, :, None] * gram[:, None, 1:, 1:] * roots[:, None]
        )
        pull = roots * gram[:, None, 0, 1:]
        own = roots * np.linalg.solve(precision, pull[..., None])[..., 0]
        squares = gram[:, :1, 0] - np.sum(own * gram[:, None, 0, 1:], axis=2)
        volume = (n - len(sizes)) * np.log(1 - q) + np.log(variances).sum(axis=1, keepdims=True)
        cost = volume + np.linalg.slogdet(precision)[1]
        cost += (n + _PRIOR_ROWS) * np.log(_PRIOR_ROWS + squares)
        evidence.append(
            np.log(np.outer(chance_of_share if sets else q == 0, priors.chances) + 1e-300)
            - cost / 2
        )
        slopes.append(own)
        coefficients.append(
            ((q / variances)[:, None] * (along[:, 0] - own @ along[:, 1:].T)) @ axes.T
        )
    weights = softmax(np.array(evidence))
    return Regression(
        np.tensordot(weights, np.array(slopes), 3),
        [np.tensordot(weights[k], coefficients[k], 2) for k in range(len(sets))],
    )
