"""Generated features, for the tests and the claims."""

import numpy as np
import pandas as pd
from scipy import sparse

from pairlearn import Comparisons
from pairlearn._data.encoders.number import Number
from pairlearn._score.bases import Columns
from pairlearn._score.boosting import Bins, Grower
from pairlearn._score.losses import LabelLoss
from pairlearn._score.probit import ProbitLoss
from tests.media import babble


def numeric(n, d):
    features = np.random.default_rng(0).standard_normal((n, d)).astype(np.float32)
    return Columns.of([Number(str(j), 0.0, 1.0, False) for j in range(d)]), features


def words(seed):
    """Most columns are empty, and many are one row's own."""
    rng = np.random.default_rng(seed)
    places = np.arange(200).repeat(8), rng.zipf(1.3, 1_600) * 37 % 3_000
    return sparse.csr_array((rng.random(1_600, np.float32), places), (200, 3_000))


def curved(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 6))
    return X, X[:, 0] + np.abs(X[:, 1]) + X[:, 2] * (X[:, 3] > 0) + 0.7 * rng.standard_normal(n)


def texts(n, seed):
    """Three numbers, and a text that says nothing of them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((n, 3)), columns=[*"abc"])
    return X.assign(note=babble(rng.integers(5, 60, n), np.random.default_rng(0))).sample(
        frac=1, random_state=seed
    )


def with_categories(n, n_levels, rng):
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
