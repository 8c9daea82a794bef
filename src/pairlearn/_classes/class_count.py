"""Choosing the number of classes, by how well each number predicts held-out answers."""

from collections.abc import Callable

import numpy as np

from pairlearn._classes.mixture import Mixture
from pairlearn._classes.similarity_task import SimilarityTask
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.blend import Earlier, Search, guide_of
from pairlearn._score.cross_fit import MAX_VALIDATION_PAIRS, CrossFit, count_folds
from pairlearn._score.designs import Designs
from pairlearn._score.learners import clusters, mixture
from pairlearn._score.losses import scores_of
from pairlearn._score.ridge import search_penalty
from pairlearn._score.same_class import chance_loss
from pairlearn._utils.progress import Progress
from pairlearn._utils.warnings import warn

MOST_CLASSES = 100
_STRIDE, _PATIENCE = 1.25, 2
"""Each step adds a quarter more classes, and so many steps with no gain end the walk."""
_BLIND = 8
"""While no number explains anything, patience starts to run out only here."""
_LEAST_GAIN = 4.0
"""In nats."""
_CLOSE = 0.04
"""Numbers of classes that differ by a smaller share are not told apart."""


class CountSearch:
    """Add classes while held-out answers gain by them.

    The K-th real class adds about 1/K of all that is explained, and it must add a fifth of that.
    """

    def __init__(
        self,
        counts: PairCounts,
        loss: Callable[[int], float],
        least: int,
        progress: Progress,
        bar: float = 1.0,
    ) -> None:
        """`bar` multiplies the gain that more classes must bring, and divides the patience."""
        self._loss, self._least, self._progress, self._bar = loss, least, progress, bar
        self._most = max(least, min(MOST_CLASSES, counts.n_items // 4))
        self._nothing, self._gains = chance_loss(counts), dict[int, float]()
        # K classes give at least 1/K of random pairs the answer "same".
        self._expected = counts.weight.sum() / counts.yes.sum()

    @property
    def best(self) -> int:
        best, *others = sorted(gains := self._gains)
        for count in others:
            needed = _LEAST_GAIN + 0.2 * (count - best) / count * gains[count]
            best = count if gains[count] - gains[best] > self._bar * needed else best
        return best

    @property
    def gain(self) -> float:
        return self._gains[self.best]

    def walk_up(self, start: int) -> None:
        """Far too few classes explain next to nothing, so the walk does not give up among them."""
        self._try(count := start)
        idle = 0
        while count < self._most and idle < _PATIENCE / self._bar:
            self._try(count := min(max(round(count * _STRIDE), count + 1), self._most))
            too_few = self.gain <= _LEAST_GAIN and count <= max(self._expected, _BLIND)
            idle = 0 if too_few or self.best == count else idle + 1

    def settle(self) -> int:
        """Try fewer classes while they do as well, and then the numbers next to the best."""
        while (lowest := min(self._gains)) > self._least:
            if sorted(self._gains).index(self.best) >= _PATIENCE:
                break
            self._try(max(min(round(lowest / _STRIDE), lowest - 1), self._least))
        while True:
            tried, best = sorted(self._gains), self.best
            beside = tried[max(tried.index(best) - 1, 0) : tried.index(best) + 2]
            if abs((far := max(beside, key=lambda k: abs(k - best))) - best) <= max(
                _CLOSE * best, 1
            ):
                return best
            self._try((far + best) // 2)

    def _try(self, count: int) -> None:
        self._progress(f"Trying {count} classes", 0.0)
        self._gains[count] = self._nothing - self._loss(count)


def choose_count(
    counts: PairCounts, loss: Callable[[int], float], least: int, progress: Progress
) -> int:
    search = CountSearch(counts, loss, least, progress)
    search.walk_up(least)
    return search.settle()


def count_with_features(
    designs: Designs, counts: PairCounts, seed: int, flip: float, least: int, progress: Progress
) -> int:
    """Count the features' own clusters, which is quick, and go on from there with the answers."""
    n_folds, judging = (
        count_folds(counts, designs.columns.width),
        counts.thinned(MAX_VALIDATION_PAIRS),
    )

    def of_clusters(count: int) -> float:
        """These see no answer, so they need no folds, and can't gain by luck from more classes."""
        if not (gaussians := Mixture.on(designs, count)):
            return chance_loss(counts)
        weights = gaussians.unguided(np.random.default_rng(seed)).weights
        scores = gaussians.points[: counts.n_items] @ scores_of(weights)
        return SimilarityTask(count, flip).calibrate(judging, [scores]).loss

    def of_models(count: int) -> float:
        cross = CrossFit(SimilarityTask(count, flip), counts, np.random.default_rng(seed), n_folds)
        found: Earlier = {}
        for learner in (clusters, mixture):
            if candidate := learner.fit(designs, cross, found, Search()):
                found[learner.name] = candidate
        last = search_penalty(designs.most_flexible, cross, guide_of(found), Search())
        return min(each.calibration.loss for each in (*found.values(), last))

    quick = CountSearch(counts, of_clusters, least, progress, bar=0.5)
    quick.walk_up(least)
    n_clusters = quick.settle()
    full = CountSearch(counts, of_models, least, progress)
    full.walk_up(n_clusters)
    if quick.gain > _LEAST_GAIN and full.gain < 1.1 * quick.gain + _LEAST_GAIN:
        return n_clusters
    return full.settle()


def warn_if_at_limit(count: int) -> None:
    if count == MOST_CLASSES:
        warn(
            "most_classes",
            f"The search stops at {MOST_CLASSES} classes. If there are more, give their number.",
        )
