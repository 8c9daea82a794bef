"""How a table becomes a matrix, learned at fitting and repeated at prediction.

The columns of a wide sparse matrix, which are scaled but never centred, so zeros stay zeros.

Another model's scores, as a table of features.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from pairlearn._data.encoders.base import ColumnEncoder, EncoderOptions, Runtime
from pairlearn._data.encoders.category import filled
from pairlearn._data.encoders.kinds import fit_columns
from pairlearn._data.encoders.number import Number, standardised
from pairlearn._data.encoders.pretrained import Pretrained
from pairlearn._data.encoders.prompts import Relevance
from pairlearn._data.tables import cells
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.checks import Record, require
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.threads import blocks, map_in_threads
from pairlearn._utils.types import Floats, Singles
from pairlearn._utils.warnings import warn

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


_LEAST_EMBEDDING = 48
_CACHE_CELLS = 2**16
_PLAIN = EncoderOptions()


@dataclass(frozen=True)
class Encoder:
    """Turns a table into a matrix with NaN for empty cells."""

    features: tuple[ColumnEncoder, ...]
    """A text has several, which follow each other."""
    names: tuple[str, ...]
    """Every column of the fitted table, also those that hold nothing to learn from."""
    named: bool
    id_column: str | None

    @classmethod
    def fit(cls, table: SourceTable, options: EncoderOptions = _PLAIN) -> "Encoder":
        if not table.width:
            raise InputError(
                f"{table.source} has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of "
                "1 is required. Add a column that describes the items."
            )
        features: tuple[ColumnEncoder, ...]
        if table.is_sparse and table.width > NARROW:
            names = tuple(map(str, range(table.width)))
            features = tuple(filter(None, [SparseColumns.fit(table, names[0], options)]))
        else:
            names = tuple((table := table.dense()).columns)
            features = fit_columns(table, options)
        if not features:
            raise InputError(
                f"{table.source} has no feature to learn from: every column is empty, constant or "
                "different text in each row. Add a column that describes the items."
            )
        return cls(features, names, table.named, table.id_column)

    @classmethod
    def empty(cls, table: SourceTable) -> "Encoder":
        """For items that have no features."""
        return cls((), (), False, table.id_column)

    @property
    def is_sparse(self) -> bool:
        return any(isinstance(feature, SparseColumns) for feature in self.features)

    @cached_property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    @cached_property
    def positions(self) -> list[int]:
        """Each feature's first column in the matrix."""
        return list(accumulate((feature.width for feature in self.features), initial=0))[:-1]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each of the table's columns lies in the matrix."""
        spans: dict[str, slice] = {}
        for j, feature in zip(self.positions, self.features, strict=True):
            start = spans[feature.name].start if feature.name in spans else j
            spans[feature.name] = slice(start, j + feature.width)
        return spans

    @cached_property
    def prompts(self) -> tuple[str, ...]:
        return tuple({one.name: 0 for one in self.features if isinstance(one, Relevance)})

    @cached_property
    def pretrained(self) -> tuple[Pretrained, ...]:
        return tuple(one for one in self.features if isinstance(one, Pretrained))

    def with_runtime(self, runtime: Runtime) -> "Encoder":
        return replace(self, features=tuple(one.with_runtime(runtime) for one in self.features))

    def for_columns(self, values: Sequence[Any]) -> NDArray[Any]:
        """Repeat a value for each feature over that feature's columns."""
        return np.repeat(values, [feature.width for feature in self.features])

    def embedding(self) -> Floats | None:
        """If most columns are the axes of one space, return their scales, and 0 for the others.

        Such axes are many numbers with no gaps and much the same spread, or a pretrained model's.
        What else is read from a text does not count against them.
        """
        spreads = self.for_columns([feature.axis_spread for feature in self.features])
        if not spreads.any():
            return None
        embedded = {one.name for one in self.pretrained} | set(self.prompts)
        counted = self.for_columns([one.name not in embedded for one in self.features])
        ratios = spreads / np.median(spreads[spreads > 0])
        near = (ratios > 0.5) & (ratios < 2)
        if near.sum() < max(_LEAST_EMBEDDING, 0.8 * np.sum(counted | (spreads > 0))):
            return None
        return np.where(ratios < 10, ratios, 0)

    def encode(self, table: SourceTable) -> Singles:
        """Encode a table that has the fitted columns under their own names."""
        if self.features and isinstance(whole := self.features[0], SparseColumns):
            return whole.encode(table)
        # Single precision also rounds away what a change of units does to the last digits.
        matrix = np.empty((table.n_rows, self.width), dtype=np.float32)
        if self._encode_plain(table := table.dense(), matrix):
            return matrix
        self.check(table)
        matrix = matrix.reshape(self.width, table.n_rows).T  # Each column lies together.
        for j, feature in zip(self.positions, self.features, strict=True):
            matrix[:, j : j + feature.width] = feature.encode(table).reshape(-1, feature.width)
        return matrix

    def check(self, table: SourceTable) -> None:
        for feature in self.pretrained:
            feature.check(table)

    def plain_numbers(self, table: SourceTable) -> NDArray[Any] | None:
        """Return the features' columns as they are, if all are numbers that need no reading."""
        if not self.plain or table.is_sparse:
            return None
        if table.matrix is not None and table.width == len(self.features):
            return table.matrix
        columns = [table.columns[feature.name] for feature in self.features]
        numeric = all(isinstance(column, np.ndarray) for column in columns)
        return np.array(columns).T if numeric else None

    @cached_property
    def standards(self) -> Floats:
        """The centres, and the spreads, of the numbers."""
        numbers = (one for one in self.features if isinstance(one, Number))
        return np.array([(one.centre, one.spread) for one in numbers]).T.copy()

    @cached_property
    def plain(self) -> bool:
        """Whether every feature is a bare number."""
        return bool(self.features) and all(
            isinstance(one, Number) and not one.notation.unit for one in self.features
        )

    def _encode_plain(self, table: SourceTable, matrix: Singles) -> bool:
        """Encode all columns at once, in blocks that stay in the cache. Return whether it could."""
        if (numbers := self.plain_numbers(table)) is None:
            return False
        (centres, spreads), tamed = self.standards, getattr(self.features[0], "tamed", True)

        def fill(rows: slice) -> bool:
            matrix[rows] = standardised(numbers[rows], centres, spreads, tamed)
            return not np.isinf(numbers[rows]).any()

        return all(map_in_threads(fill, blocks(table.n_rows, max(1, _CACHE_CELLS // self.width))))

    def encode_new(self, table: SourceTable, user: str) -> Singles:
        """Encode rows to predict, and say what is lost. `user` names the estimator in messages."""
        if not self.features:
            warn(
                "no_features",
                "The model has no features, so every row gets the same prediction. The compared "
                "items' own estimates are the fit's item_estimates_, or --item-estimates.",
            )
            return self.encode(table)
        table = self.matched(table, user)
        matrix = self.encode(table)
        for j, feature in zip(self.positions, self.features, strict=True):
            if feature.name not in self.prompts:  # New ones are to be expected.
                feature.warn_if_unknown(table, matrix[:, j : j + feature.width])
            is_last = self.spans[feature.name].stop == j + feature.width
            if is_last and not self.is_sparse and _is_empty(table, feature, matrix[:, j]):
                table.warn(
                    "empty_column",
                    "{where}: every cell is empty, so the rows are predicted without it.",
                    column=feature.name,
                )
        return matrix

    def warn_if_unused(self, table: SourceTable) -> None:
        """Warn of columns that vary in a later batch, though the first showed nothing in them."""
        used = {feature.name for feature in self.features}
        if self.is_sparse:
            return
        table = table.dense()
        names = table.columns if self.named and table.named else self.names
        columns = dict(zip(names, table.columns.values(), strict=True))
        unused = [name for name in self.names if name in columns and name not in used]
        if varying := [name for name in unused if cells.as_text(columns[name]).n_unique() > 1]:
            table.warn(
                "unused_in_first_batch",
                "{where}: the columns {columns} are not used, as the first batch had nothing to "
                "learn in them. Start with a larger batch or, for numbers, set standardize=False.",
                columns=listing(varying, 3),
            )

    def matched(self, table: SourceTable, user: str) -> SourceTable:
        """Find the fitted columns by name or, if either side has no names, by position."""
        if self.named and table.named:
            needed = list(self.spans)
            # A column that had a near namesake at fitting can't stand in for it.
            spare = table.without(self.names)
            lacking = [name for name in needed if name not in table.columns]
            table = table.renamed({found: name for name in lacking if (found := spare.find(name))})
            if absent := [name for name in self.prompts if name not in table.columns]:
                empty = pl.repeat(None, table.n_rows, dtype=pl.String, eager=True)
                table = table.with_columns(dict.fromkeys(absent, empty))
            table.require(needed, "The model was fitted with it: add it, or fit again without it.")
            return table
        if table.width != len(self.names):
            raise InputError(
                f"{table.source} has {table.width} features, but {user} is expecting "
                f"{len(self.names)} features as input. Give the fit's columns, in the same order."
            )
        if self.named:
            table.warn(
                "no_column_names",
                "{where} has no column names, so its columns are matched by position.",
            )
        if self.is_sparse:
            return table
        table = table.dense()
        return table.renamed(dict(zip(table.columns, self.names, strict=True)))


def _is_empty(table: SourceTable, feature: ColumnEncoder, encoded: Singles) -> bool:
    """A gap in a lone row is no news, where the fit had such gaps."""
    if table.n_rows <= feature.may_be_empty:
        return False
    if feature.holds != "text" and not (np.isnan(encoded[0]) and np.isnan(encoded).all()):
        return False
    return feature.holds == "number" or not filled(table, feature.name).count()


def as_columns(scores: Any) -> Any:
    """Make one list of scores a column, and a PyTorch tensor an array. A table stays as it is."""
    if hasattr(scores, "detach"):
        scores = scores.detach().cpu().double().numpy()
    if isinstance(scores, list | tuple):
        scores = np.array(scores, dtype=object)
    if len(getattr(scores, "shape", ())) != 1:
        return scores
    # A lazy series has to stay lazy. Any other loses its name, which new scores may not share.
    if hasattr(scores, "compute"):
        return scores.to_frame(0) if hasattr(scores, "to_frame") else scores[:, None]
    return np.asarray(scores)[:, None]


def encode_scores(encoder: Encoder, table: SourceTable, user: str) -> Singles:
    check_scores(table, encoder, features := encoder.encode_new(table, user))
    return features


def check_scores(table: SourceTable, encoder: Encoder, features: Singles) -> None:
    """Refuse encoded scores that are not all numbers."""
    for feature in encoder.features:
        if feature.holds != "number" or encoder.is_sparse:
            raise InputError(
                f"{table.source}, column {quote(feature.name)} does not hold scores. Give only the "
                "other model's outputs, as a dense table of numbers."
            )
    if (empty := np.isnan(features)).any():
        row, column = np.argwhere(empty)[0].tolist()
        place = table.place(row, encoder.features[column].name)
        raise InputError(f"{place}: the score is missing. Score that item, or leave it out.")
