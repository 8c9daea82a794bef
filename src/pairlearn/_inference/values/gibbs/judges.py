"""How the judges of each chain answer. Arrays have a column for each chain.

They see each item's latent value through a rising curve, since they may tell the rich apart better
than the poor. They see a gap with a logistic error, and call a tie if it is within a band. Some
answers are lapses, and say nothing. Two items that share a value, as at a mass at zero, tie at a
rate of their own, and otherwise win by luck.

The error is logistic, not normal as in `AnswerModel`, because a sampler evaluates it many millions
of times, and exp is far quicker than Φ.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from pairlearn._utils.types import Bools, Floats, Singles

LOG_SCALE, TILT, LAPSE, BAND, EQUAL_TIES = range(5)
PRIOR_MEANS = np.array([[-3.0], [0.0], [-6.0], [-1.0], [0.0]])
PRIOR_SPREADS = np.array([[2.0], [0.7], [3.0], [3.0], [3.0]])
_STEEPEST, _FARTHEST = np.float32(40), np.float32(6)
_MOST_AT_START = 0.5
"""Of lapses. A fit to coin tosses may find nothing else, and a chain could never leave that."""
_LOGISTIC = 1.7
"""A logistic error is like a normal one with this many times its scale."""


@dataclass(frozen=True)
class Judges:
    parameters: Floats
    """A row each: the error's log scale; the slope of the log of the curve's steepness; the logit
    of the share of lapses; the log of the band, in scales; the logit of that rate of ties."""
    flip: float
    ties: float
    """The share of all answers that are ties, which lapses follow."""

    @classmethod
    def start(
        cls, noise: Floats, tilt: Floats, lapse: float, flip: float, ties: float, equal: float
    ) -> "Judges":
        """`noise` is the error's standard deviation. `equal` is the chance of equal values."""
        own, scale = np.tile(PRIOR_MEANS, len(noise)), noise / _LOGISTIC
        own[LOG_SCALE], own[TILT] = np.log(scale), tilt
        # Lapses would explain away the very rows that are exceptions, so sharp judges get few.
        own[LAPSE] = logit(np.clip(lapse, 2e-4 + np.minimum(scale**2 / 4, 0.1), _MOST_AT_START))
        close = max(ties - equal, ties / 100, 1e-9)
        own[BAND] = np.log(np.minimum(2 * close * np.hypot(1, scale) / scale, 10))
        own[EQUAL_TIES] = logit(np.clip(ties / (equal or 1), 0.01, 0.99))
        return cls(own, flip, ties)

    @cached_property
    def _own(self) -> Singles:
        """The parameters as they are used. Lapses are odds, since a share can round to 1."""
        own = self.parameters.astype(np.float32)
        own[TILT] += 1e-6 * (own[TILT] == 0)
        own[LAPSE], own[EQUAL_TIES] = np.exp(own[LAPSE]), expit(own[EQUAL_TIES])
        own[BAND] = np.minimum(np.exp(own[BAND]), _STEEPEST / 2) * bool(self.ties)
        return own

    def see(self, values: Singles) -> Singles:
        """Return the values as the judges see them, in scales of their error."""
        log_scale, tilt, *_ = self._own
        curved = np.expm1(np.clip(tilt * values, -_FARTHEST, _FARTHEST))
        return curved * (np.exp(-log_scale) / tilt)

    def chances(self, deficits: Singles, n_wins: int, equal: Bools | None) -> Singles:
        """Return the chances of some wins, and then of ties. It overwrites `deficits`.

        Those are how far behind its loser each winner is seen to be.
        """
        *_, odds, band, equal_ties = self._own
        wins, ties = np.s_[..., :n_wins, :], np.s_[..., n_wins:, :]
        # A tie's chance is that of both wins times a constant (Rao and Kupper, 1967).
        of_ties = _falling(band - deficits[ties], 1) * np.expm1(2 * band)
        flipped = _falling(band - deficits[wins], self.flip) if self.flip else 0
        if self.ties:
            deficits += band
        chances = _falling(deficits, 1)
        chances[ties] *= of_ties
        if self.flip:
            chances[wins] += flipped - self.flip * chances[wins]
        if equal is not None:
            np.copyto(chances[wins], (1 - equal_ties) / 2, where=equal[wins])
            np.copyto(chances[ties], equal_ties, where=equal[ties])
        chances[wins] += odds * (1 - self.ties) / 2
        chances[ties] += odds * self.ties
        return chances

    @property
    def log_factor(self) -> Floats:
        """The log of a factor that `chances` leaves out, as it is the same for every answer."""
        return np.log(expit(-self.parameters[LAPSE]))


def _falling(x: Singles, top: float) -> Singles:
    """Return top/(1 + exp(x)), in the place of x."""
    np.exp(np.clip(x, -_STEEPEST, _STEEPEST, out=x), out=x)
    x += 1
    return np.divide(top, x, out=x)
