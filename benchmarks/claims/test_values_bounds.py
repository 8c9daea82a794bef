"""How often bounds hold within groups, under a fixed order, and where the noise varies."""

import warnings

import numpy as np
import pytest
from scipy import stats

from pairlearn import Comparisons, load, save
from tests.synthetic import covered
from tests.values.test_consensus import answered, fit, grouped, ignoring_links, of_items


@ignoring_links
@pytest.mark.parametrize("features", [False, True])
@pytest.mark.parametrize("design", [(2, 30, 1), (5, 30, 4), (30, 10, 0)])
def test_bounds_allow_for_the_levels_of_groups(design, features):
    shares = []
    for seed in range(8):
        X, pairs, y = grouped(*design, seed, spread=(1, 1.5)[seed % 2])
        model = fit(X if features else None, pairs, y)
        shares.append(of_items(model, y)[0])
    assert np.mean(shares) > 0.85
    assert model.summary_["n_groups"] == (1 if design[2] else 30)


@ignoring_links
def test_a_chain_of_close_rivals_is_not_torn_into_levels():
    shares = []
    for seed in range(4):
        X, _, y = grouped(1, 600, 0, seed)
        places = np.random.default_rng(seed).integers([[540], [60]], size=(2, 1_200))
        pairs = answered(y, *np.argsort(y)[[places[0], places.sum(axis=0) + 1]])
        with warnings.catch_warnings(action="ignore"):  # Close rivals are hard to tell apart.
            shares.append(of_items(fit(X, pairs, y), y)[0])
    assert np.mean(shares) > 0.85


@ignoring_links
def test_labels_place_the_groups_that_they_are_in():
    found = []
    for seed in range(6):
        _, pairs, y = grouped(5, 60, 0, seed, spread=1.5)
        labels = np.where(np.arange(300) % 6 == 0, y, np.nan)
        found.append([of_items(fit(None, pairs, y, each), y)[1] for each in (labels, None)])
    assert np.divide(*np.mean(found, axis=0)) < 0.5


@pytest.mark.parametrize("n", [30, 120])
def test_every_pair_with_no_noise(n):
    shares = []
    for seed in range(48):
        y = np.random.default_rng(seed).standard_normal(n)
        pairs = answered(y, *np.triu_indices(n, 1))
        shares.append(of_items(fit(None, pairs, stats.norm()), y)[0])
    share, error = of_items(fit(None, pairs, y), y)
    assert min(np.mean(shares), share) > 0.85
    assert error < 0.12


@pytest.mark.parametrize("source", ["answers", "labels"])
def test_intervals_are_wider_where_the_noise_is(source, tmp_path):
    rng = np.random.default_rng(0)
    X, rough = rng.standard_normal((9_000, 3)), np.arange(9_000) % 3 == 0
    X[:, 2] = rough
    y = X[:, 0] + X[:, 1] + np.where(rough, 1.2, 0.5) * rng.standard_normal(9_000)
    seen, labels = (y, None) if source == "answers" else (X[:, 0] + X[:, 1] + 0.2 * y, y[:1_000])
    pairs = Comparisons.simulate(seen[:1_000], 8_000, noise=0.2, random_state=0)
    save(fit(X[:1_000], pairs, y, labels), tmp_path / "m")
    lower, upper = load(tmp_path / "m").predict_interval(X[1_000:]).T
    for rows in (rough[1_000:], ~rough[1_000:]):
        assert 0.84 < covered(y[1_000:][rows], lower[rows], upper[rows]) < 0.96


def test_one_spread_stays_where_it_suits_all():
    varying = []
    for seed in range(10):
        X, _, y = grouped(1, 500, 0, seed)
        model = fit(X, Comparisons.simulate(y, 2_000, random_state=seed), y)
        varying.append(len(model._result.score.intercept) > 1)
    assert np.mean(varying) <= 0.2
