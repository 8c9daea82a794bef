"""TT, against the formula of Xu et al. (2019)."""

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit

from pairlearn import (
    Comparisons,
)
from tests.papers.values import (
    LOSERS,
    NEW,
    NORMAL,
    PAIRS,
    TT,
    WINNERS,
    X,
    Z,
    y,
)


@pytest.mark.parametrize(
    ("form", "balance"), [("logistic", 0.5), ("logistic", 0.1), ("exact", 0.5)]
)
def test_tt_minimises_the_papers_formula(form, balance):
    level = expit if form == "logistic" else NORMAL.cdf

    def formula(theta):
        q = level(Z @ theta)
        on_pairs = (1 - balance) * q[WINNERS].mean() - balance * q[LOSERS].mean()
        return -np.mean((balance - q) * 2 * q + q**2) - on_pairs

    h = Z @ optimize.minimize(formula, np.zeros(5), tol=1e-9).x
    model = TT(NORMAL, form=form, balance=balance, penalty=0).fit(X, PAIRS)
    np.testing.assert_allclose(model.decision_function(X), h, atol=3e-3)
    np.testing.assert_allclose(model.predict(X), NORMAL.ppf(level(h)), atol=3e-3)


@pytest.mark.parametrize("form", ["logistic", "exact"])
def test_on_few_pairs_the_penalty_keeps_the_scores_small(form, seed):
    pairs = Comparisons.simulate(y, 5, random_state=seed)
    model = TT(NORMAL, form=form).fit(X, pairs)
    assert model.summary_["penalty"] == pytest.approx(4 / (16 * 5), rel=0.3)
    assert model.decision_function(X).std() < 3


def test_predictions_fall_between_ratings(seed):
    ratings = np.round(y / 1.5)
    model = TT(ratings).fit(X, Comparisons.simulate(ratings, 1_000, random_state=seed))
    assert np.mean(model.predict(NEW) % 1 != 0) > 0.9
