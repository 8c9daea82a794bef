"""Gaussian classes on an embedding's leading axes, which judges' shared mistakes can't bend."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp
from sklearn.utils.extmath import randomized_svd

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.classes.belief_propagation import propagate
from pairlearn._inference.crossfit.clustering import k_means
from pairlearn._inference.crossfit.cross_fit import Candidate, CrossFit
from pairlearn._inference.learners.base import Earlier, Search
from pairlearn._inference.learners.class_count import chance_loss
from pairlearn._losses.softmax import logits, scores_of
from pairlearn._scorers.designs import Designs
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Floats

_N_AXES = 32
_SHRINKAGE = 0.9
"""The share of the classes' covariance that is a sphere. The rest is their pooled one."""
_N_CLUSTERINGS, _N_STARTS = 24, 3
_MOST_ITEMS = 20_000
"""Past this many items, discriminative models have enough rows to outdo it."""
_ENOUGH = 0.55
_CAREFUL = 0.6
"""Judges whose two rates of "same" are this far apart make too few mistakes to matter."""


@dataclass(frozen=True)
class _Fit:
    weights: Floats
    """One column a class. The last row is the intercept."""
    likelihood: float


def search_mixture(
    designs: Designs, cross: CrossFit, earlier: Earlier, search: Search
) -> Candidate | None:
    """For classes, where the features are an embedding."""
    # The scales undo each numeric column's standardisation, and are 0 outside the embedding.
    columns, features, scales = designs.columns, designs.features, designs.embedding
    if scales is None or cross.task.convex:
        return None
    guide = earlier.get("smooth") or earlier["linear"]
    n_classes = logits(guide.fold_scores[0]).shape[1]
    if not 4 * n_classes <= len(features) <= _MOST_ITEMS:
        return None
    scales = np.append(scales[columns.numbers], np.zeros(columns.width - len(columns.numbers)))
    values = columns(features)
    means = values.mean(axis=0)
    values = (values - means) * scales
    n_axes = min(max(_N_AXES, 2 * n_classes), len(values) // 2)
    axes = randomized_svd(values, n_axes, random_state=0)[2].T
    points = np.column_stack([values @ axes, np.ones(len(values))])
    clusterings = [k_means(points[:, :-1], n_classes, cross.rng) for _ in range(_N_CLUSTERINGS)]
    clusterings.sort(key=lambda labels: -_gaussians(points, np.eye(n_classes)[labels]).likelihood)

    def fit(counts: PairCounts, hint: Floats) -> Floats:
        starts = [*clusterings[:_N_STARTS], logits(hint).argmax(axis=1)]
        fits = (_refined(points, counts, np.eye(n_classes)[labels]) for labels in starts)
        return scores_of(max(fits, key=lambda each: each.likelihood).weights)

    fitted = cross.run(fit, cross.training, guide.fold_scores)
    reference = points @ fitted[-1]
    reference = reference @ cross.task.alignment(reference, guide.fold_scores[-1])
    fitted = [each @ cross.task.alignment(points @ each, reference) for each in fitted]
    # Gaussian odds are far too sure. At this size, calibration starts near its answer.
    fitted = [each * 3 / (reference.std() or 1.0) for each in fitted]
    fold_scores = [points @ each for each in fitted]
    weights = scales[:, None] * (axes @ fitted[-1][:-1])
    score = Score(fitted[-1][-1] - means @ weights, {columns: weights})

    def again(less: CrossFit) -> Candidate:
        def refit(counts: PairCounts, start: Floats) -> Floats:
            classes = np.eye(n_classes)[logits(start).argmax(axis=1)]
            scores = points @ scores_of(_refined(points, counts, classes).weights)
            return scores * 3 / (reference.std() or 1.0)

        return replace(found, fold_scores=less.run(refit, less.training, fold_scores[:-1]))

    found = Candidate(fold_scores, cross.calibrate(fold_scores, None), score, True, again)
    return found


def _gaussians(points: Floats, classes: Floats) -> _Fit:
    """Fit one Gaussian a class, with a shared covariance. `points` end with a column of ones."""
    x, (n, d) = points[:, :-1], (len(points), points.shape[1] - 1)
    sizes = classes.sum(axis=0) + 1e-6
    centres = x.T @ classes / sizes
    scatter = x.T @ x
    pooled = (scatter - (centres * sizes) @ centres.T) / n
    sphere = max(np.trace(pooled), 1e-9 * np.trace(scatter) / n, 1e-12) / d * np.eye(d)
    covariance = (1 - _SHRINKAGE) * pooled + _SHRINKAGE * sphere
    slopes = np.linalg.solve(covariance, centres)
    intercepts = np.log((sizes + 1) / (n + len(sizes))) - np.sum(centres * slopes, axis=0) / 2
    weights = np.vstack([slopes, intercepts])
    shared = n * np.linalg.slogdet(covariance)[1] + np.trace(np.linalg.solve(covariance, scatter))
    return _Fit(weights, float(logsumexp(points @ weights, axis=1).sum() - shared / 2))


def _refined(points: Floats, counts: PairCounts, classes: Floats) -> _Fit:
    """Run EM, in which a row's posterior joins its features and its pairs."""
    fit = _gaussians(points, classes)
    if not len(counts.first):
        return fit
    for _ in range(6):
        posterior = propagate(counts, points @ fit.weights, sweeps=2)
        fit = _gaussians(points, posterior.classes)
    return _Fit(fit.weights, fit.likelihood - posterior.loss)


def displaces_blend(
    mixture: Candidate, cross: CrossFit, loss: float, held_out: Floats, careless: bool
) -> bool:
    """Whether the clusters are the classes, though the blend of others has a lower `loss`.

    Judges who err often tend to err alike, and the model that best predicts them learns those
    mistakes. Nothing in the answers tells such mistakes from the truth. So the clusters win if they
    explain most of what can be explained, and otherwise the answers are about something else.
    """
    nothing, counts = chance_loss(cross.counts), cross.training[-1]
    if nothing - mixture.calibration.loss < _ENOUGH * (nothing - loss):
        return False
    if careless:
        return True
    rates = propagate(counts.summing_to(len(counts.first)), logits(held_out)).rates
    return rates.if_same - rates.if_different < _CAREFUL * (1 - 2 * cross.task.flip)
