"""Calibrating scores that another model gave."""

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from pairlearn._score.bases import Basis, Columns, PiecewiseLinear, Score
from pairlearn._score.blend import Earlier, Search
from pairlearn._score.cross_fit import Candidate, CrossFit
from pairlearn._score.designs import Designs
from pairlearn._score.losses import scores_of
from pairlearn._score.skill import order_skill
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.types import Floats, Singles
from pairlearn._utils.warnings import warn

_LEVELS = ndtr(np.linspace(-3.5, 3.5, 29))
_BEYOND = 40.0
"""Farther out than any encoded number. Ranks say nothing there, so they rise by only 1."""
_CLEARLY = 3.0
"""In standard errors."""
_CHANCES = expit(np.linspace(-16, 16, 257))


def fit_scores(designs: Designs, cross: CrossFit, earlier: Earlier, search: Search) -> Candidate:
    """Take the features as scores, as they are. Neither learner here changes their order."""
    columns, features = designs.columns, designs.features
    if not cross.task.convex:
        return _candidate(designs, cross, _of_classes(columns, features, cross.task.n_outputs))
    if columns.width != 1:
        raise InputError(
            f"There are {count(columns.width, 'column')} of scores, but comparisons need one. To "
            "learn a blend of several, fit model='linear' to them."
        )
    sign = np.ones((1, 1))
    if order_skill(cross.counts, features[:, 0].astype(float)) < -_CLEARLY:
        warn(
            "reversed_scores",
            "The answers run against the scores, so a lower score is taken as a larger value.",
        )
        sign = -sign
    return _candidate(designs, cross, _score(columns, sign))


def fit_ranks(
    designs: Designs, cross: CrossFit, earlier: Earlier, search: Search
) -> Candidate | None:
    """Take scores for values by their ranks, which suits probabilities and skewed scales."""
    if not cross.task.convex:
        return None
    columns, scores = designs.columns, designs.features[:, 0].astype(float)
    ordered, knots = np.sort(scores), np.unique(np.quantile(scores, _LEVELS))
    below = sum(np.searchsorted(ordered, knots, side) for side in ("left", "right"))
    values = ndtri(below / (2 * len(scores)))
    ends = np.array([-1, *np.zeros(len(knots)), 1])
    ranks = PiecewiseLinear(
        columns, np.pad(knots, 1, "edge") + _BEYOND * ends, np.pad(values, 1, "edge") + ends
    )
    return _candidate(designs, cross, _score(ranks, earlier["scores"].score.terms[columns]))


def _candidate(designs: Designs, cross: CrossFit, score: Score) -> Candidate:
    scores = [score(designs.features)]
    return Candidate(scores, cross.calibrate(scores, None), score, True)


def _of_classes(columns: Columns, features: Singles, n_outputs: int) -> Score:
    """Logits as they are, and probabilities by their logarithms."""
    n_classes, width = max(n_outputs, 2), columns.width
    if width not in (n_outputs, n_classes):
        raise InputError(
            f"There are {count(width, 'column')} of scores for {n_classes} classes. Give a logit "
            "or a probability for each class or, with two classes, one column for the second."
        )
    basis: Basis = columns
    sums_to_one = width == 1 or np.allclose(features.sum(axis=1), 1, atol=0.02)
    if sums_to_one and features.min() >= 0 and features.max() <= 1:
        basis = PiecewiseLinear(columns, _CHANCES, (logit if width == 1 else np.log)(_CHANCES))
    return _score(basis, scores_of(np.eye(width)))


def _score(basis: Basis, weights: Floats) -> Score:
    return Score(np.zeros(weights.shape[1]), {basis: weights})
