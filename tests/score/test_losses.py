from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn.metrics import log_loss

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import AnswerModel
from pairlearn._score.losses import LabelLoss
from pairlearn._score.probit import ProbitLoss
from pairlearn._score.same_class import Rates, SameClassLoss
from tests.synthetic import make_counts

N = 6
RATES = Rates(0.2, 0.7)
seeds = st.integers(0, 10_000)


def with_offset(counts):
    return ProbitLoss(replace(counts, offset=np.linspace(-1, 2, len(counts.first))))


LOSSES = {
    "probit": (lambda seed: ProbitLoss(make_counts(N, 15, seed)), 1),
    "flipped": (lambda seed: ProbitLoss(make_counts(N, 15, seed), AnswerModel(0.2)), 1),
    "offset": (lambda seed: with_offset(make_counts(N, 15, seed)), 1),
    "same of 2": (lambda seed: SameClassLoss(make_counts(N, 15, seed), RATES), 1),
    "same of 3": (lambda seed: SameClassLoss(make_counts(N, 15, seed), Rates()), 3),
    "label of 2": (lambda seed: LabelLoss(np.random.default_rng(seed).random((N, 2))), 1),
    "label of 3": (lambda seed: LabelLoss(np.random.default_rng(seed).random((N, 3))), 3),
}
# The curvature of these is a stand-in for the Hessian's diagonal.
STAND_INS = ("same", "flipped")


def draw_scores(seed, k):
    return 1.5 * np.random.default_rng(seed + 1).standard_normal((N, k))


def differences(loss, scores, h=1e-4):
    """Return the first and second central differences of the value."""
    steps = h * np.eye(scores.size).reshape(-1, *scores.shape)
    up, down = (np.array([loss.value(scores + s * step) for step in steps]) for s in (1, -1))
    second = (up + down - 2 * loss.value(scores)) / h**2
    return ((up - down) / (2 * h)).reshape(scores.shape), second.reshape(scores.shape)


def class_probabilities(scores):
    return (
        np.hstack([expit(-scores), expit(scores)]) if scores.shape[1] == 1 else softmax(scores, 1)
    )


def chances_of_same(counts, scores):
    p = class_probabilities(scores)
    return np.array(
        [0.2 + 0.5 * p[i] @ p[j] for i, j in zip(counts.first, counts.second, strict=True)]
    )


@pytest.mark.parametrize("name", ["probit", "flipped", "offset"])
@given(seed=seeds)
def test_rough_derivatives_are_near_the_exact_ones(name, seed):
    loss, scores = LOSSES[name][0](seed), draw_scores(seed, 1)
    np.testing.assert_allclose(
        loss.rough_derivatives(scores), loss.gradient_and_curvature(scores), atol=0.03
    )


@pytest.mark.parametrize("name", LOSSES)
@given(seed=seeds)
def test_derivatives_match_numerical_ones(name, seed):
    make, k = LOSSES[name]
    loss, scores = make(seed), draw_scores(seed, k)
    first, second = differences(loss, scores)
    value, gradient = loss.value_and_gradient(scores)
    same_gradient, curvature = loss.gradient_and_curvature(scores)
    assert value == pytest.approx(loss.value(scores))
    np.testing.assert_allclose(gradient, first, atol=1e-5)
    np.testing.assert_array_equal(same_gradient, gradient)
    if not any(word in name for word in STAND_INS):
        np.testing.assert_allclose(curvature, second, atol=1e-4)


@given(seeds, st.sampled_from([1, 4]))
def test_the_fisher_information_is_the_hessian_where_answers_follow_the_model(seed, k):
    counts, scores = make_counts(N, 15, seed), draw_scores(seed, k)
    yes = counts.weight * chances_of_same(counts, scores)
    loss = SameClassLoss(
        PairCounts(counts.first, counts.second, yes, counts.weight - yes, N), RATES
    )
    curvature = loss.gradient_and_curvature(scores)[1]
    np.testing.assert_allclose(curvature, differences(loss, scores)[1], atol=1e-5)


@given(seeds, st.sampled_from([1, 4]))
def test_values_match_the_formulas(seed, k):
    counts, scores = make_counts(N, 15, seed), draw_scores(seed, k)

    def expected(chance):
        return -np.sum(counts.yes * np.log(chance) + counts.no * np.log(1 - chance))

    wins = norm.cdf(scores[counts.first, 0] - scores[counts.second, 0], scale=np.sqrt(2))
    assert ProbitLoss(counts).value(scores[:, :1]) == pytest.approx(expected(wins))
    same = chances_of_same(counts, scores)
    assert SameClassLoss(counts, RATES).value(scores) == pytest.approx(expected(same))
    p = class_probabilities(scores)
    labels = np.arange(N) % p.shape[1]
    cross_entropy = log_loss(labels, p, normalize=False)
    assert LabelLoss(np.eye(p.shape[1])[labels]).value(scores) == pytest.approx(cross_entropy)


@pytest.mark.parametrize("name", LOSSES)
def test_extreme_scores_stay_finite(name):
    make, k = LOSSES[name]
    loss, scores = make(0), 1e3 * draw_scores(0, k)
    gradient, curvature = loss.gradient_and_curvature(scores)
    assert np.isfinite([loss.value(scores), gradient.sum(), curvature.sum()]).all()
    assert (curvature >= 0).all()
