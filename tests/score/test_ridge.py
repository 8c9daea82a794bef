"""The solver for linear scores."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from pairlearn._score.design import Design
from pairlearn._score.losses import LabelLoss
from pairlearn._score.ridge import fit_linear
from tests.score.cases import numeric


def test_the_solver_agrees_with_scikit_learn():
    columns, features = numeric(2_000, 5)
    features[:, 1] += 2 * features[:, 0]
    y = features[:, 1] - features[:, 2] > np.random.default_rng(1).logistic(1, size=2_000)
    design = Design.linear(columns, features, np.random.default_rng(0))
    fit = fit_linear(design, LabelLoss(np.eye(2)[y * 1]), 1.0, np.zeros((6, 1)))
    scaled = features / np.sqrt(features.var(axis=0).sum())
    expected = LogisticRegression(tol=1e-8).fit(scaled, y).decision_function(scaled)
    assert fit.converged
    np.testing.assert_allclose(design.scores(fit.coefficients)[:, 0], expected, atol=0.03)
