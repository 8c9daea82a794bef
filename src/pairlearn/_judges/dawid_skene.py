"""Weighing each answer by its judge, after Dawid and Skene (1979).

A judge says yes ("first", or "same") at one rate where that is right, and at another where it is
wrong. The prior of these two rates is learned from the other judges, so a judge with few answers is
taken to be like the crowd. The model has one truth, so it counts another taste as a mistake.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from pairlearn._judges.replies import Replies
from pairlearn._utils.errors import count, listing
from pairlearn._utils.types import Bools, Floats

_LOWER = np.array([0.002, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4])
_RATES = np.concatenate([_LOWER, [0.5], 1 - _LOWER[::-1]])
_IF_YES, _IF_NO = (grid.ravel() for grid in np.meshgrid(_RATES, _RATES))
_RELIABILITY = _IF_YES - _IF_NO
_FAIR = np.isclose(_IF_YES + _IF_NO, 1)
_CHANCES = np.linspace(0, 1, 41)
_SAYS_YES = np.outer(_CHANCES, _IF_YES) + np.outer(1 - _CHANCES, _IF_NO)
_LIKELIHOOD = np.vstack([_SAYS_YES, 1 - _SAYS_YES])
"""One row for each answer at each chance that yes is right, and one column a type of judge."""

MOST_REWEIGHTINGS, SETTLED = 5, 0.03
"""Weighing goes on until it moves less than this share of the answers' weight."""
_PRIOR_JUDGES = 2.0
_STEPS = 40
_EVIDENCE = 6.0
"""In nats. With less for a difference among the judges, or for a bias, answers stay as they are."""
_FLOOR = 1e-3


class Weighing(NamedTuple):
    votes: Floats
    """What now counts for yes, and for no."""
    turned: Bools
    """The judges who had answers turned round."""


def weigh(replies: Replies, chance: Floats, sideless: Bools) -> Weighing | None:
    """Weigh the replies, or return None if the judges are alike and have no bias.

    `chance` is that of a yes for each reply, by a forecast that was made without it.
    """
    judge, said, n_levels = replies.judge, replies.said, len(_CHANCES)
    level, shape = np.rint(chance * (n_levels - 1)).astype(np.intp), (len(replies.names), n_levels)
    places = judge * n_levels + level
    totals = np.hstack([np.bincount(places, each, np.prod(shape)).reshape(shape) for each in said])
    totals = totals / replies.weight.mean()
    # Reversing the cells turns each answer round, which is the same answer from the other side.
    totals[sideless] = (totals[sideless] + totals[sideless, ::-1]) / 2
    types, evidence = _types(totals @ np.log(_LIKELIHOOD), replies.sided)
    if evidence <= _EVIDENCE:
        return None
    usual = 0.5 if replies.sided else float(np.average(chance, weights=replies.weight))
    says_yes = usual * _IF_YES + (1 - usual) * _IF_NO

    # An answer's own part in its judge's type is taken out, or luck would vouch for itself.
    total, reliability, yes = (
        ((types * each) @ (1 / _LIKELIHOOD).T)[judge, np.stack([level, level + n_levels])]
        for each in (1.0, _RELIABILITY, says_yes)
    )
    yes = np.where(sideless[judge], 0.5, yes / total)
    # How far each yes and each no moves an even belief
    weights = reliability / total * np.stack([usual / yes[0], (1 - usual) / (1 - yes[1])])
    # A coin's reliability is as often under 0 as over, which is no reason to turn it round.
    size = np.abs(types @ _RELIABILITY)
    good = np.average(size, weights=replies.n_answers * size + 1e-12)
    backwards = types @ (-good / 4 > _RELIABILITY) > 0.9
    weights = np.where(backwards[judge], weights, np.maximum(weights, 0))
    # The answers that count most keep a weight of about 1.
    weights *= np.vdot(said, np.abs(weights)) / max(np.vdot(said, weights**2), 1e-300)
    turned = said * np.maximum(-weights, 0)
    votes = said * np.maximum(weights, _FLOOR) + turned[::-1]
    return Weighing(votes, replies.per_judge(turned.sum(axis=0)) > 0)


def turned_round(names: Sequence[str]) -> str:
    return (
        f"The answers of {count(len(names), 'judge')} run against the others', and are turned "
        f"round: {listing(names, 5)}."
    )


def _types(log_likelihood: Floats, sided: bool) -> tuple[Floats, float]:
    """Return each judge's posterior over the types, and the evidence against one type for all.

    That one type must have no bias if answers have sides.
    """
    pooled = log_likelihood.sum(axis=0)
    # Where the forecasts say little, any type may fit best. Most answers run the right way.
    crowd = np.where(_RELIABILITY < 0, -np.inf, pooled).argmax()
    distance = (_IF_YES - _IF_YES[crowd]) ** 2 + (_IF_NO - _IF_NO[crowd]) ** 2
    base = _PRIOR_JUDGES * (0.7 * softmax(-distance / (2 * 0.15**2)) + 0.3 / len(distance))
    best = log_likelihood.max(axis=1, keepdims=True)
    # With thousands of judges, these steps are most of a fit.
    likelihood, base = np.exp(log_likelihood - best, dtype=np.float32), base.astype(np.float32)
    likelihood[likelihood < 1e-20] = 0  # No subnormals
    types, joint = np.zeros_like(likelihood), np.empty_like(likelihood)
    for step in range(_STEPS):
        np.subtract(types.sum(axis=0), types, out=joint)
        joint += base
        joint *= likelihood
        marginal = joint.sum(axis=1, keepdims=True)
        joint *= (0.8 if step else 1.0) / marginal
        types *= 0.2
        types += joint
    apart = np.sum(best + np.log(marginal / (len(types) - 1 + _PRIOR_JUDGES)))
    return types.astype(float), float(
        apart - logsumexp(pooled[_FAIR]) if sided else apart - pooled.max()
    )
