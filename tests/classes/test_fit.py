"""The whole fit to similarities."""

import warnings

import numpy as np
import pytest

from pairlearn import InputError, PairClassifier, PairlearnWarning, Similarities
from pairlearn.metrics import clustering_error
from tests.classes.cases import fitted, rare_class


def test_a_rare_class_has_its_share(seed):
    X, y = rare_class(0.1, 1_500, seed)
    model = fitted(X, y, 3_000, 0.05, seed, model="linear", n_folds=2)
    assert model.class_shares_[1] == pytest.approx(0.1, abs=0.03)


def test_answers_class_the_compared_items_where_the_features_say_nothing(seed):
    y = np.arange(40) % 2
    X = np.random.default_rng(seed).standard_normal((40, 2))
    with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
        model = fitted(X, y, 400, 0, seed, model="linear")
    assert clustering_error(y, model.item_estimates_["estimate"]) == 0


def test_answers_that_are_all_same_are_sent_to_the_method_sd():
    pairs = Similarities(np.arange(9), np.arange(1, 10), np.ones(9), n_items=10)
    with pytest.raises(InputError, match=r"method SD \(SDClassifier, or --method sd\)"):
        PairClassifier().fit(np.eye(10), pairs)
