import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._values.communities import _draw_errors, find_communities
from tests.synthetic import make_grouped_pairs


def groups_of(n_groups, size, n_links, degree, seed):
    ends = make_grouped_pairs(n_groups, size, n_links, np.random.default_rng(seed), degree)
    ones = np.ones(ends.shape[1])
    rows, counts = PairCounts.merge(*ends, ones, ones, n_groups * size).compact()
    return rows // size, find_communities(counts)


def test_the_draws_have_the_inverse_of_the_precision_as_their_covariance():
    root = sparse.csr_array([[1.0, -1, 0, 0], [0, 2, -2, 0], [3, 0, -3, 0]])
    expected = np.linalg.inv((root.T @ root).toarray() + np.eye(4) / 1.5)
    draws = _draw_errors(root, 1.5)
    np.testing.assert_allclose(draws @ draws.T / draws.shape[1], expected, atol=0.1)


@pytest.mark.parametrize("design", [(2, 30, 1, 10), (20, 25, 60, 10), (200, 8, 0, 6)])
def test_communities_are_found_with_or_without_links(design, seed):
    assert adjusted_rand_score(*groups_of(*design, seed)) > 0.8


@pytest.mark.parametrize("design", [(2_000, 1), (2_000, 8)])
def test_random_pairs_make_next_to_none(design, seed):
    assert np.mean(groups_of(1, design[0], 0, design[1], seed)[1] > 0) < 0.05
