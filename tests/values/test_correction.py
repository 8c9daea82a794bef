"""The mathematics of the labels' stage, against naive versions."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax

from pairlearn import Target
from pairlearn._values import correction
from pairlearn._values.calibration import Residuals
from pairlearn._values.link import KNOTS, Link
from pairlearn._values.validity import LatentLabels, Validity, labels_needed


def exact(values):
    return LatentLabels(values - 1e-4, values + 1e-4, values, 0.0)


@given(st.integers(0, 1_000), st.integers(3, 12), st.integers(0, 2))
def test_the_regression_is_the_average_of_its_gaussian_processes(seed, n, n_sets):
    rng = np.random.default_rng(seed)
    y, columns = rng.normal(0, 1.5, n), rng.standard_normal((n, 2))
    sets = [rng.standard_normal((n, width)) / width**0.5 for width in (3, 15)[:n_sets]]
    priors = correction.Priors(np.array([[0, 0], [0.3, 1.0]]), np.array([0.6, 0.4]), 0.25)
    evidence, slopes, fitted = [], [], []
    for features, q, (variances, chance) in product(
        sets or [np.zeros((n, 1))],
        priors.shares if sets else [0],
        zip(priors.variances, priors.chances, strict=True),
    ):
        signal = q * features @ features.T + (columns * variances) @ columns.T
        density = stats.multivariate_t(shape=(total := signal + (1 - q) * np.eye(n)), df=4)
        evidence.append(density.logpdf(y) + np.log(chance * (0.75 / 9 if q else 0.25)))
        slopes.append(variances * (columns.T @ np.linalg.solve(total, y)))
        fitted.append(signal @ np.linalg.solve(total, y))
    found_slopes, coefficients = correction.regress(y, columns, sets, priors)
    own = columns @ found_slopes + sum(map(np.matmul, sets, coefficients))
    np.testing.assert_allclose(found_slopes, softmax(evidence) @ slopes, atol=1e-7)
    np.testing.assert_allclose(own, softmax(evidence) @ fitted, atol=1e-7)


def test_a_rating_is_a_range_whose_point_errs_at_random():
    latent = np.random.default_rng(0).standard_normal(40_000)
    ratings = np.digitize(latent, [-1, 0.2]).astype(float)
    labels = LatentLabels.of(ratings, Link.fit(np.zeros(9_999), 1, Target.from_sample(ratings)), 0)
    errors = labels.points - latent
    assert abs(np.corrcoef(errors, latent)[0, 1]) < 0.02
    assert errors.var() == pytest.approx(labels.rounding, rel=0.06)
    middle = np.exp(labels.log_chances(0.5, 2.0))[ratings == 1]
    np.testing.assert_allclose(middle, np.diff(stats.norm(0.5, 2).cdf([-1, 0.2]))[0], atol=0.01)


def test_the_labels_that_are_said_to_be_needed_are_enough():
    rng = np.random.default_rng(0)
    n, widths = labels_needed(0.7**0.5 * rng.standard_normal(9_999), np.full(9_999, 0.3), 1.0), []
    for _ in range(20):
        mean, rest = rng.standard_normal((2, n)) * np.sqrt([[0.7], [1 - 0.7**3]])
        _, lower, upper = Validity.of(exact(0.7 * mean + rest), mean, np.full(n, 0.3), 1).measured()
        widths.append(upper - lower)
    assert np.mean(widths) == pytest.approx(0.2, abs=0.03)


def test_many_residuals_give_their_own_spread_and_quantiles():
    found = np.random.default_rng(0).laplace(0, 0.2, 5_000)
    residuals = Residuals(exact(found), np.zeros(5_000), np.ones(5_000))
    assert residuals.factor(found.var()) == pytest.approx(found.std(), rel=0.02)
    expected = np.quantile(found, stats.norm.cdf(KNOTS))[6:-6]
    np.testing.assert_allclose(residuals.deviates()[6:-6], expected, atol=0.03)
