"""Starting points for the classifier, whose loss has poor local minima."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.crossfit.blocks import Blocks, merged
from pairlearn._losses.label import LabelLoss
from pairlearn._losses.same_class import Rates, SameClassLoss
from pairlearn._losses.softmax import output_count, probabilities
from pairlearn._scorers.design import Design
from pairlearn._scorers.k_means import k_means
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
