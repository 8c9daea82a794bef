"""Folds, held-out scores, and the weights of near ties."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from pairlearn._classes.similarity_task import SimilarityTask
from pairlearn._score.comparison_task import ComparisonTask
from pairlearn._score.cross_fit import CrossFit, concentration
from tests.synthetic import make_counts


def test_an_item_is_scored_by_a_member_that_saw_none_of_its_pairs(seed):
    cross = CrossFit(
        SimilarityTask(2), make_counts(100, 500, seed=0), np.random.default_rng(seed), 5
    )
    pairs_seen = [counts.degrees[:, None] for counts in cross.training]
    assert not cross.held_out(pairs_seen).any()
    assert all(seen.any() for seen in pairs_seen)
    assert len(cross.training[-1].first) == len(cross.validation.first)


def test_small_fits_average_near_ties_and_large_ones_take_the_best():
    def weights(n_pairs, n_rows):
        counts = make_counts(5_000, n_pairs, seed=0)
        cross = CrossFit(ComparisonTask(), counts, np.random.default_rng(0), 5, n_rows)
        return cross.averaging_weights([100.1, 100.0, 200.0])

    np.testing.assert_allclose(weights(500, 5_000), [0.5, 0.5, 0], atol=0.02)
    assert weights(30_000, 5_000).tolist() == weights(500, 10**6).tolist() == [0, 1, 0]


@pytest.mark.parametrize("sizes", [[0.2, 1.5, 0.0], [0.0, 0.0]])
def test_the_gradient_of_the_concentration(sizes):
    expected = approx_fprime(np.array(sizes), lambda x: concentration(x)[0], 1e-9)
    np.testing.assert_allclose(concentration(np.array(sizes))[1], expected, atol=1e-4)
