"""EM for Gaussian mixtures, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from pairlearn._classes.mixture import GaussianEM
from tests.classes.cases import gaussian_classes


@pytest.mark.parametrize("tied", [False, True])
def test_the_weights_give_gaussian_densities(tied, seed):
    labels = np.repeat([0, 1, 2], [40, 60, 100])
    noise = np.random.default_rng(seed).standard_normal((200, 4))
    points = noise * (1 + labels[:, None]) + labels[:, None]
    em = GaussianEM(points, 0.25, tied)
    gaussians = em.maximise(np.eye(3)[labels])
    logs, prior_rows, pooled = [], em.pooled_rows * 4, gaussians.covariance
    for rows in (points[labels == k] for k in range(3)):
        scatter = len(rows) * np.cov(rows.T, bias=True)
        covariance = pooled if tied else (scatter + prior_rows * pooled) / (len(rows) + prior_rows)
        density = multivariate_normal(rows.mean(axis=0), covariance)
        logs.append(np.log(len(rows) + 1) + density.logpdf(points))
    np.testing.assert_allclose(em.expect(gaussians), softmax(np.transpose(logs), 1), atol=1e-5)


def test_em_ends_where_scikit_learns_does(seed):
    X, y, _, _ = gaussian_classes(3, 900, seed)
    em = GaussianEM(X, sphere=0)
    gaussians = em.run(em.maximise(np.eye(3)[y]), 30)
    means = [X[y == k].mean(axis=0) for k in range(3)]
    peer = GaussianMixture(3, covariance_type="tied", means_init=means, tol=1e-8, random_state=0)
    np.testing.assert_allclose(em.expect(gaussians), peer.fit(X).predict_proba(X), atol=0.01)
    constant = X.size * np.log(2 * np.pi) / 2
    assert em.log_likelihood(gaussians) - constant == pytest.approx(900 * peer.score(X), abs=0.1)


def test_a_cluster_of_under_five_rows_is_dropped():
    points = np.random.default_rng(0).standard_normal((60, 3))
    memberships = np.eye(4)[np.repeat([0, 1, 2, 3], [1, 4, 5, 50])]
    assert GaussianEM(points, 0.25, tied=False).maximise(memberships).weights.shape[1] == 2
