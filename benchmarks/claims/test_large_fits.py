"""With very many pairs a fit takes shortcuts, which cost it no accuracy."""

import numpy as np
import pytest

from pairlearn import Comparisons, PairRegressor
from pairlearn._values.posterior import JudgeNoise
from tests.synthetic import make_linear
from tests.test_kernels import answers


@pytest.mark.parametrize("n_items", [3_000, 150_000])
@pytest.mark.parametrize("share", [0.1, 0.6, 0.97])
def test_the_noise_is_split_from_some_of_many_pairs(n_items, share, seed):
    error = 0.02 if n_items < 10_000 else 0.05
    counts, scores, _ = answers(n_items, 300_000, share, seed)
    assert JudgeNoise.fit(counts, scores).item_variance == pytest.approx(share, abs=error)


def test_the_intervals_of_a_large_fit_cover(seed):
    X, y = make_linear(30_000, seed=seed)
    pairs = Comparisons.simulate(y, 150_000, noise=0.3, random_state=seed)
    model = PairRegressor(y, model="linear", random_state=seed).fit(X, pairs)
    new, truth = make_linear(20_000, seed=seed + 1)
    lower, upper = model.predict_interval(new).T
    assert np.mean((lower < truth) & (truth < upper)) == pytest.approx(0.9, abs=0.015)
