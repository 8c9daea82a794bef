"""What a row's sampling weight says of its latent value, where rows were chosen by that value."""

from dataclasses import replace

import numpy as np

from pairlearn._data.tables.row_weights import log_weights
from pairlearn._inference.values.posterior import ValuePosterior, item_moments
from pairlearn._judges.weighted_answers import WeightedAnswers
from pairlearn._utils.types import Floats

_STEPS, _MOST_EXPLAINED = 3, 0.4


def given_weights(
    answers: WeightedAnswers, posterior: ValuePosterior, weights: Floats
) -> ValuePosterior:
    """Move each item's prior, which is the population's, along the log of its weight.

    The slope is fitted by Newton's method. The part of ε that it explains leaves the variance.
    """
    rho, prior, mean, variance = (
        posterior.item_variance,
        posterior.prior,
        posterior.mean,
        posterior.variance,
    )
    logs = log_weights(weights)
    logs -= np.polyval(np.polyfit(prior, logs, 1, w=np.sqrt(weights)), prior)
    logs /= np.sqrt(np.average(logs**2, weights=weights)) + 1e-12
    slope, left, most = 0.0, rho, np.sqrt(_MOST_EXPLAINED * rho)
    centred = logs - logs.mean()  # A shift of all items changes no answer.
    for _ in range(_STEPS):
        information = centred**2 @ np.maximum(1 - variance / left, 0.01) + 1e-9
        slope += centred @ (mean - prior - slope * logs) / information
        left = rho - (slope := float(np.clip(slope, -most, most))) ** 2
        mean, variance, _ = item_moments(
            answers, prior + slope * logs, rho, posterior.model, np.full(len(prior), left)
        )
    return replace(posterior, mean=mean, variance=variance)
