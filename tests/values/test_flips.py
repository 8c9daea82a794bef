"""Randomised response: answers that were turned round on purpose, at a known rate."""

import numpy as np
import pytest
from scipy.stats import norm

from pairlearn import Comparisons, InputError, PairClassifier, PairRegressor, Similarities, metrics
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import AnswerModel
from pairlearn._score.probit import ProbitLoss
from pairlearn._values.expectation_propagation import ExpectationPropagation
from tests.synthetic import make_linear

X, y = make_linear(1_500, seed=0)
NEW, TRUTH = make_linear(4_000, seed=1)
QUICK = {"model": "linear", "random_state": 0}


def test_flipping_turns_that_share_round_and_keeps_ties():
    pairs = Comparisons.simulate(y.round(), 20_000, random_state=0)
    flipped, tied = pairs.flipped(0.25, random_state=0), pairs.outcome == 0.5
    assert np.mean(flipped.outcome[~tied] != pairs.outcome[~tied]) == pytest.approx(0.25, abs=0.01)
    assert (flipped.outcome[tied] == 0.5).all()
    assert (flipped.first == pairs.first).all()


@pytest.mark.parametrize("gap", [-3.0, 0.0, 0.7, 12.0])
def test_the_loss_and_its_information_by_hand(gap):
    chance = 0.2 + 0.6 * norm.cdf(gap / np.sqrt(2))
    slope = 0.6 * norm.pdf(gap / np.sqrt(2)) / np.sqrt(2)
    loss = ProbitLoss(
        PairCounts(*np.array([[0], [1]]), np.array([3.0]), np.array([1.0]), 2), AnswerModel(0.2)
    )
    scores = np.array([[gap], [0.0]])
    assert loss.value(scores) == pytest.approx(-3 * np.log(chance) - np.log(1 - chance))
    information = 4 * slope**2 / (chance * (1 - chance))
    np.testing.assert_allclose(loss.gradient_and_curvature(scores)[1], information, atol=1e-12)


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (3, 0), (1, 3), (2, 2)])
def test_repeated_answers_move_an_item_as_bayes_rule_does(yes, no):
    z = np.random.default_rng(0).standard_normal((2, 400_000)) + np.array([[0.5], [0.0]])
    chance = np.where(z[0] > z[1], 0.75, 0.25)
    expected = np.average(z, axis=1, weights=chance**yes * (1 - chance) ** no)
    counts = PairCounts(*np.array([[0], [1]]), np.array([1.0 * yes]), np.array([1.0 * no]), 2)
    found = ExpectationPropagation(counts, np.array([0.5, 0.0]), model=AnswerModel(0.25)).settle(
        0.9999
    )[0]
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_a_regressor_that_is_told_predicts_and_covers_as_on_clean_answers():
    clean = PairRegressor(y, **QUICK).fit(X, Comparisons.simulate(y, 1_000, random_state=0))
    pairs = Comparisons.simulate(y, 4_000, random_state=0).flipped(0.25, random_state=1)
    told = PairRegressor(y, flip_probability=0.25, **QUICK).fit(X, pairs)
    untold = PairRegressor(y, **QUICK).fit(X, pairs)
    mse = [np.mean((each.predict(NEW) - TRUTH) ** 2) for each in (clean, told)]
    assert mse[1] < 1.05 * mse[0]
    sizes = [each.decision_function(NEW).std() for each in (clean, told, untold)]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.2)
    assert sizes[2] < sizes[0] / 2
    lower, upper = told.predict_interval(NEW).T
    assert np.mean((lower <= TRUTH) & (upper >= TRUTH)) == pytest.approx(0.9, abs=0.05)
    assert told.summary_["estimated_rmse"] == pytest.approx(mse[1] ** 0.5, rel=0.15)


def test_ties_which_are_never_flipped_do_not_narrow_the_intervals():
    ratings, truth = (2 * y).round(), (2 * TRUTH).round()
    pairs = Comparisons.simulate(ratings, 6_000, random_state=0).flipped(0.25, random_state=1)
    model = PairRegressor(ratings, flip_probability=0.25, **QUICK).fit(X, pairs)
    error = np.mean((model.predict(NEW) - truth) ** 2) ** 0.5
    assert model.summary_["estimated_rmse"] == pytest.approx(error, rel=0.12)


@pytest.mark.filterwarnings("ignore:.*are turned round")
def test_flips_beside_labels_and_a_reversed_judge():
    pairs = Comparisons.simulate(y, 6_000, random_state=0).flipped(0.2, random_state=1)
    judge = np.arange(6_000) % 5
    outcome = np.abs((judge == 0) - pairs.outcome)
    pairs = Comparisons(pairs.first, pairs.second, outcome, n_items=len(y), judge=judge)
    model = PairRegressor(y, flip_probability=0.2, **QUICK).fit(X, pairs, dict(enumerate(y[:50])))
    assert model.judges_["verdict"].tolist() == ["reversed", *["sound"] * 4]
    assert model.judges_["reliability"][1:].min() > 0.8
    assert np.mean((model.predict(NEW) - TRUTH) ** 2) < 1.1 * 0.7**2


def test_a_classifier_that_is_told_knows_its_error_and_blames_no_judge():
    pairs = Similarities.simulate(y > 0.5, 6_000, random_state=0).flipped(0.25, random_state=1)
    model = PairClassifier(flip_probability=0.25, **QUICK).fit(X, pairs)
    error = metrics.clustering_error(TRUTH > 0.5, model.predict(NEW))
    best = np.mean((NEW @ [1, -0.5, 0.5, 0] > 0.5) != (TRUTH > 0.5))
    assert error < best + 0.015
    assert model.summary_["estimated_error"] == pytest.approx(error, abs=0.03)
    assert max(model.summary_["false_same_rate"], model.summary_["false_different_rate"]) < 0.06


@pytest.mark.parametrize("wrong", [0.5, 0.75, -0.1, "0.2", None])
def test_an_impossible_rate_is_refused(wrong):
    with pytest.raises(InputError, match="flip_probability"):
        PairRegressor(flip_probability=wrong).fit(X, Comparisons.simulate(y, 50, random_state=0))
