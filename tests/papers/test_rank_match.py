"""The ranking baseline of Xu et al. (2019)."""

import numpy as np
from sklearn.svm import LinearSVC

from pairlearn import (
    Comparisons,
)
from tests.papers.values import (
    NEW,
    PAIRS,
    Rank,
    X,
    Z,
    y,
)


def test_the_ranker_is_an_svm_on_differences_and_predicts_by_eq_4():
    model = Rank(y, penalty=0.01).fit(X, PAIRS)
    differences = (Z[PAIRS.first] - Z[PAIRS.second])[:, :-1]
    svm = LinearSVC(loss="hinge", C=1 / (0.01 * 3_000), fit_intercept=False, tol=1e-6)
    svm.set_params(max_iter=100_000, random_state=0).fit(differences, PAIRS.outcome)
    scores = model.decision_function(X)
    np.testing.assert_allclose(scores, Z[:, :-1] @ svm.coef_[0], atol=0.01)
    below = np.mean(scores < model.decision_function(NEW)[:, None], axis=1)
    places = np.searchsorted(np.sort(y), model.predict(NEW))
    assert np.isin(model.predict(NEW), y).all()
    assert np.abs(places - 600 * below).max() <= 2


def test_rows_with_one_score_get_their_middle_rank(seed):
    groups = np.repeat([0, 1, 2], [100, 300, 100])
    values = np.arange(500.0)
    pairs = Comparisons.simulate(values, 500, random_state=seed)
    model = Rank(values, random_state=seed).fit(groups[:, None], pairs)
    np.testing.assert_allclose(model.predict([[0], [1], [2]]), [50, 250, 450], atol=1.5)
