import numpy as np
import pytest
from scipy import stats

from pairlearn import InputError, Target
from pairlearn._values.link import Link

# The latent value s + ε is then N(0, 1.5² + 0.8²) = N(0, 1.7²).
POPULATION = stats.norm(0, 1.5).ppf((np.arange(50_000) + 0.5) / 50_000)
SCORES = np.linspace(-3, 3, 13)
LEVELS = np.array([0.05, 0.5, 0.9])


def test_a_lognormal_target_has_a_closed_form():
    link = Link.fit(POPULATION, 0.8, Target.from_distribution(stats.lognorm(0.5, scale=100)))
    rate = 0.5 / 1.7
    np.testing.assert_allclose(
        link.mean(SCORES), 100 * np.exp(rate * SCORES + (0.8 * rate) ** 2 / 2), rtol=0.003
    )
    latent = SCORES[:, None] + 0.8 * stats.norm.ppf(LEVELS)
    np.testing.assert_allclose(
        link.quantiles(SCORES, LEVELS), 100 * np.exp(rate * latent), rtol=0.005
    )
    assert link.target().mean() == pytest.approx(100 * np.exp(0.125), rel=0.001)


def test_without_a_target_the_mean_is_the_expected_percentile():
    link = Link.fit(POPULATION, 0.8, None)
    np.testing.assert_allclose(
        link.mean(SCORES), stats.norm.cdf(SCORES / np.hypot(1.7, 0.8)), atol=1e-3
    )
    assert link.target() is None


def test_ratings_get_the_narrowest_range_that_reaches_the_coverage():
    ratings = np.arange(1, 8)
    shares = np.array([0.02, 0.1, 0.2, 0.3, 0.25, 0.1, 0.03])
    link = Link.fit(POPULATION, 0.8, Target.from_sample(ratings, shares))
    cuts = stats.norm(0, 1.7).ppf(np.append(0, shares.cumsum()).clip(0, 1))
    for score, (low, high) in zip(SCORES, link.interval(SCORES, 0.9).astype(int), strict=True):
        below = stats.norm(score, 0.8).cdf(cuts)
        assert link.mean(score) == pytest.approx(np.diff(below) @ ratings, abs=0.01)
        assert below[high] - below[low - 1] > 0.895
        narrower = high - low
        assert max(below[narrower:] - below[: len(below) - narrower]) < 0.91


def test_a_row_past_a_small_population_is_not_sent_to_the_far_tail():
    scores = 20 * stats.norm.ppf((np.arange(40) + 0.5) / 40)
    link = Link.fit(scores, 1.0, Target.from_distribution(stats.norm()))
    assert 2 < link.mean(scores.max() + 8) < 2.8
    assert np.isfinite(link.mean(np.array([-1e9, 1e9]))).all()


def test_a_target_that_is_constant_over_the_whole_population_is_refused():
    with pytest.raises(InputError, match="all but constant"):
        Link.fit(SCORES, 1.0, Target.from_sample([0, 1], [1, 1e-9]))
