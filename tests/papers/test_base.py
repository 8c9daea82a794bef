"""What holds for all the papers' estimators."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from pairlearn import (
    BregmanGenerator,
    CIPSClassifier,
    Comparisons,
    InputError,
    RankMatchRegressor,
    RiskApproximationRegressor,
    SDClassifier,
    Similarities,
    SLLCClassifier,
    TargetTransformRegressor,
    Winners,
    load,
    save,
)
from pairlearn.model_selection import PairKFold
from tests.synthetic import make_linear

MODELS = {
    "ra": RiskApproximationRegressor(),
    "ra poisson": RiskApproximationRegressor(generator="poisson", balance="least_variance"),
    "ra weights": RiskApproximationRegressor(weights=(5e4, 1e4), penalty="auto"),
    "tt": TargetTransformRegressor(),
    "tt exact": TargetTransformRegressor(form="exact"),
    "rank": RankMatchRegressor(),
    "cips": CIPSClassifier(),
    "cips sgd": CIPSClassifier(solver="sgd", epochs=60, majority="low"),
    "sd": SDClassifier(0.25, risk=(0.8, 0.1, 0.1)),
    "sllc": SLLCClassifier(),
}
FROM_PAIRS = [name for name in MODELS if name != "sllc"]


def set_up(name, y, n_pairs=800):
    """Return a fresh model, and its answers about rows with these values."""
    model = clone(MODELS[name]).set_params(random_state=0)
    if not is_classifier(model):
        return model.set_params(target=y), Comparisons.simulate(y, n_pairs, random_state=0)
    top = y > np.quantile(y, 0.75)
    return model, top if name == "sllc" else Similarities.simulate(top, n_pairs, random_state=0)


@pytest.mark.parametrize("name", MODELS)
def test_a_raw_table_is_learned_saved_and_loaded(name, people, newcomers, tmp_path):
    (X, y), (new, truth) = people, newcomers
    model, answers = set_up(name, y)
    with pytest.raises(NotFittedError):
        model.predict(new)
    save(model.fit(X, answers), tmp_path / "a")
    assert model.score(new, set_up(name, truth)[1]) > 0.7
    loaded = load(tmp_path / "a")
    assert type(loaded) is type(model)
    assert loaded.summary_ == model.summary_
    assert loaded.get_params() | {"target": 0} == model.get_params() | {"target": 0}
    for method in ("predict", "decision_function", "predict_proba"):
        if hasattr(model, method):
            expected = getattr(model, method)(new)
            np.testing.assert_array_equal(getattr(loaded, method)(new), expected, strict=True)
    save(pickle.loads(pickle.dumps(loaded)), tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    again, scores = clone(loaded).fit(X, answers), model.decision_function(new)
    np.testing.assert_allclose(again.decision_function(new), scores, atol=0.01 * scores.std())


def test_a_users_generator_and_one_side_survive_the_model_file(people, tmp_path):
    X, y = people
    quartic = BregmanGenerator(lambda x: x**4, lambda x: 4 * x**3, lambda x: 12 * x**2, (0, np.inf))
    winners = Winners(np.argsort(y)[150:], n_items=len(y))
    model = RiskApproximationRegressor(y, generator=quartic).fit(X, winners)
    save(model, tmp_path / "m")
    loaded = load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.summary_ == model.summary_
    with pytest.raises(InputError, match="or a BregmanGenerator, but it is 'custom'"):
        loaded.fit(X, winners)


@pytest.mark.parametrize("name", FROM_PAIRS)
def test_weights_equal_copies_in_any_order(name, people):
    X, y = people
    model, pairs = set_up(name, y)
    answer = pairs.same if is_classifier(model) else pairs.outcome
    weight = np.random.default_rng(0).integers(0, 4, pairs.n_pairs)
    weighted = type(pairs)(pairs.first, pairs.second, answer, n_items=len(y), weight=weight)
    first, second, answer = (a.repeat(weight)[::-1] for a in (pairs.first, pairs.second, answer))
    copied = type(pairs)(second, first, answer if is_classifier(model) else 1 - answer, n_items=400)
    scores = [clone(model).fit(X, each).decision_function(X) for each in (weighted, copied)]
    np.testing.assert_allclose(*scores, atol=1e-6 * scores[0].std())


@pytest.mark.parametrize("name", MODELS)
def test_units_offsets_and_useless_columns_change_nothing(name):
    X, y = make_linear(400, seed=0)
    model, answers = set_up(name, 6e4 + 1e4 * y)
    scores = model.fit(X, answers).decision_function(X)
    changed = np.column_stack([X * [1e9, 1e-9, 1, 1] + [0, 0, 1.7e9, 0], np.ones(400)])
    actual = model.fit(changed, answers).decision_function(changed)
    np.testing.assert_allclose(actual, scores, atol=0.01 * scores.std())


@pytest.mark.parametrize("name", ["ra", "ra poisson", "tt", "tt exact", "rank"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_targets_unit_changes_nothing(name, unit, people):
    X, y = people
    model, pairs = set_up(name, y)
    expected = model.fit(X, pairs).predict(X)
    actual = model.set_params(target=y * unit).fit(X, pairs).predict(X)
    np.testing.assert_allclose(actual, expected * unit, rtol=1e-4)


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("n_rows", "n_columns", "n_pairs"), [(8, 1, 20), (30, 90, 100)])
def test_tiny_and_wide_tables_with_a_copied_column(name, n_rows, n_columns, n_pairs):
    X = np.random.default_rng(0).standard_normal((n_rows, n_columns))
    X = np.column_stack([X, X[:, 0]])
    model, answers = set_up(name, np.exp(X[:, 0]) * 5e4, n_pairs)
    assert np.isfinite(model.fit(X, answers).decision_function(X)).all()
    assert model.set_params(penalty=0.01).fit(X, answers).score(X, answers) > 0.6


@pytest.mark.parametrize("name", ["ra", "tt", "rank", "cips", "sd"])
def test_a_search_over_a_pipeline(name, people):
    X, y = people
    model, pairs = set_up(name, y)
    search = GridSearchCV(
        Pipeline([("model", model)]), {"model__penalty": [0.001, 0.1]}, cv=PairKFold(2)
    )
    assert search.set_params(error_score="raise").fit(X, pairs).best_score_ > 0.7
