"""What the features and its own answers together say of each compared item's latent value.

Splitting the unexplained variance between the items and the judges.

An item's latent value is z = s + ε with ε ~ N(0, ρ), and a judge sees it with further noise of
variance 1 − ρ. The item's part recurs in all of its pairs and the judge's does not, so ρ shows in
how well an item's answers agree beyond what its score explains.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.interpolate import PchipInterpolator
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, softmax

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import SCALE, SOUND, AnswerModel
from pairlearn._judges.dawid_skene import WeightedAnswers
from pairlearn._score.comparison_task import ComparisonTask
from pairlearn._score.cross_fit import MAX_VALIDATION_PAIRS, find_hubs
from pairlearn._score.probit import Effects, fit_effects, normal_prior
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._values.expectation_propagation import LEAST_DISSENT, ExpectationPropagation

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


_EVIDENCE = 10.0
"""In nats."""


@dataclass(frozen=True)
class ValuePosterior:
    factor: float
    """What the scores must be multiplied by to suit these answers."""
    item_variance: float
    """The share of the unexplained variance that is the items' own, not the judges'."""
    model: AnswerModel
    prior: Floats
    """Each item's expected value before its own answers."""
    mean: Floats
    variance: Floats
    match: Floats
    """For each pair, the chance that a sound judge picks its first item, by all other pairs."""

    def residuals(self, held_out: Floats) -> Floats:
        return (self.mean - self.prior)[:, None]


def infer_values(
    answers: WeightedAnswers, scores: Floats, calibrated: bool, random: Bools
) -> ValuePosterior:
    """`scores` are held out. Only the trusted pairs inform the items.

    Only the `random` pairs set the factor. Others were chosen because an earlier score found
    them close, so any lead that this score sees in them is mostly its own error.
    """
    counts, flip, model = answers.counts, answers.flip, AnswerModel(answers.flip)
    if len(hubs := np.flatnonzero(find_hubs(counts))) and scores.std() > 0:
        factor, prior = _with_hubs(answers.effective, scores, hubs, model)
    else:
        factor = 1.0
        if not (calibrated and random.all()):
            some = counts.where(random).to_effective_size(flip).thinned(MAX_VALIDATION_PAIRS)
            factor = scale_for(some, scores, flip)
        if answers.weighed and factor * scores.std() > 0 and (answers.trusted & random).any():
            some = (
                counts.where(answers.trusted & random)
                .to_effective_size(flip)
                .thinned(MAX_VALIDATION_PAIRS)
            )
            more, model = _with_lapses(some, factor * scores, flip)
            factor *= more
        prior = factor * scores
    item_variance = fit_item_variance(counts.where(answers.trusted), prior, model)
    moments = item_moments(answers, prior, item_variance, model)
    return ValuePosterior(factor, item_variance, model, prior, *moments)


def item_moments(
    answers: WeightedAnswers,
    prior: Floats,
    item_variance: float,
    model: AnswerModel,
    variance: Floats | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Return the items' means and variances, and the pairs' `match`. `variance` may replace ρ."""
    counts, trusted = answers.counts, answers.trusted
    item_variance = min(item_variance, MOST_ITEM_VARIANCE)
    propagation = ExpectationPropagation(counts.where(trusted), prior, variance, model)
    mean, spread, gaps = propagation.settle(item_variance)
    gap = gaps
    if not trusted.all():
        first, second = counts.first, counts.second
        gap = np.stack([mean[first] - mean[second], spread[first] + spread[second]])
        gap[:, trusted] = gaps
    return (
        mean,
        spread,
        SOUND.chance(gap[0], counts.offsets, np.sqrt(gap[1] + 2 * (1 - item_variance))),
    )


def scale_for(counts: PairCounts, scores: Floats, flip: float = 0.0) -> float:
    """Return the factor of the scores that suits the answers, at their effective size."""
    return float(ComparisonTask(flip).calibrate(counts, [scores[:, None]]).factors[0])


def _with_lapses(counts: PairCounts, scores: Floats, flip: float) -> tuple[float, AnswerModel]:
    """Return a factor for the scores, and a model with the share of answers that are coin tosses.

    Careless judges with a few answers each can't be picked out, but they err even on easy pairs.
    """
    clear = counts.where(np.minimum(counts.yes, counts.no) < LEAST_DISSENT * counts.weight)
    if not len(clear.first):
        return 1.0, AnswerModel(flip)
    gaps = (scores[clear.first] - scores[clear.second])[:, None]

    def fit(lapse: float) -> Effects:
        model = AnswerModel(flip, lapse)
        return fit_effects(clear, gaps, model, normal_prior(0.0), np.ones(1), [(0.5, 5)])

    best = minimize_scalar(lambda x: fit(x).loss, bounds=(0, 0.7), options={"xatol": 0.005})
    if fit(1e-6).loss - best.fun > _EVIDENCE:
        return float(fit(best.x).values[0]), AnswerModel(flip, float(best.x))
    return 1.0, AnswerModel(flip)


def _with_hubs(
    counts: PairCounts, scores: Floats, hubs: Ints, model: AnswerModel
) -> tuple[float, Floats]:
    """Give each hub a value of its own, since its ε is no fresh noise in each of its pairs."""
    unit, own = scores / scores.std(), sparse.eye_array(len(scores), format="csc")[:, hubs]
    free = own.sum(axis=1)
    values = sparse.hstack([sparse.csc_array((unit * (1 - free))[:, None]), own])
    noise = np.sqrt(np.maximum(2 - free[counts.first] - free[counts.second], 1))
    columns = sparse.diags_array(SCALE / noise) @ (counts.incidence @ values)
    if counts.offset is not None:
        counts = replace(counts, offset=SCALE / noise * counts.offset)
    bounds: Any = [(0, None)] + [(None, None)] * len(hubs)
    start = np.append(1.0, unit[hubs])
    effects = fit_effects(counts, columns, model, normal_prior(0.1), start, bounds).values
    return float(effects[0] / scores.std()), values @ effects
