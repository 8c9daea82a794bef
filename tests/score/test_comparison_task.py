"""The factors on scores for comparisons."""

import numpy as np
from scipy.special import ndtr

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.comparison_task import ComparisonTask
from tests.synthetic import make_counts


def test_the_ranking_blend_finds_the_true_factors(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.standard_normal((3, 500, 1))
    drawn = make_counts(500, 20_000, seed=0)
    true = (3 * a + 0.5 * b - c * 0)[:, 0]
    wins = ndtr((true[drawn.first] - true[drawn.second]) / np.sqrt(2))
    counts = PairCounts(drawn.first, drawn.second, wins, 1 - wins, 500)
    factors = ComparisonTask().calibrate(counts, [a, b / 100, c, 0 * c]).factors
    np.testing.assert_allclose(factors, [3, 50, 0, 0], rtol=0.01, atol=0.01)
    assert ComparisonTask().calibrate(counts, [-a]).factors == 0
