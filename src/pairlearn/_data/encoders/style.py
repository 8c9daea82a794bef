"""A text's length, and plain measures of how it is written. None needs to know the language."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from pairlearn._data.encoders.base import EncoderOptions
from pairlearn._data.encoders.measures import Measures
from pairlearn._data.encoders.text import free_text, tidy
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.records import Record
from pairlearn._utils.types import Floats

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
