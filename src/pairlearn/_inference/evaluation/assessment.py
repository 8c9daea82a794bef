"""How well scores predict answers, with no label."""

import numpy as np
from scipy.stats import fisher_exact, rankdata

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.similarities import Similarities
from pairlearn._inference.evaluation.naming import Names
from pairlearn._inference.evaluation.proportions import (
    class_error,
    mistakes,
    unflipped,
    variance_of_sum,
)
from pairlearn._utils.errors import PairsError
from pairlearn._utils.types import Floats, Ints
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


def two_class_error(counts: PairCounts, classes: Ints, flip: float = 0.0) -> float:
    """Bao et al.'s theorem: the class error is ½ − √(1 − 2R)/2, for the error R on pairs.

    It needs independently drawn pairs, and mistaken answers make it too high.
    """
    return float(
        class_error(unflipped(mistakes(counts, classes).sum() / counts.weight.sum(), flip))
    )


def order_beats_chance(counts: PairCounts, scores: Floats) -> bool:
    ranks = rankdata(scores, "min")
    return _positive(
        counts, (counts.yes - counts.no) * (ranks[counts.first] - ranks[counts.second])
    )


def match_beats_chance(counts: PairCounts, match: Floats) -> bool:
    """Whether "same" is more common where the chance of a match is higher."""
    return _positive(counts, counts.surprise * (match - np.average(match, weights=counts.weight)))


def _positive(counts: PairCounts, terms: Floats) -> bool:
    """Test whether a sum over pairs is above zero. Pairs that share an item are not independent."""
    variance = max(variance_of_sum(counts, terms), float(terms @ terms))
    # More than the usual two standard errors: the folds share items, and the same answers chose
    # the model, from a choice that widens as they grow in number.
    needed = np.interp(len(terms), [50, 300], [3.0, 4.0])
    return bool(terms.sum() > needed * np.sqrt(variance))


def accuracy(guess: Floats, answer: Floats, weight: Floats) -> float:
    side = np.sign(answer - 0.5)
    counted = weight * np.abs(side)
    if not counted.any():
        raise PairsError(
            "There is no untied pair to score. Give some or, in cross-validation, use fewer folds "
            "or PairKFold: a pair counts only if both of its items are in the test fold."
        )
    return float(np.average((1 + guess * side) / 2, weights=counted))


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
