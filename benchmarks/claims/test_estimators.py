"""How accurate, honest and repeatable the default estimators are, on simulated pairs."""

import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs, make_circles
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, r2_score

from pairlearn import (
    Comparisons,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
    calibrate,
    load,
    save,
)
from pairlearn._score.assessment import best_naming_accuracy
from tests.estimators.test_calibration import classes
from tests.estimators.test_classifier import fit as fit_classes
from tests.estimators.test_regressor import NEW_X, NEW_Y, covered, fit
from tests.estimators.test_scikit_learn import task  # noqa: F401
from tests.media import reviews
from tests.synthetic import make_linear


@pytest.mark.parametrize("noise", [0, 1.0])
def test_intervals_and_comparisons_are_calibrated_whatever_the_judges_noise(noise):
    X, y = make_linear(3_000, seed=0)
    model = fit(X, y, 24_000, noise, model="linear")
    judged = (noise * y.std()) ** 2 / 2
    assert model.summary_["judge_noise"] == pytest.approx(judged / (judged + 0.49), abs=0.07)
    rival = LinearRegression().fit(X, y).score(NEW_X, NEW_Y)
    assert r2_score(NEW_Y, model.predict(NEW_X)) > rival - 0.01
    for coverage in (0.5, 0.9):
        bounds = model.predict_interval(NEW_X, coverage)
        assert covered(bounds, NEW_Y) == pytest.approx(coverage, abs=0.04)
    first, second = np.split(NEW_X, 2)
    exact = stats.norm.cdf((first - second) @ [1, -0.5, 0.5, 0], scale=0.7 * np.sqrt(2))
    assert np.abs(model.compare(first, second) - exact).mean() < 0.025


def test_trees_learn_what_a_line_cannot():
    X, _ = make_linear(1_600, seed=0)
    y = np.abs(X[:, 0]) + (X[:, 1] > 0.5)
    models = {
        kind: fit(X[:800], y[:800], 3_000, model=kind) for kind in ("linear", "trees", "auto")
    }
    r2 = {kind: r2_score(y[800:], model.predict(X[800:])) for kind, model in models.items()}
    assert r2["linear"] < 0.35
    assert min(r2["trees"], r2["auto"]) > 0.95
    assert [list(models[kind].summary_["parts"]) for kind in ("linear", "trees")] == [
        ["linear"],
        ["trees"],
    ]


@pytest.mark.filterwarnings("ignore:Answers about held-out items")
def test_twenty_pairs_beat_the_mean():
    models = [fit(*make_linear(100, seed), 20, seed=seed) for seed in range(10)]
    r2 = [r2_score(NEW_Y, model.predict(NEW_X)) for model in models]
    assert min(r2) > -0.05
    assert np.mean(r2) > 0.35


def test_separable_answers_and_more_columns_than_rows():
    X, y = make_linear(300, seed=0, noise=0)
    assert r2_score(y, fit(X, y, 3_000).predict(X)) > 0.99
    wide = y[:80, None] + 3 * np.random.default_rng(0).standard_normal((80, 200))
    assert r2_score(y[50:80], fit(wide[:50], y[:50], 400).predict(wide[50:])) > 0.8


def test_one_item_against_all():
    X, y = make_linear(400, seed=0)
    hub = np.argsort(y)[200]
    others = np.delete(np.arange(400), hub)
    pairs = Comparisons(others, np.full(399, hub), y[others] > y[hub], n_items=400)
    assert r2_score(NEW_Y, PairRegressor(y, random_state=0).fit(X, pairs).predict(NEW_X)) > 0.55


def test_without_signal_it_warns_and_predicts_the_mean():
    (X, _), spreads = make_linear(500, seed=0), []
    for seed in range(1, 5):
        y = np.random.default_rng(seed).standard_normal(500)
        with pytest.warns(PairlearnWarning, match="no better than by chance") as caught:
            model = fit(X, y, 3_000)
        assert caught[0].filename == fit.__code__.co_filename
        spreads.append(np.abs(model.predict(NEW_X) - y.mean()).mean())
    assert np.mean(spreads) < 0.1


def test_two_classes_match_labels_in_error_and_in_probabilities():
    (X, y), (new, truth) = make_linear(2_000, seed=0), make_linear(5_000, seed=1)
    y, truth = np.where(y > 0.8, "rare", "usual"), np.where(truth > 0.8, "rare", "usual")
    model = fit_classes(X, y, 2_000, majority="usual", minority="rare")
    rival = LogisticRegression().fit(X, y)
    error = np.mean(model.predict(new) != truth)
    assert error < 1 - rival.score(new, truth) + 0.01
    assert model.summary_["estimated_error"] == pytest.approx(error, abs=0.025)
    losses = [log_loss(truth, each.predict_proba(new)) for each in (model, rival)]
    assert losses[0] < losses[1] + 0.015
    np.testing.assert_array_equal(model.decision_function(new) > 0, model.predict(new) == "usual")


@pytest.mark.parametrize("model", ["auto", "trees"])
def test_classes_that_leave_a_linear_model_at_chance(model):
    X, y = make_circles(1_500, noise=0.08, factor=0.5, random_state=0)
    predicted = fit_classes(X[:700], y[:700], 700, model=model).predict(X[700:])
    assert best_naming_accuracy(y[700:], predicted) > 0.97


