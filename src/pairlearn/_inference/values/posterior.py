"""What the features and its own answers together say of each compared item's latent value."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.crossfit.cross_fit import JUDGED
from pairlearn._inference.crossfit.folds import find_hubs
from pairlearn._inference.crossfit.ranking import Ranking
from pairlearn._inference.judges.dawid_skene import WeightedAnswers
from pairlearn._inference.values.expectation_propagation import ExpectationPropagation
from pairlearn._inference.values.noise import MOST_ITEM_VARIANCE, fit_item_variance
from pairlearn._losses.normal import log_chance_and_slope
from pairlearn._losses.probit import ProbitLoss
from pairlearn._utils.types import Bools, Floats, Ints

_EVIDENCE = 10.0
"""In nats."""


@dataclass(frozen=True)
class ValuePosterior:
    factor: float
    """What the scores must be multiplied by to suit these answers."""
    item_variance: float
    """The share of the unexplained variance that is the items' own, not the judges'."""
    lapse: float
    """The share of the answers that are taken to be coin tosses."""
    prior: Floats
    """Each item's expected value before its own answers."""
    mean: Floats
    variance: Floats
    match: Floats
    """For each pair, the chance that a sound judge picks its first item, by all other pairs."""


def infer(
    weighted: WeightedAnswers, scores: Floats, calibrated: bool, random: Bools
) -> ValuePosterior:
    """`scores` are held out. Only the trusted pairs inform the items.

    Only the `random` pairs set the factor. Others were chosen because an earlier score found
    them close, so any lead that this score sees in them is mostly its own error.
    """
    counts, flip, lapse = weighted.counts, weighted.flip, 0.0
    trusted = counts.where(weighted.trusted)
    if len(hubs := np.flatnonzero(find_hubs(counts))) and scores.std() > 0:
        factor, prior = _with_hubs(weighted.evidence, scores, hubs, flip)
    else:
        factor = 1.0
        if not (calibrated and random.all()):
            some = counts.where(random).to_effective_size(flip).thinned(JUDGED)
            factor = scale_for(some, scores, flip)
        if weighted.weighed and factor * scores.std() > 0 and (weighted.trusted & random).any():
            some = counts.where(weighted.trusted & random).to_effective_size(flip).thinned(JUDGED)
            more, lapse = _with_lapses(some, factor * scores, flip)
            factor *= more
        prior = factor * scores
    item_variance = fit_item_variance(trusted, prior, lapse, flip)
    return ValuePosterior(
        factor, item_variance, lapse, prior, *item_moments(weighted, prior, item_variance, lapse)
    )


def item_moments(
    weighted: WeightedAnswers,
    prior: Floats,
    item_variance: float,
    lapse: float,
    variance: Floats | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Return the items' means and variances, and the pairs' `match`. `variance` may replace ρ."""
    counts, trusted, item_variance = (
        weighted.counts,
        weighted.trusted,
        min(item_variance, MOST_ITEM_VARIANCE),
    )
    propagation = ExpectationPropagation(
        counts.where(trusted), prior, variance, lapse, weighted.flip
    )
    mean, spread, gaps = propagation.settle(item_variance)
    gap = gaps
    if not trusted.all():
        first, second = counts.first, counts.second
        gap = np.stack([mean[first] - mean[second], spread[first] + spread[second]])
        gap[:, trusted] = gaps
    return mean, spread, ndtr(gap[0] / np.sqrt(gap[1] + 2 * (1 - item_variance)))


def scale_for(counts: PairCounts, scores: Floats, flip: float = 0.0) -> float:
    """Return the factor of the scores that suits the answers, whose weights are evidence."""
    return float(Ranking(flip).calibrate(counts, [scores[:, None]]).factors[0])


def _with_lapses(counts: PairCounts, scores: Floats, flip: float) -> tuple[float, float]:
    """Return a factor for the scores, and the share of answers that are coin tosses.

    Careless judges with a few answers each can't be picked out, but they err even on easy pairs.
    """
    loss = ProbitLoss(counts.where(np.minimum(counts.yes, counts.no) < 0.15 * counts.weight))
    margins, weight = loss.margins(scores[:, None])[:, 0], loss.wins.yes

    def objective(x: Floats) -> float:
        meant = x[1] / 2 + (1 - x[1]) * ndtr(x[0] * margins)
        return float(-weight @ np.log(flip + (1 - 2 * flip) * meant))

    plain = minimize(objective, [1, 1e-6], bounds=[(0.5, 5), (1e-6, 1e-6)]).fun
    best = minimize(objective, [1.2, 0.1], bounds=[(0.5, 5), (1e-6, 0.7)])
    return (float(best.x[0]), float(best.x[1])) if plain - best.fun > _EVIDENCE else (1.0, 0.0)


def _with_hubs(counts: PairCounts, scores: Floats, hubs: Ints, flip: float) -> tuple[float, Floats]:
    """Give each hub a value of its own, since its ε is no fresh noise in each of its pairs."""
    wins, unit = ProbitLoss(counts).wins, scores / scores.std()
    free = np.zeros(len(scores))
    free[hubs] = 1
    noise = np.sqrt(np.maximum(2 - free[wins.first] - free[wins.second], 1))

    def values(x: Floats) -> Floats:
        found = x[0] * unit
        found[hubs] = x[1:]
        return found

    def objective(x: Floats) -> tuple[float, Floats]:
        z = values(x)
        log_cdf, slope = log_chance_and_slope((z[wins.first] - z[wins.second]) / noise, flip)
        pull = wins.per_item(-wins.yes * slope / noise, wins.yes * slope / noise)
        gradient = np.append(pull @ (unit * (1 - free)), pull[hubs])
        return float(x @ x / 20 - wins.yes @ log_cdf), gradient + x / 10

    bounds = [(0, None)] + [(None, None)] * len(hubs)
    x = minimize(objective, np.append(1.0, unit[hubs]), jac=True, bounds=bounds).x
    return float(x[0] / scores.std()), values(x)
