from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.linalg import aslinearoperator
from scipy.stats import norm

from pairlearn._judges.answer_model import AnswerModel
from pairlearn._score.probit import ProbitLoss, fit_effects, normal_prior
from tests.synthetic import make_counts

MODELS = [AnswerModel(), AnswerModel(0.2), AnswerModel(0.0, 0.3), AnswerModel(0.1, 0.3)]


def naive_chance(model, gap, scale=2**0.5):
    """The judge tosses a coin or judges, and the answer is then perhaps flipped."""
    said = model.lapse / 2 + (1 - model.lapse) * norm.cdf(gap, scale=scale)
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
@pytest.mark.parametrize("model", MODELS[::3])
def test_effects_are_those_that_a_naive_search_finds(model, form):
    counts = make_counts(30, 200, seed=1)
    columns = np.random.default_rng(1).normal(size=(len(counts.first), 3))
    columns[:, 0] += (counts.yes - counts.no) / counts.weight
    naive = minimize(lambda x: naive_loss(model, counts, columns @ x) + x @ x / 4, np.zeros(3))
    found = fit_effects(counts, form(columns), model, normal_prior(0.5), np.zeros(3))
    np.testing.assert_allclose(found.values, naive.x, atol=2e-3)
    assert found.loss == pytest.approx(naive.fun)
