"""Generated classes, for the tests and the claims."""

import numpy as np
from scipy.special import softmax

from pairlearn import PairClassifier, Similarities
from pairlearn._data.answers.pair_counts import PairCounts


def embedded(n, n_clusters, seed):
    """Return points in 64 dimensions, and their clusters."""
    centres = 0.9 * np.random.default_rng(0).standard_normal((n_clusters, 64))
    rng = np.random.default_rng(seed)
    cluster = rng.integers(n_clusters, size=n)
    return centres[cluster] + rng.standard_normal((n, 64)) * np.r_[2, np.ones(63)], cluster


def gaussian_classes(n_classes, n_rows, seed):
    """Return rows and classes to fit on, and as many new ones."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=2 * n_rows)
    X = rng.standard_normal((n_classes, 16))[y] + rng.standard_normal((2 * n_rows, 16))
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def scattered_classes(n_classes, n_rows, seed):
    """Each class is three clusters that lie far apart, so only answers can join them."""
    X, cluster, new, new_cluster = gaussian_classes(3 * n_classes, n_rows, seed)
    return X, cluster % n_classes, new, new_cluster % n_classes


def rare_class(share, n_rows, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) < share * n_rows
    return rng.standard_normal((n_rows, 4)) + 1.4 * y[:, None], y


def fitted(X, y, n_pairs, noise, seed, **options):
    options = {"n_classes": len(set(y)), "n_folds": 3, "random_state": seed} | options
    pairs = Similarities.simulate(y, n_pairs, noise=noise, random_state=seed)
    return PairClassifier(**options).fit(X, pairs)


def duplicates(n_things, n_alike, noise, seed):
    """Return two records of each thing, and answers about some true pairs and many random ones."""
    rng, n = np.random.default_rng(seed), 2 * n_things
    thing, n_random = np.arange(n) // 2, round(0.7 * n)
    X = rng.standard_normal((n_things, 8))[thing] + 0.1 * rng.standard_normal((n, 8))
    first = np.append(2 * np.arange(n_alike), rng.integers(n, size=n_random))
    second = (first + np.append(np.ones(n_alike, int), rng.integers(2, n - 1, size=n_random))) % n
    same = (thing[first] == thing[second]) ^ (rng.random(len(first)) < noise)
    return X, Similarities(first, second, same, n_items=n)


def tempered_answers(rates, seed):
    """Return answers with these rates of mistakes, and scores that are the true log-odds."""
    rng = np.random.default_rng(seed)
    scores = 2.5 * rng.standard_normal((2_000, 4))
    y = (softmax(scores, axis=1).cumsum(axis=1) < rng.random((2_000, 1))).sum(axis=1)
    first = rng.integers(2_000, size=8_000)
    second = (first + rng.integers(1, 2_000, size=8_000)) % 2_000
    alike = y[first] == y[second]
    said = alike ^ (rng.random(8_000) < np.take(rates, alike))
    return PairCounts.merge(first, second, said.astype(float), np.ones(8_000), 2_000), scores
