"""The drift of a target, on labels and a consensus that are drawn from its model."""

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import lognorm, norm

from pairlearn import Target
from pairlearn._values.drift import Drift, Placed, _integrate
from pairlearn._values.representativeness import design_effect, find_clusters

KNOWN = 0.8
"""The share of the consensus's variance that the answers show."""


def drift_of(values, target, chosen=None, n_labels=300, validity=0.9):
    """`values` and `chosen` are functions of the true latent values, and of the consensus."""
    rng = np.random.default_rng(0)
    mean, rest, other = rng.standard_normal((3, 5_000))
    mean *= KNOWN**0.5
    latent = validity * (mean + (1 - KNOWN) ** 0.5 * rest) + (1 - validity**2) ** 0.5 * other
    rows = np.arange(len(mean)) if chosen is None else np.flatnonzero(chosen(latent, mean))
    rows, consensus = rows[:n_labels], np.array([mean, np.full(len(mean), 1 - KNOWN)])
    labels = values(latent[rows])
    return Drift.of(
        [Placed(labels, np.ones(len(rows)), target, len(mean), consensus[:, rows], consensus)]
    )


NORMAL = Target.from_distribution(norm(50, 10))


def test_the_grid_integrates_a_normal_likelihood_as_the_formula_does():
    centre, width, prior = np.array([0.7, -0.2]), np.array([0.02, 0.05]), np.array([0.4, 0.3])
    points, logs = _integrate(lambda at: norm.logpdf(at, centre, width).sum(axis=1), prior)
    assert np.exp(logs).sum() == pytest.approx(
        norm.pdf(centre, 0, np.hypot(width, prior)).prod(), 0.02
    )
    expected = centre * prior**2 / (prior**2 + width**2)
    np.testing.assert_allclose(np.average(points, 0, np.exp(logs)), expected, atol=2e-3)


@pytest.mark.parametrize("validity", [0.9, -0.9])
def test_a_shift_and_a_scale_are_found_whichever_way_the_judges_run(validity):
    drift = drift_of(lambda t: 55 + 14 * t, NORMAL, validity=validity)
    assert drift.is_shown
    assert not drift.is_a_mistake
    low, middle, high = drift.moved(NORMAL, np.zeros(1)).ppf(ndtr([-1, 0, 1]))
    assert (middle, (high - low) / 2) == pytest.approx((55, 14), abs=1.8)


@pytest.mark.parametrize(
    "chosen", [None, lambda latent, _: latent > 0.5, lambda _, consensus: consensus < -0.5]
)
def test_rows_that_were_chosen_are_no_drift_and_still_show_one(chosen):
    assert np.abs(drift_of(lambda t: 50 + 10 * t, NORMAL, chosen).mean).max() < 0.15
    assert drift_of(lambda t: 58 + 10 * t, NORMAL, chosen).mean[0] == pytest.approx(0.8, abs=0.3)


def test_prices_move_by_a_factor_and_ratings_keep_their_values():
    prices = Target.from_distribution(lognorm(0.7, scale=100))
    moved = drift_of(lambda t: 150 * np.exp(0.7 * t), prices).moved(prices, np.zeros(1))
    np.testing.assert_allclose(moved.ppf([0.1, 0.5, 0.9]), 1.5 * prices.ppf([0.1, 0.5, 0.9]), 0.15)

    def stars(latent):
        return np.clip(np.round(3 + latent), 1, 5)

    everyone = norm.ppf((np.arange(1_000) + 0.5) / 1_000)
    old = Target.from_sample(stars(everyone))
    moved = drift_of(lambda t: stars(t + 0.7), old).moved(old, np.arange(1, 6))
    assert set(moved.ppf(np.linspace(0, 1, 999))) == {1, 2, 3, 4, 5}
    assert moved.mean() == pytest.approx(stars(everyone + 0.7).mean(), abs=0.15)


def test_clusters_are_found_only_where_the_labels_keep_to_some():
    rng = np.random.default_rng(0)
    village, job = np.repeat(np.arange(100.0), 10), rng.integers(30, size=1_000).astype(float)
    found = find_clusters([job, village], np.arange(150))
    np.testing.assert_array_equal(found, village)
    assert find_clusters([job, village], rng.choice(1_000, 150, replace=False)) is None


def test_the_design_effect_is_kishs():
    rng, cluster = np.random.default_rng(0), np.repeat(np.arange(4_000), 9)
    values = rng.standard_normal(4_000)[cluster] + 3**0.5 * rng.standard_normal(len(cluster))
    assert design_effect(values, cluster) == pytest.approx(1 + (9 - 1) / 4, 0.1)
