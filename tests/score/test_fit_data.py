"""A fit holds a sample of a large table, and passes over the rest."""

import numpy as np
import pandas as pd
import pytest

from pairlearn import (
    Comparisons,
    InputError,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    RiskApproximationRegressor,
    Similarities,
    load,
    save,
)
from pairlearn._score import fit_data
from tests.synthetic import bands, make_linear, make_people

pytestmark = pytest.mark.usefixtures("small_samples")
X, Y = make_linear(6_000, seed=0)
PAIRS = Comparisons.simulate(Y, 400, random_state=0)


def unseen_row():
    kept = fit_data.Sample.of(PairRegressor._rows_for(X, PAIRS), PAIRS._mentioned()).rows
    assert len(kept) < 1_400
    return np.setdiff1d(np.arange(len(X)), kept)[-5]


def whole(monkeypatch):
    monkeypatch.setattr(fit_data, "MOST_DRAWN", 10**6)


GAPS = np.where(np.arange(6_000)[:, None] == 5_990, np.nan, X)
TABLES = {
    "array": X,
    "float32": X.astype(np.float32),
    "a timestamp": X + np.array([0, 1.7e9, 0, 0]),
    "huge and tiny": X * [1e200, 1e-200, 1, 1],
    "a copy": np.column_stack([X, X[:, 0], np.ones(6_000)]),
    "frame": pd.DataFrame(X),
    "categories and gaps": make_people(6_000, seed=0)[0].assign(x=X[:, 0]),
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("population", [None, np.arange(6_000) % 3 > 0])
def test_ra_uses_the_moments_of_every_row(name, population, monkeypatch):
    sampled = RiskApproximationRegressor(Y).fit(TABLES[name], PAIRS, population)
    whole(monkeypatch)
    expected = RiskApproximationRegressor(Y).fit(TABLES[name], PAIRS, population)
    np.testing.assert_allclose(*(m.predict(TABLES[name]) for m in (sampled, expected)), atol=1e-4)
    assert sampled.summary_ == pytest.approx(expected.summary_)


@pytest.mark.parametrize("model", [RiskApproximationRegressor(Y), PairRegressor(Y, model="linear")])
def test_a_row_outside_the_sample_is_checked_too(model):
    changed, row = X.copy(), unseen_row()
    changed[row, 2] = np.nan
    assert np.isfinite(model.fit(changed, PAIRS).predict(changed)).all()
    changed[row, 2] = np.inf
    with pytest.raises(InputError, match=f"row position {row}, column '2': the value is infinite"):
        model.fit(changed, PAIRS)


def test_a_lone_word_outside_the_sample_is_an_empty_cell():
    rooms = pd.Series(np.arange(6_000) % 5).astype(str)
    rooms[row := unseen_row()] = "unsure"
    with pytest.warns(PairlearnWarning, match=f"position {row}, column 'rooms': 'unsure'"):
        PairRegressor(Y, model="linear").fit(pd.DataFrame({"x": X[:, 0], "rooms": rooms}), PAIRS)


def test_the_link_and_the_estimates_take_in_every_row(monkeypatch):
    labels = {row: Y[row] for row in (5_999, 17, 3_000)}
    sampled = PairRegressor(Y, model="linear", penalty=0.1, random_state=0).fit(X, PAIRS, labels)
    whole(monkeypatch)
    listed = [labels.get(row) for row in range(6_000)]
    expected = PairRegressor(Y, model="linear", penalty=0.1, random_state=0).fit(X, PAIRS, listed)
    np.testing.assert_allclose(sampled.predict(X), expected.predict(X), atol=0.03)
    for name, column in expected.item_estimates_.items():
        assert np.abs(sampled.item_estimates_[name] - column).mean() < 0.01
    assert sampled.item_estimates_["estimate"][17] == Y[17]
    assert sampled.summary_["n_items"] == 6_000


def test_class_shares_count_every_row():
    people, salary = make_people(6_000, seed=0)
    pairs = Similarities.simulate(bands(salary), 600, random_state=0)
    labels = dict(enumerate(bands(salary)[:30]))
    model = PairClassifier(3, model="linear", n_folds=2, random_state=0).fit(people, pairs, labels)
    predicted, unasked = model.predict(people), model.item_estimates_["answers"] == 0
    assert model.class_shares_ == pytest.approx(model.predict_proba(people).mean(axis=0), abs=1e-6)
    assert (model.item_estimates_["estimate"] == predicted)[30:][unasked[30:]].all()


def test_a_given_penalty_with_no_folds(tmp_path):
    quick = PairRegressor(Y, model="linear", penalty=0.1, n_folds=0).fit(X, PAIRS)
    usual = PairRegressor(Y, model="linear", n_folds=3, random_state=0).fit(X, PAIRS)
    assert np.abs(quick.predict(X) - usual.predict(X)).mean() < 0.05 * Y.std()
    assert quick.summary_["held_out_accuracy"] == pytest.approx(quick.score(X, PAIRS))
    save(quick, tmp_path / "model")
    assert load(tmp_path / "model").n_folds == 0
    stiff = PairRegressor(Y, model="linear", penalty=1e6, n_folds=0).fit(X, PAIRS)
    assert not np.allclose(stiff.predict(X), quick.predict(X), atol=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_folds": 1}, "n_folds is 1"),
        ({"n_folds": 2.5}, "whole number"),
        ({"n_folds": 0, "penalty": 1}, "model='linear'"),
        ({"n_folds": 0, "model": "linear"}, "a number as the penalty"),
        ({"penalty": -1}, "0 or more"),
    ],
)
def test_impossible_folds_and_penalties(options, cause):
    with pytest.raises(InputError, match=cause):
        PairRegressor(**options).fit(X, PAIRS)
