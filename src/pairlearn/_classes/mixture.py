"""Gaussian classes on the rows' leading axes, fitted by EM to the features and the pairs.

The learner whose classes are Gaussians. It needs few answers, and wrong ones hardly bend it.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import linalg

from pairlearn._classes.belief_propagation import propagate
from pairlearn._classes.starts import Blocks, likeliest_partitions
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.bases import Score
from pairlearn._score.blend import Earlier, Search, guide_of
from pairlearn._score.clusters import Projection, k_means, split_and_merge
from pairlearn._score.cross_fit import Candidate, CrossFit
from pairlearn._score.designs import Designs
from pairlearn._score.losses import logits, probabilities, scores_of, softmax_in_place
from pairlearn._utils.types import Floats, Ints

_N_AXES = 32
_SPHERE_ROWS = 2.5
"""The classes' covariance leans to a sphere, as if that had so many rows for each of its cells."""
_MOVES, _FREE_STEPS = (4, 16), 8
"""There is a split-and-merge move for each class, within these limits, and so many steps after."""
_MOST_ROWS, _MOST_PAIRS = 10_000, 100_000


@dataclass(frozen=True)
class MixtureFit:
    weights: Floats
    """One column a class. The last row is the intercept."""
    likelihood: float


class Mixture:
    """One Gaussian a class, with a shared covariance. The first `n_items` rows are in pairs."""

    def __init__(self, projection: Projection, rows: Floats, n_items: int, n_classes: int) -> None:
        self.projection, self.points = projection, np.column_stack([rows, np.ones(len(rows))])
        self._rows, self._scatter = rows, rows.T @ rows
        self._n_items, self._n_classes = n_items, n_classes

    @classmethod
    def on(cls, designs: Designs, n_classes: int) -> "Mixture | None":
        """Return None where the rows have no principal axes, or are too few."""
        if not designs.projection or len(designs.features) < 4 * n_classes:
            return None
        projection = designs.projection.leading(max(_N_AXES, 2 * n_classes))
        rows = np.vstack([projection(designs.features), projection(designs.others)])
        return cls(projection, rows, len(designs.features), n_classes)

    def unguided(self, rng: np.random.Generator) -> MixtureFit:
        """Cluster by the features alone, and keep each split-and-merge move that is likelier."""

        def settled(labels: Ints) -> MixtureFit:
            fit = self._gaussians(np.eye(self._n_classes)[labels])
            for _ in range(_FREE_STEPS):
                fit = self._gaussians(self._classes(fit))
            return fit

        if len(self._rows) > _MOST_ROWS:
            some = rng.choice(self._rows, _MOST_ROWS, replace=False)
            return Mixture(self.projection, some, 0, self._n_classes).unguided(rng)
        best = settled(k_means(self._rows, self._n_classes, rng))
        for _ in range(int(np.clip(self._n_classes, *_MOVES))):
            labels = (self.points @ best.weights).argmax(axis=1)
            moved = settled(split_and_merge(self._rows, labels, self._n_classes, rng))
            best = max(best, moved, key=lambda fit: fit.likelihood)
        return best

    def of(self, classes: Floats) -> MixtureFit:
        """Fit to the class probabilities of the rows that are in pairs."""
        own = Mixture(self.projection, self._rows[: len(classes)], len(classes), self._n_classes)
        return own._gaussians(classes)

    def refined(self, fit: MixtureFit, counts: PairCounts, steps: int) -> MixtureFit:
        """Run EM, in which a row's posterior joins its features and its pairs."""
        counts, loss = counts.thinned(_MOST_PAIRS), 0.0
        for _ in range(steps):
            classes = self._classes(fit)
            if len(counts.first):
                posterior = propagate(counts, np.log(classes[: self._n_items]), sweeps=2)
                classes[: self._n_items], loss = posterior.classes, posterior.loss
            fit = self._gaussians(classes)
        return MixtureFit(fit.weights, fit.likelihood - loss)

    def redrawn(self, fit: MixtureFit, counts: PairCounts) -> MixtureFit:
        """Merge two classes that the judges hardly tell apart, and split them as the answers lean.

        The features' likeliest split of two close classes is often by something else, such as pose.
        """
        classes = self._classes(fit)
        labels = classes[: self._n_items].argmax(axis=1)
        unit = counts.summing_to(len(counts.first))
        contrasts, errors = Blocks.of(unit, labels, self._n_classes).contrasts()
        most = contrasts + errors * np.sqrt(4 * np.log(self._n_classes))
        both, usual = list(divmod(np.nanargmin(most), self._n_classes)), np.nanmedian(contrasts)
        if most[tuple(both)] >= usual or contrasts[tuple(both)] >= usual / 2:
            return fit
        inside = counts.within(among := np.isin(labels, both))
        if not (inside.yes.any() and inside.no.any()):
            return fit
        rows = self._rows - (centre := self._rows[: self._n_items][among].mean(axis=0))
        own = rows[: self._n_items] * among[:, None]
        spread, pairs = own.T @ own, own.T @ (inside.as_matrix(inside.surprise) @ own)
        spread += (np.trace(spread) / len(centre) + 1e-9) * np.eye(len(centre))
        side = rows @ linalg.eigh(pairs + pairs.T, spread)[1][:, -1]
        classes[:, both] = classes[:, both].sum(axis=1)[:, None] * np.column_stack(
            [side > 0, side <= 0]
        )
        return self._gaussians(classes)

    def _classes(self, fit: MixtureFit) -> Floats:
        return softmax_in_place(self.points @ fit.weights)

    def _gaussians(self, classes: Floats) -> MixtureFit:
        (n, d), scatter = self._rows.shape, self._scatter
        sizes = classes.sum(axis=0) + 1e-6
        centres = self._rows.T @ classes / sizes
        pooled = (scatter - (centres * sizes) @ centres.T) / n
        sphere = max(np.trace(pooled), 1e-9 * np.trace(scatter) / n, 1e-12) / d * np.eye(d)
        covariance = (n * pooled + _SPHERE_ROWS * d**2 * sphere) / (n + _SPHERE_ROWS * d**2)
        slopes = np.linalg.solve(covariance, centres)
        intercepts = np.log((sizes + 1) / (n + len(sizes))) - np.sum(centres * slopes, axis=0) / 2
        weights = np.vstack([slopes, intercepts])
        shared = n * np.linalg.slogdet(covariance)[1]
        shared += np.trace(np.linalg.solve(covariance, scatter))
        logs = self.points @ weights
        top = logs.max(axis=1)
        own = top - np.log(softmax_in_place(logs).max(axis=1))
        return MixtureFit(weights, float(own.sum() - shared / 2))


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
