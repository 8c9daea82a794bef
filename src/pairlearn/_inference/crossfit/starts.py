"""Starting points for the classifier, whose loss has poor local minima."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from scipy.special import xlogy

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.crossfit.clustering import k_means
from pairlearn._losses.label import LabelLoss
from pairlearn._losses.same_class import Rates, SameClassLoss
from pairlearn._losses.softmax import output_count, probabilities
from pairlearn._scorers.design import Design
from pairlearn._scorers.linear import fit_linear
from pairlearn._utils.types import Floats, Ints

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
    partitions = list(_partitions(design, counts, n_classes, rng))
    partitions.sort(key=lambda labels: -_likelihood(*_totals(counts, labels)))
    partitions = partitions[:_N_REFINED]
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
        yield _merged(counts, k_means(view, 3 * n_classes, rng), n_classes)
    yield _merged(counts, k_means(axes[:, :32], 3 * n_classes, rng), n_classes)


def _blocks(counts: PairCounts, labels: Ints) -> Floats:
    """Return the weight of "same" and of "different" between each two clusters, both ways."""
    size = labels.max() + 1
    cell = labels[counts.first] * size + labels[counts.second]
    totals = np.stack([np.bincount(cell, part, size**2) for part in (counts.yes, counts.no)])
    blocks = totals.reshape(2, size, size).astype(float)
    return blocks + blocks.transpose(0, 2, 1)


def _totals(counts: PairCounts, labels: Ints) -> tuple[Floats, Floats]:
    """Return the weight of "same" and "different" within clusters, and in all."""
    blocks = _blocks(counts, labels)
    return np.trace(blocks, axis1=1, axis2=2) / 2, blocks.sum(axis=(1, 2)) / 2


def _likelihood(within: Floats, total: Floats) -> Floats:
    """The log-likelihood of one rate of "same" within clusters, and a lower one between them."""

    def at_own_rate(totals: Floats) -> Floats:
        totals = np.maximum(totals, 0)
        return xlogy(totals, totals / np.maximum(totals.sum(axis=0), 1e-300)).sum(axis=0)

    gain = at_own_rate(within) + at_own_rate(total - within) - at_own_rate(total)
    return np.where(within[0] * total[1] >= within[1] * total[0], gain, -gain)


def _merged(counts: PairCounts, labels: Ints, n_classes: int) -> Ints:
    """Join the two clusters that the answers most favour joining, until `n_classes` are left."""
    blocks = _blocks(counts, labels)
    total = blocks.sum(axis=(1, 2))[:, None] / 2
    classes = np.arange(blocks.shape[1])
    while (size := blocks.shape[1]) > n_classes:
        kept, gone = np.triu_indices(size, 1)
        within = np.trace(blocks, axis1=1, axis2=2)[:, None] / 2 + blocks[:, kept, gone]
        best = _likelihood(within, total).argmax()
        renumber = np.arange(size) - (np.arange(size) > gone[best])
        renumber[gone[best]] = kept[best]
        join = np.eye(size - 1)[renumber]
        blocks, classes = join.T @ blocks @ join, renumber[classes]
    return classes[labels]
