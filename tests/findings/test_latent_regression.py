"""The regression's Gibbs steps, against what least squares and simulation give."""

import numpy as np
import pytest
from scipy import stats

from pairlearn._findings.latent_regression import (
    LatentRegression,
    Parameters,
    Predictors,
    Residuals,
    ResidualSampler,
)


def test_slopes_with_free_shifts_are_those_of_a_regression_with_fixed_effects(seed):
    rng, n = np.random.default_rng(seed), 2_000
    component = np.arange(120) // 6
    x = np.column_stack([rng.normal(size=120) + component / 10, component % 2])
    z = x @ [0.5, 1] + rng.normal(size=120) + rng.normal(size=20)[component]
    predictors = Predictors(x, 2, np.ones((120, 1)), ())
    parameters = Parameters.start(predictors, np.ones(n), np.ones(n) / 2)
    _, moved = LatentRegression(predictors, parameters, rng, component).draw_means(
        np.tile(z[:, None], n)
    )
    inside = (x[:, 0].reshape(20, 6) - x[:, 0].reshape(20, 6).mean(axis=1, keepdims=True)).ravel()
    precision = inside @ inside + 1 / 4
    assert parameters.slopes[0].mean() == pytest.approx(inside @ z / precision, abs=0.01)
    assert parameters.slopes.std(axis=1) == pytest.approx([precision**-0.5, 2], rel=0.07)
    assert np.ptp((moved - z[:, None]).reshape(20, 6, n), axis=1).max() < 1e-9


def test_the_residuals_spreads_and_tails_come_back(seed):
    rng = np.random.default_rng(seed)
    v = np.column_stack([np.ones(4_000), rng.random(4_000) - 0.5])
    residuals = np.exp(0.6 * v[:, 1]) * stats.t(6).rvs(4_000, rng)
    state, sampler = Residuals.start(2, np.ones(8), np.ones(8) / 10), ResidualSampler(v, rng)
    for _ in range(80):
        state = sampler.step(state, np.tile(residuals[:, None] ** 2, 8))
    assert state.tails.mean() == pytest.approx(1 / 6, abs=0.05)
    assert state.log_spreads.mean(axis=1) == pytest.approx([1 / 6, 0.6], abs=0.15)
