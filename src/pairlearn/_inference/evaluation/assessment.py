"""How well scores predict answers, with no label."""

import numpy as np
from scipy.stats import fisher_exact

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.answers.similarities import Similarities
from pairlearn._inference.evaluation.naming import Names
from pairlearn._inference.evaluation.proportions import class_error, mistakes, unflipped
from pairlearn._utils.errors import PairsError
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import warn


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
    """Bao et al.'s theorem: the class error is ½ − √(1 − 2R)/2, for the error R on pairs.

    It needs independently drawn pairs, and mistaken answers make it too high.
    """
    return float(
        class_error(unflipped(mistakes(counts, classes).sum() / counts.weight.sum(), flip))
    )


def accuracy(guess: Floats, answer: Floats, weight: Floats) -> float:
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


def warn_if_likeness_is_reversed(counts: PairCounts, items: Ints, labels: Names) -> None:
    """Warn where answers about labelled items say "same" more often for different labels."""
    classes = np.full(counts.n_items, -1)
    classes[items] = np.unique(labels, return_inverse=True)[1]
    known = counts.within(classes >= 0)
    cell = 2 * (classes[known.first] == classes[known.second]) + (known.yes > known.no)
    if fisher_exact(np.bincount(cell, minlength=4).reshape(2, 2), "less").pvalue < 0.01:
        warn(
            "reversed_answers",
            'The labels say that the answers run backwards: "same" is commoner between rows whose '
            "labels differ. The fit uses both as given. Check what 1 and 0 mean in the answers.",
        )
