from contextlib import nullcontext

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
from pairlearn.metrics import clustering_error
from tests.synthetic import make_linear

X, y = make_linear(600, seed=0, noise=0.4)
NEW, TRUTH = make_linear(3_000, seed=1, noise=0.4)
FAULTS = {
    "reversed": lambda answer, rng: 1 - answer,
    "careless": lambda answer, rng: rng.integers(2, size=len(answer)),
    "one-sided": lambda answer, rng: np.ones(len(answer)),
}


def crowd(pairs, fault, n_judges, batches=False):
    """Return the answers with 40% of the judges at fault, and those of the others alone."""
    rng = np.random.default_rng(1)
    judge, answer = rng.integers(n_judges, size=pairs.n_pairs), pairs._answer
    judge = pairs.first % n_judges if batches else judge
    good = judge >= round(0.4 * n_judges)
    answer = np.where(good, answer, FAULTS[fault](answer, rng))
    given = {"n_items": len(pairs), "judge": judge}
    return [type(pairs)(pairs.first, pairs.second, answer, weight=w, **given) for w in (None, good)]


def regressor(pairs, X=X):
    return PairRegressor(y, model="linear", random_state=0).fit(X, pairs)


def error(model):
    return np.mean((model.predict(NEW) - TRUTH) ** 2)


def at_fault(model):
    table = model.judges_
    return {
        int(j): v for j, v in zip(table["judge"], table["verdict"], strict=True) if v != "sound"
    }


def told_if(turned):
    match = r"turned round.*weigh_judges=False \(--no-weigh-judges\)"
    return pytest.warns(PairlearnWarning, match=match) if turned else nullcontext()


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("n_judges", [3, 20])
def test_bad_judges_of_values_are_named_and_do_no_harm(fault, n_judges):
    everyone, good = crowd(
        Comparisons.simulate(y, 3_000, noise=0.4, random_state=0), fault, n_judges
    )
    with told_if(fault == "reversed"):
        model = regressor(everyone)
    assert at_fault(model) == dict.fromkeys(range(round(0.4 * n_judges)), fault)
    assert error(model) < 1.1 * error(regressor(good))
    lower, upper = model.predict_interval(NEW).T
    assert 0.85 < np.mean((lower < TRUTH) & (upper > TRUTH)) < 0.96


@pytest.mark.filterwarnings("ignore:.*are turned round")
@pytest.mark.parametrize("fault", FAULTS)
def test_ten_thousand_judges_with_a_few_answers_each(fault):
    X, y = make_linear(5_000, seed=2, noise=0.4)
    everyone, good = crowd(
        Comparisons.simulate(y, 40_000, noise=0.4, random_state=0), fault, 10_000
    )
    model = regressor(everyone, X)
    assert error(model) < 1.1 * error(regressor(good, X))
    bad = model.judges_["judge"].astype(int) < 4_000
    verdict = model.judges_["verdict"]
    assert np.mean(~np.isin(verdict[~bad], ["sound", "unsure"])) < 0.02
    assert np.mean(verdict[bad] == "sound") < 0.02
    assert np.array_equal(np.isnan(model.judges_["reliability"]), verdict == "unsure")
    assert (model.summary_["n_turned_round"] > 100) == (fault == "reversed")


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_judges_of_likeness_are_named_and_do_no_harm(fault):
    everyone, good = crowd(
        Similarities.simulate(y > 0.3, 3_000, noise=0.1, random_state=0), fault, 10
    )
    with told_if(fault == "reversed"):
        model, best = (
            PairClassifier(model="linear", random_state=0).fit(X, p) for p in (everyone, good)
        )
    assert at_fault(model) == dict.fromkeys(range(4), fault)
    errors = [clustering_error(TRUTH > 0.3, each.predict(NEW)) for each in (model, best)]
    assert errors[0] < errors[1] + 0.01


def test_a_one_sided_judge_does_not_vouch_for_itself_through_its_own_batch_of_items():
    everyone, _ = crowd(Comparisons.simulate(y, 3_000, random_state=0), "one-sided", 5, True)
    assert at_fault(regressor(everyone)) == {0: "one-sided", 1: "one-sided"}


def test_judges_who_are_alike_change_nothing():
    pairs = Comparisons.simulate(y, 2_000, noise=0.5, random_state=0)
    named = Comparisons(
        pairs.first, pairs.second, pairs.outcome, n_items=600, judge=np.arange(2_000) % 7
    )
    model = regressor(named)
    assert not at_fault(model)
    np.testing.assert_array_equal(model.predict(NEW), regressor(pairs).predict(NEW))


def test_the_crowds_lean_is_learned_and_not_taken_for_a_features_effect():
    """The first item always has the more of a useless feature, and judges favour the second."""
    rng = np.random.default_rng(0)
    ends = Comparisons.simulate(y, 4_000, random_state=0)
    ends = np.stack([ends.first, ends.second])
    first, second = np.where(X[ends[0], 3] > X[ends[1], 3], ends, ends[::-1])
    outcome = (y[first] > y[second]) & (rng.random(4_000) > 0.3)
    model = regressor(Comparisons(first, second, outcome, n_items=600))
    assert model.judges_["bias"] == pytest.approx([-0.12], abs=0.05)
    effects = model.decision_function(np.eye(4)) - model.decision_function(np.zeros((1, 4)))
    assert abs(effects[3] / effects[0]) < 0.08


@pytest.mark.parametrize("sorted_judges", [{0, 1, 2, 3}, {0}])
def test_winners_that_are_listed_first_show_no_bias(sorted_judges):
    pairs = Comparisons.simulate(y, 2_000, noise=0.3, random_state=0)
    judge, ends = np.arange(2_000) % 4, np.stack([pairs.first, pairs.second])
    turned = np.isin(judge, list(sorted_judges)) & (pairs.outcome == 0)
    outcome = np.where(turned, 1, pairs.outcome)
    model = regressor(
        Comparisons(*np.where(turned, ends[::-1], ends), outcome, n_items=600, judge=judge)
    )
    assert not at_fault(model)
    assert set(np.flatnonzero(np.isnan(model.judges_["bias"]))) == sorted_judges
    assert error(model) < 1.02 * error(regressor(pairs))


def test_a_reversed_judge_is_found_among_winners_listed_first(tmp_path):
    everyone, _ = crowd(Comparisons.simulate(y, 2_000, random_state=0), "reversed", 3)
    ends = np.stack([everyone.first, everyone.second])
    ends = np.where(everyone.outcome == 1, ends, ends[::-1])
    with told_if(True):
        model = regressor(Comparisons(*ends, n_items=600, judge=everyone.judge))
    assert at_fault(model) == {0: "reversed"}
    save(model, tmp_path / "m")
    np.testing.assert_equal(load(tmp_path / "m").judges_, model.judges_)


def test_both_rates_of_mistakes_are_learned():
    pairs, rng = Similarities.simulate(y > 0, 6_000, random_state=0), np.random.default_rng(1)
    said = rng.random(6_000) < np.where(pairs.same, 0.9, 0.3)
    model = PairClassifier(model="linear", random_state=0)
    summary = model.fit(X, Similarities(pairs.first, pairs.second, said, n_items=600)).summary_
    assert summary["false_same_rate"] == pytest.approx(0.3, abs=0.03)
    assert summary["false_different_rate"] == pytest.approx(0.1, abs=0.03)
    assert summary["estimated_error"] > clustering_error(TRUTH > 0, model.predict(NEW))
