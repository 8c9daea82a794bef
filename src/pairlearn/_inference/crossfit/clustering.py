"""k-means that is safe to run on several threads at once."""

import numpy as np
from scipy.cluster.vq import vq
from sklearn.cluster import kmeans_plusplus

from pairlearn._utils.types import Floats, Ints

_CLUSTER_ROWS = 2_000


def k_means(points: Floats, n_clusters: int, rng: np.random.Generator) -> Ints:
    sample = points[rng.permutation(len(points))[:_CLUSTER_ROWS]]
    seed = int(rng.integers(2**31))
    centres, _ = kmeans_plusplus(sample, min(n_clusters, len(sample)), random_state=seed)
    # Lloyd's steps are spelt out, as SciPy's and scikit-learn's warn about empty clusters, and a
    # warning can't be silenced safely on a thread.
    for _ in range(10):
        membership = np.eye(len(centres))[vq(sample, centres)[0]]
        membership = membership[:, membership.any(axis=0)]
        centres = membership.T @ sample / membership.sum(axis=0)[:, None]
    return vq(points, centres)[0].astype(np.intp)
