"""A verdict on each judge, from how their answers follow a forecast made without them.

A judge's reliability is the slope of their answers on the forecast chance. It is 0 for a coin, and
below 0 for reversed answers. Each verdict needs an estimate on its side of a bar, and a significant
difference from the judge that it rules out:

    sound       over half the good judges' slope     more than a coin's
    careless    under half of it                     less than the good judges'
    reversed    under minus a quarter of it          less than a coin's
    one-sided   a lean of over 25 points             more than no lean

The tests control the false discovery rate (Benjamini and Hochberg, 1995). A judge who passes none
is "unsure", and gets no reliability.

What each judge said, as the models of judges take it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtr

from pairlearn._data.tables.table import Table
from pairlearn._utils.errors import listing
from pairlearn._utils.types import Bools, Floats, Ints

ORDERED = 0.9
"""With this share of the wins on one side, the answers were sorted after they were given."""


@dataclass(frozen=True)
class Replies:
    """Each array has an entry for an answer, or for one judge's answers about one pair."""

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
        balance = np.array([np.bincount(judge, each) for each in (signs, np.abs(signs))], float)
        return cls(names, judge, weight * np.stack([outcome, 1 - outcome]), sided, balance)

    @cached_property
    def weight(self) -> Floats:
        return self.said.sum(axis=0)

    @cached_property
    def n_answers(self) -> Floats:
        return self.per_judge(self.weight)

    def per_judge(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.judge, values, len(self.names)), float)

    @property
    def is_sorted(self) -> bool:
        return bool(_on_one_side(*self.balance.sum(axis=1)))

    def sideless(self, leads: Floats) -> Bools:
        """Find the judges whose winners were put on one side, so that their sides say nothing.

        A judge who always picks one side is told from them by the first items' `leads`.
        """
        if not self.sided or self.is_sorted:
            return np.full(len(self.names), self.sided)
        total, square, n = (self.per_judge(leads**power) for power in (1, 2, 0))
        return _on_one_side(*self.balance) & (total**2 > np.maximum(9, 0.2 * n) * square)


def _on_one_side(lead: Floats, total: Floats) -> Bools:
    return np.abs(lead) >= (2 * ORDERED - 1) * total


def numbered(judges: NDArray[Any] | None, n_answers: int) -> tuple[NDArray[np.object_], Ints]:
    """Return the judges' names in order, and each answer's place among them. No name is ""."""
    text = pl.Series([None] if judges is None else judges.tolist(), dtype=pl.String).fill_null("")
    names = text.unique().sort()
    places = text.replace_strict(names, np.arange(len(names))).to_numpy()
    return names.to_numpy().astype(object), np.broadcast_to(places, n_answers)


FAULTS = ("careless", "one-sided", "reversed")
VERDICTS = ("sound", "unsure", "differs", *FAULTS)

_FALSE_DISCOVERIES = {
    "sound": 0.05,
    "differs": 0.02,
    "careless": 0.1,
    "one-sided": 0.02,
    "reversed": 0.05,
}
_MORE_JUDGES = 20
"""Among a few judges the bar for "reversed" would be low, so they count as part of a crowd."""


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
    weight, judge, n_answers = replies.weight, replies.judge, replies.n_answers
    rate, expected = (
        np.where(sideless, 0.5, replies.per_judge(each) / n_answers)
        for each in (replies.said[0], weight * chance)
    )
    forecast = chance - expected[judge]
    information = replies.per_judge(weight * forecast**2) + 1e-12 * n_answers
    slope = replies.per_judge((replies.said[0] - weight * rate[judge]) * forecast) / information
    # No answer varies more than a coin's.
    squares = weight**2 / copies / 4
    error = np.sqrt(replies.per_judge(squares * (forecast**2 + 1e-12))) / information
    rate_error = np.sqrt(replies.per_judge(squares)) / n_answers

    # A lean must show both at the judge's own slope and at a sound one.
    usual = 0.5 if replies.sided else np.average(chance, weights=weight)
    leans = np.array([rate - usual - each * (expected - usual) for each in (slope.clip(-1, 1), 1)])
    lean = np.abs(leans if replies.sided else leans - np.median(leans, axis=1)[:, None]).min(axis=0)
    one_sided = (lean > 0.25) & _found(2 * ndtr(-lean / rate_error), "one-sided")

    backwards = _found(ndtr(slope / error), "reversed", _MORE_JUDGES)
    # Whoever gave most comparisons set the direction, and can't be against it.
    backwards &= ~(replies.sided & (n_answers > n_answers.sum() / 2))
    careless, good = _careless(slope, error, ~(backwards | one_sided))
    # A judge's other answers are in the forecast too, so luck in one counts twice. The last term
    # is a correction for continuity.
    above_coin = slope / (error * np.sqrt(1 + n_answers / n_answers.sum())) - 2 * rate_error
    found = {
        "reversed": backwards & (slope < -good / 4),
        "one-sided": one_sided,
        "careless": careless,
        "sound": (slope > good / 2) & _found(ndtr(-above_coin), "sound"),
    }
    verdict = np.select(list(found.values()), list(found), "unsure").astype(object)
    # Good judges of comparisons share some noise, which is no fault of theirs.
    reliability = slope / (max(good, 1e-9) if replies.sided else 1 - 2 * flip)
    return Table(
        judge=replies.names,
        verdict=verdict,
        answers=n_answers,
        reliability=np.where(verdict == "unsure", np.nan, np.clip(reliability, -1, 1)),
        bias=np.where(sideless, np.nan, _shrunk(leans[0], ~sideless / rate_error**2 + 1e-12)),
        agreement=_agreement(replies, chance),
    )


