"""The number of classes: choosing it by held-out answers, and warning where it is far too low."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from sklearn.isotonic import IsotonicRegression

from pairlearn._classes.belief_propagation import without_features
from pairlearn._classes.clusters import VOTES
from pairlearn._classes.mixture import MIXTURE, GaussianClasses
from pairlearn._classes.similarity_task import SimilarityTask, taught
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.assessment import unflipped
from pairlearn._score.blend import fit_in_turn
from pairlearn._score.cross_fit import MAX_VALIDATION_PAIRS, CrossFit, Search, count_folds
from pairlearn._score.fit_data import FitData, Options
from pairlearn._score.losses import scores_of
from pairlearn._score.same_class import chance_loss
from pairlearn._utils.arrays import Bools, Floats, Ints, Singles
from pairlearn._utils.progress import Progress
from pairlearn._utils.significance import LIKELY, PLAIN
from pairlearn._utils.warnings import warn

MOST_CLASSES = 100


def count_classes(data: FitData, least: int, flip: float, options: Options) -> int:
    """Return the number of classes, from `least` up, that predicts held-out answers best."""
    if data.columns.width:
        n_classes = _count_with_features(data, least, flip, options.progress)
    else:
        counts = data.counts.summing_to(len(data.counts.first))

        def loss(count: int) -> float:
            return without_features(counts, count, data.rng()).loss

        search = CountSearch(counts, loss, least, options.progress)
        search.walk_up(least)
        n_classes = search.settle()
    if n_classes == MOST_CLASSES:
        warn(
            "most_classes",
            f"The search stops at {MOST_CLASSES} classes. If there are more, give their number.",
        )
    return n_classes


def _count_with_features(
    data: FitData, least: int, flip: float, progress: Progress, margin: float = 1.1
) -> int:
    """Count the features' own clusters, which is quick, and go on from there with the answers.

    The clusters' count stands unless whole models explain `margin` times as much.
    """
    designs, counts = data.designs, data.counts.to_effective_size(flip)
    n_folds = count_folds(counts, designs.columns.width)
    validation = counts.thinned(MAX_VALIDATION_PAIRS)

    def of_clusters(count: int) -> float:
        # These see no answer, so they need no folds, and can't gain by luck from more classes.
        if not (classes := GaussianClasses.of(designs, count)):
            return chance_loss(counts)
        weights = classes.by_features(np.random.default_rng(data.seed)).weights
        scores = classes.em.terms[: counts.n_items] @ scores_of(weights)
        return SimilarityTask(count, flip).calibrate(validation, [scores]).loss

    def of_models(count: int) -> float:
        rng = np.random.default_rng(data.seed)
        search = Search(designs, CrossFit(SimilarityTask(count, flip), counts, rng, n_folds))
        if count > 2:
            search = fit_in_turn([VOTES, MIXTURE], search, lambda *_: None)
        last = taught(designs.most_flexible, search)
        return min(candidate.loss for candidate in (*search.earlier.values(), last))

    quick = CountSearch(counts, of_clusters, least, progress, bar=0.5)
    quick.walk_up(least)
    n_clusters = quick.settle()
    full = CountSearch(counts, of_models, least, progress)
    full.walk_up(n_clusters)
    if quick.gain > quick.min_gain and full.gain < margin * quick.gain + full.min_gain:
        return n_clusters
    return full.settle()


@dataclass(frozen=True)
class CountSearch:
    """Adds classes while held-out answers gain by them."""

    counts: PairCounts
    loss: Callable[[int], float]
    least: int
    progress: Progress
    bar: float = 1.0
    """Multiplies the gain that more classes must bring, and divides the patience."""
    min_gain: float = 4.0
    min_share: float = 0.2
    """The K-th real class adds about 1/K of all that is explained. It must add this share of that,
    and `min_gain` nats."""
    stride: float = 1.25
    patience: int = 2
    """Each step multiplies the classes by the stride, and so many with no gain end the walk."""
    blind: int = 8
    """While no number explains anything, patience starts to run out only here."""
    resolution: float = 0.04
    """Numbers of classes that differ by a smaller share are not told apart."""
    _gains: dict[int, float] = field(default_factory=dict)

    @property
    def best(self) -> int:
        best, *larger = sorted(gains := self._gains)
        for count in larger:
            needed = self.min_gain + self.min_share * (count - best) / count * gains[count]
            if gains[count] - gains[best] > self.bar * needed:
                best = count
        return best

    @property
    def gain(self) -> float:
        return self._gains[self.best]

    def walk_up(self, start: int) -> None:
        """Try ever more classes. Far too few explain next to nothing, so it goes on among those."""
        most = max(self.least, min(MOST_CLASSES, self.counts.n_items // 4))
        # K classes give at least 1/K of random pairs the answer "same".
        expected = max(self.counts.weight.sum() / self.counts.yes.sum(), self.blind)
        count, idle = start, 0
        self._try(count)
        while count < most and idle < self.patience / self.bar:
            count = min(max(round(count * self.stride), count + 1), most)
            self._try(count)
            too_few = self.gain <= self.min_gain and count <= expected
            idle = 0 if too_few or self.best == count else idle + 1

    def settle(self) -> int:
        """Try fewer classes while they do as well, and then the numbers next to the best."""
        while (lowest := min(self._gains)) > self.least:
            if sorted(self._gains).index(self.best) >= self.patience:
                break
            self._try(max(min(round(lowest / self.stride), lowest - 1), self.least))
        while True:
            tried, best = sorted(self._gains), self.best
            beside = tried[max(tried.index(best) - 1, 0) : tried.index(best) + 2]
            farthest = max(beside, key=lambda count: abs(count - best))
            if abs(farthest - best) <= max(self.resolution * best, 1):
                return best
            self._try((farthest + best) // 2)

    def _try(self, count: int) -> None:
        self.progress(f"Trying {count} classes", 0.0)
        self._gains[count] = chance_loss(self.counts) - self.loss(count)


@dataclass(frozen=True)
class Shortage:
    """The test of whether the answers describe many more classes than a model has."""

    least_alike: float = 1 / 3
    """Classes are too few if fewer than this share of the pairs within one are alike."""
    n_nearest: int = 30
    mostly: float = 0.6
    """Distance shows likeness if the nearest so many pairs are called alike at least so often."""
    most_pairs: int = 50_000
    n_drawn: int = 20_000
    """So many answers, and random pairs within the classes, show the rates well enough."""

    def least_error(
        self,
        counts: PairCounts,
        n_classes: int,
        together: Bools,
        items: tuple[Floats | Singles, Ints] | None,
        flip: float,
    ) -> float:
        """Warn, and return about the least error that so few classes allow, or 0 if they may do.

        `together` marks the pairs that the model puts in one class, and `items` has each item's
        features and class, if there are features.
        """
        inside = counts.where(together).thinned(self.most_pairs)
        outside = counts.where(~together).thinned(self.most_pairs)
        rates = [_rate(inside), 0.0, 0.0]
        if items and min(len(inside.first), len(outside.first)) >= 2 * self.n_nearest:
            rates = self._by_distance(inside, outside, *items)
        overall, within, nearest, floor = unflipped(
            np.array([_rate(counts, PLAIN.z), *rates]), flip
        )
        # K classes make 1/K of random pairs alike, or more. False answers can hide a lower share,
        # but then the nearest rows still show how often the judges know a likeness.
        if overall < self.least_alike / n_classes:
            alike = within
        elif nearest > self.mostly and floor < self.least_alike:
            alike = max(within - floor, 0) / (nearest - floor)
        else:
            return 0.0
        if alike >= self.least_alike:
            return 0.0
        text = (
            f"The answers need many more than {n_classes} classes: of two rows that the model puts "
            f"in one class, only about {alike:.0%} are alike. Ask for more classes, or for 'auto'. "
            'If "same" means two records of one person or thing, a classifier is the wrong tool: '
            "use record linkage, as in Splink or dedupe."
        )
        if nearest <= self.mostly:
            text += " If most alike pairs were left out on purpose, ignore this."
        warn("too_few_classes", text)
        return float(1 - alike)

    def _by_distance(
        self, inside: PairCounts, outside: PairCounts, points: Floats | Singles, classes: Ints
    ) -> list[float]:
        """Return the rates of "same" of random pairs within a class, the nearest, and far ones.

        Pairs about duplicates are mostly picked for being close, so their own rate is too high.
        """

        def distances(first: Ints, second: Ints) -> Floats:
            return np.linalg.norm(points[first] - points[second], axis=1).astype(np.float64)

        within = distances(inside.first, inside.second)
        between = distances(outside.first, outside.second)
        curve = IsotonicRegression(increasing=False, out_of_bounds="clip")
        curve.fit(within, inside.yes / inside.weight, inside.weight)
        rng, order, sizes = np.random.default_rng(0), np.argsort(classes), np.bincount(classes)
        first = rng.integers(len(classes), size=self.n_drawn)
        second = order[np.cumsum(sizes)[classes[first]] - 1 - rng.integers(sizes[classes[first]])]
        return [
            float(curve.predict(distances(first, second)[first != second]).mean()),
            _rate(inside.take(np.argsort(within)[: self.n_nearest]), -LIKELY.z),
            _rate(outside.where(between >= np.median(between))),
        ]


def _rate(counts: PairCounts, errors: float = 0.0) -> float:
    """Return the share of "same", plus so many standard errors."""
    if not (n := len(counts.first)):
        return 0.0
    rate = counts.yes.sum() / counts.weight.sum()
    return float(rate + errors * np.sqrt(max(rate * (1 - rate), 1 / n) / n))
