"""What labels add to very few pairs."""

import warnings

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from pairlearn import (
    Comparisons,
    PairClassifier,
    Similarities,
)
from tests.synthetic import make_linear
from tests.values.test_labels import NEW, TRUTH, X, error, first, regressor, y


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


def bands(values):
    return np.array(["low", "mid", "top"], dtype=object)[np.digitize(values, [-0.7, 0.7])]
