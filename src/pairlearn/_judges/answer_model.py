"""The likelihood of a comparison. Fits, leaderboards and samplers all take it from here.

A judge sees the margin m = (gap + offset)/scale, with an error whose distribution is F, and calls a
tie if what they see is within a band b. Some answers are lapses, and some are then turned round on
purpose, for privacy:

    P(first wins) = (1 − lapse)·[(1 − flip)·F(m − b) + flip·F(−m − b)] + lapse·(1 − t)/2
    P(tie)        = (1 − lapse)·[1 − F(m − b) − F(−m − b)] + lapse·t

`gap` is the first item's lead in value, `offset` is what else sways the judge towards it, and t is
the share of lapses that are ties. F is normal in a fit (Thurstone, 1927). It is logistic in a
leaderboard (Bradley and Terry, 1952), and in a sampler, since exp is far quicker than Φ. The band
is Rao and Kupper's (1967). A model with no band takes a tie as half a win each way.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr

from pairlearn._utils.arrays import Bools, Floats

_Array: TypeAlias = NDArray[Any]

SCALE = 2**0.5
"""The standard deviation of the noise on a difference, where each item has unit noise."""


class LinkFunction(NamedTuple):
    """The distribution F of a judge's error, which is symmetric about 0."""

    cdf: Callable[[_Array], _Array]
    log_cdf_and_slope: Callable[[_Array], tuple[_Array, _Array]]
    curvature: Callable[[_Array, _Array], _Array]
    """Takes x and the slope of log F there, and returns minus its second derivative."""


def log_cdf_and_slope(x: _Array) -> tuple[_Array, _Array]:
    """Return log Φ(x) and φ(x)/Φ(x), without underflow.

    On long arrays a table is two to three times faster than SciPy's function, and keeps the
    precision of x. In double precision the results are right to within 1e-10 and 1e-7.
    """
    return _TABLE.look_up(x) if x.size >= _TABLE.shortest_array else _log_ndtr_and_slope(x)


def _log_ndtr_and_slope(x: _Array) -> tuple[Floats, Floats]:
    x = np.asarray(x, np.float64)
    log_cdf = log_ndtr(x)
    return log_cdf, np.exp(-0.5 * x * x - 0.5 * np.log(2 * np.pi) - log_cdf)


class _LogCdfTable(NamedTuple):
    """log Φ and its slope on an even grid. Above it both are 0, to within rounding."""

    lowest: int = -12
    highest: int = 8
    per_unit: int = 1_024
    shortest_array: int = 400
    """On fewer numbers, SciPy is quicker."""

    def look_up(self, x: _Array) -> tuple[_Array, _Array]:
        values, slopes = _entries(self, x.dtype)
        inside = np.clip(x, self.lowest, self.highest)
        nearest = np.rint(inside * self.per_unit)
        entry = (nearest - self.lowest * self.per_unit).astype(np.intp)
        nearest *= 1 / self.per_unit
        # Two terms of Taylor's series, from the nearest entry.
        step, slope = inside - nearest, slopes.take(entry, mode="clip")
        fall = slope * (slope + nearest) * step
        value = values.take(entry, mode="clip") + step * (slope - 0.5 * fall)
        slope -= fall
        if x.min() < self.lowest:
            far = x < self.lowest
            value[far], slope[far] = _log_ndtr_and_slope(x[far])
        return value, slope


@cache
def _entries(table: _LogCdfTable, dtype: np.dtype[Any]) -> _Array:
    n_entries = (table.highest - table.lowest) * table.per_unit + 1
    return np.array(_log_ndtr_and_slope(np.linspace(table.lowest, table.highest, n_entries)), dtype)


_TABLE = _LogCdfTable()


def _probit_curvature(x: _Array, slope: _Array) -> _Array:
    return np.minimum(np.maximum(slope * (slope + x), 0), 1)  # Rounding may pass these bounds.


def _expit(x: _Array, farthest: float = 40.0) -> _Array:
    """NumPy's exp is quicker than SciPy's expit. Two such chances multiply in single precision."""
    odds = np.exp(np.clip(x, -farthest, farthest))
    odds /= 1 + odds
    return odds


def _log_expit(x: _Array) -> _Array:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


PROBIT = LinkFunction(ndtr, log_cdf_and_slope, _probit_curvature)
LOGIT = LinkFunction(_expit, lambda x: (_log_expit(x), _expit(-x)), lambda x, p: p * (1 - p))


class Ties(NamedTuple):
    """When a judge calls a tie."""

    band: Any = 0.0
    """Where the margin that they see is within this."""
    of_lapses: Any = 0.0
    """The share of the lapses that are ties."""
    of_equals: Any = 0.0
    """The chance of a tie between two items of exactly one value. Otherwise one wins by luck."""


