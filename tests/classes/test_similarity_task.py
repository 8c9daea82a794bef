"""What the class task learns of the judges, and which learners it supplies."""

import numpy as np
import pytest

from pairlearn import PairlearnWarning, Similarities, load, save
from pairlearn._classes.similarity_task import SimilarityTask, reordering
from pairlearn._score.losses import probabilities
from pairlearn.metrics import clustering_error
from tests.classes.cases import embedded, fitted


@pytest.mark.parametrize("noise", [0, 0.15])
def test_the_judges_rates_are_learned(noise, seed):
    y = np.arange(600) % 3
    counts = Similarities.simulate(y, 30_000, noise=noise, random_state=seed)._counts()
    rates = SimilarityTask(3).calibrate(counts, [8 * np.eye(3)[y]]).rates
    np.testing.assert_allclose(rates, [noise, 1 - noise], atol=0.02)


@pytest.mark.parametrize("order", [[0, 1], [1, 0], [2, 0, 1], [1, 3, 2, 0]])
def test_classes_are_reordered_and_aligned_back(order, seed):
    order = np.array(order)
    scores = np.random.default_rng(seed).normal(1, 3, (200, 1 if len(order) == 2 else len(order)))
    moved = scores @ reordering(order)
    np.testing.assert_allclose(probabilities(moved), probabilities(scores)[:, order])
    np.testing.assert_allclose(moved @ SimilarityTask(len(order)).alignment(moved, scores), scores)


@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_one_kind_of_model_stays_that_kind_whatever_the_judges_share(kind, seed, few_rounds):
    X, y = embedded(120, 3, seed)
    model = fitted(X, y, 2_500, 0.28, seed, model=kind, n_folds=2)
    assert list(model.summary_["parts"]) == [kind]


def test_an_embeddings_clusters_outweigh_judges_who_err_often(seed, tmp_path, few_rounds):
    X, y = embedded(150, 3, seed)
    with pytest.warns(PairlearnWarning, match="error can't be known.*may err alike"):
        model = fitted(X, y, 3_000, 0.28, seed, n_folds=2)
    assert list(model.summary_["parts"]) == ["mixture"]
    assert clustering_error(y, model.predict(X)) < 0.01
    assert model.summary_["estimated_error_lower"] < 0.01
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict_proba(X), model.predict_proba(X))
