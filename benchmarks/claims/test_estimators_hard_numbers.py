"""Tables and answers that break solvers, tried on every estimator that learns from pairs."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import pairlearn
from pairlearn import Comparisons, PairlearnWarning, Similarities
from pairlearn._score import boosting

RNG = np.random.default_rng(0)
N = 150
X, NEW = (RNG.integers(0, 120, (n, 3)).astype(float) for n in (N, 400))
SLOPES = np.array([1.0, -0.6, 0.3])
Y = X @ SLOPES + 8 * RNG.standard_normal(N)
CUT = np.quantile(Y, 0.3)
PRIOR = 0.7

VALUES = {
    "regressor": lambda: pairlearn.PairRegressor(Y, n_folds=3, random_state=0),
    "ra": lambda: pairlearn.RiskApproximationRegressor(Y, random_state=0),
    "tt": lambda: pairlearn.TargetTransformRegressor(Y, random_state=0),
    "rank": lambda: pairlearn.RankMatchRegressor(Y, random_state=0),
}
CLASSES = {
    "classifier": lambda: pairlearn.PairClassifier(n_folds=3, random_state=0),
    "cips": lambda: pairlearn.CIPSClassifier(random_state=0),
    "sd": lambda: pairlearn.SDClassifier(prior=PRIOR, random_state=0),
}
every_estimator = pytest.mark.parametrize("name", VALUES | CLASSES)


def answers(name, y=Y, n_pairs=1_200):
    if name in VALUES:
        return Comparisons.simulate(y, n_pairs, random_state=0)
    return Similarities.simulate(y > CUT, n_pairs, random_state=0)


def scores(name, X, pairs, new):
    model = (VALUES | CLASSES)[name]().fit(X, pairs)
    found = model.predict(new) if name in VALUES else model.predict_proba(new)[:, 1]
    assert np.isfinite(found).all()
    return found


def plain(name):
    return _plain(name, boosting._MOST_ROUNDS)


@cache
def _plain(name, most_rounds):
    """Tests with few rounds and with all of them must not share a result."""
    return scores(name, X, answers(name), NEW)


def assert_as_plain(name, found):
    """Matching ranks to quantiles moves in steps, so a few rows may differ by more."""
    assert np.abs(found - plain(name)).mean() < 0.005 * plain(name).std()


def assert_learnt(name, found, least=0.93):
    truth = NEW @ SLOPES
    if name in VALUES:
        assert stats.spearmanr(found, truth).statistic > least
        assert np.abs(found).max() < 3 * np.abs(Y).max()
    else:
        assert abs(2 * roc_auc_score(truth > CUT, found) - 1) > least


def read_only(array):
    array = np.array(array)
    array.flags.writeable = False
    return array


def shuffled_index(X):
    return pd.DataFrame(X, np.random.default_rng(1).permutation(len(X)))


SAME_TABLE = {
    "times 1e9": lambda X: X * [1e9, 1, 1],
    "times 1e-9": lambda X: X * [1e-9, 1, 1],
    "offset by a timestamp": lambda X: X + np.array([1.7e12, 0, 0]),
    "a constant column": lambda X: np.column_stack([X, np.full(len(X), 7.0)]),
    "float32": lambda X: X.astype(np.float32),
    "int8": lambda X: X.astype(np.int8),
    "uint8": lambda X: X.astype(np.uint8),
    "read-only": read_only,
    "a shuffled index": shuffled_index,
}


@every_estimator
@pytest.mark.parametrize("change", SAME_TABLE)
@pytest.mark.usefixtures("few_rounds")
def test_the_same_table_in_another_guise_gives_the_same_model(name, change):
    found = scores(name, SAME_TABLE[change](X), answers(name), SAME_TABLE[change](NEW))
    assert_as_plain(name, found)
    assert_learnt(name, found)


@every_estimator
def test_a_category_with_a_level_for_each_row_is_left_out(name):
    def named(X):
        return pd.DataFrame(X, columns=list("abc")).assign(
            who=pd.Categorical([f"p{k}" for k in range(len(X))])
        )

    with pytest.warns(PairlearnWarning, match="'who': no value occurs twice"):
        found = scores(name, named(X), answers(name), named(NEW))
    assert_as_plain(name, found)


@every_estimator
def test_duplicate_columns(name):
    assert_learnt(name, scores(name, X[:, [0, 1, 2, 0, 0]], answers(name), NEW[:, [0, 1, 2, 0, 0]]))


@every_estimator
def test_more_columns_than_rows(name):
    rng = np.random.default_rng(0)
    mixing = rng.standard_normal((3, 2 * N))
    wide, new = (each @ mixing + 20 * rng.standard_normal((len(each), 2 * N)) for each in (X, NEW))
    assert_learnt(name, scores(name, wide, answers(name), new), 0.8)


@every_estimator
def test_perfectly_separable_answers(name):
    assert_learnt(name, scores(name, X, answers(name, X @ SLOPES), NEW))


@pytest.mark.parametrize("name", VALUES)
def test_an_item_that_never_loses(name):
    y = np.where(np.arange(N) == np.argsort(Y)[N // 2], 1e6, Y)
    assert_learnt(name, scores(name, X, answers(name, y), NEW))


@every_estimator
def test_a_pair_answered_both_ways_is_a_split_vote(name):
    pairs = answers(name)
    kind, answer = type(pairs), pairs.outcome if name in VALUES else pairs.same
    twice = np.r_[np.arange(len(answer)), np.arange(100)]
    both = kind(pairs.first[twice], pairs.second[twice], np.r_[answer, 1 - answer[:100]], n_items=N)
    split = np.arange(len(answer)) < 100
    halves = kind(
        pairs.first, pairs.second, np.where(split, 0.5, answer), n_items=N, weight=1 + split
    )
    with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
        found, expected = (scores(name, X, each, NEW) for each in (both, halves))
    np.testing.assert_allclose(found, expected, atol=0.1 * expected.std())
    assert_learnt(name, found)


@every_estimator
def test_answers_in_small_read_only_arrays(name):
    pairs = answers(name)
    answer = pairs.outcome if name in VALUES else pairs.same
    arrays = (read_only(each.astype(np.uint8)) for each in (pairs.first, pairs.second, answer))
    weight = read_only(np.ones(len(answer), np.float16))
    small = type(pairs)(*arrays, n_items=np.uint8(N), weight=weight)
    np.testing.assert_array_equal(scores(name, X, small, NEW), plain(name))


@pytest.mark.parametrize(("scale", "offset"), [(1e9, 0), (1e-9, 0), (1, 1.7e9)])
@pytest.mark.parametrize("name", VALUES)
def test_the_unit_of_the_target(name, scale, offset):
    model = VALUES[name]().set_params(target=Y * scale + offset).fit(X, answers(name))
    found = (model.predict(NEW) - offset) / scale
    assert_as_plain(name, found)


@every_estimator
def test_a_lone_word_among_few_numbers_is_an_empty_cell(name):
    rooms = pd.Series(np.arange(N) % 5, dtype=float)
    empty = pd.DataFrame(X, columns=list("abc")).assign(rooms=rooms.mask(rooms.index == 3))
    worded = empty.assign(rooms=rooms.astype(str).mask(rooms.index == 3, "unsure"))
    with pytest.warns(PairlearnWarning, match="position 3, column 'rooms': 'unsure'"):
        found = scores(name, worded, answers(name), worded)
    np.testing.assert_allclose(found, scores(name, empty, answers(name), empty))
