"""How closely a reply keeps to its prompt."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from math import log, log1p
from typing import Self

import numpy as np

from pairlearn._data.encoders.base import EncoderOptions, Runtime
from pairlearn._data.encoders.embedding import Embedding
from pairlearn._data.encoders.measures import Measures
from pairlearn._data.encoders.text import tidy
from pairlearn._data.tables.cells import UNSPACED
from pairlearn._data.tables.contacts import masked_with_owners
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.records import Record, field, numbers, require, strings
from pairlearn._utils.types import Floats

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
