"""Step 1 of CIPS: a linear score whose products fit the answers, by each of its solvers."""

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts, effective_size
from pairlearn._inference.papers.ridge import Ridge
from pairlearn._losses.margin_losses import ProductLoss
from pairlearn._losses.margins import Margin
from pairlearn._scorers.bases import Columns
from pairlearn._scorers.design import Design
from pairlearn._scorers.eigen import top_eigenvector
from pairlearn._scorers.score import Score, root_mean_square
from pairlearn._scorers.sgd import Descent
from pairlearn._utils.progress import Progress
from pairlearn._utils.types import Floats, Singles


def unhinged_score(columns: Columns, features: Singles, counts: PairCounts) -> Score:
    return _as_score(columns, top_eigenvector(columns(features), counts))


def product_ridge(design: Design, counts: PairCounts, margin: Margin) -> Ridge:
    """Set the problem up for L-BFGS, which must not start at the stationary point f = 0."""
    scale = design.scales[0]  # The design's columns are the encoded ones times this.
    start = top_eigenvector(design.matrix, counts, scale)
    start[-1] = start[-1] * scale + design.offsets @ start[:-1]
    return Ridge(
        design,
        lambda rows: ProductLoss(margin, counts.within(rows)),
        effective_size(len(counts.first), counts.n_items),
        start / root_mean_square(design.scores(start)),
    )


def descend(
    descent: Descent,
    start: Score | Columns,
    features: Singles,
    counts: PairCounts,
    epochs: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Score:
    """Make passes of SGD from an earlier score or, given only the columns, from the eigenvector."""
    if isinstance(start, Score):
        ((columns, weights),) = start.terms.items()
        assert isinstance(columns, Columns)
        matrix, coefficients = columns(features), np.vstack([weights, start.intercept])
    else:
        columns, matrix = start, start(features)
        coefficients = top_eigenvector(matrix, counts)
        if not descent.on_sphere:
            coefficients /= root_mean_square(matrix @ coefficients[:-1] + coefficients[-1])
    for epoch in range(epochs):
        progress("Descending", epoch / epochs)
        coefficients = descent.epoch(matrix, counts, coefficients, rng)
    return _as_score(columns, coefficients)


def _as_score(columns: Columns, coefficients: Floats) -> Score:
    return Score(coefficients[-1], {columns: coefficients[:-1]})
