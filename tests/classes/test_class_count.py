"""Choosing the number of classes, and warning of far too few."""

import numpy as np
import pytest

from pairlearn import PairClassifier, PairlearnWarning, Similarities
from pairlearn._classes.class_count import CountSearch
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.same_class import chance_loss
from tests.classes.cases import duplicates, fitted


def chosen(counts, loss, **settings):
    search = CountSearch(counts, loss, 2, lambda *_: None, **settings)
    search.walk_up(2)
    return search.settle()


@pytest.mark.parametrize("share_of_same", [0.1, 0.3])
def test_the_search_goes_on_where_too_few_classes_explain_nothing(share_of_same):
    weight = np.full(300, 10.0)
    counts = PairCounts(
        np.arange(300),
        np.arange(300, 600),
        share_of_same * weight,
        (1 - share_of_same) * weight,
        600,
    )

    def loss(count):
        return chance_loss(counts) - np.interp(count, [7, 10], [0, 500])

    assert chosen(counts, loss) == 10


@pytest.mark.parametrize("n_classes", [3, 7, 19, 50, 83])
def test_the_search_finds_any_peak_in_few_steps(n_classes):
    weight, tried = np.full(500, 10.0), []
    counts = PairCounts(np.arange(500), np.arange(500, 1_000), 0.1 * weight, 0.9 * weight, 1_000)

    def loss(count):
        tried.append(count)
        return chance_loss(counts) - np.interp(count, [1, n_classes, 200], [0, 1_000, 900])

    assert chosen(counts, loss) == pytest.approx(n_classes, rel=0.04)
    assert len(tried) == len(set(tried)) < 25


def test_the_quick_search_outlasts_a_lucky_gain_among_far_too_few_classes():
    weight = np.full(500, 10.0)
    counts = PairCounts(np.arange(500), np.arange(500, 1_000), 0.1 * weight, 0.9 * weight, 1_000)

    def loss(count):
        return chance_loss(counts) - np.interp(count, [2, 3, 6, 50, 100], [0, 12, 12, 200, 170])

    assert chosen(counts, loss, bar=0.5) == pytest.approx(50, rel=0.1)


@pytest.mark.parametrize("width", [8, 0])
def test_auto_counts_the_classes(width, seed):
    y = np.arange(60) % 3
    X = 8 * np.eye(8)[y] + np.random.default_rng(seed).standard_normal((60, 8))
    model = fitted(X[:, :width], y, 900, 0, seed, n_classes="auto", model="linear", n_folds=2)
    assert len(model.classes_) == 3


@pytest.mark.filterwarnings("ignore:Answers .* by chance", "ignore:No row falls")
def test_answers_about_duplicates_are_sent_to_record_linkage(seed):
    model = PairClassifier(model="linear", n_folds=2, random_state=seed)
    with pytest.warns(PairlearnWarning, match="many more than 2 classes.*record linkage"):
        model.fit(*duplicates(300, 300, 0, seed))
    assert model.summary_["estimated_error"] > 0.9


@pytest.mark.filterwarnings("ignore:Answers .* no better than by chance")
def test_many_small_components_with_no_features_are_fitted_and_warned_of():
    rng = np.random.default_rng(0)
    first = np.append(2 * np.arange(200), rng.integers(3_000, size=2_800))
    second = (first + np.append(np.ones(200, int), rng.integers(2, 2_999, size=2_800))) % 3_000
    pairs = Similarities(first, second, np.arange(3_000) < 200, n_items=3_000)
    with pytest.warns(PairlearnWarning, match="many more than 2 classes"):
        PairClassifier(random_state=0).fit(None, pairs)
