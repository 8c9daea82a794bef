import numpy as np
import pytest
from scipy import stats

from pairlearn import Comparisons
from pairlearn._inference.noise import Propagation, item_share


def answers(share, first, second, n, seed):
    """Draw from the model itself."""
    rng = np.random.default_rng(seed)
    scores = rng.standard_normal(n)
    latent = scores + np.sqrt(share) * rng.standard_normal(n)
    seen = latent[first] - latent[second] + np.sqrt(2 - 2 * share) * rng.standard_normal(len(first))
    return Comparisons(first, second, seen > 0, n_items=n)._tally(), scores


@pytest.mark.parametrize("share", [0.1, 0.4, 0.8, 1.0])
def test_the_items_share_is_recovered(share):
    pairs = Comparisons.simulate(np.arange(1_000), 10_000, random_state=0)
    found = item_share(*answers(share, pairs.first, pairs.second, 1_000, seed=1))
    assert found == pytest.approx(share, abs=0.05)


def test_items_seen_once_leave_all_the_noise_with_the_items():
    first = np.arange(0, 2_000, 2)
    assert item_share(*answers(0.3, first, first + 1, 2_000, seed=0)) == 1


def test_a_few_recurring_items_do_not_collapse_the_intervals():
    shares = []
    for seed in range(60):
        pairs = Comparisons.simulate(np.arange(2_000), 200, random_state=seed)
        shares.append(item_share(*answers(1.0, pairs.first, pairs.second, 2_000, seed)))
    assert np.mean(shares) > 0.97
    assert min(shares) > 0.15


def test_cavities_agree_with_exact_conditionals():
    scores, share = np.array([0.3, -0.2, 0.5]), 0.6
    tally = Comparisons([0, 1], [1, 2], n_items=3)._tally()
    # The two judged differences are jointly normal, and share the middle item's ε.
    means = -np.diff(scores)
    both = stats.multivariate_normal(-means, [[2, -share], [-share, 2]]).cdf([0, 0])
    exact = -np.log(both / stats.norm.cdf(means / np.sqrt(2))).sum()
    assert Propagation(tally, scores).predictive_loss(share) == pytest.approx(exact, abs=0.01)


def test_one_half_of_a_tie_does_not_predict_the_other():
    tally = Comparisons([0], [1], [0.5], n_items=2)._tally()
    assert Propagation(tally, np.zeros(2)).predictive_loss(0.9) == pytest.approx(np.log(2))
