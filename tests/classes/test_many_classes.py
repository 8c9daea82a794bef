"""Many classes, rare ones and too few of them, with judges who err."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from pairlearn import (
    InputError,
    PairClassifier,
    PairlearnWarning,
    Similarities,
    load,
    save,
    suggest,
)
from pairlearn.metrics import clustering_error
from tests.synthetic import bands


def gaussian_classes(n_classes, n_rows, seed):
    """Return rows and classes to fit on, and as many new ones."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=2 * n_rows)
    X = rng.standard_normal((n_classes, 16))[y] + rng.standard_normal((2 * n_rows, 16))
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def scattered_classes(n_classes, n_rows, seed):
    """Each class is three clusters that lie far apart, so only answers can join them."""
    X, cluster, new, others = gaussian_classes(3 * n_classes, n_rows, seed)
    return X, cluster % n_classes, new, others % n_classes


def rare_class(share, n_rows, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) < share * n_rows
    return rng.standard_normal((n_rows, 4)) + 1.4 * y[:, None], y


def fitted(X, y, n_pairs, noise, seed, **options):
    options = {"n_classes": len(set(y)), "n_folds": 3, "random_state": seed} | options
    pairs = Similarities.simulate(y, n_pairs, noise=noise, random_state=seed)
    return PairClassifier(**options).fit(X, pairs)


def test_many_noisy_classes_are_level_with_labels_and_know_their_error():
    gaps, misses = [], []
    for seed in range(2):
        X, y, new, truth = gaussian_classes(16, 1_200, seed)
        model = fitted(X, y, 8_000, 0.15, seed)
        error = clustering_error(truth, model.predict(new))
        gaps.append(error - 1 + LinearDiscriminantAnalysis().fit(X, y).score(new, truth))
        misses.append(model.summary_["estimated_error"] - error)
        assert model.summary_["better_than_chance"]
    assert max(gaps) < 0.02
    assert abs(np.mean(misses)) < 0.03


@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_a_single_kind_of_model_starts_from_the_clusters_too(kind):
    X, y, new, truth = gaussian_classes(12, 900, 0)
    model = fitted(X, y, 5_000, 0.15, 0, model=kind)
    assert list(model.summary_["parts"]) == [kind]
    assert clustering_error(truth, model.predict(new)) < 0.12


def test_noisy_answers_join_the_clusters_of_a_class(tmp_path):
    X, y, new, truth = scattered_classes(6, 1_200, 0)
    model = fitted(X, y, 6_000, 0.2, 0)
    assert clustering_error(truth, KMeans(6, random_state=0).fit(X).predict(new)) > 0.4
    assert clustering_error(truth, model.predict(new)) < 0.12
    assert {"clusters", "diffusion"} & set(model.summary_["parts"])
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict_proba(new), model.predict_proba(new))


def test_classes_that_cut_across_the_clusters_are_still_found():
    X, _, new, _ = gaussian_classes(4, 900, 0)
    noise = np.random.default_rng(1).standard_normal((2, 900, 3))
    X, new = np.hstack([X, noise[0]]), np.hstack([new, noise[1]])
    model = fitted(X, noise[0].argmax(axis=1), 3_000, 0.05, 0)
    assert clustering_error(noise[1].argmax(axis=1), model.predict(new)) < 0.1


def test_auto_counts_more_classes_than_noisy_answers_alone_could_show():
    X, y, _, _ = gaussian_classes(14, 900, 0)
    assert len(fitted(X, y, 6_000, 0.1, 0, n_classes="auto").classes_) in (13, 14, 15)


@pytest.mark.parametrize("share", [0.02, 0.1])
def test_a_rare_class_has_its_share_and_the_judges_slips_are_not_its_error(share):
    shares, misses = [], []
    for seed in range(3):
        X, y = rare_class(share, 3_000, seed)
        model = fitted(X, y, 4_000, 0.1, seed, model="linear")
        shares.append(model.class_shares_[1])
        misses.append(model.summary_["estimated_error"] - clustering_error(y, model.predict(X)))
    assert np.mean(shares) == pytest.approx(share, rel=0.25)
    assert abs(np.mean(misses)) < 0.015


