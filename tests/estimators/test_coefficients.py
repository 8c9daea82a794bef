"""`feature_importances_`, `coef_` and `intercept_`."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectFromModel

from pairlearn import (
    CIPSClassifier,
    Comparisons,
    PairClassifier,
    PairRegressor,
    RiskApproximationRegressor,
    Similarities,
    load,
    save,
)
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.frames import as_table
from pairlearn._diagnostics.importance import Explainer
from pairlearn._score.bases import Score
from tests.media import reviews
from tests.synthetic import bands, make_linear, make_regions, within

QUICK = {"model": "linear", "penalty": 0.1, "n_folds": 0, "random_state": 0}


def fitted(X, y, n_pairs=1_500, **options):
    pairs = Comparisons.simulate(y, n_pairs, random_state=0)
    return PairRegressor(y, **QUICK | options).fit(X, pairs)


def by_term(model):
    return dict(zip(model.coef_["term"], model.coef_["estimate"], strict=True))


def test_importances_are_shares_in_the_order_of_the_columns(seed, tmp_path):
    X, y = make_linear(600, seed, noise=0.1)
    X = np.column_stack([X[:, 3], np.ones(len(X)), 1e6 * X[:, 0], X[:, 1:3]])
    model = fitted(X, y)
    np.testing.assert_allclose(model.feature_importances_, [0, 0, 0.5, 0.25, 0.25], atol=0.07)
    assert (model.feature_importances_.sum(), model.feature_importances_[1]) == pytest.approx(
        (1, 0)
    )
    save(model, tmp_path / "my.model")
    for again in (load(tmp_path / "my.model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(again.feature_importances_, model.feature_importances_)
    chooser = SelectFromModel(
        model, prefit=True, importance_getter="feature_importances_", threshold=0.1
    )
    assert chooser.get_support().tolist() == [False, False, True, True, True]


class Product:
    """A basis in which two columns matter only together, and a third only in a few rows."""

    width = 1

    def __call__(self, rows):
        rows = rows.toarray() if sparse.issparse(rows) else rows
        return (rows[:, [297]] * rows[:, [298]] + 5 * rows[:, [299]]).astype(float)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_shuffle_is_the_naive_one_in_a_wide_table(form, seed):
    X = np.random.default_rng(seed).standard_normal((600, 300)).astype(np.float32)
    X[:, 299] = np.arange(600) % 50 == 0
    encoder, score = Encoder.fit(as_table(form(X), "X")), Score(np.zeros(1), {Product(): np.eye(1)})
    changes = Explainer(encoder, form(X), score, lambda scores: scores).importances()
    naive = []
    for k in (297, 298, 299):
        shuffled = X.copy()
        shuffled[:, k] = np.roll(X[:, k], 1)
        naive.append(np.abs(score(shuffled) - score(X)).mean())
    assert not changes[:297].any()
    np.testing.assert_allclose(changes[297:], naive, rtol=0.3)
    assert changes[299] == pytest.approx(naive[2])


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_a_column_counts_for_what_its_groups_targets_add(seed):
    X, y = make_regions(500, seed)
    pairs = within(Comparisons.simulate(y, 3_000, random_state=0), X["region"].to_numpy())
    targets = {name: y[X["region"] == name] for name in X["region"].unique()}
    model = PairRegressor(targets, target_by="region", **QUICK).fit(X, pairs)
    by_answers = PairRegressor(y, **QUICK).fit(X, pairs)
    assert model.feature_importances_[2] > 0.25 > 0.05 > by_answers.feature_importances_[2]


def test_a_released_file_has_importances_if_it_kept_every_columns():
    folder = Path(__file__).parents[1] / "released" / "deedd93"
    model = load(folder / "regressor.model")
    strongest = model._result.diagnostics.effects[0].name
    assert model.feature_names_in_[model.feature_importances_.argmax()] == strongest
    with pytest.raises(AttributeError, match="by this release"):
        load(folder / "ra.model").feature_importances_  # noqa: B018


def test_the_terms_add_up_to_the_score_in_the_columns_own_units(people):
    X, y = people
    X = X.assign(hired=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(X)), "D"))
    model = fitted(X, y)
    slopes, filled = by_term(model), X.dropna()
    assert [*slopes][:3] == ["age", "hours", "hours[empty]"]
    assert {*slopes} - {"age", "hours", "hours[empty]", "hired"} == {
        f"city[{name}]" for name in X["city"]
    }
    days = (filled["hired"] - pd.Timestamp("1970-01-01")).dt.days
    by_hand = (
        model.intercept_
        + slopes["hired"] * days
        + filled[["age", "hours"]] @ [slopes["age"], slopes["hours"]]
    )
    by_hand += [slopes[f"city[{name}]"] for name in filled["city"]]
    np.testing.assert_allclose(by_hand, model.decision_function(filled), atol=1e-5)
    usual = X[:1].assign(hours=X["hours"].mean())
    gap = model.decision_function(usual.assign(hours=np.nan)) - model.decision_function(usual)
    assert gap == pytest.approx(slopes["hours[empty]"], abs=0.02)


def test_ra_finds_the_true_slopes_in_the_targets_units(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(4_000, 2)) * [1_000, 1]
    y = 0.01 * X[:, 0]
    model = RiskApproximationRegressor(y).fit(X, Comparisons.simulate(y, 20_000, random_state=rng))
    np.testing.assert_allclose(model.coef_["estimate"] * [100, 0.1], [1, 0], atol=0.08)
    assert model.feature_importances_[0] > 0.9


def test_classes_have_a_row_for_each_term_and_class(people):
    X, y = people[0][["age", "hours"]].fillna(38).clip(20, 55), people[1]
    model = PairClassifier(3, **QUICK).fit(
        X, Similarities.simulate(bands(y), 1_500, random_state=0)
    )
    model.name_classes(X[:60], bands(y)[:60])
    slopes = pd.DataFrame(model.coef_).pivot(index="term", columns="class", values="estimate")
    np.testing.assert_allclose(X @ slopes + model.intercept_, model.decision_function(X), atol=1e-5)
    pairs = Similarities.simulate(y > 50_000, 500, random_state=0)
    two = CIPSClassifier(penalty=0.01).fit(X, pairs)
    assert [*two.coef_] == ["term", "estimate"]
    np.testing.assert_allclose(
        X @ two.coef_["estimate"] + two.intercept_, two.decision_function(X), atol=1e-5
    )


def test_words_and_sparse_columns_are_terms():
    X, y = reviews(300, 0)
    slopes = by_term(fitted(X, y))
    assert slopes["review[superb]"] > 0 > slopes["review[boring]"]
    assert "review[style: length]" in slopes
    matrix = 30 * sparse.random_array(
        (300, 300), density=0.2, format="csr", rng=np.random.default_rng(0)
    )
    model = fitted(matrix, matrix[:, :5].sum(axis=1))
    by_hand = matrix @ model.coef_["estimate"] + model.intercept_
    np.testing.assert_allclose(by_hand, model.decision_function(matrix), atol=1e-5)


def test_a_blend_has_no_coefficients(regressor):
    assert len(regressor.feature_importances_) == 3
    with pytest.raises(AttributeError, match="model='linear'"):
        regressor.coef_  # noqa: B018
