"""The learner whose classes are Gaussians. It needs few answers, and wrong ones hardly bend it."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.classes.gaussians import Mixture, MixtureFit
from pairlearn._inference.crossfit.cross_fit import Candidate, CrossFit
from pairlearn._inference.crossfit.starts import likeliest_partitions
from pairlearn._inference.learners.base import Earlier, Search, guide_of
from pairlearn._losses.softmax import logits, probabilities, scores_of
from pairlearn._scorers.designs import Designs
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Floats

_MOST_ITEMS = 10_000
"""With more for each class, discriminative models have enough rows to outdo it."""
_TRIAL_STEPS, _STEPS = 2, 4


def search_mixture_first(
    designs: Designs, cross: CrossFit, earlier: Earlier, search: Search
) -> Candidate | None:
    """With three classes or more, the other models start from it."""
    return _search(designs, cross, guide_of(earlier), True) if cross.task.n_outputs > 2 else None


def search_mixture_last(
    designs: Designs, cross: CrossFit, earlier: Earlier, search: Search
) -> Candidate | None:
    """With two classes it starts from the others, which find a rare class better than k-means."""
    if cross.task.convex or cross.task.n_outputs > 2:
        return None
    return _search(designs, cross, guide_of(earlier), designs.embedding is not None)


def _search(
    designs: Designs, cross: CrossFit, guide: Candidate | None, from_clusters: bool
) -> Candidate | None:
    n_classes, n_items = max(cross.task.n_outputs, 2), cross.counts.n_items
    if n_items > _MOST_ITEMS * n_classes or not (mixture := Mixture.on(designs, n_classes)):
        return None
    points, projection = mixture.points[:n_items], mixture.projection
    unguided = [mixture.unguided(cross.rng)] if from_clusters else []

    def fit(counts: PairCounts, hint: Floats | None, seed: int) -> Floats:
        starts = unguided.copy()
        if hint is not None:
            starts.append(mixture.of(probabilities(hint)))
        elif counts.yes.any() and counts.no.any():
            rng = np.random.default_rng(seed)
            labels = likeliest_partitions(designs.linear, counts, n_classes, rng)[0]
            starts.append(mixture.of(np.eye(n_classes)[labels]))
        tried = [mixture.refined(start, counts, _TRIAL_STEPS) for start in starts]
        best = max(tried, key=lambda each: each.likelihood)
        best = mixture.refined(best, counts, _STEPS)
        return scores_of((mixture.redrawn(best, counts) if len(counts.first) else best).weights)

    hints = guide.fold_scores if guide else [None] * len(cross.training)
    seeds = cross.rng.integers(2**31, size=len(hints)).tolist()
    fitted = cross.run(fit, cross.training, hints, seeds)
    orders = cross.alignments([points @ each for each in fitted], guide)
    # Gaussian odds are far too sure. At this size, calibration starts near its answer.
    size = min(3 / ((points @ fitted[-1]).std() or 1.0), 1)
    fitted = [size * each @ order for each, order in zip(fitted, orders, strict=True)]
    fold_scores, slopes = [points @ each for each in fitted], fitted[-1][:-1]
    intercept = fitted[-1][-1] + projection.offsets @ slopes
    score = Score(intercept, {designs.columns: projection.axes @ slopes})

    @lru_cache(maxsize=1)
    def again(less: CrossFit) -> Candidate:
        def refit(counts: PairCounts, weights: Floats) -> Floats:
            start = MixtureFit(logits(weights / size), 0.0)
            return size * points @ scores_of(mixture.refined(start, counts, _TRIAL_STEPS).weights)

        return replace(found, fold_scores=less.run(refit, less.training, fitted[:-1]))

    calibration = cross.calibrate(fold_scores, None)
    found = Candidate(fold_scores, calibration, score, True, again, teaches=True, odds=1 / size)
    return found
