import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pairlearn import Comparisons, PairRegressor
from pairlearn._utils import threads
from tests.synthetic import make_linear


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.mark.parametrize("n_threads", [1, 3])
def test_pools_keep_to_the_budget_and_never_nest(n_threads):
    def inner(_):
        return threading.get_ident(), *blas_threads()

    with threadpool_limits(2):
        before = blas_threads()
        with threads.using(n_threads):
            seen = threads.map_in_threads(
                lambda _: threads.map_in_threads(inner, range(3)), range(6)
            )
        assert blas_threads() == before
    idents, blas = zip(*(each for part in seen for each in part), strict=True)
    assert len(set(idents)) <= n_threads
    assert (threading.get_ident() in idents) == (n_threads == 1)
    assert set(blas) == {1}


def test_threads_wait_for_a_slow_reader():
    started = []
    with threads.using(2):
        results = threads.side_by_side(lambda k: started.append(k) or k, range(100))
        assert next(results) == 0
        time.sleep(0.05)
        assert len(started) <= 3
        assert list(results) == list(range(1, 100))


def test_a_large_fit_does_not_depend_on_its_threads(seed):
    X, y = make_linear(30_000, seed=seed)
    pairs = Comparisons.simulate(y, 150_000, noise=0.3, random_state=seed)
    one, three = (
        PairRegressor(y, model="linear", random_state=seed, n_jobs=n).fit(X, pairs) for n in (1, 3)
    )
    np.testing.assert_array_equal(one.predict(X), three.predict(X))
