"""Held-out predictions against the answers, and the answers against each other.

The learning curve, and what it foretells for twice the answers.

The labels beside the estimates, in a form that shows no one row.
"""

from collections.abc import Callable

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pair_counts import PairCounts, pair_keys
from pairlearn._data.answers.pairs import Pairs
from pairlearn._diagnostics.record import Agreement, Curve, LabelPlot, Reliability
from pairlearn._score.assessment import Estimate, accuracy, proportion
from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Bools, Floats, Ints

CONFIDENCE = 0.95
_N_BINS, _FEWEST_PAIRS, _ENOUGH_ANSWERS = 10, 10, 100_000


def stride(n_answers: int) -> int:
    """Of very many answers, every so many are enough for a plot or an interval."""
    return 1 + n_answers // _ENOUGH_ANSWERS


def accuracy_with_interval(pairs: Pairs, guess: Floats) -> Estimate:
    """`guess` is 1 for an answer that is predicted to be a yes, and −1 for a no."""
    value = accuracy(guess, pairs._answer, pairs.weight)
    untied = np.flatnonzero(pairs._answer != 0.5)
    some = untied[:: stride(len(untied))]
    weight = pairs.weight[some] / pairs.weight[some].max()
    right = weight * (1 + guess[some] * np.sign(pairs._answer[some] - 0.5)) / 2
    each = PairCounts(pairs.first[some], pairs.second[some], right, weight - right, pairs.n_items)
    centre, lower, upper = proportion(each, right, CONFIDENCE)
    return Estimate(value, max(value + (lower - centre), 0.0), min(value + (upper - centre), 1.0))


def reliability(
    counts: PairCounts, among: Bools, chance_of: Callable[[Ints], Floats], sided: bool
) -> Reliability:
    """`chance_of` gives some pairs' chance of a yes. With `sided`, see each from its favourite."""
    some = np.flatnonzero(among)[:: (step := stride(int(among.sum())))]
    chance, yes, no = chance_of(some), counts.yes[some], counts.no[some]
    place = chance
    if sided:
        yes, no = np.where(chance < 0.5, (no, yes), (yes, no))
        chance = np.maximum(chance, 1 - chance)
        place = 2 * chance - 1
    n_bins = int(np.clip(len(chance) // 60, 3, _N_BINS))
    cell = np.minimum((place * n_bins).astype(np.intp), n_bins - 1)
    sums = (np.bincount(cell, each, n_bins) for each in (None, yes + no, yes, (yes + no) * chance))
    n_pairs, weight, observed, predicted = sums
    kept = n_pairs >= _FEWEST_PAIRS
    return Reliability(
        predicted[kept] / weight[kept],
        observed[kept] / weight[kept],
        step * n_pairs[kept].astype(float),
    )


def agreement(pairs: Pairs) -> Agreement | None:
    """Compare the answers about each pair, two at a time, unless one named judge gave both."""
    step = stride(pairs.n_pairs)
    kept = (pairs.weight > 0) & ((pairs.first + pairs.second) % step == 0)
    pairs = pairs._where(kept & ((pairs._answer != 0.5) | (pairs.weight >= 2)))
    if not pairs.n_pairs:
        return None
    outcome, weight = pairs._answer, pairs.weight
    if isinstance(pairs, Comparisons):
        outcome = np.where(pairs.first < pairs.second, outcome, 1 - outcome)
    pair = distinct(pair_keys(pairs.first, pairs.second, pairs.n_items))[1]
    votes = weight * np.stack([outcome, 1 - outcome])
    # Whole numbers of votes are counts if the crowd is ever split, and else survey weights.
    split = np.bincount(pair, votes[0]) * np.bincount(pair, votes[1]) > 0
    if not (np.allclose(votes, np.rint(votes)) and split.any()):
        votes = np.stack([outcome > 0.5, outcome < 0.5]).astype(float)
    alike, every = _couples(pair, votes)
    if pairs.judge is not None:
        named = np.flatnonzero(pairs.judge.astype(bool))
        judge = np.unique(pairs.judge[named].astype(str), return_inverse=True)[1]
        keys, own = distinct(judge * len(every) + pair[named])
        alike, every = (
            total - np.bincount(keys % len(every), part, len(every))
            for total, part in zip((alike, every), _couples(own, votes[:, named]), strict=True)
        )
    if (asked := every > 0.5).sum() < _FEWEST_PAIRS:
        return None
    return Agreement(float(np.mean(alike[asked] / every[asked])), step * int(asked.sum()))


def _couples(group: Ints, votes: Floats) -> tuple[Floats, Floats]:
    """Count the ordered couples of each group's votes: those that agree, and all."""
    yes, no = (np.bincount(group, each).astype(float) for each in votes)
    return yes * (yes - 1) + no * (no - 1), (yes + no) * (yes + no - 1)


_POWERS = np.linspace(0.4, 1, 13)
"""The excess error falls as one of these powers of the answers. 1 is a parametric model's."""


def curve_of(smaller: dict[float, float], error: float) -> Curve | None:
    """`smaller` has the errors with some fractions of the answers."""
    return Curve(np.array([*smaller, 1]), np.array([*smaller.values(), error])) if smaller else None


def forecast(curve: Curve, times: Floats | float = 2.0) -> Floats:
    """Return the error with so many times the answers, by a + b·n⁻ᶜ through the last points."""
    heights = curve.fractions ** -_POWERS[:, None] - 1
    excess = curve.errors - curve.errors[-1]
    slopes = max(excess[1], 0) / heights[:, 1]
    best = np.abs(slopes * heights[:, 0] - excess[0]).argmin()
    gain = slopes[best] * (1 - np.asarray(times) ** -_POWERS[best])
    # No error falls faster than in proportion to the answers.
    return np.maximum(curve.errors[-1] - gain, curve.errors[-1] / np.asarray(times))


_FEWEST_A_GROUP, _MOST_GROUPS = 5, 20


def label_plot(estimates: Floats, corrected: Floats, labels: Floats) -> LabelPlot | None:
    if (n_groups := min(len(labels) // _FEWEST_A_GROUP, _MOST_GROUPS)) < 2:
        return None
    groups = np.array_split(np.argsort(estimates, kind="stable"), n_groups)
    unit = np.abs(labels).max() or 1.0  # Squares of extreme values overflow.
    means = (np.array([each[k].mean() for k in groups]) for each in (estimates, corrected, labels))
    deviations = np.array([unit * np.std(labels[k] / unit, ddof=1) for k in groups])
    return LabelPlot(next(means), next(means), next(means), deviations)
