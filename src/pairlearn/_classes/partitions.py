"""Hard partitions of the items, from which the class learners start.

The loss for similarities has poor local minima, so a fit needs a good start. Partitions come from
k-means, on the features or on the top eigenvectors of the pair matrix, and the answers between
their clusters then join and rank them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.cluster.vq import kmeans, vq
from scipy.spatial.distance import cdist
from scipy.special import xlogy
from sklearn import config_context
from sklearn.cluster import kmeans_plusplus

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.design import Design
from pairlearn._score.same_class import Rates
from pairlearn._utils.arrays import Floats, Ints

N_AXES = 32
"""Clusters are sought on so many principal axes. The later ones are mostly noise."""


def likeliest_partitions(
    design: Design,
    counts: PairCounts,
    n_classes: int,
    rng: np.random.Generator,
    ridges: tuple[float, ...] = (1e-2, 1e-3),
    fineness: int = 3,
) -> list[Ints]:
    """Return some partitions of the items, with those first that explain the answers best.

    The axes are whitened with each of the `ridges`, as it is not known how far the weak ones
    matter. k-means often splits one class and joins two others. So it is also run with `fineness`
    clusters a class, which the answers then merge.
    """

    def merged(points: Floats) -> Ints:
        labels = k_means(points, fineness * n_classes, rng)
        return Blocks.of(counts, labels).merged(n_classes)[labels]

    axes, variances = design.leading[0].astype(np.float64), design.leading[1]
    pair_matrix = axes.T @ (counts.as_matrix(counts.surprise) @ axes)
    pair_matrix += pair_matrix.T
    partitions = []
    for ridge in ridges:
        # The top eigenvectors are the directions in which "same" pairs agree most.
        whiten = (variances + ridge) ** -0.5
        _, vectors = linalg.eigh(pair_matrix * np.outer(whiten, whiten))
        view = axes @ (whiten[:, None] * vectors[:, ::-1][:, : n_classes - 1])
        partitions += [k_means(view, n_classes, rng), merged(view)]
    partitions.append(merged(axes[:, :N_AXES]))
    return sorted(partitions, key=lambda labels: -Blocks.of(counts, labels).gain())


def unlike_each_other(partitions: list[Ints], alike: float = 0.8) -> list[Ints]:
    """Drop each partition that repeats an earlier one, and so would lead to the same minimum.

    It does if each cluster, however small, has the share `alike` of its items in common with one
    of the other's.
    """

    def repeats(labels: Ints, earlier: Ints) -> bool:
        shared = np.zeros((labels.max() + 1, earlier.max() + 1))
        np.add.at(shared, (labels, earlier), 1)
        twins = shared >= alike * np.maximum.outer(shared.sum(axis=1), shared.sum(axis=0))
        return bool(twins.any(axis=0).all() and twins.any(axis=1).all())

    kept: list[Ints] = []
    for labels in partitions:
        if not any(repeats(labels, earlier) for earlier in kept):
            kept.append(labels)
    return kept


def softened(classes: Floats, doubt: float) -> Floats:
    """Return class probabilities of which this share is spread evenly over all classes."""
    return (1 - doubt) * classes + doubt / classes.shape[1]


@dataclass(frozen=True)
class Blocks:
    """The weight of "same" and of "different" between each two clusters, as symmetric matrices.

    A pair counts at both of its ends, so twice on the diagonal.
    """

    yes: Floats
    no: Floats

    @classmethod
    def of(cls, counts: PairCounts, labels: Ints, size: int = 0) -> "Blocks":
        size = size or labels.max() + 1
        cell = labels[counts.first] * size + labels[counts.second]
        totals = [np.bincount(cell, part, size**2) for part in (counts.yes, counts.no)]
        yes, no = np.array(totals, float).reshape(2, size, size)
        return cls(yes + yes.T, no + no.T)

    def gain(self) -> float:
        """Return the nats that a rate of "same" within clusters, and another between, explain.

        It is negative if the first rate is the lower.
        """
        both = np.stack([self.yes, self.no]) / 2
        within, total = np.trace(both, axis1=1, axis2=2), both.sum(axis=(1, 2))
        gain = _at_own_rate(within) + _at_own_rate(total - within) - _at_own_rate(total)
        return float(gain if within[0] * total[1] >= within[1] * total[0] else -gain)

    def between(self) -> PairCounts:
        """Return the answers as if they were about the clusters themselves."""
        i, j = np.nonzero(np.triu(self.yes + self.no, 1))
        return PairCounts(i, j, self.yes[i, j], self.no[i, j], len(self.yes))

    def merged(self, n_classes: int) -> Ints:
        """Join the two clusters that the answers most favour joining, until `n_classes` are left.

        Return each cluster's class.
        """
        low, high = self._expected_rates(n_classes)
        evidence = self.yes * np.log(high / low) + self.no * np.log((1 - high) / (1 - low))
        np.fill_diagonal(evidence, -np.inf)
        classes = np.arange(size := len(evidence))
        for _ in range(size - n_classes):
            kept, gone = divmod(evidence.argmax(), size)
            evidence[kept] = evidence[:, kept] = evidence[kept] + evidence[gone]
            evidence[gone] = evidence[:, gone] = -np.inf
            classes[classes == gone] = kept
        return np.unique(classes, return_inverse=True)[1]

    def _expected_rates(self, n_classes: int) -> Rates:
        """Guess the rates of "same" between clusters of two classes, and of one.

        Pairs within a cluster show the second, with the judges' mistakes and the cluster's own.
        """
        weight = self.yes + self.no
        overall = (self.yes.sum() + 0.5) / (weight.sum() + 1)
        within = (np.trace(self.yes) + 1) / (np.trace(weight) + 2)
        high = overall + (1 - overall) * np.clip((within - overall) / (1 - overall), 0.05, 0.95)
        return Rates(max(overall - (high - overall) / n_classes, overall / 4), high)


def _at_own_rate(totals: Floats) -> Floats:
    """Return the log-likelihood of yes and no, along the first axis, at their own rate."""
    totals = np.maximum(totals, 0)
    return xlogy(totals, totals / np.maximum(totals.sum(axis=0), 1e-300)).sum(axis=0)


def k_means(
    points: Floats,
    n_clusters: int,
    rng: np.random.Generator,
    n_sampled: int = 2_000,
    rows_a_cluster: int = 25,
) -> Ints:
    """Cluster the points by k-means++. A sample places the centres well enough for a start."""
    sample = points[rng.permutation(len(points))[: max(n_sampled, rows_a_cluster * n_clusters)]]
    seed = int(rng.integers(2**31))
    with config_context(assume_finite=True, skip_parameter_validation=True):
        centres, _ = kmeans_plusplus(sample, min(n_clusters, len(sample)), random_state=seed)
    return _nearest(points, _settled(sample, centres))


def split_and_merge(
    points: Floats, labels: Ints, n_clusters: int, rng: np.random.Generator
) -> Ints:
    """Add some clusters, let all settle, and join the closest by Ward's rule (Fritzke, 2020)."""
    centres = np.array([points[labels == k].mean(axis=0) for k in np.unique(labels)])
    n_added = n_clusters - len(centres) + max(n_clusters // 4, 2)
    centres = _settled(points, np.vstack([centres, rng.choice(points, n_added)]))
    sizes = np.maximum(np.bincount(_nearest(points, centres), minlength=len(centres)), 1)
    while len(centres) > n_clusters:
        cost = cdist(centres, centres, "sqeuclidean") / (1 / sizes + 1 / sizes[:, None])
        np.fill_diagonal(cost, np.inf)
        both = list(divmod(cost.argmin(), len(cost)))
        centres[both], sizes[both] = np.average(centres[both], 0, sizes[both]), sizes[both].sum()
        centres, sizes = np.delete(centres, both[1], 0), np.delete(sizes, both[1])
    return _nearest(points, centres)


def _settled(points: Floats, centres: Floats) -> Floats:
    """Run Lloyd's algorithm, and drop the clusters that end up empty.

    scikit-learn's warns where rows take few values, and a thread can't safely silence that.
    """
    return kmeans(points, centres, thresh=1e-3 * points.std(), check_finite=False)[0]


def _nearest(points: Floats, centres: Floats) -> Ints:
    return vq(points, centres, check_finite=False)[0].astype(np.intp)
