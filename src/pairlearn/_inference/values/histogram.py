"""The distribution of many scores, in a form that adds up over blocks of rows."""

from dataclasses import dataclass

import numpy as np

from pairlearn._utils.types import Floats

_CELLS_PER_SPREAD = 251
"""A prime, so that the cells' centres don't fall on the edges of the link's own cells."""


@dataclass(frozen=True)
class Histogram:
    """Only the cells that hold a score, so that no range has to be agreed on beforehand."""

    scores: Floats
    counts: Floats

    @classmethod
    def of(cls, spread: float, scores: Floats) -> "Histogram":
        """The cells are far narrower than `spread`, by which the link blurs them."""
        step = spread / _CELLS_PER_SPREAD
        cells, counts = np.unique(np.rint(scores / step), return_counts=True)
        return cls(cells * step, counts.astype(float))

    def __add__(self, other: "Histogram") -> "Histogram":
        scores, cell = np.unique(np.append(self.scores, other.scores), return_inverse=True)
        counts = np.bincount(cell, np.append(self.counts, other.counts), len(scores))
        return Histogram(scores, counts.astype(float))
