import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._values import groups
from pairlearn._values.groups import find_groups
from tests.synthetic import make_grouped_pairs


def groups_of(n_groups, size, n_links, degree, seed):
    ends = make_grouped_pairs(n_groups, size, n_links, np.random.default_rng(seed), degree)
    ones = np.ones(ends.shape[1])
    rows, counts = PairCounts.merge(*ends, ones, ones, n_groups * size).compact()
    return rows // size, find_groups(counts)


@pytest.mark.parametrize(
    "design", [(2, 30, 1, 10), (2, 500, 2, 5), (20, 25, 60, 10), (200, 8, 0, 6), (10, 50, 0, 3)]
)
def test_groups_are_found_with_or_without_links(design):
    assert np.mean([adjusted_rand_score(*groups_of(*design, seed)) for seed in range(5)]) > 0.85


@pytest.mark.parametrize("design", [(60, 2), (300, 1), (300, 3), (2_000, 1), (2_000, 8), (20, 6)])
def test_random_pairs_make_no_groups(design):
    found = [groups_of(1, design[0], 0, design[1], seed)[1] for seed in range(20)]
    assert np.mean([np.mean(each > 0) for each in found]) < 0.02


def test_the_draws_have_the_inverse_of_the_precision_as_their_covariance():
    root = sparse.csr_array([[1.0, -1, 0, 0], [0, 2, -2, 0], [3, 0, -3, 0]])
    expected = np.linalg.inv((root.T @ root).toarray() + np.eye(4) / 1.5)
    draws = groups._draws(root, 1.5)
    np.testing.assert_allclose(draws @ draws.T / draws.shape[1], expected, atol=0.1)
