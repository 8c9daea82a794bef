"""Words, style and other columns each get the penalty that suits them."""

import numpy as np
import pytest

from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities
from tests.score.cases import texts


@pytest.mark.parametrize("alike", [False, True])
def test_a_useless_text_gets_a_small_share(alike, seed):
    X = texts(150, seed)
    y = (X["a"] + X["b"]).to_numpy()
    model = PairClassifier() if alike else PairRegressor(y)
    kind, truth = (Similarities, y > 0) if alike else (Comparisons, y)
    model.set_params(model="linear", n_folds=2, random_state=seed)
    blocks = model._fit(X, kind.simulate(truth, 900, random_state=seed), None).data.blocks
    assert blocks.shares[blocks.labels[~blocks.has_own_penalty][0]] > 2 * blocks.shares.min()
    assert blocks.shares.sum() == pytest.approx(1)


def test_length_is_learned_where_the_words_say_nothing(seed):
    X = texts(400, seed)
    y = np.log(X["note"].str.len().to_numpy())
    pairs = Comparisons.simulate(y[:200], 600, random_state=seed)
    model = PairRegressor(y, model="linear", n_folds=2, random_state=seed).fit(X[:200], pairs)
    assert np.corrcoef(model.predict(X[200:]), y[200:])[0, 1] > 0.98
