"""The posterior of a leaderboard's scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_expit, softmax

from pairlearn._judges.bradley_terry import fit_bradley_terry
from pairlearn._judges.regression import PairedRegression
from tests.designs import draw


def plain(first, second, n_items):
    return PairedRegression(first, second, n_items, np.empty((len(first), 0)))


def test_the_posterior_is_near_the_exact_one(seed):
    """Each of six items has ten answers. The exact one is by importance sampling."""
    rng = np.random.default_rng(seed)
    (first, second), values = draw(6, 30, rng), np.linspace(-2, 2, 6)
    won = rng.logistic(size=30) < values[first] - values[second]
    posterior = fit_bradley_terry(plain(first, second, 6), 1.0 * np.stack([won, ~won]))
    noise = rng.normal(size=(200_000, 6))
    draws = posterior.scores + 1.3 * (noise - noise.mean(axis=1, keepdims=True))
    log_density = log_expit((2 * won - 1) * (draws[:, first] - draws[:, second])).sum(axis=1)
    log_density -= posterior.prior[0] * np.sum(draws**2, axis=1) / 2
    weights = softmax(log_density + np.sum((draws - posterior.scores) ** 2, axis=1) / (2 * 1.3**2))
    se = np.sqrt(weights @ (draws - weights @ draws) ** 2)
    assert np.abs((posterior.scores - weights @ draws) / se).max() < 0.12
    np.testing.assert_allclose(np.sqrt(np.diag(posterior.covariance)), se, rtol=0.08)


@given(st.integers(0, 10_000), st.sampled_from([1, 100]), st.booleans())
def test_small_and_noiseless_studies_converge(seed, copies, with_prior):
    rng = np.random.default_rng(seed)
    items, ends = np.unique(
        draw(rng.integers(2, 12), rng.integers(1, 40), rng), return_inverse=True
    )
    first, second = ends.reshape(2, -1)
    votes = copies * np.stack([first > second, first < second]).astype(float)
    posterior = fit_bradley_terry(plain(first, second, len(items)), votes, with_prior)
    assert np.abs(posterior.scores).max() < 50
    assert (np.diag(posterior.covariance) > 0).all()


def test_the_spread_is_learned(seed):
    rng = np.random.default_rng(seed)
    values, (first, second) = 2 * rng.normal(size=150), draw(150, 3_000, rng)
    won = rng.logistic(size=3_000) < values[first] - values[second]
    posterior = fit_bradley_terry(plain(first, second, 150), 1.0 * np.stack([won, ~won]))
    assert posterior.prior[0] ** -0.5 == pytest.approx(values.std(), rel=0.2)
