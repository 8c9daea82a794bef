"""The means and covariances of columns, in a form that adds up over blocks of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._scorers.bases import Columns
from pairlearn._utils.threads import blocks, side_by_side
from pairlearn._utils.types import Floats, Ints, Singles

_ROWS = 2_048
_NEAR_ZERO = 5.0
"""In standard deviations. Columns with such means lose nothing by being centred afterwards."""


@dataclass(frozen=True)
class Moments:
    n_rows: int
    means: Floats
    scatter: Floats
    """The sum of the centred rows' outer products."""

    @classmethod
    def of(cls, columns: Callable[[Singles], Floats], features: Singles) -> "Moments":
        def of_block(rows: slice) -> Moments:
            values = columns(features[rows])
            means = values.sum(axis=0) / max(len(values), 1)
            values -= means
            return cls(len(values), means, values.T @ values)

        return reduce(add, side_by_side(of_block, blocks(len(features), _ROWS) or [slice(0)]))

    def __add__(self, other: "Moments") -> "Moments":
        """Chan, Golub and LeVeque's update."""
        n_rows, gap = self.n_rows + other.n_rows, other.means - self.means
        share = other.n_rows / max(n_rows, 1)
        scatter = self.scatter + other.scatter + np.outer(self.n_rows * share * gap, gap)
        return Moments(n_rows, self.means + share * gap, scatter)


def moments_of_block(encoder: Encoder, block: SourceTable, left_out: Ints) -> Moments:
    """Return the moments of a block's encoded columns, whose numbers must not be tamed."""
    if len(left_out):
        block = block.take(np.delete(np.arange(block.n_rows), left_out))
    columns = Columns.of(encoder.features)
    quick = None if len(columns.gaps) or not block.n_rows else _of_numbers(encoder, block)
    return quick or Moments.of(columns, encoder.encode(block))


def _of_numbers(encoder: Encoder, block: SourceTable) -> Moments | None:
    """Multiply plain numbers where they lie, and standardise the products instead of the rows."""
    if (numbers := encoder.plain_numbers(block)) is None:
        return None
    centres, spreads = encoder.standards
    shift = centres * (np.abs(centres) > _NEAR_ZERO * spreads).any()
    sums, products, ones = np.zeros(len(shift)), np.zeros((len(shift),) * 2), np.ones(_ROWS)
    with np.errstate(all="ignore"):
        for rows in blocks(len(numbers), _ROWS):
            values = numbers[rows] - shift if shift.any() else np.asarray(numbers[rows], float)
            sums += ones[: len(values)] @ values
            products += values.T @ values
        means = sums / len(numbers)
        scatter = (products - np.outer(sums, means)) / np.outer(spreads, spreads)
    if not np.isfinite(scatter).all() or spreads.min() < 1e-100:
        return None
    return Moments(len(numbers), (means + (shift - centres)) / spreads, scatter)
