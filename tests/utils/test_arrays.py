import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pairlearn._utils.arrays import distinct


@given(st.sampled_from([3, 1_000, 2**62]).flatmap(lambda top: st.lists(st.integers(0, top))))
def test_distinct_is_numpys_unique(keys):
    keys = np.array(keys + keys[::2], np.intp)
    for found, expected in zip(distinct(keys), np.unique(keys, return_inverse=True), strict=True):
        assert found.tolist() == expected.tolist()
