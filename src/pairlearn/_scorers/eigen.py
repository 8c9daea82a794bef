"""The linear score whose products agree most with answers about likeness."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._utils.threads import one_blas_thread
from pairlearn._utils.types import Floats


@one_blas_thread()
def top_eigenvector(matrix: Any, counts: PairCounts, constant: float = 1.0) -> Floats:
    """Return the top eigenvector of Σ t·(xx′ᵀ + x′xᵀ), where x is a row with `constant` appended.

    It minimises the unhinged loss of the products among vectors of length 1.
    """
    t = (counts.yes - counts.no) / counts.weight.sum()

    def product(vector: Floats) -> Floats:
        scores = matrix @ vector[:-1].astype(matrix.dtype) + constant * vector[-1]
        pull = counts.per_item(t * scores[counts.second], t * scores[counts.first])
        return np.append(pull.astype(matrix.dtype) @ matrix, constant * pull.sum())

    size = matrix.shape[1] + 1
    guess = np.random.default_rng(0).standard_normal(size)
    if not product(guess).any():  # Answers that cancel out prefer no direction.
        return guess[:, None] / np.linalg.norm(guess)
    operator = LinearOperator((size, size), product, dtype=np.float64)
    return eigsh(operator, 1, which="LA", v0=guess, tol=1e-8)[1]
