"""Columns of free text as numbers: TF-IDF, or a sentence-transformers model's embeddings."""

from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.threads import BUDGET
from pairlearn._utils.types import Singles

_LENGTH = 4.0
"""Of each text's vector. A text thus weighs about as much as 16 numeric columns."""
_FEWEST_TERMS, _MOST_TERMS = 300, 2_500
_MOST_CELLS = 100_000_000
_LEAST_WORDS = 3
_TOKENIZER = Lock()
"""A model's tokenizer fails if two threads use it at once."""
_WORD = r"(?u)\b\w\w+\b"


def is_free_text(text: pl.Series) -> bool:
    """Free text has several words a cell, and is too varied to be categories."""
    cells = text.drop_nulls()
    words = cells.str.count_matches(r"\p{L}{2,}").to_numpy()
    varied = cells.n_unique() > min(len(cells) / 2, 1_000)
    return bool(len(cells) and varied and words.mean() >= _LEAST_WORDS)


@dataclass(frozen=True)
class Tfidf:
    """One column a word: (1 + log count)·rarity, with each row scaled to one length."""

    name: str
    terms: tuple[str, ...]
    rarities: tuple[float, ...]

    @classmethod
    def fit(cls, name: str, text: pl.Series) -> "Tfidf":
        """Keep the words that most texts use. One that a single text has may identify it."""
        counter = CountVectorizer(token_pattern=_WORD, binary=True)
        n_texts = np.asarray(counter.fit_transform(_cells(text.unique())).sum(axis=0)).ravel()
        most = int(np.clip(_MOST_CELLS // len(text), _FEWEST_TERMS, _MOST_TERMS))
        kept = np.argsort(-n_texts, kind="stable")[: min(most, (n_texts > 1).sum())]
        rarities = 1 + np.log((1 + text.n_unique()) / (1 + n_texts[kept]))
        return cls(name, tuple(counter.get_feature_names_out()[kept]), tuple(rarities.tolist()))

    @property
    def width(self) -> int:
        return len(self.terms)

    def encode(self, table: SourceTable) -> Singles:
        if not table.n_rows:
            return np.empty((0, self.width), dtype=np.float32)
        counter = CountVectorizer(token_pattern=_WORD, vocabulary=self.terms, dtype=np.float64)
        counts = counter.transform(_cells(table.text(self.name)))
        counts.data = (1 + np.log(counts.data)) * np.array(self.rarities)[counts.indices]
        return (_LENGTH * normalize(counts)).astype(np.float32).toarray()


@dataclass(frozen=True)
class Embedding:
    """A text's embedding. An empty cell is the embedding of no text."""

    name: str
    model: str
    width: int

    @classmethod
    def fit(cls, name: str, model: str) -> "Embedding":
        return cls(name, model, _embed(model, [""]).shape[1])

    def encode(self, table: SourceTable) -> Singles:
        distinct, row = np.unique(_cells(table.text(self.name)), return_inverse=True)
        vectors = _embed(self.model, [*distinct] or [""])
        if vectors.shape[1] != self.width:
            raise InputError(
                f"The embedding model {quote(self.model)} gives {vectors.shape[1]} numbers, but it "
                f"gave {self.width} at fitting. Restore that model, or fit again."
            )
        return _LENGTH * vectors[row]


def _cells(text: pl.Series) -> Any:
    return text.fill_null("").str.normalize("NFC").to_numpy()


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
