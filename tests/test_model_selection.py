import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlearn import Comparisons, InputError
from pairlearn.model_selection import PairKFold


@given(st.integers(6, 80), st.integers(1, 100), st.integers(2, 6), st.integers(0, 1_000))
def test_folds_partition_the_items_evenly(n, n_pairs, k, seed):
    pairs = Comparisons.simulate(np.arange(n), n_pairs, random_state=seed)
    splits = list(PairKFold(k, random_state=seed).split(np.zeros((n, 1)), pairs))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(n))
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(n))
        assert 0 < len(test) <= n / k + max(n / (2 * k), 2)


def test_small_components_lose_no_pair_and_are_shared_out():
    order = np.random.default_rng(0).permutation(1_000)
    a, b, c = order[:300].reshape(3, 100)
    pairs = Comparisons([*a, *b], [*b, *c], n_items=1_000)
    for train, test in PairKFold().split(order, pairs):
        assert (pairs[train].n_pairs, pairs[test].n_pairs, len(test)) == (160, 40, 200)


def test_one_large_component_is_split_the_same_way_each_time():
    pairs = Comparisons.simulate(np.arange(100), 1_000, random_state=0)
    once, again = ([test.tolist() for _, test in PairKFold().split(None, pairs)] for _ in range(2))
    assert once == again
    assert {len(test) for test in once} == {20}


def test_it_needs_pairs_that_fit():
    pairs = Comparisons([0], [1], n_items=3)
    for X, y, message in [(np.eye(3), [1, 2, 3], "needs the pairs"), (np.eye(4), pairs, "4 rows")]:
        with pytest.raises(InputError, match=message):
            list(PairKFold(2).split(X, y))
    with pytest.raises(InputError, match="can't fill 5 folds"):
        list(PairKFold().split(np.eye(3), pairs))
