"""Judges who share a mistake: what labels make of them, and what a fit says with none."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from pairlearn import (
    Comparisons,
    InputError,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
    Target,
    calibrate,
    load,
    save,
)
from tests.synthetic import covered, make_judged

NORMAL, EDGES = stats.norm(), [-np.inf, -1, -0.3, 0.3, 1, np.inf]
BRACKETS = Target.from_brackets(EDGES, np.diff(NORMAL.cdf(EDGES)))


def study(seed, validity, n_pairs=2_000):
    """Return the first 400 rows, their pairs and their truth; and the same of new rows."""
    X, y, seen = make_judged(2_400, seed, validity)
    pairs = Comparisons.simulate(seen[:400], n_pairs, noise=0.3, random_state=seed)
    return X[:400], pairs, y[:400], X[400:], y[400:]


def fit(X, pairs, labels=(), target=NORMAL, **options):
    model = PairRegressor(target, **{"model": "linear", "random_state": 0} | options)
    return model.fit(X, pairs, dict(enumerate(labels)) or None)


def rmse(found, truth):
    return np.mean((found - truth) ** 2) ** 0.5


def of_items(model, y, start=0):
    estimate, lower, upper = (
        model.item_estimates_[k][start:] for k in ("estimate", "lower", "upper")
    )
    return rmse(estimate, y[start:]), model.summary_["item_rmse"], covered(y[start:], lower, upper)


def of_new_rows(model, X, y):
    stated, bounds = model.summary_["estimated_rmse"], model.predict_interval(X)
    return rmse(model.predict(X), y), stated, covered(y, *bounds.T)


@pytest.mark.parametrize("target", [BRACKETS, None], ids=["brackets", "none"])
def test_labels_measure_the_judges_and_mend_the_predictions(target, seed):
    X, pairs, y, X_new, y_new = study(seed, 0.6)
    model, unchecked = fit(X, pairs, y[:150], target), fit(X, pairs)
    true, stated, share = of_new_rows(model, X_new, y_new)
    assert true < 0.95 * rmse(unchecked.predict(X_new), y_new)
    assert (stated / true, share) == pytest.approx((1, 0.9), abs=0.2)
    lower, value, upper = (
        model.summary_[f"judge_validity{end}"] for end in ("_lower", "", "_upper")
    )
    assert 0.2 < lower < value < upper < 0.9


@pytest.mark.parametrize("kind", ["none", "scores", "sparse"])
def test_labels_widen_the_bounds_of_poor_judges_with_any_features(kind, seed):
    X, pairs, y, *_ = study(seed, 0.6)
    X = {"none": None, "scores": X @ [1, 1, 0, 2], "sparse": sparse.csr_array(X)}[kind]
    model = fit(X, pairs, y[:100], model="scores" if kind == "scores" else "linear")
    assert of_items(model, y, 100)[2] > 0.78


def test_an_assumed_validity_shrinks_the_predictions(seed):
    X, pairs, *_ = study(seed, 1.0)
    whole, half = (fit(X, pairs, judge_validity=validity) for validity in (1, 0.5))
    assert half.predict(X).std() == pytest.approx(whole.predict(X).std() / 2, rel=0.03)
    assert (half.summary_["judge_validity"], half.summary_["checked"]) == (0.5, False)


def test_calibrate_keeps_the_order_of_the_scores():
    X, pairs, y, X_new, _ = study(0, 0.6)
    model = calibrate(np.exp(X[:, 0] + X[:, 3]), pairs, NORMAL, labels=dict(enumerate(y[:150])))
    assert model.summary_["checked"]
    assert (np.diff(model.predict(np.sort(np.exp(X_new[:, 0])))) >= -1e-9).all()


@pytest.mark.parametrize("n_wrong", [0, 1])
def test_labels_keep_the_close_estimates_that_ties_give(n_wrong):
    X, y, _ = make_judged(400, 0, 1.0)
    y = np.digitize(y, [-1, 0, 1])
    pairs, labels = Comparisons.simulate(y, 2_000, random_state=0), y[:30].copy()
    labels[:n_wrong] = np.abs(labels[:n_wrong] - 1)
    found, stated, _ = of_items(fit(X, pairs, labels, y), y, 30)
    assert found < 1.01 * of_items(fit(X, pairs, target=y), y, 30)[0] < 0.2
    assert stated < 0.3


@pytest.mark.slow
def test_many_labels_teach_what_no_linear_score_or_judge_shows(tmp_path):
    X, _, _ = make_judged(3_000, 0, 1.0)
    y = 2.0 * (X[:, 0] * X[:, 1] > 0) + 0.3 * X[:, 2]
    pairs = Comparisons.simulate((X[:, 2] + X[:, 3] ** 2)[:700], 1_500, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # The judges are all but invalid.
        model = fit(X[:700], pairs, y[:500], y, model="auto", n_folds=2)
    assert rmse(model.predict(X[700:]), y[700:]) < 0.55 * y.std()
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(
        load(tmp_path / "m").predict_interval(X), model.predict_interval(X)
    )
    assert load(tmp_path / "m").summary_ == model.summary_


@pytest.mark.parametrize("n_labels", [0, 19])
def test_with_too_few_labels_nothing_is_checked_or_changed(n_labels):
    X, pairs, y, X_new, _ = study(0, 0.7)
    model = fit(X, pairs, y[:n_labels])
    assert model.summary_["checked"] is False
    assert {model.summary_[f"judge_validity{end}"] for end in ("", "_lower", "_upper")} == {None}
    np.testing.assert_array_equal(
        model.predict(X_new), fit(X, pairs, judge_validity=1).predict(X_new)
    )


def test_with_no_features_only_the_labels_of_compared_items_can_check():
    y = make_judged(400, 0, 1.0)[1]
    drawn = Comparisons.simulate(y[100:], 2_000, random_state=0)
    pairs = Comparisons(drawn.first + 100, drawn.second + 100, drawn.outcome, n_items=400)
    assert [fit(None, pairs, y[:n]).summary_["checked"] for n in (119, 400)] == [False, True]


@pytest.mark.parametrize("validity", [-0.1, 1.5, "high", None, np.nan])
def test_a_validity_that_is_no_correlation(validity):
    with pytest.raises(InputError, match="judge_validity"):
        fit(*study(0, 1.0)[:2], judge_validity=validity)


def test_labels_that_contradict_an_assumption_or_have_nothing_to_do_with_the_answers():
    X, pairs, y, *_ = study(0, 0.4)
    with pytest.warns(PairlearnWarning, match="assumed to be 0.9, but the labels measure 0."):
        assert not fit(X, pairs, y[:100], judge_validity=0.9).summary_["checked"]
    X, pairs, y, *_ = study(0, 0.05)
    with pytest.warns(PairlearnWarning, match="say little or nothing of the labels"):
        fit(X, pairs, y[:300])


@pytest.mark.parametrize("choice", ["highest", "extremes", "one team", "one side"])
def test_labels_that_are_no_fair_sample(choice):
    X, pairs, y, *_ = study(0, 0.8)
    X, order = pd.DataFrame(X).assign(team=np.resize(list("abcde"), 400)), np.argsort(y)
    rows, said = {
        "highest": (order[-40:], "fair sample"),
        "extremes": (np.append(order[:20], order[-20:]), "fair sample"),
        "one team": (np.arange(0, 200, 5), "no fair sample.*'team'"),
        "one side": (np.flatnonzero(X[2] > 0)[:40], "no fair sample.*'2'"),
    }[choice]
    with pytest.warns(PairlearnWarning, match=said):
        model = PairRegressor(y, model="linear").fit(
            X, pairs, dict(zip(rows, y[rows], strict=True))
        )
    assert not model.summary_["checked"]


def test_labels_for_classes_that_are_too_few_or_all_of_one_class_check_nothing():
    X, y, _ = make_judged(400, 0, 1.0)
    pairs, model = (
        Similarities.simulate(y > 0, 2_000, random_state=0),
        PairClassifier(model="linear"),
    )
    assert not model.fit(X, pairs, dict(enumerate(y[:19] > 0))).summary_["checked"]
    with pytest.warns(PairlearnWarning, match="no fair sample"):
        model.fit(X, pairs, dict.fromkeys(np.flatnonzero(y > 0.5)[:60], True))
    assert not model.summary_["checked"]
