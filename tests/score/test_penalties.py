"""Words, style and other columns each get the penalty that suits them."""

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities
from tests.media import babble


def table(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((n, 3)), columns=[*"abc"])
    return X.assign(note=babble(rng.integers(5, 60, n), np.random.default_rng(0))).sample(
        frac=1, random_state=seed
    )


@pytest.mark.parametrize("seed", range(2))
def test_a_useless_text_costs_the_other_columns_little(seed):
    X, errors = table(900, seed), []
    y = (X[[*"abc"]] @ [1, -1, 0.5]).to_numpy()
    noisy = y[:200] + 0.4 * np.random.default_rng(9).standard_normal(200)
    pairs = Comparisons.simulate(noisy, 800, random_state=seed)
    for each in (X, X.drop(columns="note")):
        model = PairRegressor(noisy, model="linear", random_state=0).fit(each[:200], pairs)
        errors.append(np.mean((model.predict(each[200:]) - y[200:]) ** 2) / y.var())
    assert errors[0] < errors[1] + 0.015


def test_length_is_learned_where_the_words_say_nothing():
    X = table(600, 0)
    y = np.log(X["note"].str.len().to_numpy())
    pairs = Comparisons.simulate(y[:200], 600, random_state=0)
    model = PairRegressor(y, model="linear", random_state=0).fit(X[:200], pairs)
    assert np.corrcoef(model.predict(X[200:]), y[200:])[0, 1] > 0.98


def test_classes_are_learned_beside_a_useless_text(few_rounds):
    X = table(700, 0)
    y = (X["a"] + X["b"] > 0.3).to_numpy()
    pairs = Similarities.simulate(y[:300], 900, random_state=0)
    model = PairClassifier(model="linear", random_state=0).fit(X[:300], pairs)
    assert np.mean(model.name_classes(X[:9], y[:9]).predict(X[300:]) == y[300:]) > 0.93


def test_labels_can_use_a_word_that_the_judges_overlook():
    X = table(900, 0)
    marked = np.random.default_rng(1).random(900) < 0.5
    X["note"] += np.where(marked, " urgent urgent", " normal normal")
    y = X["a"].to_numpy() + 2 * marked
    pairs = Comparisons.simulate(X["a"][:400], 1_500, noise=0.3, random_state=0)
    labels = np.where(np.arange(400) < 150, y[:400], np.nan)
    model = PairRegressor(y, model="linear", random_state=0).fit(X[:400], pairs, labels)
    assert np.mean((model.predict(X[400:]) - y[400:]) ** 2) < 0.6  # Without the word it is 1.


def test_a_control_keeps_the_judges_liking_for_length_out_of_a_texts_score():
    X, rng = table(700, 0), np.random.default_rng(0)
    y, length = X["a"].to_numpy(), np.log(X["note"].str.len().to_numpy())
    first = rng.integers(300, size=1_200)
    second = (first + rng.integers(1, 300, 1_200)) % 300
    longer = length[first] - length[second]
    won = y[first] - y[second] + 1.5 * longer + 0.5 * rng.standard_normal(1_200) > 0
    errors = []
    for covariates in (None, {"length": longer}):
        pairs = Comparisons(first, second, won, n_items=300, covariates=covariates)
        model = PairRegressor(y, model="linear", random_state=0).fit(X[:300], pairs)
        errors.append(np.mean((model.predict(X[300:]) - y[300:]) ** 2))
    assert errors[1] < errors[0] / 10
