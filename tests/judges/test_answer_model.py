from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.linalg import aslinearoperator
from scipy.stats import logistic, norm

from pairlearn._judges.answer_model import LOGISTIC, LOGIT, PROBIT, AnswerModel, Ties, flattening
from pairlearn._score.probit import ProbitLoss, fit_effects, normal_prior
from tests.synthetic import make_counts

MODELS = [AnswerModel(), AnswerModel(0.2), AnswerModel(0.0, 0.3), AnswerModel(0.1, 0.3)]
MODELS += [LOGISTIC, AnswerModel(0.1, 0.3, LOGIT)]
ERRORS = {PROBIT: norm, LOGIT: logistic}


def naive_chance(model, gap, scale=2**0.5):
    """The judge tosses a coin or judges, and the answer is then perhaps flipped."""
    said = model.lapse / 2 + (1 - model.lapse) * ERRORS[model.link].cdf(gap, scale=scale)
    return said * (1 - model.flip) + (1 - said) * model.flip


def naive_loss(model, counts, gaps):
    won, lost = naive_chance(model, gaps), naive_chance(model, -gaps)
    return -counts.yes @ np.log(won) - counts.no @ np.log(lost)


@pytest.mark.parametrize("model", MODELS)
def test_the_chance_its_logarithm_and_its_slope(model):
    gap, offset, scale = np.linspace(-6, 6, 500), 0.4, 1.3
    expected = naive_chance(model, gap + offset, scale)
    np.testing.assert_allclose(model.chance(gap, offset, scale), expected)
    value, slope = model.log_chance_and_slope(gap, offset, scale)
    np.testing.assert_allclose(value, np.log(expected), atol=1e-9)
    up, down = (np.log(naive_chance(model, gap + offset + h, scale)) for h in (1e-5, -1e-5))
    np.testing.assert_allclose(slope, (up - down) / 2e-5, atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_an_offset_favours_the_first_item_whichever_won(model):
    counts, rng = make_counts(12, 40, seed=0), np.random.default_rng(0)
    scores, offset = rng.normal(size=12), rng.normal(size=len(counts.first))
    expected = naive_loss(model, counts, scores[counts.first] - scores[counts.second] + offset)
    assert ProbitLoss(replace(counts, offset=offset), model).value(
        scores[:, None]
    ) == pytest.approx(expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, aslinearoperator])
@pytest.mark.parametrize("model", MODELS[:4:3])
def test_effects_are_those_that_a_naive_search_finds(model, form):
    counts = make_counts(30, 200, seed=1)
    columns = np.random.default_rng(1).normal(size=(len(counts.first), 3))
    columns[:, 0] += (counts.yes - counts.no) / counts.weight
    naive = minimize(lambda x: naive_loss(model, counts, columns @ x) + x @ x / 4, np.zeros(3))
    found = fit_effects(counts, form(columns), model, normal_prior(0.5), np.zeros(3))
    np.testing.assert_allclose(found.values, naive.x, atol=2e-3)
    assert found.loss == pytest.approx(naive.fun)


@pytest.mark.parametrize("model", MODELS)
def test_the_likelihood_of_votes_and_its_information(model):
    margin, step = np.linspace(-4, 4, 9), 1e-5
    chance, up, down = (naive_chance(model, margin + h, 1) for h in (0, step, -step))
    rise = (up - down) / (2 * step)
    expected = 2 * np.log(chance) + 0.5 * np.log(1 - chance)
    np.testing.assert_allclose(model.log_likelihood(margin, 2, 0.5), expected)
    slopes = model.derivatives(margin, 2, 0.5)[0]
    np.testing.assert_allclose(slopes, rise * (2 / chance - 0.5 / (1 - chance)), atol=1e-6)
    information = rise**2 / (chance * (1 - chance))
    np.testing.assert_allclose(model.information(margin), information, atol=1e-6)


@pytest.mark.parametrize("link", ERRORS)
def test_each_chain_has_the_wins_and_ties_of_its_simulated_judges(link, seed):
    rng, shape = np.random.default_rng(seed), (20_000, 3, 2)
    margin, equal = np.float32([[-1.5, 2], [0.3, 0], [1, 1]]), np.arange(6).reshape(3, 2) > 3
    lapse, band, of_equals = np.float32([[0, 0.3], [0.2, 1], [0.9, 0.5]])
    seen = margin + ERRORS[link].rvs(size=shape, random_state=rng)
    said = np.sign(seen) * (np.abs(seen) > band)
    said = np.where(equal, rng.choice([-1, 1], shape) * (rng.random(shape) > of_equals), said)
    said = np.where(
        rng.random(shape) < lapse, rng.choice([-1, 0, 1], shape, p=[0.4, 0.2, 0.4]), said
    )
    said *= np.where(rng.random(shape) < 0.1, -1, 1)
    model = AnswerModel(0.1, lapse, link, Ties(band, 0.2, of_equals))
    wins, ties = model.win_chance(margin, equal), model.tie_chance(margin, equal)
    np.testing.assert_allclose(wins, np.mean(said == 1, axis=0), atol=0.02)
    np.testing.assert_allclose(ties, np.mean(said == 0, axis=0), atol=0.02)
    np.testing.assert_allclose(wins + ties + model.win_chance(-margin, equal), 1, rtol=1e-6)
    assert wins.dtype == ties.dtype == np.float32


def test_flattening_averages_the_curve():
    mean = logistic.cdf(norm.ppf(np.arange(0.5, 1_000) / 1_000, 1.5, 2)).mean()
    assert logistic.cdf(1.5 * flattening(4.0)) == pytest.approx(mean, abs=0.01)
