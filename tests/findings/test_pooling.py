"""Rubin's rules and PPI++, against worked examples and independent versions."""

import numpy as np
import pytest
from scipy import stats

from pairlearn._findings import survey
from pairlearn._findings.pooling import Pooled, by_prediction, by_rubin


def test_rubins_rules_on_a_worked_example():
    pooled = by_rubin(np.array([[1.0], [2], [3]]), np.full((3, 1), 2.0), np.inf)
    assert np.ravel(pooled) == pytest.approx([2, 2 + 4 / 3, 2 * (1 + 2 / (4 / 3)) ** 2, 0.4])
    small = by_rubin(np.array([[1.0], [2], [3]]), np.full((3, 1), 2.0), 10)
    assert 1 / small.degrees == pytest.approx(1 / 12.5 + 1 / (11 / 13 * 10 * 0.6))


@pytest.mark.parametrize("k", [0, 3, 40])
def test_bounds_of_shares_are_wilsons(k):
    p = np.array([k / 40])
    bounds = Pooled(p, p * (1 - p) / 40, np.array([1e9]), p).bounds_of_shares(0.95, np.array([40]))
    assert bounds.ravel() == pytest.approx(stats.binomtest(k, 40).proportion_ci(method="wilson"))


def test_a_prediction_powered_mean_is_the_regression_estimator(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=(20_000, 1))
    guess = 5 + 0.8 * (y + 0.6 * rng.normal(size=y.shape))
    parts = (survey.mean(x, np.full(len(x), 1 / len(x))) for x in (y[:200], guess[:200], guess))
    pooled = by_prediction(*parts, np.arange(200), None)
    line = stats.linregress(guess[:200, 0], y[:200, 0])
    assert pooled.estimates == pytest.approx(line.intercept + line.slope * guess.mean(), abs=0.005)
    unexplained = y[:200].var() * (1 - line.rvalue**2)
    assert pooled.variances == pytest.approx(unexplained / 200, rel=0.08)
