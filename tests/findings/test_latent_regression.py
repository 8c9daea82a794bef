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


@pytest.mark.parametrize("degrees", [4, 200])
def test_the_tails_steps_draw_from_the_posterior_that_a_grid_gives(seed, degrees):
    rng, n = np.random.default_rng(seed), 2_000
    residuals = stats.t(degrees).rvs(150, rng)
    tails, logs = np.meshgrid(np.linspace(0.011, 0.299, 60), np.linspace(-0.5, 0.7, 60))
    log_density = stats.t(1 / tails, scale=np.exp(logs - tails)).logpdf(residuals[:, None, None])
    log_density = log_density.sum(axis=0) + stats.norm(0, 0.3).logpdf(logs)
    weights = np.exp(log_density - log_density.max())
    mean = np.average(tails, weights=weights)
    state, sampler = (
        Residuals.start(1, np.ones(n), np.ones(n) / 2),
        ResidualSampler(np.ones((150, 1)), rng),
    )
    for _ in range(20):
        state = sampler.step(state, np.tile(residuals[:, None] ** 2, n))
    assert state.tails.mean() == pytest.approx(mean, abs=0.007)
    assert state.tails.var() == pytest.approx(np.average((tails - mean) ** 2, weights=weights), 0.2)
    assert state.log_spreads.mean() == pytest.approx(np.average(logs, weights=weights), abs=0.007)


def test_with_many_rows_a_few_steps_find_the_tails_from_any_start(seed):
    rng = np.random.default_rng(seed)
    squares, ones = np.tile(stats.t(6).rvs((20_000, 1), rng) ** 2, 4), np.ones((20_000, 1))
    state, sampler = (
        Residuals.start(1, np.full(4, 1.15), np.linspace(0.05, 0.95, 4)),
        ResidualSampler(ones, rng),
    )
    for _ in range(12):
        state = sampler.step(state, squares)
    assert state.tails == pytest.approx(1 / 6, abs=0.04)
