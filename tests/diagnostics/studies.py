"""Small simulated studies, and the verdicts on them."""

import warnings

import numpy as np
import pandas as pd

from pairlearn import Comparisons, PairClassifier, PairlearnWarning, PairRegressor, Similarities
from tests.designs import DESIGNS, answer

KINDS = [Comparisons, Similarities]


def fit(X, pairs, model="linear", seed=0):
    estimator = PairClassifier if pairs._alike else PairRegressor
    with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
        return estimator(model=model, random_state=seed).fit(X, pairs)


def passes(X, pairs):
    summary = fit(X, pairs).summary_
    lead = summary["held_out_accuracy"] - summary["chance_accuracy"]
    lead = summary["held_out_balanced_accuracy"] - 0.5 if pairs._alike else lead
    assert lead > 0 or not summary["better_than_chance"]
    return summary["better_than_chance"]


def remade(pairs, said, **columns):
    return type(pairs)(pairs.first, pairs.second, said, n_items=len(pairs), **columns)


def rankings(values, rng):
    """Have 24 judges rank all the items."""
    ranks = (-values + rng.standard_normal((24, len(values)))).argsort().argsort() + 1
    return Comparisons.from_frame(pd.DataFrame(ranks, columns=list("uvwxyz")), list("uvwxyz"))


def with_features(kind, design, rng):
    """Return features that bear on the answers, some that do not, and the answers."""
    ends = DESIGNS[design](rng)
    X, unrelated = rng.standard_normal((2, ends.max() + 1, 2))
    if kind._alike:
        X[:, 0] += np.resize([2, -2], len(X))
    y = X[:, 0] if kind._alike else X.sum(axis=1) + 0.4 * rng.standard_normal(len(X))
    return X, unrelated, answer(kind, y, ends, rng)
