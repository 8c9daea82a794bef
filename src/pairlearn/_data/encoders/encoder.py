"""How a table becomes a matrix, learned at fitting and repeated at prediction.

Each column goes to the first of `ENCODERS` that accepts it, which settles what it holds. All the
encoders that hold the same then read it, so a text gives its words, its style and its embedding.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain, product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.encoders.base import (
    ColumnEncoder,
    EncoderOptions,
    Runtime,
    UnusableColumnError,
)
from pairlearn._data.encoders.category import (
    MOST_INDICATORS,
    Category,
    filled,
    with_identifier_as_category,
)
from pairlearn._data.encoders.embedding import Embedding
from pairlearn._data.encoders.image_files import holds_photos
from pairlearn._data.encoders.number import Number, SparseColumns, standardised
from pairlearn._data.encoders.photo import Photo, check_photos, warn_of_unread
from pairlearn._data.encoders.pretrained import Pretrained
from pairlearn._data.encoders.prompts import Relevance
from pairlearn._data.encoders.text import Style, Tfidf
from pairlearn._data.tables.cells import GLANCE, as_text, name_images
from pairlearn._data.tables.conversations import holds_chats, with_transcripts
from pairlearn._data.tables.frames import are_records
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.arrays import Floats, Singles
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.threads import blocks, map_in_threads
from pairlearn._utils.warnings import warn

ENCODERS: tuple[type[ColumnEncoder], ...] = (
    *(Photo, Number, Tfidf, Style, Embedding, Relevance, Category),
)
WIDEST = 3_000
"""Past this many columns of a design, finding its axes would cost more than it saves."""
_NARROW = 256
"""A sparse matrix with no more columns than this is read as ordinary numbers."""
_LEAST_EMBEDDING = 48
"""Fewer columns of like spread are no embedding."""
_ROWS_A_LEVEL = 20
"""Prompts with so many replies each are categories. Rarer ones are known only by their words."""
_CACHE_CELLS, _COLUMNS_A_COPY = 2**16, 16
_DEFAULTS = EncoderOptions()


@dataclass(frozen=True)
class Encoder:
    """Turns a table into a matrix with NaN for empty cells."""

    features: tuple[ColumnEncoder, ...]
    """A text has several, which follow each other."""
    names: tuple[str, ...]
    """Every column of the fitted table, also those that hold nothing to learn from."""
    named: bool
    id_column: str | None
    chats: tuple[str, ...] = ()
    """The columns in which chat messages are read as text. Files before format 7 have none."""

    @classmethod
    def fit(cls, table: SourceTable, options: EncoderOptions = _DEFAULTS) -> "Encoder":
        if not table.width:
            raise InputError(
                f"{table.source} has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of "
                "1 is required. Add a column that describes the items."
            )
        features: tuple[ColumnEncoder, ...]
        chats = [name for name in table.columns if holds_chats(table, name)]
        if table.is_sparse and table.width > _NARROW:
            names = tuple(map(str, range(table.width)))
            features = tuple(filter(None, [SparseColumns.fit(table, names[0], options)]))
        else:
            table = with_transcripts(table.dense(), chats)
            names, features = tuple(table.columns), _fit_columns(table, options)
        if not features:
            raise InputError(
                f"{table.source} has no feature to learn from: every column is empty, constant or "
                "different text in each row. Add a column that describes the items."
            )
        chats += [feature.name for feature in features if feature.holds == "text"]
        return cls(features, names, table.named, table.id_column, tuple(dict.fromkeys(chats)))

    @classmethod
    def empty(cls, table: SourceTable) -> "Encoder":
        """Return the encoder of items that have no features."""
        return cls((), (), False, table.id_column)

    @cached_property
    def is_sparse(self) -> bool:
        return any(isinstance(feature, SparseColumns) for feature in self.features)

    @cached_property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    @cached_property
    def positions(self) -> list[int]:
        """Each feature's first column in the matrix."""
        return list(accumulate((feature.width for feature in self.features), initial=0))[:-1]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each of the table's columns lies in the matrix."""
        spans: dict[str, slice] = {}
        for j, feature in zip(self.positions, self.features, strict=True):
            start = spans[feature.name].start if feature.name in spans else j
            spans[feature.name] = slice(start, j + feature.width)
        return spans

    @cached_property
    def prompts(self) -> tuple[str, ...]:
        """The columns that hold a prompt."""
        names = (feature.name for feature in self.features if isinstance(feature, Relevance))
        return tuple(dict.fromkeys(names))

    @cached_property
    def opaque(self) -> tuple[str, ...]:
        """The columns of texts, chats and photos, which only this library can encode."""
        read = {feature.name for feature in self.features if feature.holds in ("text", "photo")}
        return tuple(name for name in self.spans if name in read or name in self.chats)

    @cached_property
    def pretrained(self) -> tuple[Pretrained, ...]:
        return tuple(feature for feature in self.features if isinstance(feature, Pretrained))

    def with_runtime(self, runtime: Runtime) -> "Encoder":
        features = (feature.with_runtime(runtime) for feature in self.features)
        return replace(self, features=tuple(features))

    def for_columns(self, values: Sequence[Any]) -> NDArray[Any]:
        """Repeat a value for each feature over that feature's columns."""
        return np.repeat(values, [feature.width for feature in self.features])

    def embedding(self) -> Floats | None:
        """If most columns are the axes of one space, return their scales, and 0 for the others.

        Such axes are many numbers with no gaps and much the same spread, or a pretrained model's.
        What else is read from a text does not count against them.
        """
        spreads = self.for_columns([feature.axis_spread for feature in self.features])
        if not spreads.any():
            return None
        embedded = {feature.name for feature in self.pretrained} | set(self.prompts)
        counted = self.for_columns([feature.name not in embedded for feature in self.features])
        ratios = spreads / np.median(spreads[spreads > 0])
        near = (ratios > 0.5) & (ratios < 2)
        if near.sum() < max(_LEAST_EMBEDDING, 0.8 * np.sum(counted | (spreads > 0))):
            return None
        return np.where(ratios < 10, ratios, 0)

    def encode(self, table: SourceTable) -> Singles:
        """Encode a table that has the fitted columns under their own names."""
        if self.is_sparse:
            return self.features[0].encode(table)
        # Single precision also rounds away what a change of units does to the last digits.
        matrix = np.empty((table.n_rows, self.width), dtype=np.float32)
        table = with_transcripts(table.dense(), self.chats)
        if self._encode_plain(table, matrix):
            return matrix
        self.check(table)
        matrix = matrix.reshape(self.width, table.n_rows).T  # Each column lies together.
        for j, feature in zip(self.positions, self.features, strict=True):
            matrix[:, j : j + feature.width] = feature.encode(table).reshape(-1, feature.width)
        return matrix

    def check(self, table: SourceTable) -> None:
        """Refuse what `encode` would, before any pretrained model's long work begins."""
        for feature in self.pretrained:
            feature.check(table)

    def plain_numbers(self, table: SourceTable) -> NDArray[Any] | None:
        """Return the features' columns as they are, if all are numbers that need no reading."""
        if not self.plain or table.is_sparse:
            return None
        if table.matrix is not None and table.width == len(self.features):
            return table.matrix
        columns = [table.columns[feature.name] for feature in self.features]
        numeric = all(isinstance(column, np.ndarray) for column in columns)
        return np.array(columns).T if numeric else None

    @cached_property
    def standards(self) -> Floats:
        """The centres, and the spreads, of the numbers."""
        numbers = (feature for feature in self.features if isinstance(feature, Number))
        return np.array([(number.centre, number.spread) for number in numbers]).T.copy()

    @cached_property
    def plain(self) -> bool:
        """Whether every feature is a bare number."""
        return bool(self.features) and all(
            isinstance(feature, Number) and not feature.notation.unit for feature in self.features
        )

    def _encode_plain(self, table: SourceTable, matrix: Singles) -> bool:
        """Encode all columns at once, in blocks that stay in the cache. Return whether it could."""
        if (numbers := self.plain_numbers(table)) is None:
            return False
        (centres, spreads), tamed = self.standards, getattr(self.features[0], "tamed", True)

        def fill(rows: slice) -> bool:
            matrix[rows] = standardised(numbers[rows], centres, spreads, tamed)
            return not np.isinf(numbers[rows]).any()

        return all(map_in_threads(fill, blocks(table.n_rows, max(1, _CACHE_CELLS // self.width))))

    def encode_new(self, table: SourceTable, user: str) -> Singles:
        """Encode rows to predict, and say what is lost. `user` names the estimator in messages."""
        if not self.features:
            warn(
                "no_features",
                "The model has no features, so every row gets the same prediction. The compared "
                "items' own estimates are the fit's item_estimates_, or --item-estimates.",
            )
            return self.encode(table)
        table = with_transcripts(self.matched(table, user), self.chats)
        matrix = self.encode(table)
        for j, feature in zip(self.positions, self.features, strict=True):
            if feature.name not in self.prompts:  # New ones are to be expected.
                feature.warn_if_unknown(table, matrix[:, j : j + feature.width])
            is_last = self.spans[feature.name].stop == j + feature.width
            if is_last and not self.is_sparse and _is_empty(table, feature, matrix[:, j]):
                text = "{where}: every cell is empty, so the rows are predicted without it."
                table.warn("empty_column", text, column=feature.name)
        return matrix

    def warn_if_unused(self, table: SourceTable) -> None:
        """Warn of columns that vary in a later batch, though the first showed nothing in them."""
        if self.is_sparse:
            return
        table = table.dense()
        names = table.columns if self.named and table.named else self.names
        columns = dict(zip(names, table.columns.values(), strict=True))
        unused = [name for name in self.names if name in columns and name not in self.spans]
        if varying := [name for name in unused if as_text(columns[name]).n_unique() > 1]:
            table.warn(
                "unused_in_first_batch",
                "{where}: the columns {columns} are not used, as the first batch had nothing to "
                "learn in them. Start with a larger batch or, for numbers, set standardize=False.",
                columns=listing(varying, 3),
            )

    def matched(self, table: SourceTable, user: str) -> SourceTable:
        """Find the fitted columns by name or, if either side has no names, by position."""
        if self.named and table.named:
            if self.spans.keys() <= table.columns.keys():
                return table
            # A column that had a near namesake at fitting can't stand in for it.
            spare = table.without(self.names)
            lacking = [name for name in self.spans if name not in table.columns]
            table = table.renamed({twin: name for name in lacking if (twin := spare.find(name))})
            if absent := [name for name in self.prompts if name not in table.columns]:
                empty = pl.repeat(None, table.n_rows, dtype=pl.String, eager=True)
                table = table.with_columns(dict.fromkeys(absent, empty))
            remedy = "The model was fitted with it: add it, or fit again without it."
            table.require(self.spans, remedy)
            return table
        if table.width != len(self.names):
            raise InputError(
                f"{table.source} has {table.width} features, but {user} is expecting "
                f"{len(self.names)} features as input. Give the fit's columns, in the same order."
            )
        if self.named:
            text = "{where} has no column names, so its columns are matched by position."
            table.warn("no_column_names", text)
        if self.is_sparse:
            return table
        table = table.dense()
        return table.renamed(dict(zip(table.columns, self.names, strict=True)))


def _fit_columns(table: SourceTable, options: EncoderOptions) -> tuple[ColumnEncoder, ...]:
    photos = _checked_photos(table, options)
    by_column = {
        name: _fit_column(part, name, options, name in photos)
        for part in _by_columns(table)
        for name in part.columns
    }
    features = list(chain(*by_column.values()))
    replies = [feature.name for feature in features if isinstance(feature, Style)]
    embeddings = {feature.name: feature for feature in features if isinstance(feature, Embedding)}
    for prompt, reply in product(options.prompts, replies):
        by_column[prompt].append(Relevance.between(table, prompt, reply, embeddings.get(reply)))
    if options.runtime.embeddings and not replies:
        table.warn("no_text", "{where} has no column of free text, so no embeddings are used.")
    return _within_width(list(chain(*by_column.values())))


def _checked_photos(table: SourceTable, options: EncoderOptions) -> list[str]:
    """Return the columns of photos, once all of their files are seen to be sound."""
    if not options.runtime.image_embeddings:
        for name, column in table.columns.items():
            if not isinstance(column, np.ndarray) and name_images(column.head(GLANCE)):
                warn_of_unread(table, name)
        return []
    if not (photos := [name for name in table.columns if holds_photos(table, name)]):
        table.warn("no_photos", "{where} has no column of image files, so no photos are read.")
    for name in photos:
        check_photos(table, name, options.runtime)
    return photos


def _by_columns(table: SourceTable) -> Iterator[SourceTable]:
    """Yield a few columns at a time, each copied to lie together, as a row-major array's don't."""
    if table.matrix is None:
        yield table
        return
    names = list(table.columns)
    for part in blocks(table.width, _COLUMNS_A_COPY):
        copy = np.empty((part.stop - part.start, table.n_rows), table.matrix.dtype)
        for rows in blocks(table.n_rows, 2_048):
            copy[:, rows] = table.matrix[rows, part].T
        yield replace(table, columns=dict(zip(names[part], copy, strict=True)), matrix=None)


def _fit_column(
    table: SourceTable, name: str, options: EncoderOptions, is_photo: bool
) -> list[ColumnEncoder]:
    """Return the encoders that read a column. There is none if it can't tell rows apart."""
    kinds, features = ENCODERS, list[ColumnEncoder]()
    try:
        if name in options.prompts:
            recur = table.n_rows >= _ROWS_A_LEVEL * table.text(name).n_unique()
            kinds = (Category if recur else Tfidf,)
        elif not is_photo:  # A file's name may well look like an id.
            table = with_identifier_as_category(table, name)
        for kind in kinds:
            if not features or kind.holds == features[0].holds:
                features += filter(None, [kind.fit(table, name, options)])
    except UnusableColumnError:
        return []
    return features


def _within_width(features: list[ColumnEncoder]) -> tuple[ColumnEncoder, ...]:
    """Drop the texts' rarest words, so that no model has to be left out for the width."""
    words = sorted(feature.width for feature in features if isinstance(feature, Tfidf))
    room = WIDEST - sum(map(_design_width, features)) + sum(words)
    # Texts with few words keep them all, and the others share what is left.
    most = max(((room - sum(words[:k])) // (len(words) - k) for k in range(len(words))), default=0)
    return tuple(
        feature.commonest(most) if isinstance(feature, Tfidf) else feature for feature in features
    )


def _design_width(feature: ColumnEncoder) -> int:
    return min(feature.n_levels, MOST_INDICATORS) or feature.width + feature.may_be_empty


def _is_empty(table: SourceTable, feature: ColumnEncoder, encoded: Singles) -> bool:
    """Return whether a whole column is empty, and that is worth a warning."""
    if table.n_rows <= feature.may_be_empty:  # A gap in a lone row is no news, if the fit had gaps.
        return False
    if feature.holds != "text" and not (np.isnan(encoded[0]) and np.isnan(encoded).all()):
        return False
    return feature.holds == "number" or not filled(table, feature.name).count()


def as_columns(scores: Any) -> Any:
    """Make another model's scores a table: a list becomes a column, and a tensor an array."""
    if hasattr(scores, "detach"):
        scores = scores.detach().cpu().double().numpy()
    if isinstance(scores, list | tuple) and not are_records(scores):
        scores = np.array(scores, dtype=object)
    if len(getattr(scores, "shape", ())) != 1:
        return scores
    # A lazy series has to stay lazy. Any other loses its name, which new scores may not share.
    if hasattr(scores, "compute"):
        return scores.to_frame(0) if hasattr(scores, "to_frame") else scores[:, None]
    return np.asarray(scores)[:, None]


def encode_scores(encoder: Encoder, table: SourceTable, user: str) -> Singles:
    check_scores(table, encoder, features := encoder.encode_new(table, user))
    return features


def check_scores(table: SourceTable, encoder: Encoder, features: Singles) -> None:
    """Refuse encoded scores that are not all numbers."""
    for feature in encoder.features:
        if feature.holds != "number" or encoder.is_sparse:
            raise InputError(
                f"{table.source}, column {quote(feature.name)} does not hold scores. Give only the "
                "other model's outputs, as a dense table of numbers."
            )
    if (empty := np.isnan(features)).any():
        row, column = np.argwhere(empty)[0].tolist()
        place = table.place(row, encoder.features[column].name)
        raise InputError(f"{place}: the score is missing. Score that item, or leave it out.")
