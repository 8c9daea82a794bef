"""The sampler's parts, against slow and obvious versions."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._findings.gibbs import Answers, Chains, Judges, LatentModel, Monitor, Start, colour
from pairlearn._findings.latent_regression import (
    LatentRegression,
    Parameters,
    Predictors,
    Residuals,
    ResidualSampler,
)
from tests.synthetic import make_counts

JUDGES = Judges(np.array([[-0.7], [0.4], [-2.0], [-0.5], [1.0]]), 0.1, 0.2)
ATOMS = np.array([-np.inf, -0.5])


def chances(first, second):
    """Of a win and of a tie, for those judges."""
    gap = (np.exp(0.4 * first) - np.exp(0.4 * second)) / 0.4 / np.exp(-0.7)
    won, lost = expit(gap - np.exp(-0.5)), expit(-gap - np.exp(-0.5))
    equal = (first < -0.5) & (second < -0.5)
    win = np.where(equal, expit(-1) / 2, 0.9 * won + 0.1 * lost)
    tie = np.where(equal, expit(1), 1 - won - lost)
    return expit(2) * win + expit(-2) * 0.4, expit(2) * tie + expit(-2) * 0.2


def log_likelihood(answers, values):
    win, tie = chances(values[answers.winners], values[answers.losers])
    return answers.weights @ np.log(np.vstack([win[: answers.n_wins], tie[answers.n_wins :]]))


def model_of(answers, n):
    ones = np.ones((n, 1))
    return LatentModel(answers, colour(answers, n), Predictors(ones, 1, ones, ()), ATOMS, None)


def test_the_likelihood_and_its_blocks():
    answers = Answers.of(make_counts(30, 150, 0))
    model, values = model_of(answers, 30), np.random.default_rng(0).normal(size=(30, 1))
    single = values.astype(np.float32)
    found = answers.log_likelihood(JUDGES, single, model.cells(single))
    assert found == pytest.approx(log_likelihood(answers, values), rel=1e-5)
    assert sorted(np.hstack([block.items for block in model.blocks])) == list(range(30))
    for block in model.blocks:
        assert not np.isin(block.partners, block.items).any()
        both = np.array([single[block.items], single[block.items] + 0.3])
        given = JUDGES.see(both), JUDGES.see(single), model.cells(both), model.cells(single)
        moved = values + 0.3 * np.eye(30)[:, block.items]
        expected = log_likelihood(answers, moved) - log_likelihood(answers, values)
        assert block.log_ratio(JUDGES, *given)[:, 0] == pytest.approx(expected, abs=1e-4)


def test_the_items_steps_draw_from_the_posterior_that_importance_sampling_gives():
    first, second, outcome = np.array([[0, 1, 0, 2], [1, 2, 3, 3], [2, 2, 0, 1]])
    answers = Answers.of(PairCounts.merge(first, second, outcome / 2, np.ones(4), 4))
    rng, n, model = np.random.default_rng(0), 4_000, model_of(answers, 4)
    judges = Judges(JUDGES.parameters.repeat(n, axis=1), 0.1, 0.2)
    parameters = Parameters.start(model.predictors, np.ones(n), np.ones(n) / 2)
    start = Start(np.zeros((4, n)), np.ones(n), np.zeros((4, n)), judges, parameters)
    chains, prior = Chains(model, start, rng), rng.normal(size=(4, 200_000))
    for _ in range(30):
        chains._draw_items(False)
    weights = np.exp(log_likelihood(answers, prior))
    expected = np.average(prior, 1, weights), np.cov(prior, aweights=weights)
    assert chains.values.mean(axis=1) == pytest.approx(expected[0], abs=0.06)
    assert np.cov(chains.values) == pytest.approx(expected[1], abs=0.07)


def test_slopes_with_free_shifts_are_those_of_a_regression_with_fixed_effects():
    rng, n = np.random.default_rng(0), 2_000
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


def test_the_residuals_spreads_and_tails_come_back():
    rng = np.random.default_rng(0)
    v = np.column_stack([np.ones(4_000), rng.random(4_000) - 0.5])
    residuals = np.exp(0.6 * v[:, 1]) * stats.t(6).rvs(4_000, rng)
    state, sampler = Residuals.start(2, np.ones(8), np.ones(8) / 10), ResidualSampler(v, rng)
    for _ in range(80):
        state = sampler.step(state, np.tile(residuals[:, None] ** 2, 8))
    assert state.tails.mean() == pytest.approx(1 / 6, abs=0.05)
    assert state.log_spreads.mean(axis=1) == pytest.approx([1 / 6, 0.6], abs=0.15)


@pytest.mark.parametrize(
    ("apart", "trend", "reached"), [(0, 0, True), (0.3, 0, False), (0, 0.3, False)]
)
def test_chains_that_stay_apart_or_drift_have_not_converged(apart, trend, reached):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 1))
    monitor, own = Monitor(x), apart * np.linspace(-1, 1, 12)
    for time in np.linspace(0, 1, 40):
        monitor.add(x * (own + trend * time) + rng.normal(size=(500, 12)), np.zeros((1, 12)))
    assert monitor.verdict().reached == reached
