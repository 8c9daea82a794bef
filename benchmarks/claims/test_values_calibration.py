"""What labels make of judges who share a mistake: errors, stated errors and coverage."""

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LinearRegression, LogisticRegression

from pairlearn import Comparisons, PairClassifier, Similarities
from tests import designs
from tests.synthetic import make_judged
from tests.values.test_calibration import BRACKETS, NORMAL, fit, of_items, of_new_rows, rmse, study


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


def assert_honest(found):
    true, stated, share = np.mean(found, axis=0)
    assert stated == pytest.approx(true, rel=0.1)
    assert 0.87 < share < 0.94
