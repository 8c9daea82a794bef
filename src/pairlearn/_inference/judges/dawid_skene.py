"""Each judge's reliability and bias, and the weight that each of their answers gets.

A judge says yes ("first", or "same") at one rate where that is right and at another where it is
wrong, as in Dawid and Skene's model. The prior of these two rates is learned from the other judges,
so that a judge with few answers is taken to be like the crowd.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtr, softmax
from scipy.stats import false_discovery_control

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.tables.table import Table
from pairlearn._inference.crossfit.folds import find_hubs
from pairlearn._utils.distinct import distinct
from pairlearn._utils.errors import listing
from pairlearn._utils.types import Bools, Floats, Ints

VERDICTS = ("sound", "careless", "one-sided", "reversed")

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
ORDERED = 0.9
"""With this share of the wins on one side, the answers were sorted after they were given."""
_FLOOR = 1e-3
_SURE = 0.9
_FALSE_DISCOVERIES, _MORE_JUDGES = 0.05, 40
"""The share of those called reversed that may be unlucky coins. Such coins shape the prior too."""


@dataclass(frozen=True)
class WeightedAnswers:
    table: Table
    counts: PairCounts
    """Each answer is weighted by its judge's reliability, and turned round if that is negative."""
    trusted: Bools
    """The pairs that are still worth about an answer."""
    by_side: Callable[[], PairCounts] | None = None
    """If they were weighed: returns them with their sides, 1 or -1, as a covariate."""
    flip: float = 0.0
    """The chance that an answer was turned round on purpose."""

    @classmethod
    def as_given(cls, counts: PairCounts, flip: float = 0.0) -> "WeightedAnswers":
        return cls(Table(), counts, np.ones(len(counts.first), dtype=bool), flip=flip)

    @property
    def effective(self) -> PairCounts:
        return self.counts.to_effective_size(self.flip)

    @property
    def weighed(self) -> bool:
        return self.by_side is not None


