"""From latent values to the target's units."""

import numpy as np
import pytest
from scipy import stats

from pairlearn import Target
from pairlearn._findings.plausible_values import Stratum, Units


def test_every_draw_has_the_targets_weighted_distribution_and_a_small_targets_doubt(seed):
    rng, target = np.random.default_rng(seed), Target.from_distribution(stats.norm())
    weights, latent = rng.uniform(0.2, 3, 500), rng.exponential(size=(500, 500))
    for size, spread in [(None, 0), (500, 0), (100, (1 / 100 - 1 / 500) ** 0.5)]:
        values = Units([Stratum(np.arange(500), weights, target, size)], ()).values(latent, rng)
        assert np.average(values, 0, weights).std() == pytest.approx(spread, abs=0.01)
        assert (np.diff(np.take_along_axis(values, latent.argsort(axis=0), 0), axis=0) >= 0).all()


@pytest.mark.parametrize(
    ("target", "size"),
    [
        (Target.from_sample(np.arange(50)), 50),
        (Target.from_sample(np.arange(100), np.tile([1_000, 3_000], 50)), 80),
        (Target.from_sample(np.arange(100), np.tile([1, 3], 50)), 200),
        (Target.from_sample([1, 2, 3], [200, 500, 300]), 1_000),
        (Target.from_sample([1, 2, 3], [0.2, 0.5, 0.3]), None),
        (Target.from_brackets([0, 1, 2, 3], [20, 50, 31]), None),
        (Target.from_brackets([0, 1, 2, 3], [20, 50, 80]), 150),
        (Target.from_quantiles([0.25, 0.5, 0.75], [1, 2, 3]), None),
    ],
)
def test_the_size_behind_a_target(target, size):
    assert target._size == pytest.approx(size)
