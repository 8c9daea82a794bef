"""The derivatives of the papers' losses, against numerical ones."""

from functools import partial
from itertools import product

import numpy as np
import pytest

from pairlearn._estimators.result import Logistic
from pairlearn._papers.bregman import BUILT_IN, BregmanLoss, Straight
from pairlearn._papers.cips import ProductLoss
from pairlearn._papers.margins import MARGINS, ItemLoss
from pairlearn._papers.rank_match import DifferenceLoss
from pairlearn._papers.target_transform import rising_curve
from tests.synthetic import make_counts

N = 6
LINKS = {
    "logistic": Logistic(0.01, 0.99),
    "curve": rising_curve(np.array([-9.0, -1, 2, 9]), np.array([0.01, 0.3, 0.8, 0.99])),
}


def on_items(kind, settings, rng):
    return kind(*settings, *rng.random((2, N)))


def on_pairs(kind, margin, rng):
    return kind(margin, make_counts(N, 15, rng))


LOSSES = {"bregman": partial(on_items, BregmanLoss, (BUILT_IN["squared"], Straight(3, 2)))}
for generator, link in product(BUILT_IN, LINKS):
    settings = BUILT_IN[generator], LINKS[link]
    LOSSES[f"bregman {generator} {link}"] = partial(on_items, BregmanLoss, settings)
for name, margin in MARGINS.items():
    LOSSES[f"item {name}"] = partial(on_items, ItemLoss, [margin])
    LOSSES[f"difference {name}"] = partial(on_pairs, DifferenceLoss, margin)
    LOSSES[f"product {name}"] = partial(on_pairs, ProductLoss, margin)
# The curvature of these is a stand-in for the Hessian's diagonal.
STAND_INS = ("bregman ", "hinge")


def differences(loss, scores, h=1e-4):
    """Return the first and second central differences of the value."""
    steps = h * np.eye(N)[:, :, None]
    up, down = (np.array([[loss.value(scores + s * step)] for step in steps]) for s in (1, -1))
    return (up - down) / (2 * h), (up + down - 2 * loss.value(scores)) / h**2


@pytest.mark.parametrize("name", LOSSES)
def test_derivatives_match_numerical_ones(name, seed):
    rng = np.random.default_rng(seed)
    for scores in 1.5 * rng.standard_normal((20, N, 1)):
        loss = LOSSES[name](rng)
        first, second = differences(loss, scores)
        value, gradient = loss.value_and_gradient(scores)
        same_gradient, curvature = loss.gradient_and_curvature(scores)
        assert value == pytest.approx(loss.value(scores))
        np.testing.assert_allclose(gradient, first, atol=1e-2 if " hinge" in name else 1e-5)
        np.testing.assert_array_equal(same_gradient, gradient)
        if not any(word in name for word in STAND_INS):
            np.testing.assert_allclose(curvature, second, atol=1e-4)


@pytest.mark.parametrize("name", LOSSES)
def test_extreme_scores_stay_finite(name, seed):
    rng = np.random.default_rng(seed)
    loss, scores = LOSSES[name](rng), 1.5e3 * rng.standard_normal((N, 1))
    gradient, curvature = loss.gradient_and_curvature(scores)
    assert np.isfinite([loss.value(scores), gradient.sum(), curvature.sum()]).all()
    assert (curvature >= 0).all()
