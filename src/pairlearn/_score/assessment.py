"""Measures of a model: against answers, and against known values or classes.

Intervals allow for pairs that share an item. The results for two classes are those of Bao, Shimada,
Xu, Sato and Sugiyama (2022).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtri
from scipy.stats import spearmanr
from sklearn.metrics.cluster import contingency_matrix

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.answers.similarities import Similarities
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.errors import PairsError


class Estimate(NamedTuple):
    """A figure, and the ends of its confidence interval.

    Attributes
    ----------
    value, lower, upper : float

    Examples
    --------
    >>> from pairlearn.metrics import Estimate
    >>> value, lower, upper = Estimate(0.8, 0.75, 0.85)
    >>> lower < value < upper
    True
    """

    value: float
    lower: float
    upper: float


Estimate.__module__ = "pairlearn.metrics"


def _variance_of_sum(counts: PairCounts, terms: Floats) -> float:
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
    variance = _variance_of_sum(counts, counted) / total**2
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
    """The error of two classes, ½ − √(1 − 2R)/2, from the error R on pairs, which is cut at ½."""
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
    return np.array([terms.sum(), max(_variance_of_sum(counts, terms), terms @ terms)])


def order_accuracy(pairs: Comparisons, scores: Floats) -> float:
    """The share of untied comparisons that the scores get right. Equal scores count half."""
    guess = np.sign(scores[pairs.first] - scores[pairs.second])
    return accuracy(guess, pairs.outcome, pairs.weight)


def match_accuracy(pairs: Similarities, classes: Ints) -> float:
    """The share of untied similarities that the predicted classes get right."""
    guess = np.where(classes[pairs.first] == classes[pairs.second], 1.0, -1.0)
    return accuracy(guess, pairs.same, pairs.weight)


def commoner_answer_accuracy(pairs: Similarities) -> float:
    """The accuracy of always giving the commoner answer."""
    always_same = accuracy(np.ones(pairs.n_pairs), pairs.same, pairs.weight)
    return max(always_same, 1 - always_same)


def blind_accuracy(pairs: Pairs, guess: Floats, hubs: Bools) -> float:
    """The accuracy of these guesses at comparisons, were they shuffled among each hub's pairs.

    That is a half, unless there are hubs: it takes no skill to back one that mostly wins.
    """
    if not hubs.any():
        return 0.5
    side = hubs[pairs.first].astype(float) - hubs[pairs.second]
    hub = np.where(side > 0, pairs.first, pairs.second)
    answer = np.sign(pairs._answer - 0.5)
    counted = pairs.weight * np.abs(answer * side)
    share = np.bincount(hub, counted * side * guess) / np.maximum(np.bincount(hub, counted), 1e-300)
    return accuracy(side * share[hub], pairs._answer, pairs.weight)


def two_class_error(counts: PairCounts, classes: Ints, flip: float = 0.0) -> float:
    """The `class_error` that these classes' mistakes on the answers imply.

    It needs independently drawn pairs, and mistaken answers make it too high.
    """
    return float(
        class_error(unflipped(mistakes(counts, classes).sum() / counts.weight.sum(), flip))
    )


def accuracy(guess: Floats, answer: Floats, weight: Floats) -> float:
    """The share of untied answers that guesses of 1 and −1 get right. A 0 counts half."""
    side = np.sign(answer - 0.5)
    counted = weight * np.abs(side)
    if not counted.any():
        raise PairsError(
            "There is no untied pair to score. Give some or, in cross-validation, use fewer folds "
            "or PairKFold: a pair counts only if both of its items are in the test fold."
        )
    return float(np.average((1 + guess * side) / 2, weights=counted))


def balanced_accuracy(guess: Floats, answer: Floats, weight: Floats) -> float:
    """The mean of the accuracies on each of the two answers. With only one, it is a half."""
    parts = [weight * (np.sign(answer - 0.5) == side) for side in (1, -1)]
    if not all(part.any() for part in parts):
        return 0.5
    return float(np.mean([accuracy(guess, answer, part) for part in parts]))


def value_errors(truth: Floats, predicted: Floats) -> dict[str, float | None]:
    """Return the MSE, its root, the MAE and R², which is None where the truth is constant."""
    mse = float(np.mean((predicted - truth) ** 2))
    return {
        "mse": mse,
        "rmse": mse**0.5,
        "mae": float(np.mean(np.abs(predicted - truth))),
        "r2": 1 - mse / float(truth.var()) if np.ptp(truth) else None,
    }


def coverage(truth: Floats, bounds: Floats) -> float:
    """The share of true values within their bounds."""
    return float(np.mean((bounds[:, 0] <= truth) & (truth <= bounds[:, 1])))


def rank_correlation(truth: Floats, predicted: Floats) -> float | None:
    """Spearman's correlation, or None where either side is constant."""
    if not np.ptp(truth) or not np.ptp(predicted):
        return None
    return float(spearmanr(truth, predicted).statistic)


def best_naming_accuracy(truth: Sequence[object], predicted: Sequence[object]) -> float:
    """The accuracy if each predicted class gets its own name, as suits the truth best."""
    counts = contingency_matrix(truth, predicted)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())
