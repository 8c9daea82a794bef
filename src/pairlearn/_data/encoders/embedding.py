"""Free text as a sentence-transformers model's embeddings.

A text that is longer than the model reads at once is cut into equal pieces, and gets their mean.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from pairlearn._data.encoders.base import LENGTH, EncoderOptions
from pairlearn._data.encoders.pretrained import ONE_AT_A_TIME, Cache, Pretrained, running
from pairlearn._data.encoders.text import as_strings, free_text, tidy
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils import limits
from pairlearn._utils.arrays import Singles
from pairlearn._utils.checks import Record, field
from pairlearn._utils.extras import require_text
from pairlearn._utils.threads import BUDGET

_CACHE = Cache()
"""A text can be guessed from its embedding, so none is written to disk."""
_E5 = re.compile(r"(?i)(?<![a-z\d])e5(?![a-z\d])(?!.*instruct)")
_MARGIN = 8
"""In tokens, for the special ones, and for a word that is split anew at the edge of a piece."""
_TOKENS_A_BATCH = 8_192
_SAMPLES = (
    "The quick brown fox jumps over the lazy dog.",
    "Würden Sie 1,250 € für ein gebrauchtes Fahrrad zahlen?",
    "It was a poor film, badly acted and far too long, though the music was lovely.",
)


@dataclass(frozen=True)
class Embedding(Pretrained):
    """A column of texts as their vectors. An empty cell gets that of no text."""

    kind, holds = "embedded", "text"
    option, noun = "embeddings", "texts"
    expected = "the name or the folder of a sentence-transformers model"
    require = staticmethod(require_text)

    prefix: str = ""

    @classmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self | None:
        if not options.runtime.embeddings or free_text(table, name) is None:
            return None
        encoder = cls.identified(name, options.runtime)
        return replace(encoder, prefix=encoder.loaded().model.prefix(encoder.model))

    @property
    def model_class(self) -> type["TextModel"]:
        return TextModel

    def encode(self, table: SourceTable) -> Singles:
        if not self.fingerprint:
            return LENGTH * self._as_in_format_5(table.text(self.name))
        text = tidy(table, self.name)
        table.warn_of_rows(
            (text.str.len_chars() > limits.EMBEDDED_LENGTH).to_numpy(),
            self.name,
            "long_text",
            f"{{where}}: only the first {limits.EMBEDDED_LENGTH:,} characters are embedded. That "
            "is so in {rows}. The words and the style are those of the whole text.",
        )
        return LENGTH * self.vectors(text)

    def vectors(self, text: pl.Series) -> Singles:
        # Texts of one length go together, so that little of a batch is padding.
        order = text.str.len_chars().arg_sort()
        cells = text.gather(order).str.head(limits.EMBEDDED_LENGTH)
        inputs = [(self.prefix, cell) for cell in cells]
        contents = (f"{self.prefix}\0{cell}".encode() for cell in cells)
        return self.embed_once(inputs, contents, _CACHE)[np.argsort(order)]

    def _as_in_format_5(self, text: pl.Series) -> Singles:
        """Embed only the start of a long text, with no prefix, as the fits of format 5 did."""
        distinct, row = np.unique(as_strings(text), return_inverse=True)
        network = self.loaded().model.network
        with ONE_AT_A_TIME, running(BUDGET.get()):
            texts = [*distinct] or [""]
            return network.encode(texts, normalize_embeddings=True, show_progress_bar=False)[row]

    def state(self) -> Record:
        return super().state() | ({"prefix": self.prefix} if self.fingerprint else {})

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        encoder = super().from_state(name, state)
        return replace(encoder, prefix=field(state, "prefix", str) if encoder.fingerprint else "")


class TextModel:
    """A sentence-transformers model, as an `Embedder`."""

    def __init__(self, location: str, revision: str | None, device: Any) -> None:
        from sentence_transformers import SentenceTransformer

        self.network = SentenceTransformer(
            location,
            revision=revision,
            device=str(device),
            trust_remote_code=False,
            local_files_only=Path(location).is_absolute(),
        ).float()
        self.repository = getattr(self.network.transformers_model, "name_or_path", location)
        self._limit = self.network.max_seq_length or np.inf

    def prefix(self, name: str) -> str:
        """Return what the model wants before a text that a predictor is to learn from.

        A model that marks both queries and documents wants all such texts marked as queries. The
        e5 models say so only in their descriptions.
        """
        prompts = {key: text for key, text in self.network.prompts.items() if text}
        marks_both = prompts.keys() & {"document", "passage"}
        keys = self.network.default_prompt_name, "classification", "query" if marks_both else None
        described = "query: " if _E5.search(Path(name).name) else ""
        return next((prompts[key] for key in keys if key in prompts), described)

    def samples(self) -> list[tuple[str, str]]:
        return [("", text) for text in _SAMPLES]

    def embed(self, inputs: Sequence[tuple[str, str]]) -> Singles:
        """Embed pairs of a prefix, which is the same in all, and a text."""
        prefix = inputs[0][0]
        pieces = [self._pieces(text, prefix) for _, text in inputs]
        vectors = self.network.encode(
            [piece for of_text in pieces for piece in of_text],
            prompt=prefix,
            batch_size=int(np.clip(_TOKENS_A_BATCH / self._limit, 1, 16)),
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        sums = np.add.reduceat(vectors, np.cumsum([0, *map(len, pieces[:-1])]))
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)

    def _pieces(self, text: str, prefix: str) -> list[str]:
        """Cut a text into the fewest equal pieces that the model reads whole."""
        if len((prefix + text).encode()) + _MARGIN <= self._limit:  # A token has a byte or more.
            return [text]
        extra, spans = self.network.tokenizer(
            [prefix, text], add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )["offset_mapping"]
        n_pieces = -(-len(spans) // max(int(self._limit) - len(extra) - _MARGIN, 1))
        cuts = [spans[k * len(spans) // n_pieces][0] for k in range(1, n_pieces)]
        return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
