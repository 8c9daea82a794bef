"""Splitting the unexplained variance between the items and the judges.

An item's latent value is z = s + ε with ε ~ N(0, ρ), and a judge sees it with further noise of
variance 1 − ρ. The item's part recurs in all of its pairs and the judge's does not, so ρ shows in
how well an item's answers agree beyond what its score explains.
"""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, softmax

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.values.expectation_propagation import (
    LEAST_DISSENT,
    ExpectationPropagation,
)
from pairlearn._judges.answer_model import SOUND, AnswerModel
from pairlearn._utils.types import Floats

_LEAST, MOST_ITEM_VARIANCE = 0.002, 0.9999
_ENOUGH_PAIRS = 60_000
_HANDFUL, _HANDFUL_SHARE, _ANCHORED = 50, 0.1, 0.8
_ODDS_OF_NOISE = 2.0, 50.0
"""Judge noise narrows the intervals, so it counts only from the first odds against none, and in
full from the second. At a single threshold, the luck of the folds would make predictions jump."""


def fit_item_variance(counts: PairCounts, scores: Floats, model: AnswerModel = SOUND) -> float:
    """Return ρ, given each compared item's held-out score. It is 1 unless the answers say less."""
    noises, log_odds = _log_odds(counts, scores, model)
    belief = np.interp(logsumexp(log_odds), np.log(_ODDS_OF_NOISE), (0, 1))
    # The mean, since on few answers the best single ρ is often near 0 by luck.
    return float(1 - belief * (softmax(log_odds) @ noises))


def item_variance_quantiles(
    counts: PairCounts, scores: Floats, model: AnswerModel, levels: Floats
) -> Floats:
    """Return quantiles of ρ's posterior. Beforehand, judges are as likely noisy as not."""
    noises, log_odds = _log_odds(counts, scores, model)
    below = np.cumsum(softmax(np.append(log_odds, 0.0)))
    return np.interp(levels, below, np.append(1 - noises, MOST_ITEM_VARIANCE))


def _log_odds(counts: PairCounts, scores: Floats, model: AnswerModel) -> tuple[Floats, Floats]:
    """Return a grid of 1 − ρ, and the log of each one's posterior odds against no noise."""
    if len(counts.first) > _ENOUGH_PAIRS:
        items, counts = _some_items(counts).compact()
        scores = scores[items]
    counts = _without_stock_items(counts)
    propagation = ExpectationPropagation(
        _tossed(counts) if model.flip else counts, scores, model=model
    )
    losses: dict[float, float] = {}

    # ρ = sin²(angle) spreads out both ends, where the loss changes fastest.
    def loss(angle: float) -> float:
        losses[angle] = propagation.loss(np.sin(angle) ** 2)
        return losses[angle]

    low, high = np.arcsin(np.sqrt([_LEAST, MOST_ITEM_VARIANCE]))
    without_noise = loss(high)
    minimize_scalar(loss, bounds=(low, high), method="bounded", options={"xatol": 0.02})
    loss(low)
    angles, tried = np.linspace(low, high, 2_000), sorted(losses)
    log_odds = without_noise - PchipInterpolator(tried, [losses[a] for a in tried])(angles)
    log_odds += np.log(np.sin(2 * angles) / np.sin(2 * angles).sum())  # A uniform prior on ρ.
    return np.cos(angles) ** 2, log_odds


def _without_stock_items(counts: PairCounts) -> PairCounts:
    """Leave out the pairs of a handful of items that have far more answers than the rest.

    They would decide ρ for all, and are seldom like the rest: a stock reply is one text, but good
    for one question and bad for another. If nearly every pair has such an item, they are anchors
    by design, and only the pairs between two of them are left out.
    """
    answers = np.maximum(counts.n_answers, 1)
    by_item = counts.per_item(answers, answers)
    place = -1 - min(_HANDFUL, int(_HANDFUL_SHARE * np.count_nonzero(by_item)))
    stock = by_item > 2 * np.partition(by_item, place)[place]
    if not stock.any():
        return counts
    first, second = stock[counts.first], stock[counts.second]
    return counts.where(
        ~(first & second if np.mean(first | second) > _ANCHORED else first | second)
    )


def _tossed(counts: PairCounts) -> PairCounts:
    """Settle each tie by a coin. Flips don't weaken a tie, so ties alone would decide ρ."""
    tied = np.minimum(counts.yes, counts.no) > LEAST_DISSENT * counts.weight
    tied &= counts.n_answers < 2
    heads = np.random.default_rng(0).random(len(tied)) * counts.weight < counts.yes
    yes = np.where(tied, heads * counts.weight, counts.yes)
    return counts.reweighted(yes, counts.weight - yes)


def _some_items(counts: PairCounts) -> PairCounts:
    """Keep about enough pairs, in a way that leaves many to each item, since those show ρ."""
    fraction = _ENOUGH_PAIRS / len(counts.first)
    lot = np.random.default_rng(0).random(counts.n_items)
    choices = (
        counts.within(lot < np.sqrt(fraction)),
        counts.touching(lot < 1 - np.sqrt(1 - fraction)),
    )
    # An item's answers show ρ two at a time, and those of a hub soon repeat each other.
    return max(choices, key=lambda each: np.sum(np.clip(each.degrees - 1, 0, 5)))
