"""The rows that a fit holds in memory: those that it has answers about, and some of the rest."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from pairlearn._data.answers.base import Answers
from pairlearn._data.tables.rows import InMemory, Rows
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Bools, Ints

_Answers = TypeVar("_Answers", bound=Answers)

FEWEST_DRAWN, MOST_DRAWN = 10_000, 100_000
_DRAWN_CELLS = 10_000_000


@dataclass(frozen=True)
class Sample:
    """The choice depends only on the table's shape, and not on how it is stored or cut up."""

    source: Rows
    rows: Ints
    """Sorted positions in the source."""
    fair: Bools
    """Which of those are a fair sample of the population."""

    @classmethod
    def of(
        cls, source: Rows, needed: Ints, population: Bools | None = None, spare: bool = True
    ) -> "Sample":
        """Unless it is to `spare` memory and time, a table in memory is kept whole."""
        n_rows, needed = source.n_rows, distinct(needed)[0]
        size = int(np.clip(_DRAWN_CELLS // max(source.width, 1), FEWEST_DRAWN, MOST_DRAWN))
        if n_rows <= size + len(needed) or (isinstance(source, InMemory) and not spare):
            fair = np.ones(n_rows, dtype=bool) if population is None else population
            return cls(source, np.arange(n_rows), fair)
        pool = None if population is None else np.flatnonzero(population)
        n_pool = n_rows if pool is None else len(pool)
        drawn = np.random.default_rng(0).choice(n_pool, min(size, n_pool), False, shuffle=False)
        rows, place = distinct(np.append(drawn if pool is None else pool[drawn], needed))
        return cls(source, rows, np.bincount(place[: len(drawn)], minlength=len(rows)) > 0)

    @property
    def is_whole(self) -> bool:
        return len(self.rows) == self.source.n_rows

    def table(self) -> SourceTable:
        if self.is_whole and isinstance(self.source, InMemory):
            return self.source.table
        return self.source.take(self.rows)

    def narrowed(self, answers: _Answers) -> _Answers:
        return answers if self.is_whole else answers._moved(self.places, len(self.rows))

    def places(self, rows: Ints) -> Ints:
        """Renumber positions in the source, of rows that are in the sample."""
        if self.is_whole:
            return rows
        rows, place = distinct(rows)
        return np.searchsorted(self.rows, rows)[place]
