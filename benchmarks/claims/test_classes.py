"""Many classes, rare ones and too few of them, with judges who err."""

import warnings

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks import classification
from benchmarks import people as crowds
from pairlearn import PairClassifier, PairlearnWarning, Similarities, load, save, suggest
from pairlearn._classes.error import fit_temperature
from pairlearn.metrics import clustering_error
from tests.classes.cases import (
    duplicates,
    embedded,
    fitted,
    gaussian_classes,
    rare_class,
    scattered_classes,
    tempered_answers,
)
from tests.synthetic import bands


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


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(("width", "noise"), [(12, 0.0), (12, 0.15), (0, 0.05)])
def test_the_number_of_classes_is_chosen(n_classes, width, noise):
    X, y = embedded(150, n_classes, 2)
    pairs = Similarities.simulate(y, 2_000, noise=noise, random_state=0)
    model = PairClassifier("auto", model="linear", n_folds=2, random_state=0).fit(
        X[:, :width], pairs
    )
    assert len(model.classes_) == n_classes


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
    with pytest.warns(PairlearnWarning, match="many more than 2 classes.*record linkage"):
        model = PairClassifier(random_state=0).fit(*duplicates(500, n_alike, noise, 0))
    assert model.summary_["estimated_error"] > 0.9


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


def test_a_linear_model_stays_linear_whatever_the_judges_share():
    X, y = embedded(300, 3, 1)
    pairs = Similarities.simulate(y, 5_000, noise=0.28, random_state=0)
    model = PairClassifier(3, model="linear", n_folds=3, random_state=0).fit(X, pairs)
    assert list(model.summary_["parts"]) == ["linear"]


def test_trust_in_the_clusters_rises_gradually_with_the_judges_mistakes(seed):
    X, y = embedded(300, 3, seed)
    model, trust = PairClassifier(3, n_folds=3, random_state=seed), []
    for noise in (0.15, 0.21, 0.27):
        pairs = Similarities.simulate(y, 20_000, noise=noise, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
            trust.append(model._fit(X, pairs, None).blend.shared_mistakes)
    assert trust == pytest.approx([0, 0.5, 1], abs=0.35)
    assert trust[::2] == [0, 1]


@pytest.mark.parametrize("factor", [0.4, 2.0])
@pytest.mark.parametrize("rates", [(0, 0), (0.15, 0.15), (0.02, 0.3)])
def test_the_temperature_is_found_whatever_the_judges_mistakes(factor, rates):
    factors = []
    for seed in range(3):
        counts, log_odds = tempered_answers(rates, seed)
        factors.append(np.reciprocal(fit_temperature(counts, log_odds / factor, 0.0)))
    value, upper, lower = np.mean(factors, axis=0)
    assert value == pytest.approx(factor, rel=0.15)
    assert lower < factor < upper


def test_banana_is_learned_though_a_linear_model_is_at_chance(shared):
    errors = classification.run(shared / "data/classification/banana.csv", 2_000, 2_000, seed=0)
    assert errors["pairs"] < errors["rival"] + 0.015


@pytest.mark.filterwarnings("ignore:.*are turned round")
def test_breeds_are_learned_from_a_crowd_that_errs_a_third_of_the_time(shared):
    X, pairs, breeds = crowds.read(shared / "data/people/dogs", Similarities)
    with pytest.warns(PairlearnWarning, match="error can't be known"):
        model = PairClassifier(3, random_state=0).fit(X[:380], pairs[:380])
    error = clustering_error(breeds[380:], model.predict(X[380:]))
    assert error < 0.06
    lower, upper = (model.summary_[f"estimated_error_{end}"] for end in ("lower", "upper"))
    assert lower - 0.01 < error < upper
