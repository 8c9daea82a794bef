"""The rows' own clusters, found with no answer, as a basis.

Class boundaries tend to run through the gaps between clusters. Several mixtures of different
fineness give a cluster kernel (Chapelle, Weston and Schölkopf, 2002), which no one of them does.

k-means that is safe to run on several threads at once.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.cluster.vq import vq
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus
from sklearn.utils.extmath import randomized_svd

from pairlearn._score.bases import Columns, FeatureBlocks
from pairlearn._score.losses import softmax_in_place
from pairlearn._utils.types import Floats, Ints, Singles

_FEWEST_SAMPLED, _ROWS_A_CLUSTER = 2_000, 25


def k_means(points: Floats, n_clusters: int, rng: np.random.Generator) -> Ints:
    """The centres are found on a sample. Empty clusters are dropped."""
    sample = points[
        rng.permutation(len(points))[: max(_FEWEST_SAMPLED, _ROWS_A_CLUSTER * n_clusters)]
    ]
    seed = int(rng.integers(2**31))
    centres, _ = kmeans_plusplus(sample, min(n_clusters, len(sample)), random_state=seed)
    return vq(points, _lloyd(sample, centres))[0].astype(np.intp)


def split_and_merge(
    points: Floats, labels: Ints, n_clusters: int, rng: np.random.Generator
) -> Ints:
    """Add some clusters, let all settle, and join the closest by Ward's rule (Fritzke, 2020).

    That mends the usual failure of k-means, which splits one cluster and joins two others.
    """
    centres = _centres(points, labels)[0]
    n_added = n_clusters - len(centres) + max(n_clusters // 4, 2)
    centres = _lloyd(points, np.vstack([centres, rng.choice(points, n_added)]))
    centres, sizes = _centres(points, vq(points, centres)[0])
    while len(centres) > n_clusters:
        cost = cdist(centres, centres, "sqeuclidean") / (1 / sizes + 1 / sizes[:, None])
        np.fill_diagonal(cost, np.inf)
        both = list(divmod(cost.argmin(), len(cost)))
        centres[both], sizes[both] = np.average(centres[both], 0, sizes[both]), sizes[both].sum()
        centres, sizes = np.delete(centres, both[1], 0), np.delete(sizes, both[1])
    return vq(points, centres)[0].astype(np.intp)


def _lloyd(points: Floats, centres: Floats) -> Floats:
    """SciPy's and scikit-learn's warn of empty clusters, which a thread can't safely silence."""
    for _ in range(10):
        centres = _centres(points, vq(points, centres, check_finite=False)[0])[0]
    return centres


def _centres(points: Floats, labels: Ints) -> tuple[Floats, Ints]:
    """Return the mean and the size of each cluster that has a point."""
    sizes = np.bincount(labels)
    totals = np.column_stack([np.bincount(labels, column) for column in points.T])
    used = sizes > 0
    return (totals[used] / sizes[used, None]).astype(points.dtype), sizes[used]


MOST_AXES = 64
_LEAST_RANGE = 3.0
"""In standard deviations, so that a column with two values does not outweigh the others."""
_CLUSTER_AXES = 32
_FINENESS = (3.0, 2.2, 1.6, 1.2, 0.85, 0.6, 0.42)
"""Each mixture has so many clusters, times the root of the number of rows."""
_FEWEST_ROWS = 5
"""A smaller cluster is dropped, so that a model file describes no single row."""
_STEPS = 6
_POOLED_ROWS = 0.75
"""A cluster's covariance leans to the pooled one, as if that had so many rows for each axis."""
_SPHERE = 0.25
"""The share of the pooled covariance that is a sphere."""
_FITTING_HEAT, _HEAT = 1.5, 3.0
"""Gaussian odds are far too sure, so log-densities are divided by these."""


