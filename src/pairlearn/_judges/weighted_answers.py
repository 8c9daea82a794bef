"""A fit's answers, merged by pair, with each judge's weighed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.tables.table import Table
from pairlearn._judges.dawid_skene import weigh
from pairlearn._judges.replies import Replies, numbered
from pairlearn._judges.verdicts import judge_table
from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Bools, Floats, Ints


@dataclass(frozen=True)
class WeightedAnswers:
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
        self.tilt = 0.0
        """The log of a further factor on wins of the first item, and a divisor on the second's."""
        used = pairs if pairs.weight.all() else pairs._where(pairs.weight > 0)
        names, judge = numbered(used.judge, used.n_pairs)
        answers = Replies.of(names, judge, used._answer, used.weight, not pairs._alike)
        n_pairs, swapped = len(counts.first), (used.first > used.second) & answers.sided
        keys, entry = distinct((judge * n_pairs + places) * 2 + swapped)
        judge = keys // (2 * n_pairs)
        self._pair, self._swapped = (keys >> 1) - judge * n_pairs, (keys & 1) == 1
        said = np.array([np.bincount(entry, each) for each in answers.said], float)
        self.replies = replace(answers, judge=judge, said=said)

    def reweight(self, match: Floats, scores: Floats) -> WeightedAnswers:
        weighing = weigh(self.replies, *self._forecast(match, scores))
        if weighing is None:
            return WeightedAnswers.as_given(self.counts, self._flip)
        votes = weighing.votes * np.exp([[self.tilt], [-self.tilt]])
        votes = np.where(self._swapped, votes[::-1], votes)
        yes, no = (np.bincount(self._pair, each).astype(float) for each in votes)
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
        own = self.counts.take(self._pair)
        side, weight = 1.0 - 2 * self._swapped[:, None], votes.sum(axis=0)
        outcome = votes[0] / weight
        return PairCounts.merge(
            own.first, own.second, outcome, weight, own.n_items, side, own.offset
        )
