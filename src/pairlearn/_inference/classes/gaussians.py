"""Gaussian classes on the rows' leading axes, fitted by EM to the features and the pairs."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.classes.belief_propagation import propagate
from pairlearn._inference.crossfit.blocks import Blocks
from pairlearn._losses.softmax import softmax_in_place
from pairlearn._scorers.clusters import Projection
from pairlearn._scorers.designs import Designs
from pairlearn._scorers.k_means import k_means, split_and_merge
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
