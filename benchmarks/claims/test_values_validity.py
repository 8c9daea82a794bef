"""How often the validity's bounds hold."""

import numpy as np
import pytest

from pairlearn._values.validity import Validity
from tests.values.test_correction import exact


@pytest.mark.parametrize("validity", [-0.6, 0.3, 0.7, 0.95])
def test_the_validity_s_bounds_hold_nine_times_in_ten(validity):
    rng, found = np.random.default_rng(0), []
    for _ in range(150):
        mean, unknown, mistake = rng.standard_normal((3, 60)) * np.sqrt([[0.7], [0.3], [1]])
        truth = validity * (mean + unknown) + np.sqrt(1 - validity**2) * mistake
        found.append(Validity.of(exact(truth), mean, np.full(60, 0.3), 1.0).measured())
    value, lower, upper = np.transpose(found)
    assert value.mean() == pytest.approx(validity, abs=0.03)
    assert 0.83 < np.mean((lower <= validity) & (validity <= upper)) < 0.98
