"""The columns of a wide sparse matrix, which are scaled but never centred, so zeros stay zeros."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from pairlearn._data.encoders.base import ColumnEncoder, EncoderOptions
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError
from pairlearn._utils.records import Record, require
from pairlearn._utils.types import Floats

NARROW = 256
"""A matrix with no more columns than this is read as ordinary numbers, in blocks of rows."""
_REACH = 4.0


@dataclass(frozen=True, eq=False)
class SparseColumns(ColumnEncoder):
    """It stands for the whole table, and so is not among `ENCODERS`."""

    kind, holds = "sparse", "number"
    name = "0"

    scales: Floats

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self | None:
        """Columns share one scale, as TF-IDF's should, unless one is in quite another unit."""
        matrix = _checked(table)
        largest = np.zeros(table.width)
        np.maximum.at(largest, matrix.indices, np.abs(matrix.data))
        if options.scaling == "none":
            return cls(np.ones(table.width))
        if not largest.any():
            return None
        usual = np.median(largest[largest > 0])
        return cls(np.where(largest > 0, np.clip(usual, largest / _REACH, largest * _REACH), usual))

    @property
    def width(self) -> int:
        return len(self.scales)

    def encode(self, table: SourceTable) -> Any:
        """An entry that is NaN counts as 0."""
        matrix = _checked(table)
        with np.errstate(over="ignore"):
            values = np.clip(matrix.data / self.scales[matrix.indices], -1e12, 1e12)
        return sparse.csr_array(
            (values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape
        )

    def state(self) -> Record:
        """The model file keeps the scales as an array of their own."""
        return {}

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        require((state["scales"] > 0).all(), "the scales of its columns are impossible")
        return cls(state["scales"])


def _checked(table: SourceTable) -> Any:
    matrix = table.matrix
    if matrix is None:
        matrix = np.column_stack([table.numbers(name) for name in table.columns])
    matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    if (infinite := np.isinf(matrix.data)).any():
        at = int(infinite.argmax())
        row = int(np.searchsorted(matrix.indptr, at, "right")) - 1
        raise InputError(
            f"{table.place(row, str(matrix.indices[at]))}: the value is infinite. Replace it with "
            "a finite number."
        )
    matrix.data[np.isnan(matrix.data)] = 0
    return matrix
