"""Calibrating scores that another model gave."""

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.crossfit.cross_fit import Candidate, CrossFit
from pairlearn._inference.evaluation.assessment import order_beats_chance
from pairlearn._losses.softmax import scores_of
from pairlearn._scorers.bases import Columns, PiecewiseLinear
from pairlearn._scorers.score import Basis, Score
from pairlearn._utils.errors import InputError, count, warn
from pairlearn._utils.types import Floats, Singles

_LEVELS = ndtr(np.linspace(-3.5, 3.5, 29))
_BEYOND = 40.0
"""Farther out than any encoded number. Ranks say nothing there, so they rise by only 1."""
_CHANCES = expit(np.linspace(-16, 16, 257))


def given_scores(cross: CrossFit, columns: Columns, features: Singles) -> list[Candidate]:
    """Return ways to read the features as scores. None of them changes their order."""
    if cross.task.convex:
        readings = _of_values(columns, features, cross.counts)
    else:
        readings = {"scores": _of_classes(columns, features, cross.task.n_outputs)}
    return [
        Candidate(
            kind,
            (fold_scores := [score(features)]),
            cross.calibrate(fold_scores, None),
            score,
            True,
        )
        for kind, score in readings.items()
    ]


def _of_values(columns: Columns, features: Singles, counts: PairCounts) -> dict[str, Score]:
    """The scores as they are, and by their ranks, which suits probabilities and skewed scales."""
    if columns.width != 1:
        raise InputError(
            f"There are {count(columns.width, 'column')} of scores, but comparisons need one. To "
            "learn a blend of several, fit model='linear' to them."
        )
    scores, sign = features[:, 0].astype(float), np.ones((1, 1))
    if order_beats_chance(counts, -scores):
        warn("The answers run against the scores, so a lower score is taken as a larger value.")
        sign = -sign
    ordered, knots = np.sort(scores), np.unique(np.quantile(scores, _LEVELS))
    below = sum(np.searchsorted(ordered, knots, side) for side in ("left", "right"))
    values = ndtri(below / (2 * len(scores)))
    ends = np.array([-1, *np.zeros(len(knots)), 1])
    ranks = PiecewiseLinear(
        columns, np.pad(knots, 1, "edge") + _BEYOND * ends, np.pad(values, 1, "edge") + ends
    )
    return {"scores": _score(columns, sign), "ranks": _score(ranks, sign)}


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
