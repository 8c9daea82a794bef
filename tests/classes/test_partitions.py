"""The answers between clusters, against a count pair by pair; and k-means."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import adjusted_rand_score

from pairlearn import Similarities
from pairlearn._classes.partitions import Blocks, k_means, split_and_merge, unlike_each_other


@pytest.mark.parametrize("reverse", [False, True])
def test_the_gain_is_half_the_g_statistic_and_signed(reverse, seed):
    y = np.arange(90) % 3
    counts = Similarities.simulate(y, 500, noise=0.2, random_state=seed)._counts()
    counts = counts.reweighted(counts.no, counts.yes) if reverse else counts
    inside = y[counts.first] == y[counts.second]
    table = [[part[where].sum() for part in (counts.yes, counts.no)] for where in (inside, ~inside)]
    g = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert Blocks.of(counts, y).gain() == pytest.approx(-g / 2 if reverse else g / 2)


def test_noisy_answers_join_clusters_of_uneven_classes(seed):
    cluster = np.arange(600) % 12
    y = np.array([0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 3])[cluster]
    counts = Similarities.simulate(y, 20_000, noise=0.2, random_state=seed)._counts()
    assert adjusted_rand_score(y, Blocks.of(counts, cluster).merged(4)[cluster]) == 1


def test_a_split_cluster_is_joined_and_a_joined_one_split(seed):
    rng, truth = np.random.default_rng(seed), np.arange(400) % 4
    points = 8 * np.eye(4)[truth] + rng.standard_normal((400, 4))
    labels = np.where(truth == 0, points[:, 1] > 0, np.maximum(truth, 2))
    for _ in range(20):
        labels = split_and_merge(points, labels, 4, rng)
    assert adjusted_rand_score(truth, labels) == 1


def test_k_means_takes_rows_with_few_values_without_a_warning(seed):
    rng, truth = np.random.default_rng(seed), np.arange(300) % 5
    assert adjusted_rand_score(truth, k_means(np.eye(5)[truth], 30, rng)) == 1


def test_a_partition_is_dropped_if_it_repeats_one_but_not_for_a_rare_class():
    halves, rare, other_rare = (
        np.arange(100) // 50,
        1 * (np.arange(100) < 3),
        1 * (np.arange(100) > 96),
    )
    nearly = 1 - halves
    nearly[:4] = 0
    kept = unlike_each_other([halves, nearly, rare, other_rare, rare])
    np.testing.assert_array_equal(kept, [halves, rare, other_rare])
