"""Free text as its words, by TF-IDF, and as plain measures of its style.

A word that a text has c times gets (1 + log c) · rarity, where the rarity is its inverse document
frequency. Each row is then scaled to one length. Neither part needs to know the language.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from pairlearn._data.encoders.base import (
    LENGTH,
    N_PROBED,
    ColumnEncoder,
    EncoderOptions,
    Probes,
    require_possible,
)
from pairlearn._data.encoders.category import filled
from pairlearn._data.encoders.number import standardised
from pairlearn._data.tables.cells import UNSPACED, is_wordy
from pairlearn._data.tables.contacts import masked, masked_with_owners
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.arrays import Floats, Singles
from pairlearn._utils.checks import Record, field, numbers, strings

_FEWEST_TERMS, _MOST_TERMS = 300, 2_500
_MOST_CELLS = 100_000_000
"""The words' matrix is dense, so a long table gets fewer of them."""


def free_text(table: SourceTable, name: str) -> pl.Series | None:
    """Return the column if it has several words a cell, and is too varied to be categories."""
    if name in table.categorical or (text := filled(table, name)).n_unique() < 2:
        return None
    cells = text.drop_nulls()
    varied = cells.n_unique() > min(len(cells) / 2, 1_000)
    return text if varied and is_wordy(cells) else None


def tidy(table: SourceTable, name: str) -> pl.Series:
    """Return a column without the differences that saving a file can make, and "" where empty."""
    text = filled(table, name).fill_null("").str.normalize("NFC")
    return text.str.replace_all(r"\r\n?", "\n").str.strip_chars()


def as_strings(text: pl.Series) -> Any:
    return text.fill_null("").str.normalize("NFC").to_numpy()


@dataclass(frozen=True)
class Tfidf(ColumnEncoder):
    """One column for each of the words that most texts use."""

    kind, holds = "words", "text"
    has_own_penalty = True

    name: str
    terms: tuple[str, ...]
    rarities: tuple[float, ...]
    """The inverse document frequencies."""
    masks_contacts: bool
    """Whether an address or a phone number counts as one word for its kind, as from format 7."""

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self | None:
        is_prompt = name in options.prompts
        if (text := filled(table, name) if is_prompt else free_text(table, name)) is None:
            return None
        texts = masked_with_owners(text.unique().str.normalize("NFC"))
        if not texts.str.contains(r"\w\w").any():
            return None
        counter = _vectorizer()
        n_texts = np.bincount(counter.fit_transform(as_strings(texts)).indices)
        # A word that a single text has may identify it.
        if not len(kept := np.argsort(-n_texts, kind="stable")[: (n_texts > 1).sum()]):
            return None
        terms, rarities = counter.get_feature_names_out()[kept], counter.idf_[kept].tolist()
        most = _FEWEST_TERMS if is_prompt else min(_MOST_CELLS // len(text), _MOST_TERMS)
        return cls(name, tuple(terms), tuple(rarities), masks_contacts=True).commonest(most)

    def commonest(self, n_terms: int) -> Self:
        """Keep so many words, or at least a few hundred."""
        n_terms = max(n_terms, _FEWEST_TERMS)
        return replace(self, terms=self.terms[:n_terms], rarities=self.rarities[:n_terms])

    @property
    def width(self) -> int:
        return len(self.terms)

    @property
    def terms_by_column(self) -> list[str]:
        return [f"{self.name}[{term}]" for term in self.terms]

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
        text = "{where}: the text has no word that the fit knows. That is so in {rows}."
        table.warn_of_rows(unknown, self.name, "no_known_word", text)

    def probes(self, encoded: Singles, strength: Floats) -> Probes:
        strongest = np.argsort(-strength, kind="stable")[:N_PROBED]
        words = [self.terms[k] for k in strongest]
        return Probes("words", words, np.ones(len(words)), strongest)


def _vectorizer(terms: tuple[str, ...] | None = None) -> Any:
    # A command that only reads its files should not wait for scikit-learn.
    from sklearn.feature_extraction.text import TfidfVectorizer

    # Up to format 5 a run of such characters was one word, so no term was a single character.
    by_character = terms is None or any(len(term) == 1 for term in terms)
    word = rf"[{UNSPACED}]|[^\W{UNSPACED}]{{2,}}" if by_character else r"\w\w+"
    return TfidfVectorizer(vocabulary=terms, sublinear_tf=True, token_pattern=word)


@dataclass(frozen=True, kw_only=True)
class Measures(ColumnEncoder):
    """A few numbers that are worked out from a text, and standardised as a numeric column is."""

    holds = "text"
    has_own_penalty, shows_clusters = True, False

    name: str
    centres: tuple[float, ...] = ()
    spreads: tuple[float, ...] = ()
    has_gaps: bool = False

    @abstractmethod
    def measure(self, table: SourceTable) -> Floats:
        """Return each row's measures, which are NaN where a text is empty."""

    def standardised_on(self, table: SourceTable, most_rows: int = 2_000) -> Self:
        """Find the centres and the spreads, for which a sample of the rows is enough."""
        sample = np.random.default_rng(0).permutation(table.n_rows)[:most_rows]
        values = self.measure(table.take(np.sort(sample)))
        empty = np.isnan(values[:, 0])
        known = np.zeros_like(values) if empty.all() else values[~empty]
        spreads = np.where(known.std(axis=0) > 1e-9, known.std(axis=0), 1.0)
        return self._standardised_by(known.mean(axis=0), spreads, bool(empty.any()))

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

    def standardised_as(self, state: Record, width: int) -> Self:
        """Take the centres and the spreads from a stored state."""
        centres, spreads = numbers(state, "centres", width), numbers(state, "spreads", width)
        require_possible(spreads.min() > 0, self.name)
        return self._standardised_by(centres, spreads, field(state, "has_gaps", bool))

    def _standardised_by(self, centres: Floats, spreads: Floats, has_gaps: bool) -> Self:
        means, deviations = tuple(centres.tolist()), tuple(spreads.tolist())
        return replace(self, centres=means, spreads=deviations, has_gaps=has_gaps)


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
    """A text's length, and the other `MEASURES` of how it is written."""

    kind = "style"

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self | None:
        return None if free_text(table, name) is None else cls(name=name).standardised_on(table)

    @property
    def terms_by_column(self) -> list[str]:
        return [f"{self.name}[style: {measure}]" for measure in MEASURES]

    def measure(self, table: SourceTable) -> Floats:
        text = tidy(table, self.name)
        values = text.to_frame("text").select(**MEASURES).to_numpy()
        return np.where((text == "").to_numpy()[:, None], np.nan, values)

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        return cls(name=name).standardised_as(state, len(MEASURES))
