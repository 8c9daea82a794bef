"""What the features and its own answers together say of each compared item's latent value."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from pairlearn._data.answers.pair_counts import Tally
from pairlearn._inference.crossfit.cross_fit import JUDGED
from pairlearn._inference.crossfit.folds import find_hubs
from pairlearn._inference.crossfit.ranking import Ranking
from pairlearn._inference.judges.dawid_skene import Hearing
from pairlearn._inference.values.expectation_propagation import Propagation
from pairlearn._inference.values.noise import MOST_SHARE, item_share
from pairlearn._losses.normal import log_chance_and_slope
from pairlearn._losses.probit import ProbitLoss
from pairlearn._utils.types import Bools, Floats, Ints

_EVIDENCE = 10.0
"""In nats."""


@dataclass(frozen=True)
class Latent:
    factor: float
    """What the scores must be multiplied by to suit these answers."""
    share: float
    """The share of the unexplained variance that is the items' own, not the judges'."""
    lapse: float
    """The share of the answers that are taken to be coin tosses."""
    prior: Floats
    """Each item's expected value before its own answers."""
    mean: Floats
    variance: Floats
    match: Floats
    """For each pair, the chance that a sound judge picks its first item, by all other pairs."""


def infer(hearing: Hearing, scores: Floats, calibrated: bool, random: Bools) -> Latent:
    """`scores` are held out. Only the trusted pairs inform the items.

    Only the `random` pairs set the factor. Others were chosen because an earlier score found
    them close, so any lead that this score sees in them is mostly its own error.
    """
    tally, flip, lapse = hearing.tally, hearing.flip, 0.0
    trusted = tally.where(hearing.trusted)
    if len(hubs := np.flatnonzero(find_hubs(tally))) and scores.std() > 0:
        factor, prior = _with_hubs(hearing.evidence, scores, hubs, flip)
    else:
        factor = 1.0
        if not (calibrated and random.all()):
            some = tally.where(random).as_evidence(flip).thinned(JUDGED)
            factor = scale_for(some, scores, flip)
        if hearing.weighed and factor * scores.std() > 0 and (hearing.trusted & random).any():
            some = tally.where(hearing.trusted & random).as_evidence(flip).thinned(JUDGED)
            more, lapse = _with_lapses(some, factor * scores, flip)
            factor *= more
        prior = factor * scores
    share = item_share(trusted, prior, lapse, flip)
    return Latent(factor, share, lapse, prior, *posterior(hearing, prior, share, lapse))


def posterior(
    hearing: Hearing, prior: Floats, share: float, lapse: float, variance: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """Return the items' means and variances, and `Latent.match`. `variance` is ρ by default."""
    tally, trusted, share = hearing.tally, hearing.trusted, min(share, MOST_SHARE)
    propagation = Propagation(tally.where(trusted), prior, variance, lapse, hearing.flip)
    mean, spread, gaps = propagation.settle(share)
    gap = gaps
    if not trusted.all():
        first, second = tally.first, tally.second
        gap = np.stack([mean[first] - mean[second], spread[first] + spread[second]])
        gap[:, trusted] = gaps
    return mean, spread, ndtr(gap[0] / np.sqrt(gap[1] + 2 * (1 - share)))


def scale_for(tally: Tally, scores: Floats, flip: float = 0.0) -> float:
    """Return the factor of the scores that suits the answers, whose weights are evidence."""
    return float(Ranking(flip).calibrate(tally, [scores[:, None]]).factors[0])


def _with_lapses(tally: Tally, scores: Floats, flip: float) -> tuple[float, float]:
    """Return a factor for the scores, and the share of answers that are coin tosses.

    Careless judges with a few answers each can't be picked out, but they err even on easy pairs.
    """
    loss = ProbitLoss(tally.where(np.minimum(tally.yes, tally.no) < 0.15 * tally.weight))
    margins, weight = loss.margins(scores[:, None])[:, 0], loss.wins.yes

    def objective(x: Floats) -> float:
        meant = x[1] / 2 + (1 - x[1]) * ndtr(x[0] * margins)
        return float(-weight @ np.log(flip + (1 - 2 * flip) * meant))

    plain = minimize(objective, [1, 1e-6], bounds=[(0.5, 5), (1e-6, 1e-6)]).fun
    best = minimize(objective, [1.2, 0.1], bounds=[(0.5, 5), (1e-6, 0.7)])
    return (float(best.x[0]), float(best.x[1])) if plain - best.fun > _EVIDENCE else (1.0, 0.0)


def _with_hubs(tally: Tally, scores: Floats, hubs: Ints, flip: float) -> tuple[float, Floats]:
    """Give each hub a value of its own, since its ε is no fresh noise in each of its pairs."""
    wins, unit = ProbitLoss(tally).wins, scores / scores.std()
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
