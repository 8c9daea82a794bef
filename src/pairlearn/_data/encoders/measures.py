"""A few numbers that are worked out from a text, and standardised as a numeric column is."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pairlearn._data.encoders.base import ColumnEncoder
from pairlearn._data.encoders.number import standardised
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.records import Record, field, numbers, require
from pairlearn._utils.types import Floats

_ENOUGH_ROWS = 2_000


@dataclass(frozen=True, kw_only=True)
class Measures(ColumnEncoder):
    holds = "text"
    has_own_penalty, shows_clusters = True, False

    name: str
    centres: tuple[float, ...] = ()
    spreads: tuple[float, ...] = ()
    has_gaps: bool = False

    @abstractmethod
    def measure(self, table: SourceTable) -> Floats:
        """Return a row of NaN where a text is empty."""

    def standardised_on(self, table: SourceTable) -> Self:
        some = np.random.default_rng(0).permutation(table.n_rows)[:_ENOUGH_ROWS]
        values = self.measure(table.take(np.sort(some)))
        empty = np.isnan(values[:, 0])
        known = np.zeros_like(values) if empty.all() else values[~empty]
        spreads = np.where(known.std(axis=0) > 1e-9, known.std(axis=0), 1.0)
        return replace(
            self,
            centres=tuple(known.mean(axis=0).tolist()),
            spreads=tuple(spreads.tolist()),
            has_gaps=bool(empty.any()),
        )

    @property
    def width(self) -> int:
        return len(self.centres)

    @property
    def may_be_empty(self) -> bool:
        return self.has_gaps

    def encode(self, table: SourceTable) -> Floats:
        return standardised(self.measure(table), self.centres, self.spreads, True)

    def state(self) -> Record:
        return {"centres": [*self.centres], "spreads": [*self.spreads], "has_gaps": self.has_gaps}

    @staticmethod
    def _read(name: str, state: Record, width: int) -> dict[str, Any]:
        centres, spreads = (
            tuple(numbers(state, k, width).tolist()) for k in ("centres", "spreads")
        )
        require(min(spreads) > 0, f"the column {name!r} is impossible")
        has_gaps = field(state, "has_gaps", bool)
        return {"name": name, "centres": centres, "spreads": spreads, "has_gaps": has_gaps}
