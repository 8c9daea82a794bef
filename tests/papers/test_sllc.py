"""SLLC, against its two steps done in full."""

import numpy as np
import pytest
from scipy import optimize, stats

from pairlearn import (
    SLLCClassifier,
)
from pairlearn.metrics import clustering_error
from tests.papers.classes import (
    NEW,
    PAIRS,
    TRUTH,
    X,
    blobs,
    error,
    y,
)


def test_sllc_equals_its_two_steps_done_in_full():
    X, y = blobs(60, 0.6, 2)
    x, sign = stats.zscore(X), 2 * y - 1

    def first(v):
        A = v[:16].reshape(4, 4)
        margin = sign * ((x @ A @ x.T) @ sign / 60 + v[16])
        return np.mean(np.logaddexp(0, 500 * (1 - margin)) / 500) + 0.1 * np.sum(A * A)

    K = x @ optimize.minimize(first, np.zeros(17), tol=1e-10).x[:16].reshape(4, 4) @ x.T

    def second(v):
        """The weights are split into their positive and negative parts."""
        margin = sign * (K @ (v[:60] - v[60:120]) + v[120])
        slope = -sign / (1 + np.exp(margin)) / 60
        gradient = np.r_[K.T @ slope + 0.05, -K.T @ slope + 0.05, slope.sum()]
        return np.logaddexp(0, -margin).mean() + 0.05 * v[:120].sum(), gradient

    bounds = [(0, None)] * 120 + [(None, None)]
    v = optimize.minimize(second, np.zeros(121), jac=True, bounds=bounds, tol=1e-14).x
    model = SLLCClassifier(penalty=0.2, sparsity=0.05).fit(X, y)
    expected = K @ (v[:60] - v[60:120]) + v[120]
    np.testing.assert_allclose(model.decision_function(X), expected, atol=0.06)


def test_sllc_learns_from_labels_and_scores_on_either():
    names = np.array(["z", "a"])
    model = SLLCClassifier(n_landmarks=50, random_state=0).fit(X, names[y])
    assert model.score(NEW, names[TRUTH]) == 1 - error(model, NEW, names[TRUTH]) > 0.93
    wrong = clustering_error(y, model.predict(X))
    assert model.score(X, PAIRS) == pytest.approx(1 - 2 * wrong * (1 - wrong), abs=0.015)
