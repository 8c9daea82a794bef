"""Shimada et al.'s rewritings of the labelled risk, as weights on each row's two losses."""

import numpy as np

from pairlearn._data.tally import Tally
from pairlearn._types import Bools, Floats

RISKS = ("sd", "su", "du")


def label_weights(
    tally: Tally, population: Bools, prior: float, mix: Floats
) -> tuple[Floats, Floats]:
    """Return a and b such that Σ a·ℓ(f, +1) + Σ b·ℓ(f, −1) estimates the labelled risk.

    `mix` has the shares of SD, SU and DU. A weight can be below zero.
    """
    p, n = prior, 1 - prior

    def spread(weight: Floats) -> Floats:
        return tally.per_item(weight, weight) / (2 * weight.sum() or 1.0)

    similar, dissimilar = (p * p + n * n) * spread(tally.yes), 2 * p * n * spread(tally.no)
    unlabelled = population / population.sum()
    # The factors of ℓ(z, +1) and ℓ(z, −1) in L(z, +1), L(z, −1) and L̃(z).
    as_positive, as_negative, gap = np.array([[p, -n], [-n, p], [1, -1]])[:, :, None] / (p - n)
    sd = as_positive * similar + as_negative * dissimilar
    su = gap * similar + as_negative * unlabelled
    du = -gap * dissimilar + as_positive * unlabelled
    positive, negative = mix[0] * sd + mix[1] * su + mix[2] * du
    return positive, negative
