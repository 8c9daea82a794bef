"""Free text as a sentence-transformers model's embeddings."""

from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from pairlearn._data.encoders.base import ColumnEncoder, EncoderOptions
from pairlearn._data.encoders.text import LENGTH, as_strings, free_text
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.records import Record, field, require
from pairlearn._utils.threads import BUDGET
from pairlearn._utils.types import Singles

_TOKENIZER = Lock()
"""A model's tokenizer fails if two threads use it at once."""


@dataclass(frozen=True)
class Embedding(ColumnEncoder):
    """An empty cell is the embedding of no text."""

    kind, holds = "embedded", "text"

    name: str
    model: str
    width: int

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self | None:
        if not (model := options.embeddings) or free_text(table, name) is None:
            return None
        return cls(name, model, _embed(model, [""]).shape[1])

    def encode(self, table: SourceTable) -> Singles:
        distinct, row = np.unique(as_strings(table.text(self.name)), return_inverse=True)
        vectors = _embed(self.model, [*distinct] or [""])
        if vectors.shape[1] != self.width:
            raise InputError(
                f"The embedding model {quote(self.model)} gives {vectors.shape[1]} numbers, but it "
                f"gave {self.width} at fitting. Restore that model, or fit again."
            )
        return LENGTH * vectors[row]

    def state(self) -> Record:
        return {"model": self.model, "width": self.width}

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        require(0 < field(state, "width", int) <= 2**16, f"the column {name!r} is impossible")
        return cls(name, field(state, "model", str), state["width"])

    @property
    def axis_spread(self) -> float:
        return 1.0


def _embed(model: str, texts: list[str]) -> Singles:
    with _TOKENIZER:
        loaded = _load(model)
        with threadpool_limits(BUDGET.get(), "openmp"):
            vectors = loaded.encode(texts, normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors, dtype=np.float32)


@cache
def _load(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise ImportError(
            "Embeddings need pairlearn's extra 'text'. In its folder, run: pip install '.[text]'"
        ) from error
    try:
        return SentenceTransformer(model, trust_remote_code=False)
    except Exception as error:  # The hub's client, and each file format, has errors of its own.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The embedding model {quote(model)} can't be loaded ({cause}). Give the name or the "
            "folder of a sentence-transformers model."
        ) from error
