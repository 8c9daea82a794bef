"""The paired regression and its posterior, against dense algebra and other libraries."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_expit, softmax

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import SCALE, flattening, logistic, probit
from pairlearn._judges.bradley_terry import fit
from pairlearn._judges.regression import PairedRegression, linear_fit
from pairlearn._score.design import Design
from tests.designs import draw


def plain(first, second, n_items):
    return PairedRegression(first, second, n_items, np.empty((len(first), 0)))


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


@pytest.mark.parametrize("curve", [probit, logistic, lambda *given: logistic(*given, 0.6)])
def test_the_derivatives_are_the_numerical_ones(curve):
    for lead in np.linspace(-6, 6, 7):
        low, here, high = (
            curve(np.array([lead + h]), np.array([0.3]), np.array([2.0])) for h in (-1e-5, 0, 1e-5)
        )
        assert here.slopes[0] == pytest.approx((high.value - low.value) / 2e-5, abs=1e-6)
        assert here.curvatures == pytest.approx((low.slopes - high.slopes) / 2e-5, abs=1e-6)


def test_flattening_averages_the_curve():
    leads = 1.5 + 2 * np.random.default_rng(0).normal(size=200_000)
    assert expit(1.5 * flattening(4.0)) == pytest.approx(expit(leads).mean(), abs=0.01)


def test_a_linear_fit_is_statsmodels_probit():
    rng = np.random.default_rng(0)
    X, (first, second) = rng.normal(size=(400, 2)), np.sort(draw(400, 8_000, rng), axis=0)
    sway = 1e4 * rng.normal(size=(8_000, 1))
    columns = np.hstack([X[first] - X[second], sway]) / SCALE
    won = rng.normal(size=8_000) < columns @ [1, -0.5, 1e-4]
    counts = PairCounts(first, second, 1.0 * won, 1.0 - won, 400, covariates=sway)
    scores, effects = linear_fit(counts, Design.unrotated(X))
    theirs = sm.Probit(won, columns).fit(disp=False).params
    np.testing.assert_allclose(scores, (X - X.mean(axis=0)) @ theirs[:2], atol=0.01)
    assert effects[0] == pytest.approx(theirs[2], rel=0.002)


def test_the_posterior_is_near_the_exact_one():
    """Each of six items has ten answers. The exact one is by importance sampling."""
    rng = np.random.default_rng(0)
    (first, second), values = draw(6, 30, rng), np.linspace(-2, 2, 6)
    won = rng.logistic(size=30) < values[first] - values[second]
    found = fit(plain(first, second, 6), 1.0 * np.stack([won, ~won]))
    noise = rng.normal(size=(200_000, 6))
    draws = found.scores + 1.3 * (noise - noise.mean(axis=1, keepdims=True))
    log_density = log_expit((2 * won - 1) * (draws[:, first] - draws[:, second])).sum(axis=1)
    log_density -= found.prior[0] * np.sum(draws**2, axis=1) / 2
    weights = softmax(log_density + np.sum((draws - found.scores) ** 2, axis=1) / (2 * 1.3**2))
    se = np.sqrt(weights @ (draws - weights @ draws) ** 2)
    assert np.abs((found.scores - weights @ draws) / se).max() < 0.12
    np.testing.assert_allclose(np.sqrt(np.diag(found.covariance)), se, rtol=0.08)


def swiss(values, n_rounds, rng):
    """Each round pairs neighbours in the order so far."""
    n, scores, ends, won = len(values), rng.random(len(values)), [], []
    for _ in range(n_rounds):
        ends.append(np.argsort(scores + 1e-3 * rng.random(n)).reshape(-1, 2).T)
        won.append(rng.logistic(size=n // 2) < np.subtract(*values[ends[-1]]))
        outcome = 1.0 * np.hstack(won)
        found = fit(plain(*np.hstack(ends), n), np.stack([outcome, 1 - outcome]), tolerance=0.01)
        scores = found.scores
    return found


@pytest.mark.parametrize("spread", [0.7, 2.0])
def test_the_spread_is_learned_from_ten_answers_an_item(spread):
    rng = np.random.default_rng(0)
    values, (first, second) = spread * rng.normal(size=500), draw(500, 2_500, rng)
    won = rng.logistic(size=2_500) < values[first] - values[second]
    found = fit(plain(first, second, 500), 1.0 * np.stack([won, ~won]))
    assert found.prior[0] ** -0.5 == pytest.approx(spread, rel=0.2)


@pytest.mark.parametrize("spread", [0.7, 2.0])
def test_bounds_hold_on_pairs_of_close_rivals(spread):
    rng, held = np.random.default_rng(0), []
    for values in spread * rng.normal(size=(8, 60)):
        found = swiss(values, 16, rng)
        se = np.sqrt(np.diag(found.covariance) + found.from_spread() ** 2)
        held.append(np.abs(found.scores - values + values.mean()) < 1.96 * se)
    assert np.mean(held) > 0.87


@given(st.integers(0, 10_000), st.sampled_from([1, 100]), st.booleans())
def test_small_and_noiseless_studies_converge(seed, copies, with_prior):
    rng = np.random.default_rng(seed)
    items, ends = np.unique(
        draw(rng.integers(2, 12), rng.integers(1, 40), rng), return_inverse=True
    )
    first, second = ends.reshape(2, -1)
    votes = copies * np.stack([first > second, first < second]).astype(float)
    found = fit(plain(first, second, len(items)), votes, with_prior)
    assert np.abs(found.scores).max() < 50
    assert (np.diag(found.covariance) > 0).all()
