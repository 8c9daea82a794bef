"""Weighing a leaderboard's judges as a fit does, against the Bradley-Terry model."""

import numpy as np
import polars as pl

from pairlearn._analysis.leaderboards.bradley_terry import Estimate, Model, fit
from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.judges.dawid_skene import (
    MOST_REWEIGHTINGS,
    SETTLED,
    DawidSkene,
    WeightedAnswers,
)
from pairlearn._utils.types import Floats

MOST_JUDGES = 5_000
"""Those past the busiest so many count as one judge, which bounds the time and the memory."""


def fit_with_judges(model: Model) -> tuple[Estimate, Floats, WeightedAnswers | None]:
    """Return the estimate, its votes for each answer's two items, and any weighing."""
    battles = model.battles
    votes = battles.weight * np.stack([battles.outcome, 1 - battles.outcome])
    estimate = fit(model, *votes)
    if battles.judge is None:
        return estimate, votes, None
    names = pl.Series("name", battles.judge.tolist(), pl.String).fill_null("")
    if len(tally := names.value_counts().sort("count", "name", descending=True)) == 1:
        return estimate, votes, None
    first, second, n = battles.first, battles.second, model.n_items
    pairs = Comparisons(first, second, battles.outcome, n_items=n, weight=battles.weight)
    pairs._judge = names.set(~names.is_in(tally["name"][:MOST_JUDGES].implode()), "").to_numpy()
    # Each answer is a pair of its own, with the lower row first.
    swapped, (low, high) = first > second, np.sort([first, second], axis=0)
    yes, no = np.where(swapped, votes[::-1], votes)
    used = PairCounts(low, high, yes, no, n)
    judges = DawidSkene(pairs, used, np.arange(len(first)))
    for _ in range(MOST_REWEIGHTINGS):
        latest = judges.reweight(np.abs(swapped - estimate.left_out()), estimate.scores[:, None])
        if latest.counts.distance(used) < SETTLED:
            break
        used = latest.counts
        votes = np.where(swapped, [used.no, used.yes], [used.yes, used.no])
        estimate = fit(model, votes[0], votes[1], estimate.parameters)
    return estimate, votes, latest