def test_suggest_finds_the_rare_class_and_pairs_that_are_alike():
    X, y = rare_class(0.03, 2_000, 0)
    asked = suggest(X, 200, model=fitted(X, y, 1_500, 0.1, 0, model="linear"), random_state=0)
    assert np.mean(y[asked.first] | y[asked.second]) > 3 * 0.06
    X, y, _, _ = gaussian_classes(20, 1_000, 0)
    asked = suggest(X, 200, model=fitted(X, y, 3_000, 0.05, 0), random_state=0)
    assert np.mean(y[asked.first] == y[asked.second]) > 6 / 20


@pytest.mark.filterwarnings("ignore:Answers .* no better than by chance")
@pytest.mark.parametrize(("n_alike", "noise"), [(500, 0.0), (300, 0.1), (40, 0.0)])
def test_answers_about_duplicates_are_sent_to_record_linkage(n_alike, noise):
    rng, thing = np.random.default_rng(0), np.arange(1_000) // 2
    X = rng.standard_normal((500, 8))[thing] + 0.1 * rng.standard_normal((1_000, 8))
    first = np.append(2 * np.arange(n_alike), rng.integers(1_000, size=700))
    second = (first + np.append(np.ones(n_alike, int), rng.integers(2, 999, size=700))) % 1_000
    same = (thing[first] == thing[second]) ^ (rng.random(len(first)) < noise)
    with pytest.warns(PairlearnWarning, match="many more than 2 classes.*record linkage"):
        model = PairClassifier(random_state=0).fit(
            X, Similarities(first, second, same, n_items=1_000)
        )
    assert model.summary_["estimated_error"] > 0.9


@pytest.mark.filterwarnings("ignore:Answers .* no better than by chance")
def test_many_small_groups_with_no_features_are_fitted_and_warned_of():
    rng = np.random.default_rng(0)
    first = np.append(2 * np.arange(200), rng.integers(3_000, size=2_800))
    second = (first + np.append(np.ones(200, int), rng.integers(2, 2_999, size=2_800))) % 3_000
    pairs = Similarities(first, second, np.arange(3_000) < 200, n_items=3_000)
    with pytest.warns(PairlearnWarning, match="many more than 2 classes"):
        PairClassifier(random_state=0).fit(None, pairs)


@pytest.mark.parametrize("seed", range(3))
def test_the_bounds_allow_for_classes_that_the_model_has_merged(seed):
    # The features show two kinds, and the judges know two classes of each.
    rng, y = np.random.default_rng(seed), np.arange(600) % 4
    X = rng.standard_normal((600, 3)) + 5 * (y // 2)[:, None]
    pairs = Similarities.simulate(y, 4_000, noise=0.1, random_state=seed)
    with pytest.warns(PairlearnWarning, match="miss a likeness, or there are more classes"):
        model = PairClassifier(2, model="linear", random_state=seed).fit(X, pairs)
    error = clustering_error(y, model.predict(X))
    assert model.summary_["estimated_error_upper"] == pytest.approx(error, abs=0.07)


def test_clusters_that_are_no_classes_do_not_hold_a_linear_model_back(people, newcomers):
    (X, y), (new, truth) = people, newcomers
    pairs = Similarities.simulate(bands(y), 2_000, random_state=0)

    def error(seed, **options):
        model = PairClassifier(3, model="linear", random_state=seed, **options).fit(X, pairs)
        return clustering_error(bands(truth), model.predict(new))

    # A given penalty never pulls towards the clusters.
    assert max(error(seed) for seed in range(4)) < error(0, penalty=0.1) + 0.025


def test_answers_that_are_all_same_are_sent_to_the_method_sd():
    pairs = Similarities(np.arange(9), np.arange(1, 10), np.ones(9), n_items=10)
    with pytest.raises(InputError, match=r"method SD \(SDClassifier, or --method sd\)"):
        PairClassifier().fit(np.eye(10), pairs)
