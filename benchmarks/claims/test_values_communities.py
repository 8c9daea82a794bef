"""How often communities are found, and how seldom random pairs pass for some."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from tests.values.test_communities import groups_of


@pytest.mark.parametrize(
    "design", [(2, 30, 1, 10), (2, 500, 2, 5), (20, 25, 60, 10), (200, 8, 0, 6), (10, 50, 0, 3)]
)
def test_groups_are_found_with_or_without_links(design):
    assert np.mean([adjusted_rand_score(*groups_of(*design, seed)) for seed in range(5)]) > 0.85


@pytest.mark.parametrize("design", [(60, 2), (300, 1), (300, 3), (2_000, 1), (2_000, 8), (20, 6)])
def test_random_pairs_make_no_groups(design):
    found = [groups_of(1, design[0], 0, design[1], seed)[1] for seed in range(20)]
    assert np.mean([np.mean(each > 0) for each in found]) < 0.02
