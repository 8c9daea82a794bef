import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist
from scipy.special import ndtr

from pairlearn import InputError, Target
from pairlearn._data.targets.kde import _leave_one_out_errors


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


def test_the_criterion_is_the_leave_one_out_error_of_the_cdf():
    y = np.round(np.random.default_rng(0).standard_normal(15), 1)
    grid, bandwidths = np.linspace(-12, 12, 48_001), np.array([0.05, 0.3, 1.0])

    def naive(bandwidth):
        kernels = ndtr((grid - y[:, None]) / bandwidth)
        others = (kernels.sum(axis=0) - kernels) / 14
        return np.trapezoid(((grid >= y[:, None]) - others) ** 2, grid).mean()

    found = _leave_one_out_errors(pdist(y[:, None]), 15, bandwidths)
    np.testing.assert_allclose(np.diff(found), np.diff([*map(naive, bandwidths)]), atol=2e-4)


@pytest.mark.parametrize("n", [500, 20_000])
def test_the_bandwidth_is_near_the_best_for_a_normal_in_any_order_and_units(n):
    y = np.random.default_rng(0).standard_normal(n)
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
def test_bad_input(values, bandwidth, message):
    with pytest.raises(InputError, match=message):
        Target.from_kde(values, bandwidth)
