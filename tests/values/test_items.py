import choix
import numpy as np
import pandas as pd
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

X, y = make_linear(400, seed=0, noise=1.0)
CLASSES = (X[:, :3] + 0.5 * np.random.default_rng(1).standard_normal((400, 3))).argmax(axis=1)


def error(estimates):
    return np.mean((estimates - y) ** 2)


@pytest.mark.parametrize("noise", [0, 0.6])
@pytest.mark.parametrize("features", [X, None], ids=["features", "none"])
def test_own_answers_sharpen_the_values_and_the_bounds_cover(features, noise):
    pairs = Comparisons.simulate(y, 3_000, noise=noise, random_state=0)
    found = PairRegressor(y, model="linear", random_state=0).fit(features, pairs).item_estimates_
    ends = np.column_stack([pairs.first, pairs.second])
    wins = np.where(pairs.outcome[:, None] == 1, ends, ends[:, ::-1]).tolist()
    peer = choix.ilsr_pairwise(400, wins, alpha=0.01)
    assert np.corrcoef(found["estimate"], y)[0, 1] > np.corrcoef(peer, y)[0, 1]
    assert error(found["estimate"]) < 0.35
    assert 0.85 < np.mean((found["lower"] <= y) & (y <= found["upper"])) < 0.96
    assert found["answers"].sum() == 6_000


def test_rows_in_no_pair_get_their_prediction_and_the_file_gets_no_estimate(tmp_path):
    part = Comparisons.simulate(y[:300], 1_000, random_state=0)
    model = PairRegressor(y, model="linear", random_state=0)
    found = model.fit(
        X, Comparisons(part.first, part.second, part.outcome, n_items=400)
    ).item_estimates_
    np.testing.assert_allclose(found["estimate"][300:], model.predict(X[300:]))
    np.testing.assert_allclose(found["lower"][300:], model.predict_interval(X[300:])[:, 0])
    save(model, tmp_path / "m")
    assert not hasattr(load(tmp_path / "m"), "item_estimates_")


@pytest.mark.parametrize("features", [X, None], ids=["features", "none"])
def test_own_answers_settle_the_classes(features):
    pairs = Similarities.simulate(CLASSES, 4_000, noise=0.1, random_state=0)
    model = PairClassifier(3, model="linear", random_state=0).fit(features, pairs)
    wrong = clustering_error(CLASSES, model.item_estimates_["estimate"])
    assert wrong < 0.03
    assert model.item_estimates_["probability"].mean() == pytest.approx(1 - wrong, abs=0.02)


def test_the_estimates_follow_the_classes_names():
    names = np.array(["z", "a", "m"])[CLASSES]
    pairs = Similarities.simulate(CLASSES, 3_000, random_state=0)
    model = PairClassifier(3, model="linear", random_state=0).fit(X, pairs).name_classes(X, names)
    assert np.mean(model.item_estimates_["estimate"] == names) > 0.98
    model.fit(None, pairs, np.where(np.arange(400) < 12, names, None))
    assert np.mean(model.item_estimates_["estimate"] == names) > 0.98


@pytest.mark.parametrize("nothing", [None, np.empty((400, 0)), pd.DataFrame(index=range(400))])
@pytest.mark.parametrize("classes", [False, True])
def test_a_model_with_no_features_is_saved_and_says_what_it_cannot_do(nothing, classes, tmp_path):
    if classes:
        model = PairClassifier(3).fit(
            nothing, Similarities.simulate(CLASSES, 3_000, random_state=0)
        )
    else:
        model = PairRegressor(y).fit(nothing, Comparisons.simulate(y, 1_000, random_state=0))
    save(model, tmp_path / "m")
    with pytest.warns(PairlearnWarning, match="no features"):
        predicted = load(tmp_path / "m").predict(X)
    np.testing.assert_allclose(predicted, 0 if classes else y.mean(), atol=0.02)


def test_with_no_features_labels_give_the_scale_and_separate_groups_get_a_warning():
    pairs = Comparisons.simulate(y, 4_000, random_state=0)
    model = PairRegressor().fit(None, pairs, np.where(np.arange(400) < 30, y, np.nan))
    assert error(model.item_estimates_["estimate"]) < 0.2
    within = (pairs.first < 200) == (pairs.second < 200)
    apart = Comparisons(pairs.first, pairs.second, pairs.outcome, n_items=400, weight=within)
    with pytest.warns(PairlearnWarning, match="2 groups with no pair between them"):
        PairRegressor(y).fit(None, apart)


def test_with_no_features_answers_that_cancel_out_only_get_a_warning():
    for model, kind in ((PairRegressor(), Comparisons), (PairClassifier(), Similarities)):
        with pytest.warns(PairlearnWarning):
            model.fit(None, kind([0, 0], [1, 1], [1, 0], n_items=3))
        assert model.summary_["held_out_accuracy"] == 0.5


@pytest.mark.parametrize(("tied", "least"), [("equal", 0.97), ("close", 0.8)])
def test_ties_pin_ratings_down_only_where_they_mean_equal(tied, least):
    X, latent = make_linear(500, seed=0, noise=1.2)
    y = np.digitize(latent, [-1.5, 0, 1.5, 3])
    pairs = Comparisons.simulate(y, 2_000, random_state=0)
    if tied == "close":
        lead = latent[pairs.first] - latent[pairs.second]
        outcome = np.where(np.abs(lead) < 0.8, 0.5, lead > 0)
        pairs = Comparisons(pairs.first, pairs.second, outcome, n_items=500)
    found = PairRegressor(y, model="linear").fit(X, pairs, {0: y[0]}).item_estimates_
    assert 1 - np.mean((found["estimate"] - y) ** 2) / y.var() > least
    assert np.mean((found["lower"] <= y) & (y <= found["upper"])) > 0.9
