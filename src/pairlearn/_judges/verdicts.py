"""A verdict on each judge, from how their answers follow a forecast made without them.

A judge's reliability is the slope of their answers on the forecast chance. It is 0 for a coin, and
below 0 for reversed answers. Each verdict needs an estimate on its side of a bar, and a significant
difference from the judge that it rules out:

    sound       over half the good judges' slope     more than a coin's
    careless    under half of it                     less than the good judges'
    reversed    under minus a quarter of it          less than a coin's
    one-sided   a lean of over 25 points             more than no lean

The tests control the false discovery rate (Benjamini and Hochberg, 1995). A judge who passes none
is "unsure", and gets no reliability. One who seems careless, but agrees with themselves, "differs".
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtr

from pairlearn._data.tables.table import Table
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.errors import listing
from pairlearn._utils.significance import CLEAR, LIKELY, PLAIN, SUGGESTIVE, Level

FAULTS = ("careless", "one-sided", "reversed")
VERDICTS = ("sound", "unsure", "differs", *FAULTS)


@dataclass(frozen=True)
class Replies:
    """What each judge said. An entry is an answer, or one judge's answers about one pair."""

    names: NDArray[np.object_]
    judge: Ints
    said: Floats
    """The weight of yes ("first", or "same"), and that of no."""
    sided: bool
    """Whether they are comparisons."""
    balance: Floats
    """For each judge, the weight of yes less that of no, and of the two together, without ties."""

    @classmethod
    def of(
        cls,
        names: NDArray[np.object_],
        judge: Ints,
        outcome: Floats,
        weight: Floats,
        sided: bool = True,
    ) -> "Replies":
        signs = weight * np.sign(outcome - 0.5)
        balance = np.array([np.bincount(judge, signs), np.bincount(judge, np.abs(signs))], float)
        return cls(names, judge, weight * np.stack([outcome, 1 - outcome]), sided, balance)

    @cached_property
    def weight(self) -> Floats:
        return self.said.sum(axis=0)

    @cached_property
    def n_answers(self) -> Floats:
        return self.per_judge(self.weight)

    def per_judge(self, values: Floats) -> Floats:
        if len(self.names) == 1:
            return np.array([values.sum()], float)
        return np.asarray(np.bincount(self.judge, values, len(self.names)), float)

    @property
    def is_sorted(self) -> bool:
        """Whether the winners were put on one side after the answers were given."""
        return bool(on_one_side(*self.balance.sum(axis=1)))

    def sideless(self, leads: Floats, least_explained: float = 0.2) -> Bools:
        """Find the judges whose winners were put on one side, so that their sides say nothing.

        A judge who always picks one side is told from them by the first items' `leads`: after a
        sorting, their mean explains a share of their squares.
        """
        if not self.sided or self.is_sorted:
            return np.full(len(self.names), self.sided)
        total, square, n = (self.per_judge(leads**power) for power in (1, 2, 0))
        bar = np.maximum(PLAIN.z**2, least_explained * n)
        return on_one_side(*self.balance) & (total**2 > bar * square)


def on_one_side(lead: Floats, total: Floats, share: float = 0.9) -> Bools:
    """Return whether one side has this share of the wins, given its `lead` and their `total`."""
    return np.abs(lead) >= (2 * share - 1) * total


def numbered(judges: NDArray[Any] | None, n_answers: int) -> tuple[NDArray[np.object_], Ints]:
    """Return the judges' names in order, and each answer's place among them. No name is ""."""
    text = pl.Series([None] if judges is None else judges.tolist(), dtype=pl.String).fill_null("")
    names = text.unique().sort()
    places = text.replace_strict(names, np.arange(len(names))).to_numpy()
    return names.to_numpy().astype(object), np.broadcast_to(places, n_answers)


def judge_table(
    replies: Replies,
    chance: Floats,
    sideless: Bools,
    copies: Floats | float = 1.0,
    flip: float = 0.0,
) -> Table:
    """Return each judge's verdict, answers, reliability, bias and agreement.

    `chance` is that of a yes for each reply, and `copies` is how many independent answers it is.
    """
    lines = _Lines.of(replies, chance, sideless, copies)
    verdict, good_slope = _verdicts(replies, lines)
    # Good judges of comparisons share some noise, which is no fault of theirs.
    reliability = lines.slope / (max(good_slope, 1e-9) if replies.sided else 1 - 2 * flip)
    bias = _shrunk(lines.leans[0], ~sideless / lines.lean_error**2 + 1e-12)
    matches = np.sign(chance - 0.5) * (replies.said[0] - replies.said[1])  # A tie is half a match.
    return Table(
        judge=replies.names,
        verdict=verdict,
        answers=replies.n_answers,
        reliability=np.where(verdict == "unsure", np.nan, np.clip(reliability, -1, 1)),
        bias=np.where(sideless, np.nan, bias),
        agreement=(1 + replies.per_judge(matches) / replies.n_answers) / 2,
    )


