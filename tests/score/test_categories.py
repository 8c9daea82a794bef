import numpy as np
import pytest

from pairlearn import Comparisons
from pairlearn._score.losses import LabelLoss
from pairlearn._score.probit import ProbitLoss
from pairlearn._score.trees import Bins, Grower


def table(n, n_levels, rng):
    """A category, another of four levels, and a number."""
    columns = rng.integers(n_levels, size=n), rng.integers(4, size=n), rng.standard_normal(n)
    return np.column_stack(columns).astype(np.float32)


def grown(features, y, ordered, seed):
    if ordered:
        loss = ProbitLoss(Comparisons.simulate(y, 3 * len(y), random_state=seed)._counts())
    else:
        loss = LabelLoss(np.eye(2)[(y > 0) * 1])
    grower = Grower(Bins(features, [0, 1], seed), np.zeros((len(y), 1)), 2 * len(y))
    grower.grow(loss, 30)
    return grower.trees(grower.rounds)


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("other", [lambda X: X[:, 2], lambda X: X[:, 1] % 2 - 0.3])
def test_few_rows_split_on_a_category_that_interacts(ordered, other):
    found = []
    for seed in range(5):
        X = table(1_150, 6, np.random.default_rng(seed))
        y = (2 * (X[:, 0] % 2) - 1) * other(X)
        trees = grown(X[:150], y[:150], ordered, seed)
        found.append(np.corrcoef(trees(X[150:])[:, 0], y[150:])[0, 1])
    assert np.mean(found) > 0.5


def test_many_small_levels_do_not_win_splits_by_luck():
    gains = np.zeros(3)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = table(300, 50, rng)
        trees = grown(X, np.abs(X[:, 2]) + rng.normal(0, 0.5, 300), True, seed)
        gains += trees.booster.feature_importance("split")
    assert gains[0] < 0.3 * gains[2]
