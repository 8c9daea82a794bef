"""The answers between clusters, against a count pair by pair."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import adjusted_rand_score

from pairlearn import Similarities
from pairlearn._classes.starts import Blocks, merged


@pytest.mark.parametrize("reverse", [False, True])
def test_the_gain_is_half_the_g_statistic_and_signed(reverse):
    y = np.arange(90) % 3
    counts = Similarities.simulate(y, 500, noise=0.2, random_state=0)._counts()
    counts = counts.reweighted(counts.no, counts.yes) if reverse else counts
    inside = y[counts.first] == y[counts.second]
    table = [[part[where].sum() for part in (counts.yes, counts.no)] for where in (inside, ~inside)]
    g = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert Blocks.of(counts, y).gain() == pytest.approx(-g / 2 if reverse else g / 2)


def test_noisy_answers_join_clusters_of_uneven_classes():
    cluster = np.arange(600) % 12
    y = np.array([0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 3])[cluster]
    counts = Similarities.simulate(y, 3_000, noise=0.2, random_state=0)._counts()
    assert adjusted_rand_score(y, merged(counts, cluster, 4)) == 1