def _agreement(replies: Replies, chance: Floats) -> Floats:
    """Return the share of each judge's answers that match the forecast. A tie is half a match."""
    lead = np.sign(chance - 0.5) * (replies.said[0] - replies.said[1])
    return (1 + replies.per_judge(lead) / replies.n_answers) / 2


def of_own_taste(suspects: Bools, judge: Ints, n: Floats, net: Floats) -> Bools:
    """Find the suspects who agree with themselves more than a careless judge could.

    The other arrays have an entry for a judge and an item: its number of independent answers, and
    its wins less its losses. The mean of net² is n + n(n - 1)·c, where c is 0 for a coin and
    grows with the square of the reliability. So a careless judge has under a quarter of the
    others' c.
    """
    judge, n, net = judge[n > 1], n[n > 1], net[n > 1]
    others = ~suspects[judge]
    usual = max(np.sum(others * (net**2 - n)) / (np.sum(others * n * (n - 1)) + 1e-9), 0)
    squares = net**2 / (n + n * (n - 1) * usual / 4)
    statistic, degrees = (np.bincount(judge, k, len(suspects)) for k in (squares, None))
    return suspects & _found(np.where(degrees, chdtrc(degrees, statistic), 1), "differs")


def _careless(slope: Floats, error: Floats, eligible: Bools) -> tuple[Bools, float]:
    """Also return the good judges' slope: that of the eligible ones who are not careless."""
    careless = np.zeros(len(slope), bool)
    for _ in range(10):
        precision = (eligible & ~careless) / error**2
        total, others = precision @ slope, precision.sum() - precision + 1e-12
        of_others = (total - precision * slope) / others
        gap = (slope - of_others) / np.sqrt(error**2 + 1 / others)
        # Others who may be guessing too are no standard.
        below = (slope < of_others / 2) & (of_others * np.sqrt(others) > 2)
        if not (more := below & _found(ndtr(gap), "careless") & ~careless).any():
            break
        careless |= more
    return careless, max(total / (precision.sum() + 1e-12), 0)


def _shrunk(estimates: Floats, precisions: Floats) -> Floats:
    """Move each estimate towards their mean, as far as their differences may be luck."""
    gaps = estimates - (mean := np.average(estimates, weights=precisions))
    variance = max((precisions @ gaps**2 - np.count_nonzero(precisions > 1)) / precisions.sum(), 0)
    return mean + variance / (variance + 1 / precisions) * gaps


def _found(p_values: Floats, verdict: str, n_more: int = 0) -> Bools:
    ordered, n = np.sort(p_values), len(p_values)
    passing = ordered < _FALSE_DISCOVERIES[verdict] * np.arange(1, n + 1) / (n + n_more)
    return p_values <= ordered[passing].max(initial=-1)


def standing_out(table: Table) -> list[str]:
    """Return a sentence for each verdict that sets some judges apart."""
    titles = {each: each.capitalize() for each in FAULTS} | {"differs": "Of another taste"}
    found = {title: table["judge"][table["verdict"] == each] for each, title in titles.items()}
    return [f"{title}: {listing(names, 5)}." for title, names in found.items() if len(names)]
