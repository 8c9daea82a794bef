"""A fitted score: a weighted sum of bases, such as the columns, smooth waves and trees."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from pairlearn._utils.threads import blocks, each
from pairlearn._utils.types import Floats, Singles

_BLOCK_ROWS, _FEWEST_ROWS, _CACHE_CELLS = 4_096, 64, 2**17


class Basis(Protocol):
    """Functions of the encoded features, one column each."""

    @property
    def width(self) -> int: ...

    def __call__(self, features: Singles) -> Floats: ...


@dataclass(frozen=True)
class Score:
    """intercept + Σ basis(features) @ weights, with one column an output."""

    intercept: Floats
    terms: dict[Basis, Floats]

    def __call__(self, features: Singles) -> Floats:
        scores = np.tile(self.intercept, (features.shape[0], 1))

        def fill(block: slice) -> None:
            rows, found = features[block], scores[block]
            for basis, weights in self.terms.items():
                # A wide basis is evaluated on few rows at once, so that it stays in the cache.
                step = max(_FEWEST_ROWS, _CACHE_CELLS // basis.width)
                for part in blocks(len(found), len(found) if sparse.issparse(rows) else step):
                    found[part] += basis(rows[part]) @ weights

        each(fill, blocks(len(scores), _BLOCK_ROWS))
        return scores

    def shifted(self, by: float) -> "Score":
        return Score(self.intercept + by, self.terms)

    def __add__(self, other: "Score") -> "Score":
        terms = dict(self.terms)
        for basis, weights in other.terms.items():
            terms[basis] = terms.get(basis, 0) + weights
        return Score(self.intercept + other.intercept, terms)

    def __matmul__(self, matrix: Floats) -> "Score":
        """Mix the outputs, to rescale them or to reorder classes."""
        terms = {basis: weights @ matrix for basis, weights in self.terms.items()}
        return Score(self.intercept @ matrix, terms)

    def __mul__(self, factor: float) -> "Score":
        return self @ (factor * np.eye(len(self.intercept)))


def root_mean_square(scores: Floats) -> float:
    """Return the size of some scores, or 1 if they are all 0, so that it can divide them."""
    return float(np.sqrt(np.mean(scores**2))) or 1.0