def test_the_answers_win_over_the_largest_clusters():
    X, cluster = make_blobs(800, centers=[[0, 0], [0, 4], [40, 0], [40, 4]], random_state=0)
    assert best_naming_accuracy(cluster % 2, fit_classes(X, cluster % 2, 600).predict(X)) > 0.95


def test_ten_digits_are_all_told_apart():
    X, y = load_digits(return_X_y=True)
    model = fit_classes(X[::2], y[::2], 5_000, model="linear").name_classes(X[:120:2], y[:120:2])
    predicted = model.predict(X[1::2])
    assert predicted.dtype == y.dtype
    assert min(np.mean(predicted[y[1::2] == digit] == digit) for digit in range(10)) > 0.8


def test_mistaken_answers_cost_little():
    X, y = make_blobs(900, centers=[[0, 0], [5, 0], [0, 5]], random_state=0)
    assert best_naming_accuracy(y, fit_classes(X, y, 2_000, noise=0.2).predict(X)) > 0.97


@pytest.mark.filterwarnings("ignore:No row falls")
@pytest.mark.parametrize("n_classes", [2, 4])
def test_without_signal_it_warns_and_admits_its_error(n_classes):
    X, _ = make_linear(300, seed=0)
    with pytest.warns(PairlearnWarning, match="no better than by chance"):
        model = fit_classes(X, np.arange(300) % n_classes, 1_000)
    assert model.summary_["estimated_error"] > 0.7 * (1 - 1 / n_classes)


@pytest.mark.parametrize(
    ("k", "form"),
    [
        (4, lambda z: 5 * z),
        (4, lambda z: softmax(z / 2, axis=1)),
        (4, lambda z: z - z[:, :1]),
        (2, lambda z: z / 4),
        (2, lambda z: z[:, 1] - z[:, 0]),
        (2, lambda z: softmax(z / 2, axis=1)[:, 1]),
    ],
)
def test_logits_or_probabilities_give_named_classes_with_true_probabilities(k, form, tmp_path):
    names, (logits, y) = np.array(list("dcba"))[:k], classes(3_000, k, 0)
    pairs = Similarities.simulate(y, 6_000, random_state=0)
    save(calibrate(form(logits), pairs, labels=dict(enumerate(names[y[:30]]))), tmp_path / "model")
    model, new = load(tmp_path / "model"), classes(500, k, 1)[0]
    assert model.predict(form(new)).tolist() == names[new.argmax(axis=1)].tolist()
    np.testing.assert_allclose(model.predict_proba(form(new)), softmax(new, 1)[:, ::-1], atol=0.05)


def test_weights_are_copies_and_shares_are_votes():
    X, y = make_linear(150, seed=0)
    pairs = Comparisons.simulate(y, 400, noise=0.3, random_state=0)
    a, b, outcome = pairs.first, pairs.second, pairs.outcome
    k = np.random.default_rng(0).integers(0, 4, 400)

    def predictions(*answers, weight=None):
        pairs = Comparisons(*answers, n_items=150, weight=weight)
        return PairRegressor(y, random_state=0).fit(X, pairs).predict_interval(NEW_X)

    copies = [np.repeat(each, k)[::-1] for each in (b, a, 1 - outcome)]
    np.testing.assert_array_equal(predictions(a, b, outcome, weight=k), predictions(*copies))
    votes = np.tile(a, 4), np.tile(b, 4), np.concatenate([outcome] * 3 + [1 - outcome])
    shares = predictions(a, b, 0.25 + outcome / 2, weight=np.full(400, 4))
    np.testing.assert_array_equal(shares, predictions(*votes))


def test_weights_are_copies():
    X, y = make_blobs(200, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
    pairs = Similarities.simulate(y, 600, random_state=0)
    answers, k = (pairs.first, pairs.second, pairs.same), np.arange(600) % 3
    weighted = Similarities(*answers, n_items=200, weight=k)
    copied = Similarities(*(np.repeat(each, k) for each in answers), n_items=200)
    one, other = (PairClassifier(3, random_state=0).fit(X, each) for each in (weighted, copied))
    np.testing.assert_array_equal(one.predict_proba(X), other.predict_proba(X))
    assert one.score(X, weighted) == pytest.approx(one.score(X, copied))


@pytest.mark.parametrize("kind", ["auto", "trees"])
def test_text_is_learned_beside_other_columns_and_saved(kind, tmp_path):
    X, y = reviews(300, 0)
    pairs = Comparisons.simulate(y, 1_500, random_state=0)
    new, truth = reviews(500, 1)
    new.loc[:1, "review"] = [None, new["review"][1] + " unheard"]
    model = PairRegressor(y, model=kind, random_state=0).fit(X, pairs)
    assert np.mean((model.predict(new) - truth) ** 2) < 0.12 * truth.var()
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict(new), model.predict(new))
    assert model.predict(new[:0]).shape == (0,)


@pytest.mark.usefixtures("few_rounds")
def test_a_seed_fixes_the_model_whatever_the_threads(task, capfd):  # noqa: F811
    model, X, pairs = task
    X = np.abs(X) * [1, 0, 0, 0] + X * [1.5, 1, 1, 1]

    def scores(**settings):
        fitted = clone(model).set_params(**settings).fit(X, pairs)
        return pickle.loads(pickle.dumps(fitted)).decision_function(X)

    for kind in ("auto", "trees"):
        once = scores(model=kind, n_jobs=1)
        np.testing.assert_array_equal(scores(model=kind, n_jobs=3), once)
    assert not np.array_equal(scores(model="trees", random_state=1), once)
    assert capfd.readouterr() == ("", "")
