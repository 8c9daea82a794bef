"""Choosing the number of classes, by how well each number predicts held-out answers."""

from collections.abc import Callable

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.crossfit.cross_fit import CrossFit, count_folds
from pairlearn._inference.crossfit.grouping import Grouping
from pairlearn._inference.learners.base import Search
from pairlearn._inference.learners.penalty_search import search_penalty
from pairlearn._scorers.designs import Designs
from pairlearn._utils.progress import Progress
from pairlearn._utils.warnings import warn

MOST_CLASSES = 30
_PATIENCE = 3
_BLIND = 8
"""While no number explains anything, patience starts to run out only here."""
_LEAST_GAIN = 4.0
"""In nats."""


def chance_loss(counts: PairCounts) -> float:
    """Return the loss of giving every pair the same chance of "same"."""
    totals = np.maximum([counts.yes.sum(), counts.no.sum()], 1e-300)
    return float(-totals @ np.log(totals / totals.sum()))


def quick_loss(
    designs: Designs, counts: PairCounts, seed: int, flip: float
) -> Callable[[int], float]:
    """Return the held-out loss of the smooth model alone, on the same folds for any count."""
    n_folds = count_folds(counts, designs.columns.width)

    def loss(count: int) -> float:
        cross = CrossFit(Grouping(count, flip), counts, np.random.default_rng(seed), n_folds)
        return search_penalty(designs.most_flexible, cross, None, Search()).calibration.loss

    return loss


def choose_count(
    counts: PairCounts, loss: Callable[[int], float], least: int, progress: Progress
) -> int:
    """Add classes while held-out answers gain by them.

    The K-th real class adds about 1/K of all that is explained, and it must add a fifth of that.
    """
    nothing, most = chance_loss(counts), max(least, min(MOST_CLASSES, counts.n_items // 3))
    # Far too few classes explain next to nothing, so the search must not give up among them.
    # K classes give at least 1/K of random pairs the answer "same".
    expected = counts.weight.sum() / counts.yes.sum()
    best, lowest = least, loss(least)
    for count in range(least + 1, most + 1):
        progress(f"Trying {count} classes", 0.0)
        found = loss(count)
        if lowest - found > _LEAST_GAIN + 0.2 * (count - best) / count * (nothing - found):
            best, lowest = count, found
        elif (
            count - max(best, expected, 0 if nothing - lowest > _LEAST_GAIN else _BLIND)
            >= _PATIENCE
        ):
            break
    if best == MOST_CLASSES:
        warn(
            "most_classes",
            f"The search stops at {MOST_CLASSES} classes. If there are more, give their number.",
        )
    return best
