"""Free text as TF-IDF.

What the encoders of free text share.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from pairlearn._data.encoders.base import LENGTH, N_PROBED, ColumnEncoder, EncoderOptions, Probes
from pairlearn._data.encoders.category import filled
from pairlearn._data.tables.cells import UNSPACED, is_wordy
from pairlearn._data.tables.contacts import masked, masked_with_owners
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.checks import Record, field, numbers, strings
from pairlearn._utils.errors import count
from pairlearn._utils.types import Floats, Singles


def free_text(table: SourceTable, name: str) -> pl.Series | None:
    """Return the column if it has several words a cell, and is too varied to be categories."""
    if name in table.categorical or (text := filled(table, name)).n_unique() < 2:
        return None
    cells = text.drop_nulls()
    varied = cells.n_unique() > min(len(cells) / 2, 1_000)
    return text if varied and is_wordy(cells) else None


def as_strings(text: pl.Series) -> Any:
    return text.fill_null("").str.normalize("NFC").to_numpy()


def tidy(table: SourceTable, name: str) -> pl.Series:
    """Return a column without the differences that saving a file can make, and "" where empty."""
    text = filled(table, name).fill_null("").str.normalize("NFC")
    return text.str.replace_all(r"\r\n?", "\n").str.strip_chars()


_FEWEST_TERMS, _MOST_TERMS = 300, 2_500
_MOST_CELLS = 100_000_000


@dataclass(frozen=True)
class Tfidf(ColumnEncoder):
    """One column a word: (1 + log count)·rarity, with each row scaled to one length."""

    kind, holds = "words", "text"
    has_own_penalty = True

    name: str
    terms: tuple[str, ...]
    rarities: tuple[float, ...]
    """The inverse document frequencies."""
    masks_contacts: bool = False
    """Whether an address or a phone number counts as one word for its kind, as from format 7."""

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self | None:
        """Keep the words that most texts use. One that a single text has may identify it."""
        is_prompt = name in options.prompts
        if (text := filled(table, name) if is_prompt else free_text(table, name)) is None:
            return None
        texts = masked_with_owners(text.unique().str.normalize("NFC"))
        if not texts.str.contains(r"\w\w").any():
            return None
        counter = _vectorizer()
        n_texts = np.bincount(counter.fit_transform(as_strings(texts)).indices)
        most = min(_MOST_CELLS // len(text), _MOST_TERMS)
        kept = np.argsort(-n_texts, kind="stable")[: (n_texts > 1).sum()]
        terms, rarities = counter.get_feature_names_out()[kept], counter.idf_[kept].tolist()
        found = cls(name, tuple(terms), tuple(rarities), masks_contacts=True)
        return found.commonest(0 if is_prompt else most) if len(kept) else None

    def commonest(self, n_terms: int) -> Self:
        """Keep so many words, or at least a few hundred."""
        n_terms = max(n_terms, _FEWEST_TERMS)
        return replace(self, terms=self.terms[:n_terms], rarities=self.rarities[:n_terms])

    @property
    def width(self) -> int:
        return len(self.terms)

    def encode(self, table: SourceTable) -> Singles:
        if not table.n_rows:
            return np.empty((0, self.width), dtype=np.float32)
        vectorizer = _vectorizer(self.terms)
        vectorizer.idf_ = np.array(self.rarities)
        text = table.text(self.name)
        vectors = vectorizer.transform(as_strings(masked(text) if self.masks_contacts else text))
        return (LENGTH * vectors).astype(np.float32).toarray()

    def state(self) -> Record:
        words = {"terms": list(self.terms), "rarities": list(self.rarities)}
        return words | {"masks_contacts": self.masks_contacts}

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        terms = strings(state, "terms")
        rarities = tuple(numbers(state, "rarities", len(terms)).tolist())
        masks = "masks_contacts" in state and field(state, "masks_contacts", bool)
        return cls(name, terms, rarities, masks)

    def warn_if_unknown(self, table: SourceTable, encoded: Singles) -> None:
        unknown = filled(table, self.name).is_not_null().to_numpy() & ~encoded.any(axis=1)
        if unknown.any():
            table.warn(
                "no_known_word",
                "{where}: the text has no word that the fit knows. That is so in {rows}.",
                int(unknown.argmax()),
                self.name,
                rows=count(int(unknown.sum()), "row"),
            )

    def probes(self, encoded: Singles, strength: Floats) -> Probes:
        strongest = np.argsort(-strength, kind="stable")[:N_PROBED]
        return Probes(
            "words", [self.terms[k] for k in strongest], np.ones(len(strongest)), strongest
        )


def _vectorizer(terms: tuple[str, ...] | None = None) -> Any:
    # A command that only reads its files should not wait for scikit-learn.
    from sklearn.feature_extraction.text import TfidfVectorizer

    # Up to format 5 a run of such characters was one word, so no term was a single character.
    by_character = terms is None or any(len(term) == 1 for term in terms)
    word = rf"[{UNSPACED}]|[^\W{UNSPACED}]{{2,}}" if by_character else r"\w\w+"
    return TfidfVectorizer(vocabulary=terms, sublinear_tf=True, token_pattern=word)
