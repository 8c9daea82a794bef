"""How a judge answers a comparison. A fit has a normal curve, and a leaderboard a logistic one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_ndtr, ndtr

from pairlearn._utils.types import Floats

_Array: TypeAlias = NDArray[Any]

SCALE = 2**0.5
"""The standard deviation of the noise on a difference, where each item has unit noise."""
_LOWEST, _HIGHEST, _PER_UNIT = -12, 8, 1_024
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_FEW = 400


class Terms(NamedTuple):
    """The log-likelihood of some votes, with its derivatives by each first item's lead."""

    value: float
    slopes: Floats
    curvatures: Floats
    """Minus the second derivatives."""


@dataclass(frozen=True)
class AnswerModel:
    """P(yes) = wrong + (1 − 2·wrong)·Φ((gap + offset)/scale).

    `gap` is the first item's lead in value, and `offset` is what else sways the judge towards it.
    Results have the precision of `gap`.
    """

    flip: float | _Array = 0.0
    """The chance that an answer was turned round on purpose. It may differ by pair."""
    lapse: float = 0.0
    """The share of the answers that were coin tosses before that."""

    @cached_property
    def wrong(self) -> Any:
        """The chance that an answer is the opposite of what a sound judge would say."""
        return self.flip + self.lapse * (0.5 - self.flip)

    @cached_property
    def _flips(self) -> bool:
        return bool(np.any(self.flip))

    def chance(self, gap: _Array, offset: Any = 0.0, scale: Any = SCALE) -> _Array:
        return self.wrong + (1 - 2 * self.wrong) * ndtr((gap + offset) / scale)

    def log_chance_and_slope(
        self, gap: _Array, offset: Any = 0.0, scale: Any = SCALE
    ) -> tuple[_Array, _Array]:
        """Return log P(yes), and its derivative by the gap."""
        value, slope = self.at_margin((gap + offset) / scale)
        return value, slope / scale

    def at_margin(self, margin: _Array) -> tuple[_Array, _Array]:
        """The same for (gap + offset)/scale, where the caller has that more cheaply."""
        value, slope = log_cdf_and_slope(margin)
        if not (self._flips or self.lapse):
            return value, slope
        meant = np.exp(value) * (1 - 2 * self.wrong)
        return np.log(meant + self.wrong), slope * meant / (meant + self.wrong)

    def curvature(self, margin: _Array, value: _Array, slope: _Array) -> _Array:
        """Return minus the second derivative by the margin, given what `at_margin` returned.

        With flips that is often negative, and to clip it would be too sure. The Fisher information
        then stands in for it.
        """
        if self._flips:
            return slope * slope / np.expm1(-np.minimum(value, -1e-9))
        return np.minimum(np.maximum(slope * (slope + margin), 0), 1)


SOUND = AnswerModel()
"""A judge who never lapses, and whose answers are not flipped."""


def probit(leads: Floats, yes: Floats, no: Floats) -> Terms:
    """Return the terms of these votes for the first item and the second, from sound judges."""
    margins, votes = np.stack([leads, -leads]) / SCALE, np.stack([yes, no])
    value, slope = SOUND.at_margin(margins)
    pulls, bends = votes * slope, votes * SOUND.curvature(margins, value, slope)
    total = float(np.vdot(votes, value))
    return Terms(total, (pulls[0] - pulls[1]) / SCALE, bends.sum(axis=0) / SCALE**2)


def logistic(leads: Floats, yes: Floats, no: Floats, factor: Floats | float = 1.0) -> Terms:
    """Return the terms under P(yes) = expit(lead). For uncertain leads, give their `flattening`."""
    weight, margins = yes + no, factor * leads
    chance = expit(margins)
    softplus = np.maximum(margins, 0) - np.log(np.maximum(chance, 1 - chance))
    value = yes @ leads - weight @ (softplus / factor)
    return Terms(float(value), yes - weight * chance, weight * factor * chance * (1 - chance))


def flattening(variances: Floats | float) -> Floats:
    """Return κ, such that expit(κ·mean) is near the mean of expit over a normal lead.

    The approximation is MacKay's (1992).
    """
    return np.asarray(1 / np.sqrt(1 + np.pi / 8 * variances))


def log_cdf_and_slope(x: _Array) -> tuple[_Array, _Array]:
    """Return log Φ(x) and φ(x)/Φ(x), without underflow, in the precision of x.

    A table is two to three times faster than SciPy's function. In double precision the results are
    right to within 1e-10 and 1e-7.
    """
    if x.size < _FEW:
        return _exactly(x)
    values, slopes = _TABLES[x.dtype]
    inside = np.clip(x, _LOWEST, _HIGHEST)
    nearest = np.rint(inside * _PER_UNIT)
    entry = (nearest - _LOWEST * _PER_UNIT).astype(np.intp)
    nearest *= 1 / _PER_UNIT
    # Two terms of Taylor's series, from the nearest entry.
    step, slope = inside - nearest, slopes.take(entry, mode="clip")
    fall = slope * (slope + nearest) * step
    value = values.take(entry, mode="clip") + step * (slope - 0.5 * fall)
    slope -= fall
    if x.min() < _LOWEST:
        far = x < _LOWEST
        value[far], slope[far] = _exactly(x[far])
    return value, slope


def _exactly(given: _Array) -> tuple[Floats, Floats]:
    log_cdf = log_ndtr(x := np.asarray(given, np.float64))
    return log_cdf, np.exp(-0.5 * x * x - _LOG_ROOT_TWO_PI - log_cdf)


_GRID = np.linspace(_LOWEST, _HIGHEST, (_HIGHEST - _LOWEST) * _PER_UNIT + 1)
_TABLES = {np.dtype(kind): np.array(_exactly(_GRID), kind) for kind in (np.float32, np.float64)}
