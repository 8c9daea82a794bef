"""A text's length, and plain measures of how it is written. None needs to know the language.

A few numbers that are worked out from a text, and standardised as a numeric column is.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from pairlearn._data.encoders.base import ColumnEncoder, EncoderOptions
from pairlearn._data.encoders.number import standardised
from pairlearn._data.encoders.tfidf import free_text, tidy
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.checks import Record, field, numbers, require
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


_TEXT = pl.col("text")
_LENGTH, _WORD = _TEXT.str.len_chars(), r"\w+"


def _count(pattern: str) -> pl.Expr:
    return _TEXT.str.count_matches(pattern)


def _share(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """The root spreads out the many shares that are close to 0."""
    return (part / whole.clip(1)).sqrt()


MEASURES = {
    "length": _LENGTH.log1p(),
    "long sentences": (_count(_WORD) / (_count(r"[.!?]\s+|\n\s*") + 1)).log1p(),
    "long words": (_count(r"\w") / _count(_WORD).clip(1)).log1p(),
    "varied words": _share(
        _TEXT.str.to_lowercase().str.extract_all(_WORD).list.n_unique(), _count(_WORD)
    ),
    "capitals": _share(_count(r"\p{Lu}"), _count(r"\p{L}")),
    "digits": _share(_count(r"\d"), _LENGTH),
    "punctuation": _share(_count(r"\p{P}"), _LENGTH),
    "exclamations": _count("!").log1p(),
    "questions": _count(r"\?").log1p(),
    "lines": _count(r"\n\s*").log1p(),
    "lists and emphasis": _count(r"(?m)^[ \t]*([-*•#]+|\d+[.)]) |\*\*").log1p(),
}
"""Model files hold weights for these, in this order. Other measures would be another `kind`."""


@dataclass(frozen=True, kw_only=True)
class Style(Measures):
    kind = "style"

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self | None:
        return None if free_text(table, name) is None else cls(name=name).standardised_on(table)

    def measure(self, table: SourceTable) -> Floats:
        text = tidy(table, self.name)
        values = text.to_frame("text").select(**MEASURES).to_numpy()
        return np.where((text == "").to_numpy()[:, None], np.nan, values)

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        return cls(**cls._read(name, state, len(MEASURES)))
