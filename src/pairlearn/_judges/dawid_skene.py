"""Weighing each answer by its judge, after Dawid and Skene (1979).

    P(judge says yes) = p·a + (1 − p)·b

p is the chance that yes ("first", or "same") is right, by a forecast made without that answer. A
judge says yes at the rate a where it is right, and at the rate b where it is wrong, so their
reliability is a − b. The pair (a, b) is the judge's type, and lies on a grid. Its prior is learned
from the other judges, so a judge with few answers is taken to be like the crowd. The model has one
truth, so it counts another taste as a mistake.

A leaderboard calls `weigh` itself. A fit has its answers merged by pair, and goes through `Panel`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.tables.table import Table
from pairlearn._judges.verdicts import Replies, judge_table, numbered
from pairlearn._utils.arrays import Bools, Floats, Ints, distinct
from pairlearn._utils.errors import count, listing

MOST_REWEIGHTINGS, SETTLED = 5, 0.03
"""Weighing goes on until it moves less than this share of the answers' weight."""

_LOW_RATES = np.array([0.002, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4])
_RATES = np.concatenate([_LOW_RATES, [0.5], 1 - _LOW_RATES[::-1]])
_IF_YES, _IF_NO = (grid.ravel() for grid in np.meshgrid(_RATES, _RATES))
_RELIABILITY = _IF_YES - _IF_NO
_CHANCES = np.linspace(0, 1, 41)
_SAYS_YES = np.outer(_CHANCES, _IF_YES) + np.outer(1 - _CHANCES, _IF_NO)
_LIKELIHOOD = np.vstack([_SAYS_YES, 1 - _SAYS_YES])
"""A row for a yes at each value of p, and then for a no. A column for each type of judge."""


class Weighing(NamedTuple):
    """Some replies, by their judges' reliability."""

    votes: Floats
    """What now counts for yes, and for no."""
    turned: Bools
    """The judges who had answers turned round."""


def weigh(
    replies: Replies,
    chance: Floats,
    sideless: Bools,
    least_evidence: float = 6.0,
    least_weight: float = 1e-3,
) -> Weighing | None:
    """Weigh the replies, given p for each. Return None if the judges are alike and have no bias.

    To show otherwise takes a log Bayes factor of `least_evidence`. Every answer keeps
    `least_weight`, so that no pair drops out.
    """
    said, n_levels = replies.said, len(_CHANCES)
    level, shape = np.rint(chance * (n_levels - 1)).astype(np.intp), (len(replies.names), n_levels)
    cell = replies.judge * n_levels + level
    totals = np.hstack([np.bincount(cell, side, np.prod(shape)).reshape(shape) for side in said])
    totals = totals / replies.weight.mean()
    # Reversing the cells turns each answer round, which is the same answer from the other side.
    totals[sideless] = (totals[sideless] + totals[sideless, ::-1]) / 2
    types, evidence = _types(totals @ np.log(_LIKELIHOOD), replies.sided)
    if evidence <= least_evidence:
        return None
    usual = 0.5 if replies.sided else float(np.average(chance, weights=replies.weight))
    weights = _weights(replies, types, level, sideless, usual)
    # The answers that count most keep a weight of about 1.
    weights *= np.vdot(said, np.abs(weights)) / max(float(np.vdot(said, weights**2)), 1e-300)
    turned = said * np.maximum(-weights, 0)
    votes = said * np.maximum(weights, least_weight) + turned[::-1]
    return Weighing(votes, replies.per_judge(turned.sum(axis=0)) > 0)


def _types(
    log_likelihood: Floats, sided: bool, prior_judges: float = 2.0, n_steps: int = 40
) -> tuple[Floats, float]:
    """Return each judge's posterior over the types, and the evidence against one type for all.

    That one type must have no bias if answers have sides. A judge's prior is the others'
    posteriors, and a share of `prior_judges` for every type, most of it near the crowd's.
    """
    pooled = log_likelihood.sum(axis=0)
    # Where the forecasts say little, any type may fit best. Most answers run the right way.
    crowd = np.where(_RELIABILITY < 0, -np.inf, pooled).argmax()
    distance = (_IF_YES - _IF_YES[crowd]) ** 2 + (_IF_NO - _IF_NO[crowd]) ** 2
    base = prior_judges * (0.7 * softmax(-distance / (2 * 0.15**2)) + 0.3 / len(distance))
    best = log_likelihood.max(axis=1, keepdims=True)
    # With thousands of judges these steps are most of a fit, so they work in place.
    likelihood, base = np.exp(log_likelihood - best, dtype=np.float32), base.astype(np.float32)
    likelihood[likelihood < 1e-20] = 0  # No subnormals
    types, joint = np.zeros_like(likelihood), np.empty_like(likelihood)
    for step in range(n_steps):
        np.subtract(types.sum(axis=0), types, out=joint)
        joint += base
        joint *= likelihood
        marginal = joint.sum(axis=1, keepdims=True)
        joint *= (0.8 if step else 1.0) / marginal
        types *= 0.2
        types += joint
    apart = np.sum(best + np.log(marginal / (len(types) - 1 + prior_judges)))
    unbiased = np.isclose(_IF_YES + _IF_NO, 1)
    alike = np.logaddexp.reduce(pooled[unbiased]) if sided else pooled.max()
    return types.astype(float), float(apart - alike)


