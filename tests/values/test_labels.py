import numpy as np
import pandas as pd
import pytest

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


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")  # So few pairs are near chance.
def test_labelled_rows_need_no_pair_and_keep_their_values(seed):
    model = regressor().fit(X, Comparisons.simulate(y, 60, random_state=seed), first(200))
    assert (model.summary_["n_labels"], model.summary_["n_pairs"]) == (200, 60)
    assert error(model) < 1.15 * 0.7**2
    np.testing.assert_array_equal(model.item_estimates_["upper"][:200], y[:200])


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


@pytest.mark.parametrize("labels", [first(9, y > 0), first(9, np.where(y > 0, "b", "a"), "")])
def test_a_few_labels_of_any_type_name_the_classes(labels):
    pairs = Similarities.simulate(y > 0, 1_500, random_state=0)
    model = PairClassifier(model="linear", random_state=0).fit(X, pairs, pd.Series(labels))
    assert np.mean((model.predict(NEW) == model.classes_[1]) == (TRUTH > 0)) > 0.8


@pytest.mark.slow
def test_answers_about_likeness_that_run_backwards():
    pairs = Similarities.simulate(y > 0, 4_000, noise=1.0, random_state=0)
    with pytest.warns(PairlearnWarning) as caught:
        PairClassifier(model="linear", random_state=0).fit(X, pairs, first(80, y > 0))
    assert any("run backwards" in str(each.message) for each in caught)
