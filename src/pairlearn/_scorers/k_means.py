"""k-means that is safe to run on several threads at once."""

import numpy as np
from scipy.cluster.vq import vq
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus

from pairlearn._utils.types import Floats, Ints

_FEWEST_ROWS, _ROWS_A_CLUSTER = 2_000, 25


def k_means(points: Floats, n_clusters: int, rng: np.random.Generator) -> Ints:
    """The centres are found on a sample. Empty clusters are dropped."""
    sample = points[rng.permutation(len(points))[: max(_FEWEST_ROWS, _ROWS_A_CLUSTER * n_clusters)]]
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
