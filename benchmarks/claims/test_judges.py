"""Bad judges do a fit no harm, and the posterior of Bradley and Terry's model holds."""

from contextlib import nullcontext

import numpy as np
import pytest

from pairlearn import (
    Comparisons,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
)
from pairlearn._judges.bradley_terry import fit_bradley_terry
from pairlearn._judges.regression import PairedRegression
from pairlearn.metrics import clustering_error
from tests import synthetic
from tests.designs import draw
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


def test_both_rates_of_mistakes_are_learned():
    pairs, rng = Similarities.simulate(y > 0, 6_000, random_state=0), np.random.default_rng(1)
    said = rng.random(6_000) < np.where(pairs.same, 0.9, 0.3)
    model = PairClassifier(model="linear", random_state=0)
    summary = model.fit(X, Similarities(pairs.first, pairs.second, said, n_items=600)).summary_
    assert summary["false_same_rate"] == pytest.approx(0.3, abs=0.03)
    assert summary["false_different_rate"] == pytest.approx(0.1, abs=0.03)
    assert summary["estimated_error"] > clustering_error(TRUTH > 0, model.predict(NEW))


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


def plain(first, second, n_items):
    return PairedRegression(first, second, n_items, np.empty((len(first), 0)))


def swiss(values, n_rounds, rng):
    """Each round pairs neighbours in the order so far."""
    n, scores, ends, won = len(values), rng.random(len(values)), [], []
    for _ in range(n_rounds):
        ends.append(np.argsort(scores + 1e-3 * rng.random(n)).reshape(-1, 2).T)
        won.append(rng.logistic(size=n // 2) < np.subtract(*values[ends[-1]]))
        outcome = 1.0 * np.hstack(won)
        found = fit_bradley_terry(
            plain(*np.hstack(ends), n), np.stack([outcome, 1 - outcome]), tolerance=0.01
        )
        scores = found.scores
    return found


@pytest.mark.parametrize("spread", [0.7, 2.0])
def test_the_spread_is_learned_from_ten_answers_an_item(spread):
    rng = np.random.default_rng(0)
    values, (first, second) = spread * rng.normal(size=500), draw(500, 2_500, rng)
    won = rng.logistic(size=2_500) < values[first] - values[second]
    found = fit_bradley_terry(plain(first, second, 500), 1.0 * np.stack([won, ~won]))
    assert found.prior[0] ** -0.5 == pytest.approx(spread, rel=0.2)


@pytest.mark.parametrize("spread", [0.7, 2.0])
def test_bounds_hold_on_pairs_of_close_rivals(spread):
    rng, held = np.random.default_rng(0), []
    for values in spread * rng.normal(size=(8, 60)):
        found = swiss(values, 16, rng)
        se = np.sqrt(np.diag(found.covariance) + found.from_spread() ** 2)
        held.append(np.abs(found.scores - values + values.mean()) < 1.96 * se)
    assert np.mean(held) > 0.87


def estimates(pairs, **options):
    model = PairRegressor(random_state=0, **options).fit(None, pairs)
    return model, model.item_estimates_["estimate"]


def test_a_small_camp_is_weighed_only_on_request():
    answers, (usual, _), names = synthetic.crowd(0, n_others=4, per_judge=150)
    _, ids, pairs = Comparisons.split_frame(answers)
    with pytest.warns(PairlearnWarning, match="differ in taste, so every answer counts"):
        of_all = estimates(pairs)[1]
    model, of_majority = estimates(pairs, weigh_judges=True)
    assert model.judges_["verdict"].tolist() == ["careless"] * 4 + ["sound"] * 16
    with_majority = np.corrcoef([usual[names.searchsorted(ids)], of_all, of_majority])[0]
    assert with_majority[2] > with_majority[1]
