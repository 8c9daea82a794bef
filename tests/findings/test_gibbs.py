"""The sampler's parts, against slow and obvious versions."""

import numpy as np
import pytest
from scipy.special import expit

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._findings.gibbs import (
    ChainsGivenAnswers,
    Judges,
    LatentModel,
    Monitor,
    Outcomes,
    Start,
    independent_blocks,
)
from pairlearn._findings.latent_regression import Parameters, Predictors
from tests.synthetic import make_counts

PARAMETERS = np.array([[-0.7], [-2.0], [0.4], [-0.5], [1.0]])
JUDGES = Judges(*PARAMETERS, 0.1, 0.2)


def model_of(answers, n):
    """Values under −0.5 are all one."""
    blocks = independent_blocks(answers, n)
    return LatentModel(np.arange(n), answers, blocks, np.array([-np.inf, -0.5]), None)


def chances(first, second):
    """Return those of a win and of a tie, for the judges above."""
    gap = (np.exp(0.4 * first) - np.exp(0.4 * second)) / 0.4 / np.exp(-0.7)
    won, lost = expit(gap - np.exp(-0.5)), expit(-gap - np.exp(-0.5))
    equal = (first < -0.5) & (second < -0.5)
    win = np.where(equal, expit(-1) / 2, 0.9 * won + 0.1 * lost)
    tie = np.where(equal, expit(1), 1 - won - lost)
    return expit(2) * win + expit(-2) * 0.4, expit(2) * tie + expit(-2) * 0.2


def log_likelihood(answers, values):
    win, tie = chances(values[answers.winners], values[answers.losers])
    return answers.weights @ np.log(np.vstack([win[: answers.n_wins], tie[answers.n_wins :]]))


def test_the_likelihood_and_its_blocks(seed):
    answers = Outcomes.of(make_counts(30, 150, seed))
    model, values = model_of(answers, 30), np.random.default_rng(seed).normal(size=(30, 1))
    single = values.astype(np.float32)
    computed = answers.log_likelihood(JUDGES, single, model.atoms_of(single))
    assert computed == pytest.approx(log_likelihood(answers, values), rel=1e-5)
    assert sorted(np.hstack([block.items for block in model.blocks])) == list(range(30))
    for block in model.blocks:
        assert not np.isin(block.partners, block.items).any()
        both = np.array([single[block.items], single[block.items] + 0.3])
        equal = model.atoms_of(both)[:, block.places] == model.atoms_of(single)[block.partners]
        log_ratio = block.log_ratio(JUDGES, JUDGES.see(both), JUDGES.see(single), equal)
        moved = values + 0.3 * np.eye(30)[:, block.items]
        expected = log_likelihood(answers, moved) - log_likelihood(answers, values)
        assert log_ratio[:, 0] == pytest.approx(expected, abs=1e-4)


def test_many_answers_have_the_chances_that_they_have_a_few_at_a_time(seed):
    rng, n, n_wins = np.random.default_rng(seed), 5_003, 4_100
    judges = Judges(*PARAMETERS + rng.normal(size=(5, 3)), 0.1, 0.2)
    margins, equal = rng.standard_normal((2, n, 3), np.float32), rng.random((2, n, 3)) < 0.1
    parts = [
        judges.chances(
            margins[:, k : k + 100], 100 * (k < n_wins) if k < 5_000 else 0, equal[:, k : k + 100]
        )
        for k in range(0, n, 100)
    ]
    np.testing.assert_allclose(judges.chances(margins, n_wins, equal), np.hstack(parts), 1e-5)


def test_the_items_steps_draw_from_the_posterior_that_importance_sampling_gives(seed):
    first, second, outcome = np.array([[0, 1, 0, 2], [1, 2, 3, 3], [2, 2, 0, 1]])
    answers = Outcomes.of(PairCounts.merge(first, second, outcome / 2, np.ones(4), 4))
    rng, n, model = np.random.default_rng(seed), 4_000, model_of(answers, 4)
    judges = Judges(*PARAMETERS.repeat(n, axis=1), 0.1, 0.2)
    predictors = Predictors(np.ones((4, 1)), 1, np.ones((4, 1)), ())
    parameters = Parameters.start(predictors, np.ones(n), np.ones(n) / 2)
    start = Start(np.zeros((4, n)), np.ones(n), np.zeros((4, n)), judges, parameters)
    chains, prior = ChainsGivenAnswers(model, predictors, start, rng), rng.normal(size=(4, 200_000))
    for _ in range(30):
        chains.draw_items(False)
    weights = np.exp(log_likelihood(answers, prior))
    expected = np.average(prior, 1, weights), np.cov(prior, aweights=weights)
    assert chains.values.mean(axis=1) == pytest.approx(expected[0], abs=0.06)
    assert np.cov(chains.values) == pytest.approx(expected[1], abs=0.07)


@pytest.mark.parametrize(
    ("apart", "trend", "reached"), [(0, 0, True), (0.3, 0, False), (0, 0.3, False)]
)
def test_chains_that_stay_apart_or_drift_have_not_converged(apart, trend, reached, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(500, 1))
    monitor, offsets = Monitor(x), apart * np.linspace(-1, 1, 12)
    for time in np.linspace(0, 1, 40):
        monitor.add(x * (offsets + trend * time) + rng.normal(size=(500, 12)), np.zeros((1, 12)))
    assert monitor.verdict().reached == reached
