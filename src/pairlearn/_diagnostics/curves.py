"""The figures behind the report's plots of accuracy, calibration, learning and labels.

None of them shows any one row, since they are stored in the model file.
"""

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts, pair_keys
from pairlearn._data.answers.pairs import Pairs
from pairlearn._diagnostics.record import Agreement, Curve, LabelPlot, Reliability
from pairlearn._score.assessment import Estimate, accuracy, proportion
from pairlearn._utils.arrays import Bools, Floats, Ints, distinct

_FEWEST_PAIRS = 10
"""A share of fewer is not shown."""


def accuracy_with_interval(pairs: Pairs, guess: Floats, confidence: float = 0.95) -> Estimate:
    """Score guesses that are 1 for a yes and −1 for a no."""
    value = accuracy(guess, pairs._answer, pairs.weight)
    untied = np.flatnonzero(pairs._answer != 0.5)
    at = untied[:: _stride(len(untied))]
    weight = pairs.weight[at] / pairs.weight[at].max()
    right = weight * (1 + guess[at] * np.sign(pairs._answer[at] - 0.5)) / 2
    unmerged = PairCounts(pairs.first[at], pairs.second[at], right, weight - right, pairs.n_items)
    centre, lower, upper = proportion(unmerged, right, confidence)
    return Estimate(value, max(value + (lower - centre), 0.0), min(value + (upper - centre), 1.0))


def _stride(n_answers: int, enough: int = 100_000) -> int:
    """Return a step through the answers that leaves enough for a plot or an interval."""
    return 1 + n_answers // enough


def reliability(
    counts: PairCounts, among: Bools, chances: Floats, sided: bool, most_bins: int = 10
) -> Reliability:
    """Bin some pairs by their chances of a yes. With `sided`, see each from its favourite."""
    step = _stride(int(among.sum()))
    at = np.flatnonzero(among)[::step]
    chance, yes, weight = chances[at], counts.yes[at], counts.yes[at] + counts.no[at]
    if sided:
        chance, yes = np.maximum(chance, 1 - chance), np.where(chance < 0.5, counts.no[at], yes)
    n_bins = int(np.clip(len(chance) // 60, 3, most_bins))
    place = 2 * chance - 1 if sided else chance
    bins = np.minimum((place * n_bins).astype(np.intp), n_bins - 1)
    sums = np.array([np.bincount(bins, part) for part in (None, weight, yes, weight * chance)])
    n_pairs, total, observed, predicted = sums[:, sums[0] >= _FEWEST_PAIRS]
    return Reliability(predicted / total, observed / total, step * n_pairs)


def agreement(pairs: Pairs) -> Agreement | None:
    """Compare the answers about each pair, two at a time, unless one named judge gave both."""
    step = _stride(pairs.n_pairs)
    kept = (pairs.weight > 0) & ((pairs.first + pairs.second) % step == 0)
    pairs = pairs._where(kept & ((pairs._answer != 0.5) | (pairs.weight >= 2)))
    if not pairs.n_pairs:
        return None
    in_order = pairs._alike | (pairs.first < pairs.second)
    outcome = np.where(in_order, pairs._answer, 1 - pairs._answer)
    pair = distinct(pair_keys(pairs.first, pairs.second, pairs.n_items))[1]
    votes = pairs.weight * np.stack([outcome, 1 - outcome])
    # Whole numbers of votes are counts if the crowd is ever split, and else survey weights.
    split = np.bincount(pair, votes[0]) * np.bincount(pair, votes[1]) > 0
    if not (np.allclose(votes, np.rint(votes)) and split.any()):
        votes = np.stack([outcome > 0.5, outcome < 0.5]).astype(float)
    agreeing, every = _couples(pair, votes)
    if pairs.judge is not None:
        named, n_pairs = np.flatnonzero(pairs.judge.astype(bool)), len(every)
        judge = np.unique(pairs.judge[named].astype(str), return_inverse=True)[1]
        keys, judge_and_pair = distinct(judge * n_pairs + pair[named])
        agreeing_alone, alone = _couples(judge_and_pair, votes[:, named])
        agreeing -= np.bincount(keys % n_pairs, agreeing_alone, n_pairs)
        every -= np.bincount(keys % n_pairs, alone, n_pairs)
    if (asked := every > 0.5).sum() < _FEWEST_PAIRS:
        return None
    return Agreement(float(np.mean(agreeing[asked] / every[asked])), step * int(asked.sum()))


def _couples(key: Ints, votes: Floats) -> tuple[Floats, Floats]:
    """Count the ordered couples of the votes with each key: those that agree, and all."""
    yes, no = (np.bincount(key, side).astype(float) for side in votes)
    return yes * (yes - 1) + no * (no - 1), (yes + no) * (yes + no - 1)


def curve_of(smaller: dict[float, float], error: float) -> Curve | None:
    """Make a learning curve of the errors with some fractions of the answers, and with all."""
    return Curve(np.array([*smaller, 1]), np.array([*smaller.values(), error])) if smaller else None


def forecast(curve: Curve, times: Floats | float = 2.0, slowest: float = 0.4) -> Floats:
    """Return the error with so many times the answers, by a + b·n⁻ᶜ through the curve's points.

    c is from `slowest` up to 1, which is the rate of a parametric model.
    """
    powers, excess = np.linspace(slowest, 1, 13), curve.errors - curve.errors[-1]
    heights = curve.fractions ** -powers[:, None] - 1
    slopes = max(excess[1], 0) / heights[:, 1]
    best = np.abs(slopes * heights[:, 0] - excess[0]).argmin()
    gain = slopes[best] * (1 - np.asarray(times) ** -powers[best])
    # No error falls faster than in proportion to the answers.
    return np.maximum(curve.errors[-1] - gain, curve.errors[-1] / np.asarray(times))


def label_plot(
    estimates: Floats, corrected: Floats, labels: Floats, fewest: int = 5, most_bins: int = 20
) -> LabelPlot | None:
    """Bin the labelled rows by their estimates, with at least the `fewest` in each."""
    if (n_bins := min(len(labels) // fewest, most_bins)) < 2:
        return None
    bins = np.array_split(np.argsort(estimates, kind="stable"), n_bins)
    columns, unit = np.array([estimates, corrected, labels]), np.abs(labels).max() or 1.0
    means = np.column_stack([columns[:, rows].mean(axis=1) for rows in bins])
    # Squares of extreme values overflow.
    deviations = np.array([unit * np.std(labels[rows] / unit, ddof=1) for rows in bins])
    return LabelPlot._make([*means, deviations])
