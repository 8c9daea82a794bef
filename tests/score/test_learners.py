from collections import Counter

import numpy as np
import pytest
from scipy import sparse

from pairlearn import Comparisons, PairRegressor
from pairlearn._score import boosting, designs
from pairlearn._score.bases import Columns
from pairlearn._score.design import Design
from pairlearn._score.probit import ProbitLoss
from pairlearn._score.ridge import fit_linear
from pairlearn._score.trees import Bins, Grower
from tests.synthetic import make_counts, make_linear


@pytest.mark.filterwarnings("ignore:.*are turned round")
def test_each_design_is_built_once_however_often_the_blend_is_fitted(monkeypatch):
    built = Counter()

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: built.update([name]) or original(*given))

    for each in (
        (Design, "linear"),
        (Design, "smooth"),
        (designs, "Bins"),
        (boosting, "search_rounds"),
    ):
        count(*each)
    X, y = make_linear(200, seed=0, noise=0.3)
    drawn, judge = Comparisons.simulate(y, 1_200, random_state=0), np.arange(1_200) % 3
    outcome = np.abs((judge == 2) - drawn.outcome)
    pairs = Comparisons(drawn.first, drawn.second, outcome, n_items=200, judge=judge)
    PairRegressor(y, n_folds=2, random_state=0).fit(X, pairs, dict(enumerate(y[:100])))
    assert built.pop("search_rounds") >= 3
    assert built == {"linear": 1, "smooth": 1, "Bins": 1}


def words(seed):
    """Most columns are empty, and many are one row's own."""
    rng = np.random.default_rng(seed)
    places = np.arange(200).repeat(8), rng.zipf(1.3, 1_600) * 37 % 3_000
    return sparse.csr_array((rng.random(1_600, np.float32), places), (200, 3_000))


def test_narrowing_a_sparse_design_changes_no_fit():
    features, columns = words(0), Columns(np.arange(3_000), *np.empty((3, 0), np.intp))
    loss = ProbitLoss(make_counts(200, 600, seed=0))

    def predicted(design):
        zero = np.zeros((len(design.variances) + 1, 1))
        fit = fit_linear(design, loss, 0.1, zero, tolerance=1e-5)
        return design.as_score(fit.coefficients)(sparse.vstack([features, words(1)]).tocsr())

    narrow, whole = Design.linear(columns, features, None), Design.exact(columns, features)
    assert narrow.matrix.shape[1] < len(np.unique(features.indices))
    np.testing.assert_allclose(predicted(narrow), predicted(whole), atol=2e-3)


def test_trees_on_some_columns_of_a_sparse_matrix_predict_from_all(monkeypatch):
    monkeypatch.setattr("pairlearn._score.trees._SPARSE_COLUMNS", 20)
    features = words(0)
    grower = Grower(Bins(features, [], seed=0), np.zeros((200, 1)), 600)
    grower.grow(ProbitLoss(make_counts(200, 600, seed=0)), 8)
    assert grower.scores.std() > 0.05
    np.testing.assert_allclose(grower.trees(grower.rounds)(features), grower.scores, atol=1e-9)


def test_refitting_the_linear_part_helps_the_trees_and_is_kept(monkeypatch):
    monkeypatch.setattr(boosting, "_MOST_ROUNDS", 30)

    def error(seed):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((4_000, 10))
        y = X.sum(axis=1) / 2 + 3 * (X[:, 0] > 0) * (X[:, 1] > 0) + rng.normal(0, 0.1, 4_000)
        pairs = Comparisons.simulate(y[:2_500], 12_000, random_state=seed)
        model = PairRegressor(y[:2_500], model="trees", n_folds=2, random_state=0)
        return np.mean((model.fit(X[:2_500], pairs).predict(X[2_500:]) - y[2_500:]) ** 2)

    refitted = sum(map(error, range(2)))
    monkeypatch.setattr(boosting, "_FEWEST_ANSWERS", np.inf)
    assert refitted < 0.95 * sum(map(error, range(2)))
