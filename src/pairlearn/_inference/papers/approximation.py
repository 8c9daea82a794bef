"""Xu et al.'s weights (w₁, w₂), with which 2w₁·F(y) + 2w₂·(1 − F(y)) stands in for y."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from pairlearn._data.targets.quantiles import Atoms
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Floats

ERRORS = ("squared", "absolute")
_N_SPLITS = 1_000


class Weights(NamedTuple):
    """In the main text's units. Those of the paper's appendices are twice as large."""

    winner: float
    loser: float


UNIFORM = Weights(0.5, 0.0)
"""Exact for levels, which TT predicts."""


class Points(NamedTuple):
    """Where Err is measured: values y, their mid-CDF, and the share of the population at each."""

    values: Floats
    levels: Floats
    mass: Floats

    @classmethod
    def everywhere(cls, target: Atoms) -> "Points":
        """Eq. 8 on a distribution, and Appendix B.1 on a sample."""
        return cls(target.values, target.mid_levels, target.mass)

    @classmethod
    def on_grid(cls, target: Atoms) -> "Points":
        """Appendix A.1: even steps from the 1% to the 99% quantile, weighted by the density."""
        low, high = target.smooth_ppf(np.array([0.01, 0.99]))
        if not low < high:
            raise InputError("The target's 1% and 99% quantiles are equal. Set grid=False.")
        values = np.linspace(low, high, _N_SPLITS + 1)
        levels = np.interp(values, target.values, target.mid_levels)
        density = np.gradient(levels)
        return cls(values, levels, density / density.sum())


def err(points: Points, weights: Weights) -> float:
    """Eq. 8. The risk's bias is at most M·Err, where M bounds |φ′(h)|."""
    line = 2 * weights.winner * points.levels + 2 * weights.loser * (1 - points.levels)
    return float(points.mass @ np.abs(points.values - line))


def chosen_weights(given: Any, target: Atoms, grid: bool = False) -> Weights:
    """`given` is the two weights, or the name of the error that they should minimise."""
    if not isinstance(given, str):
        return Weights(*checks.vector(given, "weights", 2).tolist())
    error = checks.choice(given, "weights", ERRORS, "or two numbers")
    return best_weights((Points.on_grid if grid else Points.everywhere)(target), error)


def best_weights(points: Points, error: str) -> Weights:
    """Fit a straight line to the values against their levels, and return half its ends."""
    values, levels, mass = points
    if error == "squared":
        centred = levels - mass @ levels
        slope = (mass * centred) @ (values - mass @ values) / (mass @ centred**2)
        intercept = float(mass @ (values - slope * levels))
    else:
        # For any slope the best intercept is a median, and what remains is convex in the slope.
        steepest = 2 * _deviation(values, mass) / _deviation(levels, mass)
        share = minimize_scalar(
            lambda share: _deviation(values - share * steepest * levels, mass),
            bounds=(0, 1),
            options={"xatol": 1e-10},
        ).x
        slope = share * steepest
        intercept = _median(values - slope * levels, mass)
    return Weights(float(intercept + slope) / 2, float(intercept) / 2)


def _median(values: Floats, mass: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=mass, method="inverted_cdf"))


def _deviation(values: Floats, mass: Floats) -> float:
    return float(mass @ np.abs(values - _median(values, mass)))
