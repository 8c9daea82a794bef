"""The statements of Bao et al. (2022) and Shimada et al. (2021), exactly, on finite populations."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pairlearn import Similarities, metrics
from pairlearn._papers.margins import MARGINS, ItemLoss
from pairlearn._papers.two_classes import label_weights
from pairlearn._score.assessment import lean

populations = st.tuples(st.integers(0, 10_000), st.integers(2, 6))


def population(seed, size):
    """Return the chance of each (x, y), y and a score of x, and all pairs by their chances.

    Every (x, y) has two rows, so that it can be paired with itself.
    """
    rng = np.random.default_rng(seed)
    chance = rng.dirichlet(np.ones(2 * size))
    y, score = np.repeat([1, -1], size), np.tile(rng.standard_normal(size), 2)
    first, second = np.indices((2 * size, 2 * size)).reshape(2, -1)
    weight = chance[first] * chance[second]
    same = y[first] == y[second]
    pairs = Similarities(first, second + 2 * size, same, n_items=4 * size, weight=weight)
    return np.tile(chance / 2, 2), np.tile(y, 2), np.tile(score, 2), pairs


@given(populations)
def test_the_main_theorem(drawn):
    chance, y, score, pairs = population(*drawn)
    point = chance @ (np.sign(score) != y)
    on_pairs = metrics.pairwise_error(pairs, np.sign(score))
    assert on_pairs <= 0.5 + 1e-12
    assert metrics.to_clustering_error(on_pairs) == pytest.approx(min(point, 1 - point), abs=1e-7)
    assert metrics.to_pairwise_error(point) == pytest.approx(on_pairs)


@given(populations)
def test_the_sign_and_the_prior_from_pairs_alone(drawn):
    chance, y, score, pairs = population(*drawn)
    h, prior = np.sign(score), chance @ (y > 0)
    t = 2 * pairs.same - 1
    q = pairs.weight @ (((h[pairs.first] != t) * 1.0 + (h[pairs.second] != t)) / 2)
    assert lean(pairs._counts(), score)[0] == pytest.approx(1 - 2 * q)
    sign = np.sign(2 * prior - 1) * np.sign(1 - 2 * q)
    assert chance @ (sign * h != y) <= 0.5
    assert metrics.estimate_prior(pairs).value == pytest.approx(max(prior, 1 - prior))


@pytest.mark.parametrize("mix", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.2, 0.5, 0.3)], ids=str)
@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
@given(drawn=populations)
def test_sd_su_and_du_are_unbiased(mix, loss, drawn):
    """Each is linear in its three samples, so its mean is its value on the populations."""
    chance, y, score, pairs = population(*drawn)
    prior = chance @ (y > 0)
    assume(abs(prior - 0.5) > 0.01)
    weights = label_weights(pairs._counts(), chance, prior, np.array(mix))
    labelled = chance @ MARGINS[loss](y * score)[0]
    assert ItemLoss(MARGINS[loss], *weights).value(score[:, None]) == pytest.approx(labelled)
