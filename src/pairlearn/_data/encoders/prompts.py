"""The columns that hold a prompt: the text that both items of a comparison reply to.

How closely a reply keeps to its prompt.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from math import log, log1p
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from pairlearn._data.encoders.base import EncoderOptions, Runtime
from pairlearn._data.encoders.embedding import Embedding
from pairlearn._data.encoders.style import Measures
from pairlearn._data.encoders.tfidf import free_text, tidy
from pairlearn._data.tables.cells import UNSPACED, factorised, is_wordy
from pairlearn._data.tables.contacts import masked_with_owners
from pairlearn._data.tables.source_table import SourceTable, is_prompt
from pairlearn._utils.checks import Record, field, numbers, require, strings
from pairlearn._utils.types import Floats, Ints

_LEAST_KAPPA = 0.8
"""Some pairs may cross between prompts, as those do that `suggest` adds to link them."""
_GLANCE = 1_000


class Prompts(NamedTuple):
    columns: tuple[str, ...] = ()
    codes: tuple[Ints, ...] = ()
    """For each column, a number for each row's prompt. A row with none has a number of its own."""


def find_prompts(table: SourceTable, first: Ints, second: Ints) -> Prompts:
    """A prompt is text that the two rows of a pair share, beside free text that they don't."""
    texts = [name for name, column in table.columns.items() if isinstance(column, pl.Series)]
    found, step = {}, 1 + table.n_rows // _GLANCE
    for name in texts if texts[1:] and len(first) else ():
        if is_prompt(name) or is_wordy(table.columns[name][::step]):
            text = tidy(table, name)
            codes = np.where(text == "", len(text) + np.arange(len(text)), factorised(text)[1])
            if _kappa(codes[first], codes[second]) >= _LEAST_KAPPA:
                found[name] = codes
    if not found or all(name in found or free_text(table, name) is None for name in texts):
        return Prompts()
    return Prompts(tuple(found), tuple(found.values()))


def _kappa(one: Ints, other: Ints) -> float:
    """Return how often the two agree, from 0 for chance to 1 for always."""
    shares = np.bincount(np.append(one, other)) / (2 * len(one))
    chance = shares @ shares
    return float((np.mean(one == other) - chance) / max(1 - chance, 1e-9))


_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_N_COMMON, _ENOUGH_TEXTS, _FEWEST_TEXTS = 200, 5_000, 5
_N_MEASURES = 3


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
        """No column is of this kind by itself. See `between`."""

    @classmethod
    def between(
        cls, table: SourceTable, prompt: str, reply: str, embedding: Embedding | None
    ) -> Self:
        texts = tidy(table, reply).unique(maintain_order=True)
        texts = masked_with_owners(texts.gather_every(1 + len(texts) // _ENOUGH_TEXTS))
        n_texts = Counter(word for text in texts for word in _words(text))
        common = {word: n for word, n in n_texts.most_common(_N_COMMON) if n >= _FEWEST_TEXTS}
        times = [*common.values(), min(common.values(), default=1) / 2]
        rarities = tuple(log((1 + len(texts)) / n) for n in times)
        found = cls(
            name=prompt, reply=reply, terms=(*common,), rarities=rarities, embedding=embedding
        )
        return found.standardised_on(table)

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
            one, other = (self.embedding.vectors(each) for each in (prompts, replies))
            values[both, -1] = np.einsum("ij,ij->i", one, other)
        return values

    def with_runtime(self, runtime: Runtime) -> Self:
        return replace(self, embedding=self.embedding and self.embedding.with_runtime(runtime))

    def state(self) -> Record:
        return super().state() | {
            "reply": self.reply,
            "terms": list(self.terms),
            "rarities": list(self.rarities),
            "embedding": self.embedding and self.embedding.state(),
        }

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        terms = strings(state, "terms") if field(state, "terms", list) else ()
        rarities = numbers(state, "rarities", len(terms) + 1)
        require(rarities.min() > 0, f"the column {name!r} is impossible")
        embedding = Embedding.from_state(name, state["embedding"]) if state["embedding"] else None
        return cls(
            **cls._read(name, state, _N_MEASURES + bool(embedding)),
            reply=field(state, "reply", str),
            terms=terms,
            rarities=tuple(rarities.tolist()),
            embedding=embedding,
        )


def _words(text: str) -> dict[str, None]:
    """Each word once, in an order that no hash seed changes."""
    return dict.fromkeys(_WORD.findall(text.lower()))
