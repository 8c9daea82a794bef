"""The mixture for embeddings, and the choice of the number of classes."""

import warnings

import numpy as np
import pytest

from pairlearn import PairClassifier, PairlearnWarning, Similarities, load, save
from pairlearn._classes.class_count import CountSearch, choose_count
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.same_class import chance_loss
from pairlearn.metrics import clustering_error


def embedded(n, n_clusters, seed):
    """Return points in 64 dimensions, and their clusters."""
    centres = 0.9 * np.random.default_rng(0).standard_normal((n_clusters, 64))
    rng = np.random.default_rng(seed)
    cluster = rng.integers(n_clusters, size=n)
    return centres[cluster] + rng.standard_normal((n, 64)) * np.r_[2, np.ones(63)], cluster


def test_clusters_outlast_mistakes_that_the_judges_share(tmp_path):
    (new, truth), errors, alone = embedded(1_000, 3, 0), [], []
    for seed in range(1, 5):
        X, y = embedded(300, 3, seed)
        seen = np.where((y == 0) & (X[:, 0] > np.quantile(X[y == 0, 0], 0.75)), 1, y)
        model = PairClassifier(3, n_folds=3, random_state=seed)
        with pytest.warns(PairlearnWarning, match="error can't be known.*may err alike"):
            model.fit(X, Similarities.simulate(seen, 5_000, noise=0.28, random_state=seed))
        errors.append(clustering_error(truth, model.predict(new)))
        alone.append(list(model.summary_["parts"]) == ["mixture"])
    # A model that learned the shared mistake would miss a twelfth of the rows.
    assert np.mean(errors) < 0.01
    assert np.mean(alone) >= 0.75
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict_proba(new), model.predict_proba(new))


def test_clusters_give_way_to_answers_about_something_else():
    X, _ = embedded(1_200, 2, 1)
    y = X[:, 0] > np.median(X[:, 0])
    pairs = Similarities.simulate(y[:400], 4_000, noise=0.25, random_state=0)
    model = PairClassifier(random_state=0).fit(X[:400], pairs)
    assert clustering_error(y[400:], model.predict(X[400:])) < 0.1


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(("width", "noise"), [(12, 0.0), (12, 0.15), (0, 0.05)])
def test_the_number_of_classes_is_chosen(n_classes, width, noise):
    X, y = embedded(150, n_classes, 2)
    pairs = Similarities.simulate(y, 2_000, noise=noise, random_state=0)
    model = PairClassifier("auto", model="linear", n_folds=2, random_state=0).fit(
        X[:, :width], pairs
    )
    assert len(model.classes_) == n_classes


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

    assert choose_count(counts, loss, 2, lambda *_: None) == 10


@pytest.mark.parametrize("n_classes", [3, 7, 19, 50, 83])
def test_the_search_finds_any_peak_in_few_steps(n_classes):
    weight, tried = np.full(500, 10.0), []
    counts = PairCounts(np.arange(500), np.arange(500, 1_000), 0.1 * weight, 0.9 * weight, 1_000)

    def loss(count):
        tried.append(count)
        return chance_loss(counts) - np.interp(count, [1, n_classes, 200], [0, 1_000, 900])

    assert choose_count(counts, loss, 2, lambda *_: None) == pytest.approx(n_classes, rel=0.04)
    assert len(tried) == len(set(tried)) < 25


def test_a_linear_model_stays_linear_whatever_the_judges_share():
    X, y = embedded(300, 3, 1)
    pairs = Similarities.simulate(y, 5_000, noise=0.28, random_state=0)
    model = PairClassifier(3, model="linear", n_folds=3, random_state=0).fit(X, pairs)
    assert list(model.summary_["parts"]) == ["linear"]


def test_trust_in_the_clusters_rises_gradually_with_the_judges_mistakes():
    X, y = embedded(300, 3, 1)
    model, trust = PairClassifier(3, n_folds=3, random_state=0), []
    for noise in (0.15, 0.21, 0.27):
        with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
            fit = model._fit(X, Similarities.simulate(y, 20_000, noise=noise, random_state=0), None)
        trust.append(fit.blend.shared_mistakes)
    assert trust == pytest.approx([0, 0.5, 1], abs=0.35)
    assert trust[::2] == [0, 1]


def test_the_quick_search_outlasts_a_lucky_gain_among_far_too_few_classes():
    weight = np.full(500, 10.0)
    counts = PairCounts(np.arange(500), np.arange(500, 1_000), 0.1 * weight, 0.9 * weight, 1_000)

    def loss(count):
        return chance_loss(counts) - np.interp(count, [2, 3, 6, 50, 100], [0, 12, 12, 200, 170])

    search = CountSearch(counts, loss, 2, lambda *_: None, bar=0.5)
    search.walk_up(2)
    assert search.settle() == pytest.approx(50, rel=0.1)
