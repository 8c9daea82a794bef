"""What the features and its own answers together say of each compared item's latent value."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.crossfit.cross_fit import JUDGED
from pairlearn._inference.crossfit.folds import find_hubs
from pairlearn._inference.crossfit.ranking import Ranking
from pairlearn._inference.values.expectation_propagation import (
    LEAST_DISSENT,
    ExpectationPropagation,
)
from pairlearn._inference.values.noise import MOST_ITEM_VARIANCE, fit_item_variance
from pairlearn._judges.answer_model import SCALE, SOUND, AnswerModel
from pairlearn._judges.weighted_answers import WeightedAnswers
from pairlearn._losses.probit import Effects, fit_effects, normal_prior
from pairlearn._utils.types import Bools, Floats, Ints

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
            some = counts.where(random).to_effective_size(flip).thinned(JUDGED)
            factor = scale_for(some, scores, flip)
        if answers.weighed and factor * scores.std() > 0 and (answers.trusted & random).any():
            some = counts.where(answers.trusted & random).to_effective_size(flip).thinned(JUDGED)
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
    return float(Ranking(flip).calibrate(counts, [scores[:, None]]).factors[0])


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
