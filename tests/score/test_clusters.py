"""The rows' own clusters, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

from pairlearn._score import clusters
from pairlearn._score.bases import Columns
from pairlearn._score.clusters import split_and_merge
from pairlearn._score.designs import Designs


def designs_of(features):
    none = np.empty(0, np.intp)
    columns = Columns(np.arange(features.shape[1]), none, none, none)
    return Designs(columns, features.astype(np.float32), 0)


def test_the_weights_give_gaussian_densities():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [40, 60, 100])
    points = rng.standard_normal((200, 4)) * (1 + labels[:, None]) + labels[:, None]
    weights, pooled = clusters._gaussians(terms := clusters.products(points), np.eye(3)[labels], 4)
    logs, rows = [], clusters._POOLED_ROWS * 4
    for own in (points[labels == k] for k in range(3)):
        covariance = (len(own) * np.cov(own.T, bias=True) + rows * pooled) / (len(own) + rows)
        density = multivariate_normal(own.mean(axis=0), covariance)
        logs.append(np.log(len(own)) + density.logpdf(points))
    expected = softmax(np.transpose(logs), axis=1)
    np.testing.assert_allclose(softmax(terms @ weights, axis=1), expected, atol=1e-5)


def test_a_cluster_of_under_five_rows_is_dropped():
    points = np.random.default_rng(0).standard_normal((60, 3))
    memberships = np.eye(4)[np.repeat([0, 1, 2, 3], [1, 4, 5, 50])]
    assert clusters._gaussians(clusters.products(points), memberships, 3)[0].shape[1] == 2


@pytest.mark.parametrize("n_distinct", [1, 2, 7])
def test_rows_that_take_few_values_have_sound_clusters(n_distinct):
    found = designs_of(np.eye(7)[np.arange(210) % n_distinct]).memberships
    assert (found is None) == (n_distinct == 1)
    if found:
        np.testing.assert_allclose(found.values.sum(axis=1), len(found.labels), rtol=1e-5)
        assert adjusted_rand_score(np.arange(210) % n_distinct, found.labels[0]) == 1


def test_the_diffusion_design_is_the_same_function_for_any_rows():
    rng = np.random.default_rng(0)
    designs = designs_of(rng.standard_normal((400, 3)))
    design = designs.diffusion
    coefficients = rng.standard_normal((len(design.variances) + 1, 3))
    expected = design.as_score(coefficients)(designs.features)
    np.testing.assert_allclose(design.scores(coefficients), expected, atol=1e-3)
    np.testing.assert_allclose(design.matrix.var(axis=0)[:20], design.variances[:20], rtol=1e-3)


def test_a_split_cluster_is_joined_and_a_joined_one_split():
    rng, truth = np.random.default_rng(0), np.arange(400) % 4
    points = 8 * np.eye(4)[truth] + rng.standard_normal((400, 4))
    labels = np.where(truth == 0, points[:, 1] > 0, np.maximum(truth, 2))
    for _ in range(8):
        labels = split_and_merge(points, labels, 4, rng)
    assert adjusted_rand_score(truth, labels) == 1
