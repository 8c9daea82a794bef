"""How well the judges' noise is found in sparse designs."""

import numpy as np

from pairlearn import Comparisons
from tests.values.test_posterior import answers, fit_item_variance


def test_a_few_recurring_items_do_not_collapse_the_intervals():
    shares = []
    for seed in range(60):
        pairs = Comparisons.simulate(np.arange(2_000), 200, random_state=seed)
        shares.append(fit_item_variance(*answers(1.0, pairs.first, pairs.second, 2_000, seed)))
    assert np.mean(shares) > 0.97
    assert min(shares) > 0.15
