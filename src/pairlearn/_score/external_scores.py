"""The learners of model="scores", which calibrate the scores that another model gave.

The features are those scores. Neither learner changes their order.
"""

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from pairlearn._score.bases import Basis, PiecewiseLinear, Score
from pairlearn._score.cross_fit import Candidate, Learner, Search
from pairlearn._score.losses import scores_of
from pairlearn._score.skill import order_skill
from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.significance import PLAIN
from pairlearn._utils.warnings import warn

_LEVELS = ndtr(np.linspace(-3.5, 3.5, 29))
_CHANCES = expit(np.linspace(-16, 16, 257))
"""The knots of the curves for ranks, and for probabilities."""
_BEYOND = 40.0
"""Farther out than any encoded number. Ranks say nothing there, so they rise by only 1."""
_TITLE = "Calibrating the scores"


def _fit_values(search: Search) -> Candidate:
    """Take one column of scores as it is, or reversed if the answers run against it."""
    columns, features = search.designs.columns, search.designs.features
    if columns.width != 1:
        raise InputError(
            f"There are {count(columns.width, 'column')} of scores, but comparisons need one. To "
            "learn a blend of several, fit model='linear' to them."
        )
    if order_skill(search.cross.validation, features[:, 0].astype(float)) >= -PLAIN.z:
        return _candidate(search, columns, np.eye(1))
    warn(
        "reversed_scores",
        "The answers run against the scores, so a lower score is taken as a larger value.",
    )
    return _candidate(search, columns, -np.eye(1))


def _fit_ranks(search: Search) -> Candidate:
    """Take scores for values by their ranks, which suits probabilities and skewed scales."""
    columns, scores = search.designs.columns, search.designs.features[:, 0].astype(float)
    ordered, knots = np.sort(scores), np.unique(np.quantile(scores, _LEVELS))
    below = sum(np.searchsorted(ordered, knots, side) for side in ("left", "right"))
    values = ndtri(below / (2 * len(scores)))
    ends = np.array([-1, *np.zeros(len(knots)), 1])
    ranks = PiecewiseLinear(
        columns, np.pad(knots, 1, "edge") + _BEYOND * ends, np.pad(values, 1, "edge") + ends
    )
    return _candidate(search, ranks, search.earlier["scores"].score.terms[columns])


def _fit_classes(search: Search) -> Candidate:
    """Take logits as they are, and probabilities by their logarithms."""
    columns, features = search.designs.columns, search.designs.features
    n_outputs, width = search.cross.task.n_outputs, columns.width
    if width not in (n_outputs, n_classes := max(n_outputs, 2)):
        raise InputError(
            f"There are {count(width, 'column')} of scores for {n_classes} classes. Give a logit "
            "or a probability for each class or, with two classes, one column for the second."
        )
    basis: Basis = columns
    sums_to_one = width == 1 or np.allclose(features.sum(axis=1), 1, atol=0.02)
    if sums_to_one and features.min() >= 0 and features.max() <= 1:
        logs = logit(_CHANCES) if width == 1 else np.log(_CHANCES)
        basis = PiecewiseLinear(columns, _CHANCES, logs)
    return _candidate(search, basis, scores_of(np.eye(width)))


def _candidate(search: Search, basis: Basis, weights: Floats) -> Candidate:
    score = Score(np.zeros(weights.shape[1]), {basis: weights})
    scores = [score(search.designs.features)]
    return Candidate(scores, search.cross.calibrate(scores), score)


VALUE_SCORES = Learner("scores", _TITLE, _fit_values, min_gain=0.1)
RANKS = Learner("ranks", _TITLE, _fit_ranks, min_gain=1.0)
CLASS_SCORES = Learner("scores", _TITLE, _fit_classes)
