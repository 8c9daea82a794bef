"""The rows' own clusters, and the learners that use them."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from pairlearn import load, save
from pairlearn._classes.clusters import Memberships, diffusion_design
from pairlearn._score.bases import Columns
from pairlearn._score.design import Designs
from pairlearn.metrics import clustering_error
from tests.classes.cases import fitted


def designs_of(features):
    none = np.empty(0, np.intp)
    columns = Columns(np.arange(features.shape[1]), none, none, none)
    return Designs(columns, features.astype(np.float32), 0)


@pytest.mark.parametrize("n_distinct", [1, 2, 7])
def test_rows_that_take_few_values_have_sound_clusters(n_distinct):
    memberships = designs_of(np.eye(7)[np.arange(210) % n_distinct]).shared(Memberships.of)
    assert (memberships is None) == (n_distinct == 1)
    if memberships:
        np.testing.assert_allclose(
            memberships.values.sum(axis=1), len(memberships.labels), rtol=1e-5
        )
        assert adjusted_rand_score(np.arange(210) % n_distinct, memberships.labels[0]) == 1


def test_the_diffusion_design_is_the_same_function_for_any_rows(seed):
    rng = np.random.default_rng(seed)
    designs = designs_of(rng.standard_normal((400, 3)))
    design = diffusion_design(designs)
    coefficients = rng.standard_normal((len(design.variances) + 1, 3))
    expected = design.as_score(coefficients)(designs.features)
    np.testing.assert_allclose(design.scores(coefficients), expected, atol=1e-3)
    np.testing.assert_allclose(design.matrix.var(axis=0)[:20], design.variances[:20], rtol=1e-3)


def test_answers_join_the_clusters_of_a_class_and_the_model_is_saved(seed, tmp_path, few_rounds):
    rng, cluster = np.random.default_rng(seed), np.arange(480) % 6
    angles = cluster * np.pi / 3  # Opposite clusters are one class, so no line parts the classes.
    X = 8 * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.standard_normal((480, 2))
    model = fitted(X[:240], cluster[:240] % 3, 1_500, 0.1, seed, n_folds=2)
    assert clustering_error(cluster[240:] % 3, model.predict(X[240:])) < 0.03
    assert {"clusters", "diffusion"} & set(model.summary_["parts"])
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict_proba(X), model.predict_proba(X))
