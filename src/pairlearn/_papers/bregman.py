"""Xu et al.'s risk: a Bregman divergence whose labels appear only in one weighted sum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit, xlogy

from pairlearn._estimators.links import Link, Logistic
from pairlearn._score.losses import Loss
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Floats

_MARGINS = np.geomspace(1e-6, 0.5, 60)
_STEEPEST = 20.0
"""How far the slope may go from the mean's, in its changes over one standard deviation."""


@dataclass(frozen=True)
class BregmanGenerator:
    """A strictly convex φ, which defines the loss φ(y) − φ(h) − (y − h)·φ′(h).

    Parameters
    ----------
    value, slope, curvature : callable
        φ, φ′ and φ″. Each takes an array and returns one of the same shape.
    domain : (float, float)
        The open interval on which they are defined.
    """

    __module__ = "pairlearn"

    value: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    curvature: Callable[[Floats], Floats]
    domain: tuple[float, float] = (-np.inf, np.inf)


BUILT_IN = {
    "squared": BregmanGenerator(np.square, lambda x: 2 * x, lambda x: np.full_like(x, 2)),
    # The paper prints a minus between the two terms, which is not convex.
    "kl": BregmanGenerator(
        lambda x: xlogy(x, x) + xlogy(1 - x, 1 - x), logit, lambda x: 1 / (x * (1 - x)), (0, 1)
    ),
    "poisson": BregmanGenerator(lambda x: xlogy(x, x) - x, np.log, np.reciprocal, (0, np.inf)),
}


def as_generator(given: object, low: float, high: float) -> BregmanGenerator:
    """Return the generator, if it is sound on the values from `low` to `high`."""
    if isinstance(given, BregmanGenerator):
        generator = given
    else:
        generator = BUILT_IN[checks.choice(given, "generator", BUILT_IN, "or a BregmanGenerator")]
    least, most = generator.domain
    if not least <= low < high <= most:
        raise InputError(
            f"The generator is defined from {least:g} to {most:g}, but the values to predict run "
            f"from {low:g} to {high:g}. Choose another generator, or rescale the target."
        )
    if generator is given:
        _check(generator, low, high)
    return generator


def bounded_link(
    generator: BregmanGenerator, low: float, high: float, mean: float, spread: float
) -> Logistic:
    """Return a link that keeps from both ends, and the farther the steeper φ is there.

    A row's estimated label can lie outside the domain. Were φ′ unbounded, moving that one row to
    the edge would lower the risk without limit. This is the bound M of Xu et al.'s Theorem 2.
    """
    centre = np.array([mean])
    most = _STEEPEST * spread * generator.curvature(centre)

    def towards(end: float) -> float:
        points = end + (mean - end) * _MARGINS
        gentle = np.abs(generator.slope(points) - generator.slope(centre)) <= most
        return float(points[gentle.argmax() if gentle.any() else -1])

    return Logistic(towards(low), towards(high))


def _check(generator: BregmanGenerator, low: float, high: float) -> None:
    at, step = low + (high - low) * np.linspace(0.03, 0.96, 12), 1e-4 * (high - low)
    for name, function, derivative in (
        ("slope", generator.value, generator.slope),
        ("curvature", generator.slope, generator.curvature),
    ):
        numerical = (function(at + step) - function(at - step)) / (2 * step)
        if not np.allclose(derivative(at), numerical, 1e-2, 1e-4 * np.abs(numerical).max()):
            raise InputError(
                f"The generator's {name} is not the derivative of the function before it, between "
                f"{low:g} and {high:g}. Give the function and its two derivatives, in that order."
            )
    if not np.all(generator.curvature(at) > 0):
        raise InputError(
            f"The generator is not strictly convex between {low:g} and {high:g}. Correct its sign."
        )


class BregmanLoss(Loss):
    """Σ weight·(h·φ′(h) − φ(h)) − Σ pull·φ′(h), for h = link(score).

    With `pull` = weight·y this is the divergence from the labels y, less a constant. Xu et al.
    estimate `pull` from the winners and the losers instead.
    """

    def __init__(
        self, generator: BregmanGenerator, link: Link, weight: Floats, pull: Floats
    ) -> None:
        self._generator, self._link = generator, link
        self._weight, self._pull = weight, pull

    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]:
        h, rate = self._link(scores[:, 0])
        phi, residual = self._generator, self._weight * h - self._pull
        value = float(residual @ phi.slope(h) - self._weight @ phi.value(h))
        return value, (phi.curvature(h) * rate * residual)[:, None]

    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        """The curvature is Gauss and Newton's, since the Hessian can be negative."""
        h, rate = self._link(scores[:, 0])
        curvature = self._weight * self._generator.curvature(h) * rate**2
        return self.value_and_gradient(scores)[1], curvature[:, None]
