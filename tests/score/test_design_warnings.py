"""Pairs that were not drawn at random, and columns that should not be features."""

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, PairClassifier, PairlearnWarning, PairRegressor, Similarities
from tests.synthetic import make_linear

X, y = make_linear(1_000, seed=0)
FRAME = pd.DataFrame(X, columns=list("abcd"))
ROWS = np.arange(1_000)
DRAWN = np.random.default_rng(0).integers(900, size=(2, 2_000))


def answered(first, second):
    first, second = first[first != second], second[first != second]
    return Comparisons(first, second, y[first] > y[second], n_items=1_000)


def fit(X, pairs):
    return PairRegressor(y, model="linear", penalty=0.1, n_folds=0, random_state=0).fit(X, pairs)


@pytest.mark.filterwarnings("ignore:.*weakly linked")
@pytest.mark.parametrize("team", [ROWS // 20, (ROWS // 20 % 4).astype(str) + "x"])
def test_a_feature_that_never_varies_within_a_pair(team):
    with pytest.warns(PairlearnWarning, match="every pair have the same 'team'"):
        fit(FRAME.assign(team=team), answered(DRAWN[0], DRAWN[0] // 20 * 20 + DRAWN[1] % 20))


def test_compared_items_that_are_unlike_the_rest():
    high = np.flatnonzero(X[:, 1] > 0)
    with pytest.warns(PairlearnWarning, match="unlike the other rows in 'b',"):
        fit(FRAME, answered(*high[DRAWN % len(high)]))


@pytest.mark.parametrize("column", [{"n": ROWS + 5}, {"UserID": ROWS * 37}, {"user_id": ROWS * 37}])
def test_a_column_of_ids(column):
    with pytest.warns(PairlearnWarning, match="looks like an id"):
        fit(FRAME.assign(**column), answered(*DRAWN))


def test_whole_numbers_are_not_ids_for_being_distinct():
    assert fit(FRAME.assign(paid=ROWS * 37), answered(*DRAWN)).summary_["better_than_chance"]


def test_a_copy_of_the_answer():
    with pytest.warns(PairlearnWarning, match="'leak' alone gives nearly every answer"):
        fit(FRAME.assign(leak=-np.exp(y)), answered(*DRAWN))
    model = PairClassifier(model="linear", penalty=0.1, n_folds=0, random_state=0)
    pairs = Similarities.simulate(y > 0, 500, random_state=0)
    with pytest.warns(PairlearnWarning, match="'leak' alone gives nearly every answer"):
        model.fit(FRAME.assign(leak=np.where(y > 0, "p", "q")), pairs)
