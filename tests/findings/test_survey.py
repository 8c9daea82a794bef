"""The statistics and their errors, against independent versions."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from pairlearn._findings import survey

RNG = np.random.default_rng(0)
VALUES, SHARES = RNG.lognormal(size=(60, 2)).round(1), RNG.dirichlet(np.ones(60))


def test_the_gini_is_half_the_relative_mean_gap():
    gaps = np.abs(VALUES[:, None] - VALUES)
    expected = np.einsum("i,j,ijk->k", SHARES, SHARES, gaps) / (2 * SHARES @ VALUES)
    assert survey.gini(VALUES, SHARES).estimates == pytest.approx(expected)


@pytest.mark.parametrize("statistic", [survey.mean, survey.gini, partial(survey.share_below, 1.0)])
def test_a_contribution_is_the_derivative_by_the_log_of_the_rows_weight(statistic):
    result = statistic(VALUES, SHARES)
    for row, contribution in enumerate(result.contributions):
        moved = SHARES * (1 + 1e-6 * (np.arange(60) == row))
        change = statistic(VALUES, moved / moved.sum()).estimates - result.estimates
        assert contribution == pytest.approx(change / 1e-6, abs=1e-6)


def test_a_quantiles_error_is_its_spread_over_samples(seed):
    result = survey.quantile(
        0.3, np.random.default_rng(seed).lognormal(size=(800, 400)), np.full(800, 1 / 800)
    )
    stated = np.sqrt(np.sum(result.contributions**2, axis=0).mean())
    assert result.estimates.mean() == pytest.approx(stats.lognorm(1).ppf(0.3), rel=0.01)
    assert stated == pytest.approx(result.estimates.std(), rel=0.12)


def test_a_means_clustered_error_is_that_of_a_regression_on_a_constant():
    clusters = np.arange(60) % 7 * 3
    fitted = sm.WLS(VALUES[:, 0], np.ones(60), SHARES).fit("pinv", "cluster", {"groups": clusters})
    matrix, n_units = survey.covariance(survey.mean(VALUES, SHARES).contributions, clusters)
    assert (matrix[0, 0], n_units) == (pytest.approx(fitted.bse[0] ** 2), 7)
