"""Shimada et al.'s rewritings of the labelled risk, as weights on each row's two losses."""

from typing import Any

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Bools, Floats

RISKS = ("sd", "su", "du")
NEAR_HALF = 0.02 - 1e-12
"""A prior that is closer than this to ½ says nothing about the sign."""


def checked_prior(given: object) -> float:
    prior = checks.fraction(given, "prior", "0.7")
    if abs(prior - 0.5) < NEAR_HALF:
        raise InputError(
            f"The prior is {prior:g}, but SD divides by its distance from 0.5, and is useless "
            "this near. Use CIPSClassifier (--method cips) or CIPSLoss, which work at any prior."
        )
    return prior


def risk_shares(risk: Any) -> Floats:
    """Return the shares of SD, SU and DU, from a name or from three numbers."""
    if isinstance(risk, str):
        return np.eye(3)[RISKS.index(checks.choice(risk, "risk", RISKS, "or three shares"))]
    mix = checks.vector(risk, "risk", 3)
    if mix.min() < 0 or not np.isclose(mix.sum(), 1):
        raise InputError(f"risk is {risk!r}. Give three shares that sum to 1.")
    return mix


def label_weights(
    counts: PairCounts, population: Bools, prior: float, mix: Floats
) -> tuple[Floats, Floats]:
    """Return a and b such that Σ a·ℓ(f, +1) + Σ b·ℓ(f, −1) estimates the labelled risk.

    `mix` has the shares of SD, SU and DU. A weight can be below zero.
    """
    p, n = prior, 1 - prior

    def spread(weight: Floats) -> Floats:
        return counts.per_item(weight, weight) / (2 * weight.sum() or 1.0)

    similar, dissimilar = (p * p + n * n) * spread(counts.yes), 2 * p * n * spread(counts.no)
    unlabelled = population / population.sum()
    # The factors of ℓ(z, +1) and ℓ(z, −1) in L(z, +1), L(z, −1) and L̃(z).
    as_positive, as_negative, gap = np.array([[p, -n], [-n, p], [1, -1]])[:, :, None] / (p - n)
    sd = as_positive * similar + as_negative * dissimilar
    su = gap * similar + as_negative * unlabelled
    du = -gap * dissimilar + as_positive * unlabelled
    positive, negative = mix[0] * sd + mix[1] * su + mix[2] * du
    return positive, negative
