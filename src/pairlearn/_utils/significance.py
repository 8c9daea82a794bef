"""The levels of significance. Every test in the library names one of these."""

from statistics import NormalDist
from typing import NamedTuple


class Level(NamedTuple):
    """How seldom luck alone may pass a test."""

    chance: float

    @property
    def z(self) -> float:
        """The number of standard errors that luck exceeds with this chance, in one direction."""
        return -NormalDist().inv_cdf(self.chance)


SUGGESTIVE = Level(0.1)
"""For a hint that is worth a look, where a miss costs more than a false alarm. 1.28 errors."""
LIKELY = Level(0.05)
"""For a choice between two sound methods, where a mistake costs little. 1.64 errors."""
CLEAR = Level(0.01)
"""For a verdict that a user reads. 2.33 errors."""
PLAIN = Level(0.001)
"""For leaving a default, and for a warning. 3.09 errors."""
OVERWHELMING = Level(3e-5)
"""For refusing an input, and for the best of many tries. 4.01 errors."""
