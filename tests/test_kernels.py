"""The quick forms of things, each against a plain one."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from threadpoolctl import threadpool_info, threadpool_limits

from pairlearn import Comparisons, PairRegressor
from pairlearn._judges.answer_model import log_cdf_and_slope
from pairlearn._score.design import Moments
from pairlearn._score.probit import ProbitLoss
from pairlearn._utils import threads
from pairlearn._utils.distinct import distinct
from pairlearn._values import expectation_propagation as propagation
from pairlearn._values.link import Histogram, Link
from pairlearn._values.posterior import fit_item_variance
from tests.synthetic import make_counts, make_linear


@given(st.sampled_from([3, 1_000, 2**62]).flatmap(lambda top: st.lists(st.integers(0, top))))
def test_distinct_is_numpys_unique(keys):
    keys = np.array(keys + keys[::2], np.intp)
    for found, expected in zip(distinct(keys), np.unique(keys, return_inverse=True), strict=True):
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize(("kind", "error"), [(np.float64, 1e-7), (np.float32, 1e-5)])
def test_the_table_of_the_normal_cdf(kind, error):
    x = np.random.default_rng(0).uniform(-16, 16, 50_000).astype(kind)
    value, slope = log_cdf_and_slope(x)
    expected = norm.logcdf(x := x.astype(float))
    np.testing.assert_allclose(value, expected, rtol=error / 10, atol=error / 10)
    np.testing.assert_allclose(slope, np.exp(norm.logpdf(x) - expected), rtol=error, atol=error)


def test_the_loss_on_many_pairs():
    counts, s = make_counts(2_000, 150_000, seed=0), np.random.default_rng(0).normal(0, 2, 2_000)
    gap = (s[counts.first] - s[counts.second]) / np.sqrt(2)
    up, down = (norm.pdf(gap) / norm.cdf(sign * gap) for sign in (1, -1))
    pull = (counts.no * down - counts.yes * up) / np.sqrt(2)
    bend = (counts.yes * up * (up + gap) + counts.no * down * (down - gap)) / 2
    value, gradient = ProbitLoss(counts).value_and_gradient(s[:, None])
    assert value == pytest.approx(-counts.yes @ norm.logcdf(gap) - counts.no @ norm.logcdf(-gap))
    np.testing.assert_allclose(gradient[:, 0], counts.per_item(pull, -pull), atol=1e-3)
    curvature = ProbitLoss(counts).gradient_and_curvature(s[:, None])[1]
    np.testing.assert_allclose(curvature[:, 0], counts.per_item(bend, bend), rtol=1e-4)


def answers(n_items, n_pairs, share):
    rng = np.random.default_rng(0)
    scores = rng.standard_normal(n_items)
    values = scores + np.sqrt(share) * rng.standard_normal(n_items)
    noise = np.sqrt(2 * (1 - share)) / values.std()
    return (
        Comparisons.simulate(values, n_pairs, noise=noise, random_state=0)._counts(),
        scores,
        values,
    )


@pytest.mark.parametrize(("n_items", "share"), [(20_000, 0.9999), (2_000, 0.9999), (2_000, 0.4)])
def test_propagation_in_turns_knows_the_items_as_well(n_items, share, monkeypatch):
    counts, scores, values = answers(n_items, 60_000, share)
    mean, variance, gaps = propagation.ExpectationPropagation(counts, scores).settle(share)
    monkeypatch.setattr(propagation, "MANY_PAIRS", 10**9)
    expected = propagation.ExpectationPropagation(counts, scores).settle(share)
    assert np.std(mean - values) < 1.01 * np.std(expected[0] - values)
    assert np.std(np.log(variance / expected[1])) < 0.1
    assert np.corrcoef(gaps[0], expected[2][0])[0, 1] > 0.999


@pytest.mark.parametrize("n_items", [3_000, 150_000])
@pytest.mark.parametrize("share", [0.1, 0.6, 0.97])
def test_the_noise_is_split_from_some_of_many_pairs(n_items, share):
    error = 0.02 if n_items < 10_000 else 0.05
    assert fit_item_variance(*answers(n_items, 300_000, share)[:2]) == pytest.approx(
        share, abs=error
    )


def test_a_link_from_the_histograms_of_blocks():
    scores = np.random.default_rng(0).gamma(2, 1, 20_000)
    blocks = [Histogram.of(0.7, each) for each in np.split(scores, [0, 7_000])]
    found, expected = (Link.fit(each, 0.7, None) for each in (sum(blocks[1:], blocks[0]), scores))
    np.testing.assert_allclose(found.mean(scores), expected.mean(scores), atol=1e-4)


def test_moments_add_up_far_from_zero():
    values = np.random.default_rng(0).standard_normal((5_000, 3)) + 1e7
    first, empty, last = (Moments.of(np.array, each) for each in np.split(values, [300, 300]))
    moments = empty + first + last
    np.testing.assert_allclose(moments.means, values.mean(axis=0), rtol=1e-13)
    np.testing.assert_allclose(moments.scatter / 4_999, np.cov(values.T), atol=1e-7)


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


def test_a_large_fit_does_not_depend_on_its_threads():
    X, y = make_linear(30_000, seed=0)
    pairs = Comparisons.simulate(y, 150_000, noise=0.3, random_state=0)
    one, three = (
        PairRegressor(y, model="linear", random_state=0, n_jobs=n).fit(X, pairs) for n in (1, 3)
    )
    np.testing.assert_array_equal(one.predict(X), three.predict(X))
    new, truth = make_linear(20_000, seed=1)
    lower, upper = one.predict_interval(new).T
    assert np.mean((lower < truth) & (truth < upper)) == pytest.approx(0.9, abs=0.015)
