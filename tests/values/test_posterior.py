from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from pairlearn import Comparisons, PairRegressor
from pairlearn._values.expectation_propagation import ExpectationPropagation
from pairlearn._values.posterior import JudgeNoise
from tests.synthetic import covered, make_linear


def fit_item_variance(counts, scores):
    return JudgeNoise.fit(counts, scores).item_variance


def answers(share, first, second, n, seed):
    """Draw from the model itself."""
    rng = np.random.default_rng(seed)
    scores = rng.standard_normal(n)
    latent = scores + np.sqrt(share) * rng.standard_normal(n)
    seen = latent[first] - latent[second] + np.sqrt(2 - 2 * share) * rng.standard_normal(len(first))
    return Comparisons(first, second, seen > 0, n_items=n)._counts(), scores


@pytest.mark.parametrize("share", [0.1, 0.4, 0.8, 1.0])
def test_the_items_share_is_recovered(share):
    pairs = Comparisons.simulate(np.arange(1_000), 10_000, random_state=0)
    found = fit_item_variance(*answers(share, pairs.first, pairs.second, 1_000, seed=1))
    assert found == pytest.approx(share, abs=0.05)


def test_it_is_recovered_where_nearly_every_pair_was_asked():
    first, second = np.triu_indices(200, 1)
    assert fit_item_variance(*answers(0.4, first, second, 200, seed=1)) == pytest.approx(
        0.4, abs=0.07
    )


def test_items_seen_once_leave_all_the_noise_with_the_items():
    first = np.arange(0, 2_000, 2)
    assert fit_item_variance(*answers(0.3, first, first + 1, 2_000, seed=0)) == 1


@pytest.mark.parametrize("votes", [2, 5, 50])
@pytest.mark.parametrize("n_items", [400, 20_000])
def test_pairs_that_several_judges_answered_give_the_share(votes, n_items):
    pairs = Comparisons.simulate(np.arange(n_items), 2_000, random_state=0)
    first, second = np.tile(pairs.first, votes), np.tile(pairs.second, votes)
    assert fit_item_variance(*answers(0.4, first, second, n_items, seed=1)) == pytest.approx(
        0.4, abs=0.07
    )


@pytest.mark.parametrize("weight", [0.1, 3, 1_000])
def test_survey_weights_on_single_answers_never_narrow_the_intervals(weight):
    pairs = Comparisons.simulate(np.arange(500), 4_000, random_state=0)
    counts, scores = answers(0.4, pairs.first, pairs.second, 500, seed=1)
    assert (
        fit_item_variance(replace(counts, yes=weight * counts.yes, no=weight * counts.no), scores)
        > 0.35
    )


@pytest.mark.parametrize(("yes", "no"), [(1, 1), (7, 3), (5, 0), (0, 20)])
def test_one_pair_with_many_answers_agrees_with_integration(yes, no):
    def exact(share):
        u = stats.norm(0.7 / np.sqrt(2 - 2 * share), np.sqrt(share / (1 - share)))
        return -np.log(u.expect(lambda u: stats.norm.cdf(u) ** yes * stats.norm.cdf(-u) ** no))

    counts = Comparisons([0, 0], [1, 1], [1, 0], n_items=2, weight=[yes, no])._counts()
    loss = ExpectationPropagation(counts, np.array([0.7, 0.0])).loss
    assert loss(0.3) - loss(0.8) == pytest.approx(exact(0.3) - exact(0.8), abs=0.04, rel=0.15)


def test_a_chain_agrees_with_its_exact_likelihood():
    scores, share = np.array([0.3, -0.2, 0.5]), 0.6
    counts = Comparisons([0, 1], [1, 2], n_items=3)._counts()
    # The two judged differences are jointly normal, and share the middle item's ε.
    means = -np.diff(scores)
    both = stats.multivariate_normal(-means, [[2, -share], [-share, 2]]).cdf([0, 0])
    exact = -np.log(both)
    assert ExpectationPropagation(counts, scores).loss(share) == pytest.approx(exact, abs=0.01)


def test_one_half_of_a_tie_does_not_predict_the_other():
    counts = Comparisons([0], [1], [0.5], n_items=2)._counts()
    assert ExpectationPropagation(counts, np.zeros(2)).loss(0.9) == pytest.approx(np.log(2))


def test_it_is_recovered_against_a_few_anchors():
    first, second = np.repeat(np.arange(5), 500), np.tile(np.arange(5, 505), 5)
    shares = [fit_item_variance(*answers(0.4, first, second, 505, seed)) for seed in range(4)]
    assert np.mean(shares) == pytest.approx(0.4, abs=0.07)


@pytest.mark.parametrize("consistent", [False, True])
def test_stock_items_inform_the_others_only_if_they_keep_one_value(consistent, seed):
    """A fifth of the pairs are against five stock rows, which may be anything from pair to pair."""
    (X, y), rng = make_linear(500, seed), np.random.default_rng([seed, 1])
    first = rng.integers(5, 500, 5_000)
    second = np.where(
        rng.random(5_000) < 0.2, first % 5, 5 + (first + rng.integers(490, size=5_000) - 4) % 495
    )
    shown = y[second] if consistent else np.where(second < 5, rng.choice(y, 5_000), y[second])
    pairs = Comparisons(first, second, y[first] > shown, n_items=500)
    model = PairRegressor(y, model="linear", random_state=seed).fit(X, pairs)
    lower, upper = (model.item_estimates_[end] for end in ("lower", "upper"))
    assert covered(y, lower, upper) > 0.85
    assert model.summary_["judge_noise"] < 0.1
    assert (np.median((upper - lower)[:5]) < np.median(upper - lower)) == consistent
