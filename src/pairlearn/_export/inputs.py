"""The file's inputs, and the features that they become: the `Encoder`, as a graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from pairlearn._data.encoders.base import ColumnEncoder
from pairlearn._data.encoders.category import Category
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.number import FARTHEST, STRAIGHT_SPAN, Number, SparseColumns
from pairlearn._data.tables.contacts import ALIAS, aliased
from pairlearn._data.tables.notation import DATE
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._export import cells
from pairlearn._export.graph import Graph, Tensor, refusing, side_by_side, where
from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import InputError, quote
from pairlearn._values.link import GroupLinks

MATRIX = "X"
"""The one input of a model that was fitted on an array."""
_MEANINGS = {
    "number": "a number, or NaN",
    "date": 'a date such as 2024-03-05 or 2024-03-05T14:30, or ""',
    "category": 'a category, or ""',
}


def kind_of(feature: ColumnEncoder) -> str:
    return (
        "date" if isinstance(feature, Number) and feature.notation.unit == DATE else feature.holds
    )


def group_values(number: Number, names: Sequence[str]) -> Floats:
    """Return the values that groups' names have in their column."""
    table = SourceTable({number.name: pl.Series(names, dtype=pl.String)}, len(names), "the groups")
    return number.read(table)


@dataclass(frozen=True)
class Inputs:
    """Declares each input where it is first read."""

    graph: Graph
    encoder: Encoder
    groups: GroupLinks | None

    @cached_property
    def raw(self) -> dict[str, ColumnEncoder]:
        """The columns that the graph encodes itself."""
        features = self.encoder.features
        return {one.name: one for one in features if one.name not in self.encoder.opaque}

    @cached_property
    def kinds(self) -> dict[str, str]:
        """What each raw column holds. That of the groups may be no feature."""
        of_groups = {self.groups.column: "category"} if self.groups else {}
        return of_groups | {name: kind_of(feature) for name, feature in self.raw.items()}

    @cached_property
    def matrix_type(self) -> type:
        return float if set(self.kinds.values()) == {"number"} else object

    def features(self, complete: bool) -> Tensor:
        """Return the encoded matrix, in single precision. If `complete`, no cell may be empty."""
        if isinstance(first := self.encoder.features[0], SparseColumns):
            scaled = _finite(self._matrix()) / first.scales
            return where(scaled.apply("IsNaN"), 0, scaled).clip(-FARTHEST, FARTHEST).to(np.float32)
        if self.encoder.named:  # The inputs are to be in the table's order.
            for name in self.encoder.spans:
                self._column(name) if name in self.raw else self._encoded(name)
        numbers = [feature for feature in self.raw.values() if isinstance(feature, Number)]
        names = [number.name for number in numbers]
        parts = [self._standardised(numbers, complete)] if numbers else []
        for name in self.encoder.spans:
            if isinstance(feature := self.raw.get(name), Number):
                continue
            levels = feature.levels if isinstance(feature, Category) else None
            parts.append(self._places(name, levels) if levels else self._encoded(name))
            names.append(name)
        positions = np.hstack([np.r_[self.encoder.spans[name]] for name in names])
        return side_by_side(parts).columns(np.argsort(positions))

    def group(self) -> Tensor:
        """Return each row's group, as a column. One with no target comes after all others."""
        assert self.groups is not None
        column, names = self.groups.column, self.groups.names
        if column in self.encoder.opaque:
            raise InputError(
                f"The column {quote(column)} can't be exported, since it is both read as text and "
                "names the targets' groups. Give the groups a column of their own, and fit again."
            )
        if isinstance(feature := self.raw.get(column), Number):
            equal = self._numbers(feature).equals(group_values(feature, names))
            return where(equal.to(float).reduced("Max") > 0, equal.first_largest(), len(names))
        places = self._places(column, names)
        return where(places.apply("IsNaN"), len(names), places).to(np.int64)

    def _standardised(self, numbers: list[Number], complete: bool) -> Tensor:
        if self.encoder.named or self.matrix_type is object:
            values = side_by_side(list(map(self._numbers, numbers)))
        else:
            values = self._matrix().columns([self._position[number.name] for number in numbers])
        if complete:
            values = refusing(values, values.apply("IsNaN"), "A score is missing")
        centres, spreads, tamed = zip(
            *((n.centre, n.spread, n.tamed) for n in numbers), strict=True
        )
        z = ((_finite(values) - centres) / spreads).clip(-FARTHEST, FARTHEST)
        size = z.apply("Abs")
        drawn_in = z.apply("Sign") * (STRAIGHT_SPAN + (size - (STRAIGHT_SPAN - 1)).apply("Log"))
        return where((size > STRAIGHT_SPAN) & tamed, drawn_in, z).to(np.float32)

    def _numbers(self, number: Number) -> Tensor:
        column = self._column(number.name)
        if kind_of(number) == "date":
            return cells.as_seconds(column, number.name, number.notation.way)
        return cells.as_numbers(column, number.name) if column.dtype == object else column

    def _places(self, name: str, levels: Sequence[str]) -> Tensor:
        if any(level.startswith(ALIAS) for level in aliased(levels)):
            raise InputError(
                f"The column {quote(name)} can't be exported. It has addresses or phone numbers, "
                "which a model keeps only as digests, and ONNX can't work those out. Put codes in "
                "their place, and fit again."
            )
        return cells.as_levels(self._column(name), levels)

    def _column(self, name: str) -> Tensor:
        if not self.encoder.named:
            return self._matrix().columns([self._position[name]])
        kind = self.kinds[name]
        return self.graph.input(name, float if kind == "number" else object, 1, _MEANINGS[kind])

    def _encoded(self, name: str) -> Tensor:
        span = self.encoder.spans[name]
        meaning = "the numbers that the estimator's encode(X) gives for this column"
        return self.graph.input(name, np.float32, span.stop - span.start, meaning)

    def _matrix(self) -> Tensor:
        meaning = "numbers, or NaN" if self.matrix_type is float else 'each cell as text, or ""'
        return self.graph.input(MATRIX, self.matrix_type, len(self.encoder.names), meaning)

    @cached_property
    def _position(self) -> dict[str, int]:
        return {name: k for k, name in enumerate(self.encoder.names)}


def _finite(numbers: Tensor) -> Tensor:
    return refusing(numbers, numbers.apply("IsInf"), "A number is infinite")
