"""Gaussian classes on an embedding's leading axes, which judges' shared mistakes can't bend."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.classes.belief_propagation import propagate
from pairlearn._inference.crossfit.cross_fit import JUDGED, Candidate, CrossFit
from pairlearn._inference.crossfit.starts import likeliest_partitions
from pairlearn._inference.learners.base import Earlier, Search, guide_of
from pairlearn._inference.learners.class_count import chance_loss
from pairlearn._losses.softmax import logits, probabilities, scores_of, softmax_in_place
from pairlearn._scorers.designs import Designs
from pairlearn._scorers.k_means import k_means, split_and_merge
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Floats, Ints

_N_AXES = 32
_SPHERE_ROWS = 20
"""The classes' covariance leans to a sphere, as if that had so many rows for each axis."""
_MOVES = 4, 16
"""There is a split-and-merge move for each class, within these limits."""
_MOST_ITEMS = 10_000
"""With more for each class, discriminative models have enough rows to outdo it."""
_TRIAL_STEPS, _STEPS, _FREE_STEPS = 2, 4, 8
_ENOUGH = 0.55
_CAREFUL = 0.6
"""Judges whose two rates of "same" are this far apart make too few mistakes to matter."""


@dataclass(frozen=True)
class _Fit:
    weights: Floats
    """One column a class. The last row is the intercept."""
    likelihood: float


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
    if not 4 * n_classes <= n_items <= _MOST_ITEMS * n_classes or not designs.projection:
        return None
    projection = designs.projection.leading(max(_N_AXES, 2 * n_classes))
    rows = np.vstack([projection(designs.features), projection(designs.others)])
    mixture = _Mixture(rows, n_items, n_classes)
    points = mixture.points[:n_items]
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
        return scores_of(mixture.refined(best, counts, _STEPS).weights)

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
            start = _Fit(logits(weights / size), 0.0)
            return size * points @ scores_of(mixture.refined(start, counts, _TRIAL_STEPS).weights)

        return replace(found, fold_scores=less.run(refit, less.training, fitted[:-1]))

    calibration = cross.calibrate(fold_scores, None)
    found = Candidate(fold_scores, calibration, score, True, again, teaches=True)
    return found


class _Mixture:
    """One Gaussian a class, with a shared covariance. The first `n_items` rows are in pairs."""

    def __init__(self, rows: Floats, n_items: int, n_classes: int) -> None:
        self.points = np.column_stack([rows, np.ones(len(rows))])
        self._rows, self._scatter = rows, rows.T @ rows
        self._n_items, self._n_classes = n_items, n_classes

    def unguided(self, rng: np.random.Generator) -> _Fit:
        """Cluster by the features alone, and keep each split-and-merge move that is likelier."""

        def settled(labels: Ints) -> _Fit:
            fit = self._gaussians(np.eye(self._n_classes)[labels])
            for _ in range(_FREE_STEPS):
                fit = self._gaussians(self._classes(fit))
            return fit

        best = settled(k_means(self._rows, self._n_classes, rng))
        for _ in range(int(np.clip(self._n_classes, *_MOVES))):
            labels = (self.points @ best.weights).argmax(axis=1)
            moved = settled(split_and_merge(self._rows, labels, self._n_classes, rng))
            best = max(best, moved, key=lambda fit: fit.likelihood)
        return best

    def of(self, classes: Floats) -> _Fit:
        """Fit to the class probabilities of the rows that are in pairs."""
        own = _Mixture(self._rows[: self._n_items], self._n_items, self._n_classes)
        return own._gaussians(classes)

    def refined(self, fit: _Fit, counts: PairCounts, steps: int) -> _Fit:
        """Run EM, in which a row's posterior joins its features and its pairs."""
        counts, loss = counts.thinned(JUDGED), 0.0
        for _ in range(steps):
            classes = self._classes(fit)
            if len(counts.first):
                posterior = propagate(counts, np.log(classes[: self._n_items]), sweeps=2)
                classes[: self._n_items], loss = posterior.classes, posterior.loss
            fit = self._gaussians(classes)
        return _Fit(fit.weights, fit.likelihood - loss)

    def _classes(self, fit: _Fit) -> Floats:
        return softmax_in_place(self.points @ fit.weights)

    def _gaussians(self, classes: Floats) -> _Fit:
        (n, d), scatter = self._rows.shape, self._scatter
        sizes = classes.sum(axis=0) + 1e-6
        centres = self._rows.T @ classes / sizes
        pooled = (scatter - (centres * sizes) @ centres.T) / n
        sphere = max(np.trace(pooled), 1e-9 * np.trace(scatter) / n, 1e-12) / d * np.eye(d)
        covariance = (n * pooled + _SPHERE_ROWS * d * sphere) / (n + _SPHERE_ROWS * d)
        slopes = np.linalg.solve(covariance, centres)
        intercepts = np.log((sizes + 1) / (n + len(sizes))) - np.sum(centres * slopes, axis=0) / 2
        weights = np.vstack([slopes, intercepts])
        shared = n * np.linalg.slogdet(covariance)[1]
        shared += np.trace(np.linalg.solve(covariance, scatter))
        logs = self.points @ weights
        top = logs.max(axis=1)
        own = top - np.log(softmax_in_place(logs).max(axis=1))
        return _Fit(weights, float(own.sum() - shared / 2))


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
