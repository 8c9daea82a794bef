"""Fits that weigh their judges. benchmarks/claims has what that gains."""

import numpy as np
import pytest

from pairlearn import (
    Comparisons,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
    load,
    save,
)
from tests.synthetic import make_linear

N = 300
TURNED = r"turned round.*weigh_judges=False \(--no-weigh-judges\)"


@pytest.fixture(scope="module")
def table(seed):
    return make_linear(N, seed, noise=0.4)


def regressor(table, pairs):
    X, y = table
    return PairRegressor(y, model="linear", random_state=0).fit(X, pairs)


def at_fault(model):
    verdicts = zip(model.judges_["judge"], model.judges_["verdict"], strict=True)
    return {int(judge): verdict for judge, verdict in verdicts if verdict != "sound"}


def spoiled(pairs, seed):
    """Of eight judges, the first is reversed, the second guesses, and the third always says yes."""
    judge, answer = np.arange(pairs.n_pairs) % 8, pairs._answer
    faults = [1 - answer, np.random.default_rng(seed).integers(2, size=len(answer)), 1]
    answer = np.select([judge == k for k in range(3)], faults, answer)
    return type(pairs)(pairs.first, pairs.second, answer, n_items=N, judge=judge)


def test_bad_judges_of_values_are_named_and_count_less(table, seed):
    pairs = Comparisons.simulate(table[1], 2_000, noise=0.3, random_state=seed)
    with pytest.warns(PairlearnWarning, match=TURNED):
        model = regressor(table, spoiled(pairs, seed))
    assert at_fault(model) == {0: "reversed", 1: "careless", 2: "one-sided"}
    assert (model.summary_["judges_weighed"], model.summary_["n_turned_round"]) == (True, 1)
    assert np.corrcoef(model.item_estimates_["estimate"], table[1])[0, 1] > 0.93


def test_bad_judges_of_likeness_are_named(table, seed):
    X, y = table
    pairs = Similarities.simulate(y > 0, 1_600, noise=0.1, random_state=seed)
    with pytest.warns(PairlearnWarning, match=TURNED):
        model = PairClassifier(model="linear", random_state=0).fit(X, spoiled(pairs, seed))
    assert at_fault(model) == {0: "reversed", 1: "careless", 2: "one-sided"}


def test_a_one_sided_judge_does_not_vouch_for_itself_through_its_own_batch_of_items(table, seed):
    pairs = Comparisons.simulate(table[1], 1_500, random_state=seed)
    judge = pairs.first % 5
    outcome = np.where(judge < 2, 1, pairs.outcome)
    batches = Comparisons(pairs.first, pairs.second, outcome, n_items=N, judge=judge)
    assert at_fault(regressor(table, batches)) == {0: "one-sided", 1: "one-sided"}


def test_judges_who_are_alike_change_nothing(table, seed):
    pairs = Comparisons.simulate(table[1], 1_000, noise=0.5, random_state=seed)
    judge = np.arange(1_000) % 7
    named = Comparisons(pairs.first, pairs.second, pairs.outcome, n_items=N, judge=judge)
    model, blind = regressor(table, named), regressor(table, pairs)
    assert not at_fault(model)
    np.testing.assert_array_equal(model.predict(table[0]), blind.predict(table[0]))


def test_the_crowds_lean_is_learned_and_not_taken_for_a_features_effect(seed):
    """The first item always has the more of a useless feature, and judges favour the second."""
    X, y = make_linear(1_500, seed, noise=0.4)
    pairs = Comparisons.simulate(y, 8_000, random_state=seed)
    ends = np.stack([pairs.first, pairs.second])
    first, second = np.where(X[ends[0], 3] > X[ends[1], 3], ends, ends[::-1])
    outcome = (y[first] > y[second]) & (np.random.default_rng([seed, 1]).random(8_000) > 0.3)
    model = regressor((X, y), Comparisons(first, second, outcome, n_items=1_500))
    assert model.judges_["bias"] == pytest.approx([-0.12], abs=0.05)
    effects = model.decision_function(np.eye(4)) - model.decision_function(np.zeros((1, 4)))
    assert abs(effects[3] / effects[0]) < 0.08


def test_a_judge_whose_winners_are_listed_first_shows_no_bias(table, seed):
    pairs = Comparisons.simulate(table[1], 1_000, noise=0.3, random_state=seed)
    judge, ends = np.arange(1_000) % 4, np.stack([pairs.first, pairs.second])
    turned = (judge == 0) & (pairs.outcome == 0)
    ends, outcome = np.where(turned, ends[::-1], ends), np.where(turned, 1, pairs.outcome)
    model = regressor(table, Comparisons(*ends, outcome, n_items=N, judge=judge))
    assert not at_fault(model)
    assert np.isnan(model.judges_["bias"]).tolist() == [True, False, False, False]


def test_a_reversed_judge_is_found_among_winners_listed_first(table, seed, tmp_path):
    pairs = Comparisons.simulate(table[1], 1_200, random_state=seed)
    judge, ends = np.arange(1_200) % 4, np.stack([pairs.first, pairs.second])
    ends = np.where((pairs.outcome == 1) ^ (judge == 0), ends, ends[::-1])
    with pytest.warns(PairlearnWarning, match=TURNED):
        model = regressor(table, Comparisons(*ends, n_items=N, judge=judge))
    assert at_fault(model) == {0: "reversed"}
    save(model, tmp_path / "m")
    np.testing.assert_equal(load(tmp_path / "m").judges_, model.judges_)


def test_both_rates_of_mistakes_are_learned(table, seed):
    (X, y), rng = table, np.random.default_rng([seed, 1])
    pairs = Similarities.simulate(y > 0, 6_000, random_state=seed)
    said = rng.random(6_000) < np.where(pairs.same, 0.9, 0.3)
    model = PairClassifier(model="linear", random_state=0)
    summary = model.fit(X, Similarities(pairs.first, pairs.second, said, n_items=N)).summary_
    assert summary["false_same_rate"] == pytest.approx(0.3, abs=0.03)
    assert summary["false_different_rate"] == pytest.approx(0.1, abs=0.03)
