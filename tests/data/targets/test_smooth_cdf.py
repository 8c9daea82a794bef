"""Targets from brackets, quantiles and kernels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist
from scipy.special import ndtr

from pairlearn import InputError, Target
from pairlearn._data.targets.smooth_cdf import _leave_one_out_errors

LEVELS = np.array([0.001, 0.03, 0.4, 0.77, 0.999])


@pytest.mark.parametrize(
    ("known", "edges"),
    [
        (stats.lognorm(0.7, scale=500), [0, 300, 500, 900, np.inf]),
        (stats.norm(1, 3), [-np.inf, -2, 0, 4, np.inf]),
    ],
)
def test_a_log_normal_or_a_normal_comes_back_whole(known, edges):
    brackets = Target.from_brackets(edges, 800 * np.diff(known.cdf(edges)))
    quantiles = Target.from_quantiles([0.9, 0.1, 0.5], known.ppf([0.9, 0.1, 0.5]))
    for target in (brackets, quantiles):
        np.testing.assert_allclose(target.ppf(LEVELS), known.ppf(LEVELS), rtol=1e-4, atol=1e-4)
        assert target.mean() == pytest.approx(known.mean(), rel=1e-3)


@given(st.integers(0, 10_000), st.integers(1, 8), st.sampled_from([-50, 0, 18]), st.booleans())
def test_each_bracket_holds_its_count(seed, n, start, open_top):
    rng = np.random.default_rng(seed)
    edges = start + np.append(0, np.cumsum(rng.uniform(1, 30, n + 2 * open_top)))
    edges[-1] = np.inf if open_top else edges[-1]
    counts = rng.integers(1, 100, len(edges) - 1)
    if len(counts) > 3:
        counts[2] = 0
    target = Target.from_brackets(edges, counts)
    np.testing.assert_allclose(np.diff(target.cdf(edges)), counts / counts.sum(), atol=1e-6)
    values = target.ppf(np.linspace(0, 1, 99))
    assert (np.diff(values) >= 0).all()
    assert edges[0] <= values[0] < target.mean() < values[-1] <= edges[-1]
    assert np.isfinite(values).all()


def test_quantiles_may_repeat_a_value_and_give_the_ends():
    target = Target.from_quantiles([0, 0.1, 0.3, 0.6, 0.9, 1], [0, 0, 0, 5, 20, 100])
    np.testing.assert_allclose(target.ppf([0.05, 0.2, 0.6, 0.9]), [0, 0, 5, 20], atol=1e-9)
    assert target.cdf(0) == pytest.approx(0.3)
    assert target.ppf(1) <= 100
    assert Target.from_quantiles([0, 1], [2, 4]).mean() == 3


@pytest.mark.parametrize(
    ("build", "given", "message"),
    [
        (Target.from_brackets, ([0, 1], [1, 1]), "need 3 edges"),
        (Target.from_brackets, ([0, 2, 1], [1, 1]), r"edges\[2\] is 1"),
        (Target.from_brackets, ([0, np.inf, np.inf], [1, 1]), "above the one before"),
        (Target.from_brackets, ([0, 1, 2], [1, -1]), "0 or more"),
        (Target.from_brackets, ([0, 1, 2], [0, 0]), "count is 0"),
        (Target.from_brackets, ([0, 1, np.inf], [1, 1]), "too few points"),
        (Target.from_quantiles, ([25, 50], [1, 2]), "from 0 to 1"),
        (Target.from_quantiles, ([0.2, 0.5, 0.8], [1, 3, 2]), "rise with the levels"),
        (Target.from_quantiles, ([0.5], [1]), "at least two"),
    ],
)
def test_bad_brackets_and_quantiles_are_refused(build, given, message):
    with pytest.raises(InputError, match=message):
        build(*given)


def test_a_mass_at_zero_leaves_the_rest_log_normal_and_a_top_code_is_exact():
    rest, edges = stats.lognorm(0.8, scale=300), np.array([0, 100, 250, 500, 900])
    counts = [0.25, *(0.75 * np.diff(rest.cdf(edges))), 0.75 * rest.sf(900)]
    target = Target.from_brackets([0, *edges, 900], counts)
    levels = np.linspace(0.001, 0.999, 200)
    expected = np.minimum(rest.ppf(np.maximum(levels - 0.25, 0) / 0.75), 900)
    np.testing.assert_allclose(target.ppf(levels), expected, rtol=1e-3)
    assert target.cdf([-1, 0, 900]) == pytest.approx([0, 0.25, 1])


def test_a_quantile_that_repeats_at_an_end_is_a_floor_or_a_ceiling():
    target = Target.from_quantiles([0.1, 0.2, 0.5, 0.7, 0.9, 0.95], [0, 0, 5, 7, 9, 9])
    assert target.ppf([0, 0.15, 0.5, 0.92, 1]).tolist() == pytest.approx([0, 0, 5, 9, 9])


@given(st.integers(0, 10_000), st.sampled_from([0.001, 0.1, 5.0]), st.booleans())
def test_the_cdf_is_the_mixture_of_normals_and_ppf_inverts_it(seed, bandwidth, far):
    rng = np.random.default_rng(seed)
    y = np.append(np.round(rng.lognormal(size=40), 1), 1e7 if far else 1.0)
    target = Target.from_kde(y, bandwidth)
    at = np.append(y + bandwidth * rng.standard_normal(41), [-1e9, 5e6, 1e9])
    expected = ndtr((at[:, None] - y) / bandwidth).mean(axis=1)
    np.testing.assert_allclose(target.cdf(at), expected, atol=3e-5)
    levels = rng.random(20)
    np.testing.assert_allclose(target.cdf(target.ppf(levels)), levels, atol=1e-6)
    assert target.mean() == pytest.approx(y.mean())
    assert np.isnan(target.ppf([-0.1, 1.1, np.nan])).all()


def test_the_criterion_is_the_leave_one_out_error_of_the_cdf(seed):
    y = np.round(np.random.default_rng(seed).standard_normal(15), 1)
    grid, bandwidths = np.linspace(-12, 12, 48_001), np.array([0.05, 0.3, 1.0])

    def naive(bandwidth):
        kernels = ndtr((grid - y[:, None]) / bandwidth)
        others = (kernels.sum(axis=0) - kernels) / 14
        return np.trapezoid(((grid >= y[:, None]) - others) ** 2, grid).mean()

    found = _leave_one_out_errors(pdist(y[:, None]), 15, bandwidths)
    np.testing.assert_allclose(np.diff(found), np.diff([*map(naive, bandwidths)]), atol=2e-4)


@pytest.mark.parametrize("n", [500, 20_000])
def test_the_bandwidth_is_near_the_best_for_a_normal_in_any_order_and_units(n, seed):
    rng = np.random.default_rng(seed)
    y = stats.norm.ppf((rng.permutation(n) + rng.random(n)) / n)  # Stratified, to leave luck out
    target = Target.from_kde(y)
    assert 0.5 < target.bandwidth / np.cbrt(4 / n) < 1.5
    assert Target.from_kde(1e6 * y[::-1] + 1e9).bandwidth == pytest.approx(
        1e6 * target.bandwidth, rel=0.06
    )
    assert Target.from_kde(np.append(y, 1e6)).bandwidth < 2 * target.bandwidth
    levels = np.array([0.1, 0.5, 0.9])
    np.testing.assert_allclose(target.ppf(levels), stats.norm.ppf(levels), atol=0.15)


def test_ratings_are_not_left_as_spikes():
    assert Target.from_kde(np.repeat([1, 2, 3, 4, 5], [9, 90, 400, 300, 50])).bandwidth == 0.5
    assert Target.from_kde([1, 2]).bandwidth >= 0.5


@pytest.mark.parametrize(
    ("values", "bandwidth", "message"),
    [
        ([1, 1], "cv", "constant"),
        ([1, np.nan], "cv", "finite"),
        ([1, 2], 0, "above 0"),
        ([1, 2], "scott", 'or "cv"'),
    ],
)
def test_a_bad_sample_or_bandwidth_is_refused(values, bandwidth, message):
    with pytest.raises(InputError, match=message):
        Target.from_kde(values, bandwidth)
