"""Starting points for the classifier, whose loss has poor local minima.

The answers between clusters of items, and what they say of the clusters' classes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import xlogy

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.clusters import k_means
from pairlearn._score.design import Design
from pairlearn._score.losses import LabelLoss, output_count, probabilities
from pairlearn._score.ridge import fit_linear
from pairlearn._score.same_class import Rates, SameClassLoss
from pairlearn._utils.types import Floats, Ints


@dataclass(frozen=True)
class Blocks:
    """The weight of "same" and of "different" between each two clusters, as symmetric matrices.

    A pair counts at both of its ends, so twice on the diagonal.
    """

    yes: Floats
    no: Floats

    @classmethod
    def of(cls, counts: PairCounts, labels: Ints, size: int = 0) -> "Blocks":
        size = size or labels.max() + 1
        cell = labels[counts.first] * size + labels[counts.second]
        totals = [np.bincount(cell, part, size**2) for part in (counts.yes, counts.no)]
        yes, no = np.array(totals, float).reshape(2, size, size)
        return cls(yes + yes.T, no + no.T)

    def gain(self) -> float:
        """Return the nats that a rate of "same" within clusters, and another between, explain.

        It is negative if the first rate is the lower.
        """
        both = np.stack([self.yes, self.no]) / 2
        within, total = np.trace(both, axis1=1, axis2=2), both.sum(axis=(1, 2))
        gain = _at_own_rate(within) + _at_own_rate(total - within) - _at_own_rate(total)
        return float(gain if within[0] * total[1] >= within[1] * total[0] else -gain)

    def _rates(self, n_classes: int) -> Rates:
        """Return the rates of "same" between clusters of two classes, and of one.

        Pairs within a cluster show the second, with the judges' mistakes and the cluster's own.
        """
        weight = self.yes + self.no
        overall = (self.yes.sum() + 0.5) / (weight.sum() + 1)
        within = (np.trace(self.yes) + 1) / (np.trace(weight) + 2)
        high = overall + (1 - overall) * np.clip((within - overall) / (1 - overall), 0.05, 0.95)
        return Rates(max(overall - (high - overall) / n_classes, overall / 4), high)

    def merged(self, n_classes: int) -> Ints:
        """Join the two clusters that the answers most favour joining, until `n_classes` are left.

        Return each cluster's class.
        """
        low, high = self._rates(n_classes)
        evidence = self.yes * np.log(high / low) + self.no * np.log((1 - high) / (1 - low))
        np.fill_diagonal(evidence, -np.inf)
        classes = np.arange(size := len(evidence))
        for _ in range(size - n_classes):
            kept, gone = divmod(evidence.argmax(), size)
            evidence[kept] = evidence[:, kept] = evidence[kept] + evidence[gone]
            evidence[gone] = evidence[:, gone] = -np.inf
            classes[classes == gone] = kept
        return np.unique(classes, return_inverse=True)[1]

    def contrasts(self) -> tuple[Floats, Floats]:
        """Return how well the judges tell each two clusters apart, and the standard errors.

        That is the mean rate of "same" within the two, less that between them. The diagonal is NaN.
        """
        weight = self.yes + self.no + 1
        rates, variances = (self.yes + 0.5) / weight, 0.25 / weight
        contrasts = (np.diag(rates) + np.diag(rates)[:, None]) / 2 - rates
        np.fill_diagonal(contrasts, np.nan)
        within = (np.diag(variances) + np.diag(variances)[:, None]) / 2
        return contrasts, np.sqrt(within + variances)

    def between(self) -> PairCounts:
        """Return the answers as if they were about the clusters themselves."""
        i, j = np.nonzero(np.triu(self.yes + self.no, 1))
        return PairCounts(i, j, self.yes[i, j], self.no[i, j], len(self.yes))


def _at_own_rate(totals: Floats) -> Floats:
    """Return the log-likelihood of yes and no, along the first axis, at their own rate."""
    totals = np.maximum(totals, 0)
    return xlogy(totals, totals / np.maximum(totals.sum(axis=0), 1e-300)).sum(axis=0)


def merged(counts: PairCounts, labels: Ints, n_classes: int) -> Ints:
    """Return each item's class, where the answers join the clusters that `labels` give."""
    return Blocks.of(counts, labels).merged(n_classes)[labels]


_RIDGES = (1e-2, 1e-3)
_N_REFINED = 3


def best_start(
    design: Design,
    counts: PairCounts,
    n_classes: int,
    penalty: float,
    hint: Floats | None,
    rng: np.random.Generator,
    flip: float = 0.0,
) -> Floats:
    """Propose partitions of the items, refine the likeliest, and return the best coefficients."""
    zero = np.zeros((len(design.variances) + 1, output_count(n_classes)))
    if not counts.yes.any() or not counts.no.any():
        return zero
    partitions = likeliest_partitions(design, counts, n_classes, rng)[:_N_REFINED]
    if hint is not None:
        partitions[-1] = probabilities(hint).argmax(axis=1)
    compared = counts.per_item(counts.weight, counts.weight) > 0
    # Allow for some mistakes, so that pairs which contradict a rough start don't wreck it.
    loss = SameClassLoss(
        counts, Rates(0.1 * counts.yes.sum() / counts.weight.sum(), 0.95).flipped(flip)
    )
    fits = []
    for labels in partitions:
        wanted = (0.9 * np.eye(n_classes)[labels] + 0.1 / n_classes) * compared[:, None]
        start = fit_linear(design, LabelLoss(wanted), penalty, zero, iterations=5).coefficients
        fits.append(fit_linear(design, loss, penalty, start, iterations=20))
    return min(fits, key=lambda fit: fit.objective).coefficients


def likeliest_partitions(
    design: Design, counts: PairCounts, n_classes: int, rng: np.random.Generator
) -> list[Ints]:
    """Return some partitions of the items, with those first that explain the answers best."""
    partitions = _partitions(design, counts, n_classes, rng)
    return sorted(partitions, key=lambda labels: -Blocks.of(counts, labels).gain())


def _partitions(
    design: Design, counts: PairCounts, n_classes: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Cluster the items as the answers see them, and as the features alone do.

    Clustering too finely and letting the answers merge the clusters mends the usual failure of
    k-means, which splits one class and joins two others.
    """
    axes, variances = design.leading[0].astype(np.float64), design.leading[1]
    pair_matrix = axes.T @ (counts.as_matrix(counts.surprise) @ axes)
    pair_matrix += pair_matrix.T
    for ridge in _RIDGES:
        # The top eigenvectors are the directions in which "same" pairs agree most.
        whiten = (variances + ridge) ** -0.5
        _, vectors = linalg.eigh(pair_matrix * np.outer(whiten, whiten))
        view = axes @ (whiten[:, None] * vectors[:, ::-1][:, : n_classes - 1])
        yield k_means(view, n_classes, rng)
        yield merged(counts, k_means(view, 3 * n_classes, rng), n_classes)
    yield merged(counts, k_means(axes[:, :32], 3 * n_classes, rng), n_classes)
