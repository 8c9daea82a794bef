import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from pairlearn import InputError, Target
from pairlearn._data.targets.target import as_target


@pytest.mark.filterwarnings("ignore:.*far from all the rest")  # A lone -1 looks like a code.
@example({10: 1, 11: 1, 12: 1, 13: 1, 14: 1, -1: 1})
@given(st.dictionaries(st.integers(-50, 50), st.integers(1, 5), min_size=2))
def test_a_weighted_sample_agrees_with_numpy_and_scipy_on_its_copies(weights):
    copies = np.repeat(list(weights), list(weights.values()))
    target = Target.from_sample([*weights, 99], [*weights.values(), 0])
    levels, points = [0, 0.0137, 0.2713, 0.5, 0.9311, 1], np.arange(-51, 52, 0.5)
    expected = np.quantile(copies, levels, method="inverted_cdf")
    np.testing.assert_array_equal(target.ppf(levels), expected)
    np.testing.assert_allclose(target.cdf(points), stats.ecdf(copies).cdf.evaluate(points))
    assert target.mean() == pytest.approx(copies.mean())


def test_scalars_give_scalars_and_impossible_levels_give_nan():
    target = Target.from_sample([1, 2, 4])
    assert np.isscalar(target.ppf(0.5))
    assert np.isnan([*target.ppf([-0.1, 1.1, np.nan]), target.cdf(np.nan)]).all()


def test_arrays_columns_and_distributions_are_targets():
    assert as_target(pd.DataFrame({"pay": [1, 3]})).mean() == 2
    normal = as_target(stats.norm(50, 10))
    assert (normal.mean(), normal.cdf(50), normal.ppf(0.5)) == (50, 0.5, 50)
    assert as_target(stats.poisson(3)).ppf(0.5) == 3
    assert as_target(stats.rv_discrete(values=([1, 5], [0.5, 0.5]))).mean() == 3


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ([5, 5, 5], "constant: every value is 5"),
        ([], "no value"),
        ([1, np.nan], r"target\[1\] is nan"),
        ([1, np.inf], r"target\[1\] is inf"),
        (["low", "high"], "numbers only"),
        (np.ones((3, 2)), "one list"),
        (stats.norm, "frozen"),
        (stats.norm(0, -1), "invalid"),
        (stats.bernoulli(1), "constant"),
    ],
)
def test_bad_targets_are_refused(target, message):
    with pytest.raises(InputError, match=message):
        as_target(target)