def _weights(
    replies: Replies, types: Floats, level: Ints, sideless: Bools, usual: float, sure: float = 0.9
) -> Floats:
    """Return how far each yes, and each no, moves an even belief. `usual` is the mean of p.

    Only a judge who is reversed with the chance `sure` gets weights under 0.
    """
    judge, rows = replies.judge, np.stack([level, level + len(_CHANCES)])
    # An answer's own part in its judge's type is taken out, or luck would vouch for itself.
    total, reliability, says_yes = (
        ((types * of_type) @ (1 / _LIKELIHOOD).T)[judge, rows]
        for of_type in (1.0, _RELIABILITY, usual * _IF_YES + (1 - usual) * _IF_NO)
    )
    rate = np.where(sideless[judge], 0.5, says_yes / total)
    weights = reliability / total * np.stack([usual / rate[0], (1 - usual) / (1 - rate[1])])
    # A coin's reliability is as often under 0 as over, which is no reason to turn it round.
    size = np.abs(types @ _RELIABILITY)
    good = np.average(size, weights=replies.n_answers * size + 1e-12)
    backwards = types @ (-good / 4 > _RELIABILITY) > sure
    return np.where(backwards[judge], weights, np.maximum(weights, 0))


def turned_round(names: Sequence[str]) -> str:
    """Tell the user whose answers were turned round."""
    return (
        f"The answers of {count(len(names), 'judge')} run against the others', and are turned "
        f"round: {listing(names, 5)}."
    )


@dataclass(frozen=True)
class WeightedAnswers:
    """The answers that a fit learns from."""

    counts: PairCounts
    """Each answer is weighted by its judge's reliability, and turned round if that is negative."""
    trusted: Bools
    """The pairs that are still worth about an answer."""
    flip: float = 0.0
    """The chance that an answer was turned round on purpose."""
    by_side: Callable[[], PairCounts] | None = None
    """If they were weighed: returns them with their sides, 1 or -1, as a covariate."""
    turned: tuple[str, ...] = ()
    """The judges who had answers turned round."""

    @classmethod
    def as_given(cls, counts: PairCounts, flip: float = 0.0) -> "WeightedAnswers":
        return cls(counts, np.ones(len(counts.first), dtype=bool), flip)

    @property
    def effective(self) -> PairCounts:
        return self.counts.to_effective_size(self.flip)

    @property
    def weighed(self) -> bool:
        return self.by_side is not None


class Panel:
    """The answers by judge, pair and side. `counts` is theirs, with its items in their order.

    Its methods take the chance of a yes for each pair of the counts, by all but that pair's own
    answers, and the items' held-out scores.
    """

    def __init__(self, pairs: Pairs, counts: PairCounts, places: Ints, flip: float = 0.0) -> None:
        """`places` has the place in the counts of each answer that has any weight."""
        self.counts, self._flip = counts, flip
        used = pairs if pairs.weight.all() else pairs._where(pairs.weight > 0)
        names, judge = numbered(used.judge, used.n_pairs)
        answers = Replies.of(names, judge, used._answer, used.weight, not pairs._alike)
        n_pairs, swapped = len(counts.first), (used.first > used.second) & answers.sided
        keys, entry = distinct((judge * n_pairs + places) * 2 + swapped)
        judge = keys // (2 * n_pairs)
        self._pair, self._swapped = (keys >> 1) - judge * n_pairs, (keys & 1) == 1
        said = np.array([np.bincount(entry, side) for side in answers.said], float)
        self.replies = replace(answers, judge=judge, said=said)

    def reweight(self, match: Floats, scores: Floats, tilt: float = 0.0) -> WeightedAnswers:
        """Weigh the judges. `tilt` is the log of a further factor in favour of the first side."""
        weighing = weigh(self.replies, *self._forecast(match, scores))
        if weighing is None:
            return WeightedAnswers.as_given(self.counts, self._flip)
        votes = weighing.votes * np.exp([[tilt], [-tilt]])
        votes = np.where(self._swapped, votes[::-1], votes)
        yes, no = (np.bincount(self._pair, side).astype(float) for side in votes)
        # What one judge gave the pair, so that the unit of weight does not matter.
        one = self.counts.weight / np.bincount(self._pair)
        return WeightedAnswers(
            self.counts.reweighted(yes, no),
            yes + no >= 0.4 * one,
            self._flip,
            partial(self._by_side, votes),
            tuple(self.replies.names[weighing.turned]),
        )

    def table(self, match: Floats, scores: Floats) -> Table:
        """Return the verdicts on the judges."""
        return judge_table(self.replies, *self._forecast(match, scores), flip=self._flip)

    def leads(self, scores: Floats) -> Floats:
        """Return how far the item that was shown first leads, for each judge, pair and side."""
        leads = (scores[self.counts.first, 0] - scores[self.counts.second, 0])[self._pair]
        return np.where(self._swapped, -leads, leads)

    def _forecast(self, match: Floats, scores: Floats) -> tuple[Floats, Bools]:
        """Return each reply's chance of a yes, and the judges whose sides say nothing."""
        chance = np.abs(self._swapped - match[self._pair])
        # The features are the fairer witness: a one-sided judge lifts the items on that side.
        return chance, self.replies.sideless(self.leads(scores) if scores.any() else chance - 0.5)

    def _by_side(self, votes: Floats) -> PairCounts:
        pairs = self.counts.take(self._pair)
        side, weight = 1.0 - 2 * self._swapped[:, None], votes.sum(axis=0)
        outcome = votes[0] / weight
        return PairCounts.merge(
            pairs.first, pairs.second, outcome, weight, pairs.n_items, side, pairs.offset
        )
