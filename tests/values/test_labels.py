import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from pairlearn import (
    Comparisons,
    InputError,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
)
from tests.synthetic import make_linear

X, y = make_linear(800, seed=0)
NEW, TRUTH = make_linear(3_000, seed=1)
PAIRS = Comparisons.simulate(y, 3_000, random_state=0)


def first(n, values=y, unknown=np.nan):
    return np.where(np.arange(len(values)) < n, values, unknown)


def regressor(target=y):
    return PairRegressor(target, model="linear", random_state=0)


def error(model):
    return np.mean((model.predict(NEW) - TRUTH) ** 2)


def test_labels_and_pairs_join_in_one_fit():
    found = []
    for seed in range(8):
        X, y = make_linear(800, seed=10 + seed)
        few = Comparisons.simulate(y, 60, noise=1.0, random_state=seed)
        both = regressor(y).fit(X, few, first(200, y))
        with warnings.catch_warnings(action="ignore"):  # So few pairs are near chance.
            alone = regressor(y).fit(X, few), LinearRegression().fit(X[:200], y[:200])
        lower, upper = both.predict_interval(NEW).T
        found.append([*map(error, (both, *alone)), np.mean((lower < TRUTH) & (upper > TRUTH))])
    joined, of_pairs, of_labels, covered = np.mean(found, axis=0)
    assert joined < 0.85 * of_pairs
    assert joined < 1.04 * of_labels
    assert 0.87 < covered < 0.94
    assert (both.summary_["n_labels"], both.summary_["n_pairs"]) == (200, 60)
    assert both.summary_["n_compared"] <= 120
    np.testing.assert_array_equal(both.item_estimates_["upper"][:200], y[:200])


def test_labels_that_are_all_unknown_change_nothing():
    expected = regressor().fit(X, PAIRS).predict(NEW)
    for labels in (first(0), [None] * 800, pd.Series([pd.NA] * 800, dtype="Float64")):
        np.testing.assert_array_equal(regressor().fit(X, PAIRS, labels).predict(NEW), expected)


@pytest.mark.filterwarnings("ignore:.*no fair sample")
@pytest.mark.parametrize("chosen", [np.arange(800) < 40, (np.arange(800) < 150) & (X[:, 0] > 0.5)])
def test_with_no_target_labels_give_the_scale_even_if_they_are_no_fair_sample(chosen):
    model = regressor(None).fit(X, PAIRS, np.where(chosen, y, np.nan))
    assert error(model) < 1.2 * error(regressor().fit(X, PAIRS))
    assert abs(model.predict(NEW).mean() - TRUTH.mean()) < 0.2


def test_ratings_as_labels_keep_their_values():
    ratings = np.clip(np.round(y), -2, 2)
    model = regressor(None).fit(
        X, Comparisons.simulate(ratings, 2_000, random_state=0), first(60, ratings)
    )
    assert set(model.predict_interval(NEW).ravel()) == {-2, -1, 0, 1, 2}


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (regressor(), first(12, -y), "run backwards.*follow the answers.*--reverse"),
        (regressor(), first(40, -y), "run backwards.*follow the labels.*--reverse"),
        (
            regressor(),
            first(40, np.where(np.arange(800) == 7, 99, y)),
            "1 label lies far.*position 7",
        ),
        (regressor(None), first(4), "only 4 labels"),
    ],
)
def test_doubts_about_values(model, labels, message):
    with pytest.warns(PairlearnWarning, match=message):
        model.fit(X, PAIRS, labels)


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (regressor(), y[:5], "one for each row"),
        (regressor(), ["a"] * 800, "not a number"),
        (regressor(), first(1, np.full(800, np.inf)), "infinite"),
        (regressor(None), first(1), "two different values"),
        (PairClassifier(), np.arange(800) % 3, "name 3 classes"),
        (PairClassifier(majority=1), np.arange(800) % 2, "don't apply"),
    ],
)
def test_bad_labels(model, labels, message):
    pairs = PAIRS if isinstance(model, PairRegressor) else Similarities([0], [1], [1], n_items=800)
    with pytest.raises(InputError, match=message):
        model.fit(X, pairs, labels)


def bands(values):
    return np.array(["low", "mid", "top"], dtype=object)[np.digitize(values, [-0.7, 0.7])]


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")  # So few pairs are near chance.
def test_labels_name_the_classes_and_join_the_pairs():
    pairs = Similarities.simulate(bands(y), 40, noise=0.2, random_state=0)
    model, labels = PairClassifier(3, model="linear", random_state=0), first(200, bands(y), None)
    named = np.mean(
        model.fit(X, pairs).name_classes(X[:200], labels[:200]).predict(NEW) == bands(TRUTH)
    )
    joined = np.mean(model.fit(X, pairs, labels).predict(NEW) == bands(TRUTH))
    assert joined > max(named + 0.03, 0.68)
    np.testing.assert_array_equal(model.item_estimates_["estimate"][:200], labels[:200])


@pytest.mark.parametrize("labels", [first(9, y > 0), first(9, np.where(y > 0, "b", "a"), "")])
def test_a_few_labels_of_any_type_name_the_classes(labels):
    pairs = Similarities.simulate(y > 0, 1_500, random_state=0)
    model = PairClassifier(model="linear", random_state=0).fit(X, pairs, pd.Series(labels))
    assert np.mean((model.predict(NEW) == model.classes_[1]) == (TRUTH > 0)) > 0.8


def test_answers_about_likeness_that_run_backwards():
    pairs = Similarities.simulate(y > 0, 4_000, noise=1.0, random_state=0)
    with pytest.warns(PairlearnWarning) as caught:
        PairClassifier(model="linear", random_state=0).fit(X, pairs, first(80, y > 0))
    assert any("run backwards" in str(each.message) for each in caught)
