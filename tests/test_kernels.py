"""The quick forms of things, each against a plain one."""

import numpy as np
import pytest
from scipy.stats import norm

from pairlearn import Comparisons
from pairlearn._judges.answer_model import log_cdf_and_slope
from pairlearn._score.design import Moments
from pairlearn._score.probit import ProbitLoss
from pairlearn._values import expectation_propagation as propagation
from pairlearn._values.link import Histogram, Link
from pairlearn._values.posterior import JudgeNoise
from tests.synthetic import make_counts


@pytest.mark.parametrize(("kind", "error"), [(np.float64, 1e-7), (np.float32, 1e-5)])
def test_the_table_of_the_normal_cdf(kind, error, seed):
    x = np.random.default_rng(seed).uniform(-16, 16, 50_000).astype(kind)
    value, slope = log_cdf_and_slope(x)
    expected = norm.logcdf(x := x.astype(float))
    np.testing.assert_allclose(value, expected, rtol=error / 10, atol=error / 10)
    np.testing.assert_allclose(slope, np.exp(norm.logpdf(x) - expected), rtol=error, atol=error)


def test_the_loss_on_many_pairs():
    counts, s = make_counts(2_000, 150_000, seed=0), np.random.default_rng(0).normal(0, 2, 2_000)
    gap = (s[counts.first] - s[counts.second]) / np.sqrt(2)
    up, down = (norm.pdf(gap) / norm.cdf(sign * gap) for sign in (1, -1))
    pull = (counts.no * down - counts.yes * up) / np.sqrt(2)
    bend = (counts.yes * up * (up + gap) + counts.no * down * (down - gap)) / 2
    value, gradient = ProbitLoss(counts).value_and_gradient(s[:, None])
    assert value == pytest.approx(-counts.yes @ norm.logcdf(gap) - counts.no @ norm.logcdf(-gap))
    np.testing.assert_allclose(gradient[:, 0], counts.per_item(pull, -pull), atol=1e-3)
    curvature = ProbitLoss(counts).gradient_and_curvature(s[:, None])[1]
    np.testing.assert_allclose(curvature[:, 0], counts.per_item(bend, bend), rtol=1e-4)


def answers(n_items, n_pairs, share, seed):
    rng = np.random.default_rng(seed)
    scores = rng.standard_normal(n_items)
    values = scores + np.sqrt(share) * rng.standard_normal(n_items)
    noise = np.sqrt(2 * (1 - share)) / values.std()
    return (
        Comparisons.simulate(values, n_pairs, noise=noise, random_state=seed + 1)._counts(),
        scores,
        values,
    )


@pytest.mark.parametrize(("n_items", "share"), [(20_000, 0.9999), (2_000, 0.9999), (2_000, 0.4)])
def test_propagation_in_turns_knows_the_items_as_well(n_items, share, monkeypatch, seed):
    counts, scores, values = answers(n_items, 60_000, share, seed)
    mean, variance, gaps = propagation.ExpectationPropagation(counts, scores).settle(share)
    monkeypatch.setattr(propagation, "MANY_PAIRS", 10**9)
    expected = propagation.ExpectationPropagation(counts, scores).settle(share)
    assert np.std(mean - values) < 1.01 * np.std(expected[0] - values)
    assert np.std(np.log(variance / expected[1])) < 0.1
    assert np.corrcoef(gaps[0], expected[2][0])[0, 1] > 0.999


def test_the_noise_is_split_from_some_of_many_pairs(seed):
    counts, scores, _ = answers(3_000, 300_000, 0.97, seed)
    assert JudgeNoise.fit(counts, scores).item_variance == pytest.approx(0.97, abs=0.02)


def test_a_link_from_the_histograms_of_blocks(seed):
    scores = np.random.default_rng(seed).gamma(2, 1, 20_000)
    blocks = [Histogram.of(0.7, each) for each in np.split(scores, [0, 7_000])]
    found, expected = (Link.fit(each, 0.7, None) for each in (sum(blocks[1:], blocks[0]), scores))
    np.testing.assert_allclose(found.mean(scores), expected.mean(scores), atol=1e-4)


def test_moments_add_up_far_from_zero(seed):
    values = np.random.default_rng(seed).standard_normal((5_000, 3)) + 1e7
    first, empty, last = (Moments.of(np.array, each) for each in np.split(values, [300, 300]))
    moments = empty + first + last
    np.testing.assert_allclose(moments.means, values.mean(axis=0), rtol=1e-13)
    np.testing.assert_allclose(moments.scatter / 4_999, np.cov(values.T), atol=1e-7)
