from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from pairlearn import Comparisons, PairRegressor
from pairlearn._score import boosting
from pairlearn._score.comparison_task import ComparisonTask
from pairlearn._score.cross_fit import CrossFit, concentration
from tests.synthetic import make_counts


def curved(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 6))
    return X, X[:, 0] + np.abs(X[:, 1]) + X[:, 2] * (X[:, 3] > 0) + 0.7 * rng.standard_normal(n)


def change(seed):
    """Return the mean change between refits, in standard deviations of the predictions."""
    (X, y), new = curved(200, seed), curved(500, 99)[0]
    pairs, refits = Comparisons.simulate(y, 300, random_state=seed), []
    for own in range(3):
        rows = np.random.default_rng(own).permutation(len(y))
        first, second = np.argsort(rows)[[pairs.first, pairs.second]]
        moved = Comparisons(first, second, pairs.outcome, n_items=len(y))
        refits.append(PairRegressor(y, random_state=own).fit(X[rows], moved).predict(new))
    squares = [np.mean((a - b) ** 2) for a, b in combinations(refits, 2)]
    return np.mean(np.sqrt(squares)) / np.std(refits)


def test_another_seed_and_order_of_rows_change_predictions_little():
    assert np.mean([change(seed) for seed in range(4)]) < 0.16


@pytest.mark.parametrize("n_folds", [2, 5, 8])
def test_the_averaged_trees_give_the_scores_that_were_judged(n_folds, monkeypatch):
    found, search = [], boosting.search_rounds

    def noted(designs, *given):
        found.append((designs, search(designs, *given)))
        return found[-1][1]

    monkeypatch.setattr(boosting, "search_rounds", noted)
    X, y = curved(150, 0)
    pairs = Comparisons.simulate(y, 400, random_state=0)
    PairRegressor(y, model="trees", n_folds=n_folds, random_state=0).fit(X, pairs)
    designs, trees = found[0]
    np.testing.assert_allclose(trees.score(designs.features), trees.fold_scores[-1], atol=1e-4)


def test_small_fits_average_near_ties_and_large_ones_take_the_best():
    def weights(n_pairs, n_rows):
        counts = make_counts(5_000, n_pairs, seed=0)
        cross = CrossFit(ComparisonTask(), counts, np.random.default_rng(0), 5, n_rows)
        return cross.weigh([100.1, 100.0, 200.0])

    np.testing.assert_allclose(weights(500, 5_000), [0.5, 0.5, 0], atol=0.02)
    assert weights(30_000, 5_000).tolist() == weights(500, 10**6).tolist() == [0, 1, 0]


@pytest.mark.parametrize("sizes", [[0.2, 1.5, 0.0], [0.0, 0.0]])
def test_the_gradient_of_the_concentration(sizes):
    expected = approx_fprime(np.array(sizes), lambda x: concentration(x)[0], 1e-9)
    np.testing.assert_allclose(concentration(np.array(sizes))[1], expected, atol=1e-4)