@dataclass(frozen=True, eq=False)
class Projection:
    """The columns on their leading principal axes."""

    columns: Columns
    axes: Floats
    offsets: Floats

    @classmethod
    def fit(
        cls,
        columns: Columns,
        features: Singles,
        scales: Floats | None,
        kinds: FeatureBlocks | None = None,
    ) -> "Projection | None":
        """Return None if the rows are all alike.

        With no `scales`, columns are scaled by their range. Standardising alone makes much of one
        that is nearly always the same, such as a pixel at the edge of a picture.
        """
        values = columns(features)
        if scales is None:
            scales = 1 / np.maximum(np.ptp(values, axis=0), _LEAST_RANGE)
        if kinds:
            scales = kinds.balanced(scales * kinds.shows_clusters)
        means = values.mean(axis=0)
        values = (values - means) * scales
        n_axes = min(MOST_AXES, max(len(values) // 2, 1))
        _, sizes, axes = randomized_svd(values, n_axes, n_iter=4, random_state=0)
        if not (used := sizes > 1e-5 * max(sizes[0], 1)).any():
            return None
        axes = scales[:, None] * axes[used].T * np.sqrt(len(values) / np.mean(sizes[used] ** 2))
        return cls(columns, axes, -means @ axes)

    def leading(self, n_axes: int) -> "Projection":
        return Projection(self.columns, self.axes[:, :n_axes], self.offsets[:n_axes])

    def __call__(self, features: Singles) -> Floats:
        return self.columns(features) @ self.axes + self.offsets


@dataclass(frozen=True, eq=False)
class Clusters:
    """A row's membership of each cluster, in several Gaussian mixtures side by side."""

    projection: Projection
    weights: Singles
    """Each cluster's log-density, as a weighted sum of the `products`."""
    sizes: Ints
    """How many clusters each mixture has."""

    @classmethod
    def fit(
        cls, projection: Projection, features: Singles, rng: np.random.Generator
    ) -> "Clusters | None":
        """Return None if the rows are too few to have clusters."""
        projection = projection.leading(_CLUSTER_AXES)
        points: Any = projection(features).astype(np.float32)
        terms, view, n_rows, mixtures = products(points), points, len(points), []
        most = min(_FINENESS[0] * n_rows**0.5, n_rows / (2 * _FEWEST_ROWS))
        for size in np.rint(most * np.divide(_FINENESS, _FINENESS[0])).astype(int).tolist():
            if size < 2:
                break
            memberships: Any = np.eye(size, dtype=np.float32)[k_means(view, size, rng)]
            for _ in range(_STEPS):
                weights, pooled = _gaussians(terms, memberships, points.shape[1])
                memberships = softmax_in_place(terms @ (weights / _FITTING_HEAT))
            mixtures.append(weights / _HEAT)
            # What varies within clusters tells none apart, so the next start heeds it less.
            view = points @ np.linalg.cholesky(np.linalg.inv(pooled)).astype(np.float32)
        if not (mixtures := [each for each in mixtures if each.shape[1] > 1]):
            return None
        return cls(projection, np.hstack(mixtures), np.array([each.shape[1] for each in mixtures]))

    @property
    def width(self) -> int:
        return self.weights.shape[1]

    @cached_property
    def mixtures(self) -> list[slice]:
        """The columns of each."""
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(self.sizes).tolist()])]

    def __call__(self, features: Singles) -> Floats:
        memberships = products(self.projection(features)) @ self._weights
        for part in self.mixtures:
            softmax_in_place(memberships[:, part])
        return memberships

    @cached_property
    def _weights(self) -> Floats:
        return self.weights.astype(np.float64)


def products(points: Floats) -> Floats:
    """Return the product of each two of the coordinates and 1: an upper triangle, row by row."""
    points = np.column_stack([points, np.ones(len(points), points.dtype)])
    return np.hstack([points[:, k, None] * points[:, k:] for k in range(points.shape[1])])


def _gaussians(terms: Floats, memberships: Floats, d: int) -> tuple[Singles, Floats]:
    """Fit a Gaussian to each cluster. Return their weights, and the pooled covariance."""
    totals, (i, j) = (memberships.T @ terms).astype(np.float64), np.triu_indices(d + 1)
    totals = totals[totals[:, -1] >= min(_FEWEST_ROWS, totals[:, -1].max())]
    moments = np.empty((len(totals), d + 1, d + 1))
    moments[:, i, j] = moments[:, j, i] = totals
    sizes = totals[:, -1, None, None]
    centres = moments[:, :d, d:] / sizes
    scatters = moments[:, :d, :d] - sizes * centres * centres.transpose(0, 2, 1)
    pooled = scatters.sum(axis=0) / sizes.sum()
    # The floor is for rows that take only a few values. The axes' mean variance is at least 1.
    pooled = (1 - _SPHERE) * pooled + _SPHERE * max(np.trace(pooled) / d, 0.01) * np.eye(d)
    precisions = np.linalg.inv((scatters + _POOLED_ROWS * d * pooled) / (sizes + _POOLED_ROWS * d))
    sides = np.concatenate([np.broadcast_to(np.eye(d), scatters.shape), -centres], axis=2)
    forms = sides.transpose(0, 2, 1) @ precisions @ sides / -2
    forms[:, d, d] += np.log(sizes.ravel()) + np.linalg.slogdet(precisions)[1] / 2
    return (forms[:, i, j] * np.where(i == j, 1, 2)).T.astype(np.float32), pooled
