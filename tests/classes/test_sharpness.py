"""The factor that makes class probabilities right, where the true one is known."""

import numpy as np
import pytest
from scipy.special import softmax

from pairlearn._classes.error import sharpness
from pairlearn._data.answers.pair_counts import PairCounts


@pytest.mark.parametrize("factor", [0.4, 2.0])
@pytest.mark.parametrize("rates", [(0, 0), (0.15, 0.15), (0.02, 0.3)])
def test_the_factor_is_found_whatever_the_judges_mistakes(factor, rates):
    found = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        scores = 2.5 * rng.standard_normal((2_000, 4))
        y = (softmax(scores, axis=1).cumsum(axis=1) < rng.random((2_000, 1))).sum(axis=1)
        first = rng.integers(2_000, size=8_000)
        second = (first + rng.integers(1, 2_000, size=8_000)) % 2_000
        alike = y[first] == y[second]
        said = alike ^ (rng.random(8_000) < np.take(rates, alike))
        counts = PairCounts.merge(first, second, said.astype(float), np.ones(8_000), 2_000)
        found.append(sharpness(counts, scores / factor, 0.0))
    value, lower, upper = np.mean(found, axis=0)
    assert value == pytest.approx(factor, rel=0.15)
    assert lower < factor < upper
