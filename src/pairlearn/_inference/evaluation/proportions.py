"""Shares of answers, with intervals that allow for pairs that have an item in common."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._utils.types import Floats, Ints


class Estimate(NamedTuple):
    """A figure, and the ends of its confidence interval."""

    value: float
    lower: float
    upper: float


Estimate.__module__ = "pairlearn.metrics"


def variance_of_sum(counts: PairCounts, terms: Floats) -> float:
    """Estimate the variance of a sum over pairs, from the products of terms that share an item."""
    excess = terms - counts.weight * terms.sum() / counts.weight.sum()
    by_item = counts.per_item(excess, excess)
    return float(by_item @ by_item - excess @ excess)


def proportion(counts: PairCounts, counted: Floats, confidence: float) -> Estimate:
    """Wilson's interval for the `counted` part of the weight, at an effective number of pairs."""
    weight = counts.weight
    total, degree = weight.sum(), counts.per_item(weight, weight)
    share = float(np.clip(counted.sum() / total, 0, 1))
    # The effective number is least where each item decides all of its pairs, as it does when
    # mistakes are rare, and greatest where the pairs are independent.
    least, most = 2 * total**2 / (degree @ degree), total**2 / (weight @ weight)
    variance = variance_of_sum(counts, counted) / total**2
    n = np.clip(share * (1 - share) / variance, least, most) if variance > 1e-20 else least
    reach = ndtri((1 + confidence) / 2) ** 2 / min(n, most)
    half = np.sqrt(reach * share * (1 - share) + reach**2 / 4)
    lower, upper = (share + reach / 2 + np.array([-half, half])) / (1 + reach)
    return Estimate(share, float(np.clip(lower, 0, share)), float(np.clip(upper, share, 1)))


def mistakes(counts: PairCounts, classes: Ints) -> Floats:
    """Return each pair's weight of answers that the classes get wrong."""
    return np.where(classes[counts.first] == classes[counts.second], counts.no, counts.yes)


def unflipped(share: Floats | float, flip: float) -> Floats:
    """Return what a share of the answers would have been, had none been flipped."""
    return np.clip((share - flip) / (1 - 2 * flip), 0, 1)


def class_error(pair_error: Floats | float) -> Floats:
    """Bao et al.'s main theorem: ½ − √(1 − 2R)/2, with R cut at ½."""
    return 0.5 - np.sqrt(1 - 2 * np.minimum(pair_error, 0.5)) / 2


def larger_class(counts: PairCounts, confidence: float) -> Estimate:
    """The larger of two classes' shares, from E[t] = (2p − 1)²."""
    # "Different" is the answer that a constant classifier gets wrong, and its error is 1 − p.
    value, upper, lower = 1 - class_error(np.array(proportion(counts, counts.no, confidence)))
    return Estimate(float(value), float(lower), float(upper))


def lean(counts: PairCounts, scores: Floats) -> Floats:
    """Return Σ t·(h(x) + h(x′))/2 for h = sign(score), and that sum's variance.

    The mean of its terms is 1 − 2Q, in Bao et al.'s sign estimator. Since y′ is independent of x,
    E[t·h(x)] = E[y·h(x)]·E[y′]: it is above 0 where a useful h calls the larger class positive.
    """
    h = np.sign(scores)
    terms = (counts.yes - counts.no) * (h[counts.first] + h[counts.second]) / 2
    return np.array([terms.sum(), max(variance_of_sum(counts, terms), terms @ terms)])
