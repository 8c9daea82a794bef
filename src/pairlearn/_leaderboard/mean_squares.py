"""Infit and outfit (Wright and Masters, 1982): how far some answers surprise the table.

    infit = Σ (y − p)² / Σ p(1 − p),    outfit = mean of (y − p)² / p(1 − p)

Both are near 1 for answers that follow the model. Outfit is moved most by a few great upsets. Each
answer's chance p comes from all the other answers. Chances that had seen it would put both figures
well under 1 wherever items have few answers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from pairlearn._judges.verdicts import discoveries
from pairlearn._leaderboard.battles import Battles
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.significance import CLEAR, SUGGESTIVE


class MeanSquares(NamedTuple):
    """Each array has an entry for each item, or for each judge."""

    infit: Floats
    outfit: Floats
    variance: Floats
    """That of the infit, if the answers follow the model."""

    @classmethod
    def of_items(cls, battles: Battles, chance: Floats) -> "MeanSquares":
        return cls._of(battles, chance, lambda values: battles.regression.per_item(values, values))

    @classmethod
    def of_judges(cls, battles: Battles, chance: Floats) -> "MeanSquares":
        return cls._of(
            battles, chance, lambda values: np.bincount(battles.judge, values).astype(float)
        )

    @classmethod
    def _of(
        cls, battles: Battles, chance: Floats, total: Callable[[Floats], Floats]
    ) -> "MeanSquares":
        weight, squares = battles.membership * battles.weight, (battles.outcome - chance) ** 2
        expected = np.maximum(chance * (1 - chance), 1e-9)
        information = total(weight * expected)
        noise = total(weight**2 / battles.copies * expected * (1 - 4 * expected))
        return cls(
            total(weight * squares) / information,
            total(weight * squares / expected) / total(weight),
            noise / information**2,
        )

    @property
    def columns(self) -> dict[str, Floats]:
        return {"infit": self.infit, "outfit": self.outfit}

    def unusual(self, all_at_once: bool, usual: float = 1.3) -> Ints:
        """Find the infits that are over the `usual` bar, and too high for luck. The worst is first.

        A second look at an item is cheap, so each has its own test. A judge who is named is blamed,
        so judges are tested `all_at_once`. The cube root makes a mean square nearly normal (Wilson
        and Hilferty, 1931).
        """
        spread = np.sqrt(self.variance + 1e-12) / 3
        chances = ndtr((1 - np.cbrt(self.infit)) / spread - spread)
        is_high = discoveries(chances, SUGGESTIVE) if all_at_once else chances < CLEAR.chance
        found = np.flatnonzero((self.infit > usual) & is_high)
        return found[np.argsort(-self.infit[found], kind="stable")]