class DawidSkene:
    """The answers by judge, pair and side. `counts` is theirs, with its items in their order."""

    def __init__(self, pairs: Pairs, counts: PairCounts, places: Ints, flip: float = 0.0) -> None:
        """`places` has the place in the counts of each answer that has any weight."""
        self.counts, self._sided, self._flip = counts, isinstance(pairs, Comparisons), flip
        self.tilt = 0.0
        """The log of a further factor on wins of the first item, and a divisor on the second's."""
        used = slice(None) if pairs.weight.all() else pairs.weight > 0
        first, second = pairs.first[used], pairs.second[used]
        self._names, judge = _numbered(None if pairs.judge is None else pairs.judge[used])
        judge = np.broadcast_to(judge, first.shape)
        n_pairs = len(counts.first)
        keys, entry = distinct((judge * n_pairs + places) * 2 + ((first > second) & self._sided))
        self._judge = keys // (2 * n_pairs)
        self._pair, self._swapped = (keys >> 1) - self._judge * n_pairs, (keys & 1) == 1
        weight, outcome = pairs.weight[used], pairs._answer[used]
        self._said = np.stack(
            [np.bincount(entry, weight * part) for part in (outcome, 1 - outcome)]
        )
        decided = np.bincount(judge, weight * (outcome != 0.5))
        self._n_answers = np.bincount(judge, weight)
        wins = np.bincount(judge, weight * (outcome > 0.5))
        self._one_side = np.abs(wins - decided / 2) >= (ORDERED - 0.5) * decided
        self._sorted = abs(wins.sum() - decided.sum() / 2) >= (ORDERED - 0.5) * decided.sum()

    def reweight(self, chance: Floats, scores: Floats) -> WeightedAnswers:
        """`chance` is that of a yes for each pair of the counts, by all but its own answers.

        `scores` are the items' held-out ones.
        """
        chance = np.abs(self._swapped - chance[self._pair])
        level = np.rint(chance * (len(_CHANCES) - 1)).astype(np.intp)
        sideless = self._sideless(chance, scores[:, 0])
        total, shape = self._said.sum(axis=0), (len(self._names), len(_CHANCES))
        places = self._judge * len(_CHANCES) + level
        totals = np.hstack(
            [np.bincount(places, each, np.prod(shape)).reshape(shape) for each in self._said]
        )
        totals = totals / total.mean()
        # Reversing the cells turns each answer round, which is the same answer from the other side.
        totals[sideless] = (totals[sideless] + totals[sideless, ::-1]) / 2
        types, evidence = _types(totals @ np.log(_LIKELIHOOD), self._sided)
        usual = 0.5 if self._sided else float(np.average(chance, weights=total))
        table = self._table(types, usual, sideless, evidence > _EVIDENCE, chance)
        expected = np.sign(chance - 0.5)
        agreeing = (total + expected * (self._said[0] - self._said[1])) / 2
        table["agreement"] = np.bincount(self._judge, agreeing) / self._n_answers
        if evidence <= _EVIDENCE:
            return replace(WeightedAnswers.as_given(self.counts, self._flip), table=table)
        cells = np.stack([level, level + len(_CHANCES)])
        weights = self._weights(types, cells, usual, sideless)
        return WeightedAnswers(table, *self._corrected(weights), self._flip)

    def sides_differ(self, scores: Floats) -> bool:
        """Whether the items on one side score higher, so that a bias could pass for an effect."""
        if not self._sided or self._sorted or find_hubs(self.counts).any():
            return False
        leads = self._leads(scores[:, 0])
        enough = max(0.1, 4 / np.sqrt(len(leads))) * leads.std()
        return bool(abs(leads.mean()) > enough)

    def _leads(self, scores: Floats) -> Floats:
        leads = (scores[self.counts.first] - scores[self.counts.second])[self._pair]
        return np.where(self._swapped, -leads, leads)

    def _sideless(self, chance: Floats, scores: Floats) -> Bools:
        """Find the judges whose winners were put on one side, so that sides say nothing."""
        if not self._sided or self._sorted:
            return np.full(len(self._names), self._sided)
        if not self._one_side.any():
            return self._one_side
        # The features are the fairer witness: a one-sided judge lifts the items on that side.
        lean = self._leads(scores) if scores.any() else chance - 0.5
        total, square = (np.bincount(self._judge, each) for each in (lean, lean**2))
        return self._one_side & (total**2 > np.maximum(9, 0.2 * np.bincount(self._judge)) * square)

    def _run_backwards(self, chance: Floats, sideless: Bools) -> Bools:
        """Find who goes against the forecast more than a coin would, among so many judges.

        The coin says yes as often as the judge does.
        """
        total = self._said.sum(axis=0)
        rate, usual = (
            np.where(sideless, 0.5, np.bincount(self._judge, each) / self._n_answers)[self._judge]
            for each in (self._said[0], total * chance)
        )
        terms = (self._said[0] - total * rate) * (chance - usual)
        lead, square = (np.bincount(self._judge, each) for each in (terms, terms**2))
        # Among a few judges the bar would be low, so they count as part of a larger, sound crowd.
        luck = np.append(ndtr(lead / np.sqrt(square + 1e-300)), np.ones(_MORE_JUDGES))
        # Whoever gave most comparisons set the direction, and can't be against it.
        luck[: len(lead)][self._sided & (self._n_answers > self._n_answers.sum() / 2)] = 1
        return false_discovery_control(luck)[: len(lead)] < _FALSE_DISCOVERIES

    def _weights(self, types: Floats, cells: Ints, usual: float, sideless: Bools) -> Floats:
        """Return how far each yes and each no moves an even belief; below 0 if it is reversed.

        An answer's own part in its judge's type is taken out, or luck would vouch for itself.
        """
        says_yes = usual * _IF_YES + (1 - usual) * _IF_NO
        total, reliability, yes = (
            ((types * each) @ (1 / _LIKELIHOOD).T)[self._judge, cells]
            for each in (1.0, _RELIABILITY, says_yes)
        )
        yes = np.where(sideless[self._judge], 0.5, yes / total)
        return reliability / total * np.stack([usual / yes[0], (1 - usual) / (1 - yes[1])])

    def _corrected(self, weights: Floats) -> tuple[PairCounts, Bools, Callable[[], PairCounts]]:
        size = np.abs(weights)
        # The answers that count most keep a weight of about 1.
        weights = weights * np.vdot(self._said, size) / max(np.vdot(self._said, size**2), 1e-300)
        votes = (
            self._said * np.maximum(weights, _FLOOR) + (self._said * np.maximum(-weights, 0))[::-1]
        )
        votes *= np.exp([[self.tilt], [-self.tilt]])
        votes = np.where(self._swapped, votes[::-1], votes)
        yes, no = (np.bincount(self._pair, each).astype(float) for each in votes)
        # What one judge gave the pair, so that the unit of weight does not matter.
        one = self.counts.weight / np.bincount(self._pair)
        return self.counts.reweighted(yes, no), yes + no >= 0.4 * one, partial(self._by_side, votes)

    def _by_side(self, votes: Floats) -> PairCounts:
        own = self.counts.take(self._pair)
        side, weight = 1.0 - 2 * self._swapped[:, None], votes.sum(axis=0)
        outcome = votes[0] / weight
        return PairCounts.merge(
            own.first, own.second, outcome, weight, own.n_items, side, own.offset
        )

    def _table(
        self, types: Floats, usual: float, sideless: Bools, differ: bool, chance: Floats
    ) -> Table:
        lean = usual * _IF_YES + (1 - usual) * _IF_NO - usual
        reliability, bias = types @ _RELIABILITY, types @ lean
        size = np.abs(reliability)
        good = np.average(size, weights=self._n_answers * size + 1e-12)
        crowd = 0.0 if self._sided else np.median(bias)
        tests = [-good / 4 > _RELIABILITY, np.abs(lean - crowd) > 0.25, good / 2 > _RELIABILITY]
        found = [differ & (types @ test > _SURE) for test in tests]
        if found[0].any():
            found[0] &= self._run_backwards(chance, sideless)
        found[1] &= ~sideless
        return Table(
            {
                "judge": self._names.astype(object),
                "verdict": np.select(found, VERDICTS[:0:-1], VERDICTS[0]).astype(object),
                "answers": self._n_answers.astype(float),
                "reliability": np.clip(reliability / (1 - 2 * self._flip), -1, 1),
                "bias": np.where(sideless, np.nan, bias),
            }
        )


def standing_out(table: Table) -> list[str]:
    """Return a sentence for each verdict against some judges."""
    found = {verdict: table["judge"][table["verdict"] == verdict] for verdict in VERDICTS[1:]}
    return [f"{k.capitalize()}: {listing(names, 5)}." for k, names in found.items() if len(names)]


def _numbered(judges: NDArray[np.object_] | None) -> tuple[NDArray[Any], Ints]:
    """Return the judges' names in order, and each answer's place among them."""
    text = pl.Series([None] if judges is None else judges.tolist(), dtype=pl.String).fill_null("")
    names = text.unique().sort()
    return names.to_numpy(), text.replace_strict(names, np.arange(len(names))).to_numpy()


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
