import numpy as np
import pytest
from scipy.stats import binomtest

from pairlearn import Comparisons, InputError, Similarities, metrics


def test_the_errors_by_hand():
    pairs = Similarities(
        [0, 0, 1, 2], [1, 2, 3, 3], [1, 1, 0, 0.25], n_items=4, weight=[1, 2, 1, 4]
    )
    assert metrics.pairwise_error(pairs, ["a", "a", "b", "b"]) == (2 + 3) / 8
    assert metrics.clustering_error(["x", "x", "y", "y", "y"], [1, 1, 0, 0, 1]) == pytest.approx(
        0.2
    )
    assert metrics.clustering_error([0, 1, 2, 2], [5, 3, 4, 4]) == 0
    assert metrics.to_clustering_error([0, 0.18, 0.5, 0.7]) == pytest.approx([0, 0.1, 0.5, 0.5])
    assert isinstance(metrics.to_clustering_error(0.18), float)


def test_on_separate_pairs_the_interval_is_wilsons():
    same = np.arange(200) >= 30
    pairs = Similarities(np.arange(200), np.arange(200, 400), same, n_items=400)
    wilson = binomtest(30, 200).proportion_ci(0.9, "wilson")
    estimate = metrics.estimate_clustering_error(pairs, np.zeros(400), confidence=0.9)
    assert estimate == pytest.approx(metrics.to_clustering_error([0.15, *wilson]))


def test_pairs_that_share_items_give_a_wider_interval(seed):
    def width(n_items):
        pairs = Similarities.simulate(np.arange(n_items) % 4 > 0, 3_000, random_state=seed)
        estimate = metrics.estimate_prior(pairs)
        assert estimate.value == pytest.approx(0.75, abs=0.05)
        return estimate.upper - estimate.lower

    assert width(100) > 2 * width(20_000)


def test_bad_input():
    pairs = Similarities([0, 1], [1, 2], [1, 0], n_items=3)
    for call, message in [
        (lambda: metrics.pairwise_error(pairs, [0, 1]), "one class for each row"),
        (lambda: metrics.pairwise_error(pairs[[0, 2]], [0, 1]), "no usable pair"),
        (lambda: metrics.estimate_prior(Comparisons([0], [1], n_items=2)), "Similarities"),
        (lambda: metrics.estimate_prior(pairs, confidence=95), "between 0 and 1"),
        (lambda: metrics.estimate_clustering_error(pairs, [0, 1, 2]), "holds for two"),
        (lambda: metrics.clustering_error([0, 1], [0]), "for each"),
        (lambda: metrics.clustering_error([0, np.nan], [0, 1]), "none missing"),
        (lambda: metrics.to_clustering_error(12), "from 0 to 1"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
