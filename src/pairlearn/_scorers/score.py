"""A fitted score: a weighted sum of bases, such as the columns, smooth waves and trees."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pairlearn._types import Floats, Singles

_CHUNK_CELLS = 4_000_000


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
        scores = np.tile(self.intercept, (len(features), 1))
        for basis, weights in self.terms.items():
            for rows in chunks(len(features), basis.width):
                scores[rows] += basis(features[rows]) @ weights
        return scores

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


def chunks(n_rows: int, width: int) -> list[slice]:
    """Cut rows into blocks, so that a wide basis never exists for all rows at once."""
    step = max(1, _CHUNK_CELLS // max(width, 1))
    return [slice(start, start + step) for start in range(0, n_rows, step)]
