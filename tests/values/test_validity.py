"""Judges who share a mistake: what labels make of them, and what a fit says with none."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LinearRegression, LogisticRegression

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
from tests import designs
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


def assert_honest(found):
    true, stated, share = np.mean(found, axis=0)
    assert stated == pytest.approx(true, rel=0.1)
    assert 0.87 < share < 0.94


@pytest.mark.filterwarnings("ignore:.*say little or nothing")  # By luck, of the poorer judges
@pytest.mark.parametrize("target", [NORMAL, BRACKETS, None], ids=["exact", "brackets", "none"])
@pytest.mark.parametrize("validity", [0.4, 0.85])
def test_labels_measure_the_judges_and_beat_either_alone(validity, target):
    items, new, alone, measured, in_sample = [], [], [], [], []
    for seed in range(8):
        X, pairs, y, X_new, y_new = study(seed, validity)
        model = fit(X, pairs, y[:80], target)
        items.append(of_items(model, y, 80))
        new.append(of_new_rows(model, X_new, y_new))
        rivals = fit(X, pairs), LinearRegression().fit(X[:80], y[:80])
        alone.append([rmse(each.predict(X_new), y_new) for each in rivals])
        measured.append(model.summary_["judge_validity"])
        in_sample.append(
            np.corrcoef(*(each[:80] for each in make_judged(2_400, seed, validity)[1:]))[0, 1]
        )
    assert_honest(items)
    assert_honest(new)
    assert np.mean(new, axis=0)[0] < 1.02 * np.mean(alone, axis=0).min()
    assert np.mean(measured) == pytest.approx(np.mean(in_sample), abs=0.05)
    summary = model.summary_
    assert summary["checked"]
    assert summary["judge_validity_lower"] < measured[-1] < summary["judge_validity_upper"]


@pytest.mark.parametrize("kind", ["none", "scores", "sparse", "grades"])
def test_it_works_with_any_features_and_with_whole_grades(kind):
    found, before = [], []
    for seed in range(8):
        X, pairs, y, *_ = study(seed, 0.6)
        X = {"none": None, "scores": X @ [1, 1, 0, 2], "sparse": sparse.csr_array(X)}.get(kind, X)
        y = np.clip(np.rint(1.5 * y), -2, 2) if kind == "grades" else y
        options = {"target": np.sort(y), "model": "scores" if kind == "scores" else "linear"}
        found.append(of_items(fit(X, pairs, y[:60], **options), y, 60))
        before.append(of_items(fit(X, pairs, **options), y, 60))
    assert_honest(found)
    assert np.mean(found, axis=0)[0] < 0.95 * np.mean(before, axis=0)[0]
    assert np.mean(before, axis=0)[2] < 0.8


def test_calibrate_keeps_the_order_of_the_scores():
    X, pairs, y, X_new, _ = study(0, 0.6)
    model = calibrate(np.exp(X[:, 0] + X[:, 3]), pairs, NORMAL, labels=dict(enumerate(y[:150])))
    assert model.summary_["checked"]
    assert (np.diff(model.predict(np.sort(np.exp(X_new[:, 0])))) >= -1e-9).all()


def test_twenty_labels_cost_good_judges_next_to_nothing():
    ratios = []
    for seed in range(10):
        X, pairs, y, X_new, y_new = study(seed, 1.0)
        models = fit(X, pairs, y[:20]), fit(X, pairs)
        errors = [[of_items(m, y, 20)[0], rmse(m.predict(X_new), y_new)] for m in models]
        ratios.append(np.divide(*errors) ** 2)
    assert (np.mean(ratios, axis=0) < 1.02).all()


@pytest.mark.parametrize("seed", range(3))
def test_one_stray_label_does_not_overturn_good_judges(seed):
    X, pairs, y, X_new, y_new = study(seed, 1.0, 6_000)
    labels, odd = y[:20].copy(), np.abs(y[:20]).argmax()
    labels[odd] *= -1
    models = fit(X, pairs, labels), fit(X, pairs)
    errors = [[of_items(m, y, 20)[0], rmse(m.predict(X_new), y_new)] for m in models]
    assert (np.divide(*errors) ** 2 < 1.1).all()


@pytest.mark.parametrize("n_wrong", [0, 1])
def test_labels_keep_the_close_estimates_that_ties_give(n_wrong):
    X, y, _ = make_judged(400, 0, 1.0)
    y = np.digitize(y, [-1, 0, 1])
    pairs, labels = Comparisons.simulate(y, 2_000, random_state=0), y[:30].copy()
    labels[:n_wrong] = np.abs(labels[:n_wrong] - 1)
    found, stated, _ = of_items(fit(X, pairs, labels, y), y, 30)
    assert found < 1.01 * of_items(fit(X, pairs, target=y), y, 30)[0] < 0.2
    assert stated < 0.3


def test_ties_that_follow_the_judges_own_ratings_do_not_narrow_the_bounds():
    found = []
    for seed in range(8):
        y, seen = (np.digitize(each, [-1, 0, 1]) for each in make_judged(300, seed, 0.9)[1:])
        pairs = Comparisons.simulate(seen, 3_000, random_state=seed)
        found.append(of_items(fit(None, pairs, y[:50], y), y, 50))
    true, stated, share = np.mean(found, axis=0)
    assert stated == pytest.approx(true, rel=0.1)
    assert share > 0.85


@pytest.mark.filterwarnings("ignore:.*weakly linked")
def test_labels_find_the_groups_levels_and_the_judges_bias_together():
    """The levels are a third of the variance, and so is the feature that the judges miss."""
    errors = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, levels = rng.standard_normal((400, 3)), stats.zscore(rng.standard_normal(8))
        y = (X[:, 0] + X[:, 1] + levels[np.arange(400) % 8]) / 3**0.5
        ends = 8 * designs.draw(50, 2_000, rng) + np.arange(2_000) % 8
        pairs = designs.answer(Comparisons, X[:, 0], ends, rng)
        errors.append(of_items(fit(X, pairs, y[:80]), y, 80)[0])
    assert np.mean(errors) < 0.35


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


def test_the_right_assumption_makes_bounds_and_errors_right():
    items, new = [], []
    for seed in range(6):
        X, y, _ = make_judged(2_400, seed, 1.0)
        truth = 0.6 * y + 0.8 * np.random.default_rng(seed).standard_normal(2_400)
        pairs = Comparisons.simulate(y[:400], 2_000, random_state=seed)
        model = fit(X[:400], pairs, judge_validity=0.6)
        items.append(of_items(model, truth[:400]))
        new.append(of_new_rows(model, X[400:], truth[400:]))
    assert_honest(items)
    assert_honest(new)
    assert (model.summary_["judge_validity"], model.summary_["checked"]) == (0.6, False)
    np.testing.assert_allclose(fit(X[:400], pairs, judge_validity=0).predict(X), 0, atol=0.01)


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


@pytest.mark.parametrize("features", [True, False])
def test_labels_check_and_correct_classes_that_the_crowd_confuses(features):
    found = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = 3 * np.eye(3)[y := rng.integers(3, size=1_500)] + rng.standard_normal((1_500, 3))
        seen = np.where((y == 1) & (X[:, 0] > 0), 0, y)
        pairs = Similarities.simulate(seen[:500], 4_000, random_state=seed)
        model = PairClassifier(3, model="linear", n_folds=2, random_state=0)
        model.fit(X[:500] if features else None, pairs, dict(enumerate(y[:100])))
        wrong = model.predict(X[500:]) != y[500:] if features else seen[100:500] != y[100:500]
        peer = LogisticRegression().fit(X[:100], y[:100]).predict(X[500:]) != y[500:]
        of_items = model.item_estimates_["estimate"][100:] != y[100:500]
        found.append([model.summary_["estimated_error"], *map(np.mean, (wrong, of_items, peer))])
        assert model.summary_["checked"]
    stated, error, of_items, of_labels = np.mean(found, axis=0)
    assert stated == pytest.approx(error, abs=0.04)
    assert of_items < error + 0.01
    assert not features or error < of_labels + 0.015 < 0.08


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
