"""Prompts, which both items of a comparison reply to: finding their columns, and their features.

A column holds prompts if the two rows of nearly every pair share its text, as Cohen's kappa
measures it. Each reply is then also described by how closely it keeps to its prompt.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from math import log, log1p
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from pairlearn._data.encoders.base import EncoderOptions, Runtime, require_possible
from pairlearn._data.encoders.embedding import Embedding
from pairlearn._data.encoders.text import Measures, free_text, tidy
from pairlearn._data.tables.cells import GLANCE, UNSPACED, factorised, is_wordy
from pairlearn._data.tables.contacts import masked_with_owners
from pairlearn._data.tables.source_table import SourceTable, is_prompt
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.checks import Record, field, numbers, strings

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_N_COMMON, _ENOUGH_TEXTS, _FEWEST_TEXTS = 200, 5_000, 5
_N_MEASURES = 3


class Prompts(NamedTuple):
    columns: tuple[str, ...] = ()
    codes: tuple[Ints, ...] = ()
    """For each column, a number for each row's prompt. A row with none has a number of its own."""


def find_prompts(
    table: SourceTable, first: Ints, second: Ints, least_kappa: float = 0.8
) -> Prompts:
    """Find text that the two rows of a pair share, beside free text that they don't.

    `least_kappa` is under 1 since some pairs cross between prompts, as `suggest` links them so.
    """
    texts = [name for name, column in table.columns.items() if isinstance(column, pl.Series)]
    if len(texts) < 2 or not len(first):
        return Prompts()
    shared, step = {}, 1 + table.n_rows // GLANCE
    for name in texts:
        if is_prompt(name) or is_wordy(table.columns[name][::step]):
            text = tidy(table, name)
            codes = np.where(text == "", len(text) + np.arange(len(text)), factorised(text)[1])
            if _kappa(codes[first], codes[second]) >= least_kappa:
                shared[name] = codes
    if not shared or all(name in shared or free_text(table, name) is None for name in texts):
        return Prompts()
    return Prompts(tuple(shared), tuple(shared.values()))


def _kappa(left: Ints, right: Ints) -> float:
    """Return how often the two agree, from 0 for chance to 1 for always."""
    shares = np.bincount(np.append(left, right)) / (2 * len(left))
    chance = shares @ shares
    return float((np.mean(left == right) - chance) / max(1 - chance, 1e-9))


@dataclass(frozen=True, kw_only=True)
class Relevance(Measures):
    """The share of the prompt's words that the reply has, the converse, and the prompt's length.

    A word counts by its rarity. With an embedding, the cosine of the two texts comes last.
    """

    kind = "relevance"

    reply: str
    """Its column. `name` is the prompt's."""
    terms: tuple[str, ...]
    """The commonest words."""
    rarities: tuple[float, ...]
    """Theirs, and then that of any other word."""
    embedding: Embedding | None

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> None:
        """Accept no column, since it takes two. `between` fits it."""

    @classmethod
    def between(
        cls, table: SourceTable, prompt: str, reply: str, embedding: Embedding | None
    ) -> Self:
        """Learn the words' rarities from the column of replies."""
        replies = tidy(table, reply).unique(maintain_order=True)
        texts = masked_with_owners(replies.gather_every(1 + len(replies) // _ENOUGH_TEXTS))
        n_texts = Counter(word for text in texts for word in _words(text))
        common = {word: n for word, n in n_texts.most_common(_N_COMMON) if n >= _FEWEST_TEXTS}
        times = [*common.values(), min(common.values(), default=1) / 2]
        rarities = tuple(log((1 + len(texts)) / n) for n in times)
        raw = cls(
            name=prompt, reply=reply, terms=(*common,), rarities=rarities, embedding=embedding
        )
        return raw.standardised_on(table)

    def measure(self, table: SourceTable) -> Floats:
        prompts, replies = tidy(table, self.name), tidy(table, self.reply)
        rarity = dict(zip(self.terms, self.rarities, strict=False))
        values = np.full((table.n_rows, _N_MEASURES + bool(self.embedding)), np.nan)
        both = np.flatnonzero((prompts != "") & (replies != ""))
        prompts, replies = prompts.gather(both), replies.gather(both)
        for row, prompt, reply in zip(both, prompts, replies, strict=True):
            asked, said = _words(prompt), _words(reply)
            shared, *totals = (
                sum(rarity.get(word, self.rarities[-1]) for word in words)
                for words in (filter(said.__contains__, asked), asked, said)
            )
            shares = ((shared / total) ** 0.5 if total else 0.0 for total in totals)
            values[row, :_N_MEASURES] = *shares, log1p(len(prompt))
        if self.embedding:
            vectors = self.embedding.vectors(prompts), self.embedding.vectors(replies)
            values[both, -1] = np.einsum("ij,ij->i", *vectors)
        return values

    def with_runtime(self, runtime: Runtime) -> Self:
        if self.embedding is None:
            return self
        return replace(self, embedding=self.embedding.with_runtime(runtime))

    def state(self) -> Record:
        return super().state() | {
            "reply": self.reply,
            "terms": list(self.terms),
            "rarities": list(self.rarities),
            "embedding": self.embedding.state() if self.embedding else None,
        }

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        terms = strings(state, "terms") if field(state, "terms", list) else ()
        rarities = numbers(state, "rarities", len(terms) + 1)
        require_possible(rarities.min() > 0, name)
        embedding = Embedding.from_state(name, state["embedding"]) if state["embedding"] else None
        return cls(
            name=name,
            reply=field(state, "reply", str),
            terms=terms,
            rarities=tuple(rarities.tolist()),
            embedding=embedding,
        ).standardised_as(state, _N_MEASURES + bool(embedding))


def _words(text: str) -> dict[str, None]:
    """Return each word once, in an order that no hash seed changes."""
    return dict.fromkeys(_WORD.findall(text.lower()))
