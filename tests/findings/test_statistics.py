"""The statistics, their errors and the pooling, against independent versions."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from pairlearn import Target
from pairlearn._findings import pooling
from pairlearn._findings.plausible_values import Stratum, Units
from pairlearn._findings.pooling import Pooled, by_prediction, by_rubin

RNG = np.random.default_rng(0)
VALUES, SHARES = RNG.lognormal(size=(60, 2)).round(1), RNG.dirichlet(np.ones(60))


def test_the_gini_is_half_the_relative_mean_gap():
    gaps = np.abs(VALUES[:, None] - VALUES)
    expected = np.einsum("i,j,ijk->k", SHARES, SHARES, gaps) / (2 * SHARES @ VALUES)
    assert pooling.gini(VALUES, SHARES).estimates == pytest.approx(expected)


@pytest.mark.parametrize(
    "statistic", [pooling.mean, pooling.gini, partial(pooling.share_below, 1.0)]
)
def test_a_contribution_is_the_derivative_by_the_log_of_the_rows_weight(statistic):
    found = statistic(VALUES, SHARES)
    for row, contribution in enumerate(found.contributions):
        moved = SHARES * (1 + 1e-6 * (np.arange(60) == row))
        change = statistic(VALUES, moved / moved.sum()).estimates - found.estimates
        assert contribution == pytest.approx(change / 1e-6, abs=1e-6)


def test_a_quantiles_error_is_its_spread_over_samples():
    found = pooling.quantile(
        0.3, np.random.default_rng(1).lognormal(size=(800, 400)), np.full(800, 1 / 800)
    )
    stated = np.sqrt(np.sum(found.contributions**2, axis=0).mean())
    assert found.estimates.mean() == pytest.approx(stats.lognorm(1).ppf(0.3), rel=0.01)
    assert stated == pytest.approx(found.estimates.std(), rel=0.12)


def test_a_means_clustered_error_is_that_of_a_regression_on_a_constant():
    clusters = np.arange(60) % 7 * 3
    fitted = sm.WLS(VALUES[:, 0], np.ones(60), SHARES).fit("pinv", "cluster", {"groups": clusters})
    found, n_units = pooling.covariance(pooling.mean(VALUES, SHARES).contributions, clusters)
    assert (found[0, 0], n_units) == (pytest.approx(fitted.bse[0] ** 2), 7)


def test_rubins_rules_on_a_worked_example():
    found = by_rubin(np.array([[1.0], [2], [3]]), np.full((3, 1), 2.0), np.inf)
    assert np.ravel(found) == pytest.approx([2, 2 + 4 / 3, 2 * (1 + 2 / (4 / 3)) ** 2, 0.4])
    small = by_rubin(np.array([[1.0], [2], [3]]), np.full((3, 1), 2.0), 10)
    assert 1 / small.degrees == pytest.approx(1 / 12.5 + 1 / (11 / 13 * 10 * 0.6))


@pytest.mark.parametrize("k", [0, 3, 40])
def test_bounds_of_shares_are_wilsons(k):
    p = np.array([k / 40])
    found = Pooled(p, p * (1 - p) / 40, np.array([1e9]), p).bounds_of_shares(0.95, np.array([40]))
    assert found.ravel() == pytest.approx(stats.binomtest(k, 40).proportion_ci(method="wilson"))


def test_prediction_powered_errors_hold_with_biased_predictions():
    rng, found = np.random.default_rng(0), []
    for _ in range(400):
        y = rng.normal(size=(600, 1))
        guess = 5 + 0.8 * (y + 0.6 * rng.normal(size=y.shape))
        parts = (pooling.mean(x, np.full(len(x), 1 / len(x))) for x in (y[:60], guess[:60], guess))
        found.append(np.ravel(by_prediction(*parts, np.arange(60), None)))
    estimates, variances, *_ = np.transpose(found)
    assert estimates.mean() == pytest.approx(0, abs=0.015)
    assert variances.mean() ** 0.5 == pytest.approx(estimates.std(), rel=0.12)
    assert estimates.std() < 0.7 / 60**0.5


def test_every_draw_has_the_targets_weighted_distribution_and_a_small_targets_doubt():
    rng, target = np.random.default_rng(0), Target.from_distribution(stats.norm())
    weights, latent = rng.uniform(0.2, 3, 2_000), rng.exponential(size=(2_000, 500))
    for size, spread in [(None, 0), (2_000, 0), (100, (1 / 100 - 1 / 2_000) ** 0.5)]:
        values = Units([Stratum(np.arange(2_000), weights, target, size)], ()).values(latent, rng)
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
