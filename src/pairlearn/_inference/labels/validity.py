"""The judges' validity r: the correlation between what they agree on and the truth.

The true latent value is r·z + √(1 − r²)·e, for their consensus z and an independent e of the same
variance. Here all values count from the population's mean.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, softmax

from pairlearn._inference.evaluation.proportions import Estimate
from pairlearn._inference.labels.clusters import design_effect
from pairlearn._inference.labels.latent_labels import LatentLabels
from pairlearn._utils.threads import each
from pairlearn._utils.types import Bools, Floats, Ints

FEWEST_LABELS = 20
"""Of fewer, not one is expected beyond either end of a 90% interval."""

_GRID = np.sin(np.linspace(-1, 1, 161) * np.pi / 2)
_SOUND, _REVERSED = 0.85, 0.02
"""The prior's mass at 1, and below 0."""
_PRIOR = np.gradient(_GRID) * np.where(_GRID < 0, _REVERSED, 1 - _SOUND - _REVERSED)
_PRIOR[-1] += _SOUND
STRAY_SHARE = 0.01
"""Even with sound judges, this share of the labels has nothing to do with the consensus."""
_DEVIATE = ndtri(0.95)
_TYPICAL, _WITHIN = 0.7, 0.1


def unexplained(validity: float, variance: Floats | float, total: float) -> Floats:
    """Return the truth's variance, given that of the consensus and that of the population."""
    return np.asarray(validity**2 * variance + (1 - validity**2) * total)


@dataclass(frozen=True)
class Validity:
    log_likelihood: Floats
    """A row for each value of r, and a column for each label."""

    @classmethod
    def of(cls, labels: LatentLabels, mean: Floats, variance: Floats, total: float) -> "Validity":
        """`mean` and `variance` are those of the labelled rows' consensus."""

        def at(r: float) -> Floats:
            return labels.log_chances(r * mean, np.sqrt(unexplained(r, variance, total)))

        return cls(np.array(each(at, _GRID.tolist())))

    def measured(self, clusters: Ints | None = None) -> Estimate:
        """Return the likeliest value, and 90% bounds from the likelihood ratio."""
        total = self.log_likelihood.sum(axis=1) + 1e-6 * _GRID  # Of equals, the highest
        slopes = np.gradient(self.log_likelihood, axis=0)[total.argmax()]
        drop = _DEVIATE**2 / 2 * design_effect(slopes, clusters)
        inside = np.flatnonzero(total >= total.max() - drop)
        # Half a step outwards, since many labels leave only one value of the grid.
        ends = np.interp(inside[[0, -1]] + [-0.5, 0.5], np.arange(len(_GRID)), _GRID)
        return Estimate(float(_GRID[total.argmax()]), *ends.tolist())

    def expected(self, among: Bools | slice = slice(None)) -> tuple[float, float]:
        """Return the posterior mean by these labels, and the chance that r is 1."""
        totals = self.log_likelihood[:, among].sum(axis=1)
        totals[-1] = np.logaddexp(*self._if_sound())[among].sum()
        posterior = softmax(totals + np.log(_PRIOR))
        return float(posterior @ _GRID), float(posterior[-1])

    def strays(self) -> Floats:
        """Return each label's chance of being a stray, if the judges are sound."""
        return np.asarray(softmax(self._if_sound(), axis=0)[1])

    def _if_sound(self) -> Floats:
        """A row for labels that follow the consensus, where r is 1, and one for strays, at 0."""
        return self.log_likelihood[[-1, len(_GRID) // 2]] + np.log(
            [[1 - STRAY_SHARE], [STRAY_SHARE]]
        )


def labels_needed(mean: Floats, variance: Floats, total: float) -> int:
    """Return how many random labels would measure a validity of 0.7 to within 0.1."""
    left = unexplained(_TYPICAL, variance, total)
    information = np.mean(mean**2 / left + 2 * (_TYPICAL * (total - variance) / left) ** 2)
    needed = (_DEVIATE / _WITHIN) ** 2 / max(information, 1e-6)
    return int(10 * np.ceil(needed / 10))
