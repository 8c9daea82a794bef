"""The kinds of column, and which of them read each column of a table.

Columns that identify rows, or their groups, and measure nothing.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pairlearn._data.encoders.base import ColumnEncoder, EncoderOptions, UnusableColumnError
from pairlearn._data.encoders.category import MOST_INDICATORS, Category
from pairlearn._data.encoders.embedding import Embedding
from pairlearn._data.encoders.image_files import holds_photos
from pairlearn._data.encoders.number import Number
from pairlearn._data.encoders.photo import Photo, check_photos, warn_of_unread
from pairlearn._data.encoders.prompts import Relevance
from pairlearn._data.encoders.style import Style
from pairlearn._data.encoders.tfidf import Tfidf
from pairlearn._data.tables.cells import name_images
from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable, tokens
from pairlearn._utils.threads import blocks

_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier"}
_OWNERS = (
    *("respondent", "resp", "response", "participant", "subject", "subj", "user", "worker", "case"),
    *("record", "row", "serial", "item", "person", "household", "hh", "customer", "account"),
    *("employee", "student", "patient", "session", "doc", "unique"),
)
_ID_NAMES = {"pid", *(owner + "id" for owner in _OWNERS)}
_NUMBERINGS = {
    *("index", "idx", "row", "key", "serial", "no", "nr", "unnamed0", "level0", "rownames"),
    *(owner + end for owner in _OWNERS for end in ("no", "nr", "num", "number", "key", "index")),
}
"""These are ids only where no two rows share one: a seat's row is a feature."""
_KEY = r"^(\{?[0-9a-fA-F-]{24,}\}?|[^@\s]+@[^@\s]+\.\w+)$"
"""A UUID, a hash or an e-mail address, whose runs of letters would pass for words."""
_GLANCE = 100


def with_identifier_as_category(table: SourceTable, name: str) -> SourceTable:
    """Refuse a column that identifies rows. One that identifies groups holds categories."""
    if not table.named or name in table.categorical or not _is_identifier(table, name):
        return table
    text = table.text(name).drop_nulls()
    if 2 * text.n_unique() > len(text):
        table.warn(
            "id_column",
            "{where} looks like an id, so it is not used. Leave it out to silence this warning. "
            "If it is a feature, rename it.",
            column=name,
        )
        raise UnusableColumnError
    return replace(table, categorical=table.categorical | {name})


def _is_identifier(table: SourceTable, name: str) -> bool:
    words, column = tokens(name), table.columns[name]
    named = {*words[:1], *words[-1:]} & _ID_WORDS or "".join(words) in _ID_NAMES
    if named or ("".join(words) in _NUMBERINGS and table.text(name).is_unique().all()):
        values = read_numbers(column).values
        return not (values[np.isfinite(values)] % 1).any()
    if isinstance(column, np.ndarray) or (first := column.head(_GLANCE).drop_nulls()).is_empty():
        return False
    return bool(first.str.contains(_KEY).all() and first.str.contains("[a-fA-F@]").any())


ENCODERS: tuple[type[ColumnEncoder], ...] = (
    *(Photo, Number, Tfidf, Style, Embedding, Relevance, Category),
)
"""The first to accept a column says what it holds. All that hold the same then read it."""
WIDEST = 3_000
"""Past this many columns of a design, finding its axes would cost more than it saves."""
_COLUMNS_A_COPY = 16
_ROWS_A_LEVEL = 20
"""Prompts with so many replies each are categories. Rarer ones are known only by their words."""


def fit_columns(table: SourceTable, options: EncoderOptions) -> tuple[ColumnEncoder, ...]:
    photos = _checked_photos(table, options)
    found = {
        name: _fit_column(part, name, options, name in photos)
        for part in _by_columns(table)
        for name in part.columns
    }
    replies = {
        name: next((one for one in own if isinstance(one, Embedding)), None)
        for name, own in found.items()
        if any(isinstance(one, Style) for one in own)
    }
    for prompt in options.prompts:
        found[prompt] += [Relevance.between(table, prompt, *reply) for reply in replies.items()]
    if options.runtime.embeddings and not replies:
        table.warn("no_text", "{where} has no column of free text, so no embeddings are used.")
    return _within_width([one for own in found.values() for one in own])


def _checked_photos(table: SourceTable, options: EncoderOptions) -> list[str]:
    """Return the columns of photos, once all of their files are seen to be sound."""
    if not options.runtime.image_embeddings:
        for name, column in table.columns.items():
            if not isinstance(column, np.ndarray) and name_images(column.head(1_000)):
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
    kinds, found = ENCODERS, list[ColumnEncoder]()
    try:
        if name in options.prompts:
            recur = table.n_rows >= _ROWS_A_LEVEL * table.text(name).n_unique()
            kinds = (Category if recur else Tfidf,)
        elif not is_photo:  # A file's name may well look like an id.
            table = with_identifier_as_category(table, name)
        for kind in kinds:
            if not found or kind.holds == found[0].holds:
                found += filter(None, [kind.fit(table, name, options)])
    except UnusableColumnError:
        return []
    return found


def _within_width(features: list[ColumnEncoder]) -> tuple[ColumnEncoder, ...]:
    """The texts' rarest words give way, so that no model has to be left out for the width."""
    words = sorted(one.width for one in features if isinstance(one, Tfidf))
    widths = (
        min(one.n_levels, MOST_INDICATORS) or one.width + one.may_be_empty for one in features
    )
    room = WIDEST - sum(widths) + sum(words)
    # Texts with few words keep them all, and the others share what is left.
    most = max(((room - sum(words[:k])) // (len(words) - k) for k in range(len(words))), default=0)
    return tuple(one.commonest(most) if isinstance(one, Tfidf) else one for one in features)
