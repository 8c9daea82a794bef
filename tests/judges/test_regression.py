"""The paired regression, against dense algebra and other libraries."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import SCALE, SOUND
from pairlearn._judges.regression import Likelihood, PairedRegression, linear_fit
from pairlearn._score.design import Design
from tests.designs import draw


@given(st.integers(0, 1_000), st.booleans(), st.booleans(), st.integers(1, 2))
def test_the_sums_are_those_of_the_whole_design(seed, item_effects, with_features, n_covariates):
    rng = np.random.default_rng(seed)
    (first, second), covariates = draw(6, 30, rng), rng.normal(size=(30, n_covariates))
    features = Design.unrotated(rng.normal(size=(6, 3))) if with_features else None
    own = PairedRegression(first, second, 6, covariates, features, item_effects)
    of_items = np.eye(6)[:, : 6 * item_effects]
    if features:
        of_items = np.hstack([of_items, features.matrix])
    X = np.hstack([of_items[first] - of_items[second], covariates])
    parameters, weights, prior = rng.normal(size=X.shape[1]), rng.random(30), own.prior(1, 2, 3)
    np.testing.assert_allclose(own.leads(parameters), X @ parameters, atol=1e-5)
    np.testing.assert_allclose(own.pull_back(weights), weights @ X, atol=1e-5)
    solution = np.linalg.solve((X.T * weights) @ X + np.diag(prior), parameters)
    np.testing.assert_allclose(own.solve(weights, prior, parameters, 1e-6), solution, atol=1e-4)
    if item_effects and not features:
        np.testing.assert_allclose(own.gram(weights), (X.T * weights) @ X, atol=1e-12)


YES, NO = np.array([0.3]), np.array([2.0])


@pytest.mark.parametrize(
    "likelihood",
    [
        Likelihood(SOUND, YES, NO, 0.4, SCALE),
        Likelihood.logistic(YES, NO),
        Likelihood.logistic(YES, NO, variances=4.0),
    ],
)
def test_the_derivatives_are_the_numerical_ones(likelihood):
    for lead in np.linspace(-6, 6, 7)[:, None]:
        slope, curvature = likelihood.derivatives(lead)
        rise = likelihood.value(lead + 1e-5) - likelihood.value(lead - 1e-5)
        fall = likelihood.derivatives(lead - 1e-5)[0] - likelihood.derivatives(lead + 1e-5)[0]
        assert slope == pytest.approx(rise / 2e-5, abs=1e-6)
        assert curvature == pytest.approx(fall / 2e-5, abs=1e-6)


def test_a_linear_fit_is_statsmodels_probit(seed):
    rng = np.random.default_rng(seed)
    X, (first, second) = rng.normal(size=(400, 2)), np.sort(draw(400, 8_000, rng), axis=0)
    sway = 1e4 * rng.normal(size=(8_000, 1))
    columns = np.hstack([X[first] - X[second], sway]) / SCALE
    won = rng.normal(size=8_000) < columns @ [1, -0.5, 1e-4]
    counts = PairCounts(first, second, 1.0 * won, 1.0 - won, 400, covariates=sway)
    scores, effects = linear_fit(counts, Design.unrotated(X))
    theirs = sm.Probit(won, columns).fit(disp=False).params
    np.testing.assert_allclose(scores, (X - X.mean(axis=0)) @ theirs[:2], atol=0.01)
    assert effects[0] == pytest.approx(theirs[2], rel=0.002)