@dataclass(frozen=True)
class _Lines:
    """The least-squares line of each judge's answers on the forecast."""

    slope: Floats
    slope_error: Floats
    leans: Floats
    """How much more often than is right they say yes: at their own slope, and at a sound one."""
    lean_error: Floats

    @classmethod
    def of(
        cls, replies: Replies, chance: Floats, sideless: Bools, copies: Floats | float
    ) -> "_Lines":
        weight, judge, n_answers = replies.weight, replies.judge, replies.n_answers
        rate = np.where(sideless, 0.5, replies.per_judge(replies.said[0]) / n_answers)
        expected = np.where(sideless, 0.5, replies.per_judge(weight * chance) / n_answers)
        forecast = chance - expected[judge]
        information = replies.per_judge(weight * forecast**2) + 1e-12 * n_answers
        slope = replies.per_judge((replies.said[0] - weight * rate[judge]) * forecast) / information
        squares = weight**2 / copies / 4  # No answer varies more than a coin's.
        slope_error = np.sqrt(replies.per_judge(squares * (forecast**2 + 1e-12))) / information
        usual = 0.5 if replies.sided else np.average(chance, weights=weight)
        leans = np.array([rate - usual - slope.clip(-1, 1) * (expected - usual), rate - expected])
        return cls(slope, slope_error, leans, np.sqrt(replies.per_judge(squares)) / n_answers)


def _verdicts(replies: Replies, lines: _Lines) -> tuple[NDArray[np.object_], float]:
    """Return the verdicts of the table above, and the good judges' slope."""
    slope, error, shares = lines.slope, lines.slope_error, replies.n_answers / replies.weight.sum()
    fair = 0 if replies.sided else np.median(lines.leans, axis=1)[:, None]
    lean = np.abs(lines.leans - fair).min(axis=0)
    one_sided = (lean > 0.25) & discoveries(ndtr(-lean / lines.lean_error), CLEAR)
    backwards = discoveries(ndtr(slope / error), LIKELY)
    if replies.sided:  # Whoever gave most comparisons set the direction, and can't be against it.
        backwards &= shares <= 0.5
    careless, good_slope = _careless(slope, error, ~(backwards | one_sided))
    # A judge's other answers are in the forecast too, so luck in one counts twice. The last term
    # is a correction for continuity.
    above_coin = slope / (error * np.sqrt(1 + shares)) - 2 * lines.lean_error
    holds = {
        "reversed": backwards & (slope < -good_slope / 4),
        "one-sided": one_sided,
        "careless": careless,
        "sound": (slope > good_slope / 2) & discoveries(ndtr(-above_coin), LIKELY),
    }
    return np.select(list(holds.values()), list(holds), "unsure").astype(object), good_slope


def _careless(slope: Floats, error: Floats, eligible: Bools) -> tuple[Bools, float]:
    """Find the careless judges, and the slope of the eligible ones who are left."""
    careless = np.zeros(len(slope), bool)
    for _ in range(10):
        precision = (eligible & ~careless) / error**2
        total, of_rest = precision @ slope, precision.sum() - precision + 1e-12
        standard = (total - precision * slope) / of_rest
        gap = (slope - standard) / np.sqrt(error**2 + 1 / of_rest)
        # If the rest may be guessing too, they are no standard.
        below = (slope < standard / 2) & (standard * np.sqrt(of_rest) > CLEAR.z)
        if not (more := below & discoveries(ndtr(gap), SUGGESTIVE) & ~careless).any():
            break
        careless |= more
    return careless, max(total / (precision.sum() + 1e-12), 0)


def discoveries(p_values: Floats, level: Level) -> Bools:
    """Apply Benjamini and Hochberg's rule. SciPy's would take most of a leaderboard's start-up."""
    ordered, n = np.sort(p_values), len(p_values)
    passing = ordered < level.chance * np.arange(1, n + 1) / n
    return p_values <= ordered[passing].max(initial=-1)


def _shrunk(estimates: Floats, precisions: Floats) -> Floats:
    """Move each estimate towards their mean, as far as their differences may be luck."""
    gaps = estimates - (mean := np.average(estimates, weights=precisions))
    variance = max((precisions @ gaps**2 - np.count_nonzero(precisions > 1)) / precisions.sum(), 0)
    return mean + variance / (variance + 1 / precisions) * gaps


def of_own_taste(suspects: Bools, judge: Ints, n: Floats, net: Floats) -> Bools:
    """Find the suspects who agree with themselves more than a careless judge could.

    The other arrays have an entry for a judge and an item: its number of independent answers, and
    its wins less its losses. The mean of net² is n + n(n − 1)·c, where c is 0 for a coin and
    grows with the square of the reliability. So a careless judge has under a quarter of the
    others' c.
    """
    judge, n, net = judge[n > 1], n[n > 1], net[n > 1]
    cleared = ~suspects[judge]
    usual = max(np.sum(cleared * (net**2 - n)) / (np.sum(cleared * n * (n - 1)) + 1e-9), 0)
    statistic = np.bincount(judge, net**2 / (n + n * (n - 1) * usual / 4), len(suspects))
    degrees = np.bincount(judge, minlength=len(suspects))
    return suspects & discoveries(np.where(degrees, chdtrc(degrees, statistic), 1), CLEAR)


def standing_out(table: Table) -> list[str]:
    """Return a sentence for each verdict that sets some judges apart."""
    titles = {fault: fault.capitalize() for fault in FAULTS} | {"differs": "Of another taste"}
    return [
        f"{title}: {listing(table['judge'][table['verdict'] == verdict], 5)}."
        for verdict, title in titles.items()
        if verdict in table["verdict"]
    ]