@dataclass(frozen=True)
class AnswerModel:
    """How judges answer a comparison.

    Each parameter may be an array that broadcasts against the margins, with an entry for each pair
    or a column for each chain of a sampler. Chances keep the margins' precision, if the parameters
    have no more. The logarithms and derivatives are for a model with no `ties`.
    """

    flip: Any = 0.0
    """The chance that an answer was turned round on purpose."""
    lapse: Any = 0.0
    """The share of the answers that were coin tosses before that."""
    link: LinkFunction = PROBIT
    ties: Ties | None = None

    @cached_property
    def wrong(self) -> Any:
        """The chance that an answer is the opposite of what a sound judge would say."""
        return self.flip + self.lapse * (0.5 - self.flip)

    @cached_property
    def _flips(self) -> bool:
        return bool(np.any(self.flip))

    @cached_property
    def _is_sound(self) -> bool:
        return not (self._flips or np.any(self.lapse))

    def chance(self, gap: _Array, offset: Any = 0.0, scale: Any = SCALE) -> _Array:
        """Return the chance that the first item wins."""
        return self.win_chance((gap + offset) / scale)

    def win_chance(self, margin: _Array, equal: Bools | None = None) -> _Array:
        """Return that chance at a margin. `equal` marks the pairs whose items have one value."""
        ties = self.ties or Ties()
        won = self.link.cdf(margin - ties.band if self.ties else margin)
        if self._flips:
            won += self.flip * (self.link.cdf(-margin - ties.band) - won)
        return self._with_luck(won, equal, (1 - ties.of_equals) / 2, (1 - ties.of_lapses) / 2)

    def tie_chance(self, margin: _Array, equal: Bools | None = None) -> _Array:
        """Return the chance of a tie."""
        ties, behind = self.ties or Ties(), -np.abs(margin)  # The lower tail keeps its digits.
        tied = self.link.cdf(behind + ties.band) - self.link.cdf(behind - ties.band)
        return self._with_luck(np.maximum(tied, 0), equal, ties.of_equals, ties.of_lapses)

    def _with_luck(self, chance: _Array, equal: Bools | None, if_equal: Any, if_lapse: Any) -> Any:
        """Allow for equal items and for lapses, in the place of `chance`."""
        if equal is not None:
            np.copyto(chance, if_equal, where=equal)
        if not self._is_sound:
            chance *= 1 - self.lapse
            chance += self.lapse * if_lapse
        return chance

    def log_chance_and_slope(
        self, gap: _Array, offset: Any = 0.0, scale: Any = SCALE
    ) -> tuple[_Array, _Array]:
        """Return log P(first wins), and its derivative by the gap."""
        value, slope = self.at_margin((gap + offset) / scale)
        return value, slope / scale

    def at_margin(self, margin: _Array) -> tuple[_Array, _Array]:
        """Return log P(first wins), and its derivative by the margin."""
        assert self.ties is None
        value, slope = self.link.log_cdf_and_slope(margin)
        if self._is_sound:
            return value, slope
        meant = np.exp(value) * (1 - 2 * self.wrong)
        return np.log(meant + self.wrong), slope * meant / (meant + self.wrong)

    def curvature(self, margin: _Array, value: _Array, slope: _Array) -> _Array:
        """Return minus the second derivative by the margin, given what `at_margin` returned.

        With flips that is often negative, and to clip it would be too sure. The Fisher information
        then stands in for it.
        """
        return _information(value, slope) if self._flips else self.link.curvature(margin, slope)

    def information(self, margin: _Array) -> _Array:
        """Return an answer's Fisher information about its margin."""
        return _information(*self.at_margin(-np.abs(margin)))

    def log_likelihood(self, margin: _Array, yes: _Array, no: _Array) -> _Array:
        """Return that of each pair's votes for its first item and for its second."""
        if self is LOGISTIC:
            return (yes + no) * _log_expit(margin) - no * margin
        return yes * self.at_margin(margin)[0] + no * self.at_margin(-margin)[0]

    def derivatives(self, margin: _Array, yes: _Array, no: _Array) -> tuple[_Array, _Array]:
        """Return the slope and the `curvature` of that log-likelihood, by the margin."""
        if self is LOGISTIC:
            expected = (yes + no) * (chance := _expit(margin))
            return yes - expected, expected * (1 - chance)
        won, lost = self.at_margin(margin), self.at_margin(-margin)
        curvature = yes * self.curvature(margin, *won) + no * self.curvature(-margin, *lost)
        return yes * won[1] - no * lost[1], curvature


SOUND = AnswerModel()
"""A judge who never lapses, and whose answers are not flipped."""
LOGISTIC = AnswerModel(link=LOGIT)
"""The same with a logistic error, so that a margin is a log-odds. Its formulas are shorter."""


def flattening(variances: Floats | float) -> Floats:
    """Return κ, such that expit(κ·mean) is near the mean of expit over a normal lead.

    The approximation is MacKay's (1992).
    """
    return np.asarray(1 / np.sqrt(1 + np.pi / 8 * variances))


def _information(log_chance: _Array, slope: _Array) -> _Array:
    return slope * slope / np.expm1(-np.minimum(log_chance, -1e-9))
