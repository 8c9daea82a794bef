"""The items as a judge gets to see them.

A photo as it is sent to a judge.
"""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

from pairlearn._data.encoders.image_files import (
    ImageError,
    Sizing,
    digest_of,
    holds_photos,
    paths_in,
    read_image,
    refusal,
    try_each,
    undecodable,
)
from pairlearn._data.tables.cells import factorised
from pairlearn._data.tables.rows import InMemory
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts.inline import Items
from pairlearn._planning.pair_constraints import group_codes
from pairlearn._study.shown_columns import columns_to_show
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.progress import Progress
from pairlearn._utils.types import Ints

N_CACHED = 512
_DECODING = Lock()
"""Pillow's warnings are silenced for the whole process, which two threads must not do at once."""


class Photo(NamedTuple):
    path: Path
    digest: str
    """That of the file when it was first read, in hexadecimal."""

    @property
    def cell(self) -> str:
        return f"sha256:{self.digest}"

    def jpeg(self, sized: Sizing) -> bytes:
        """The picture is scaled down and written anew, so it has none of the file's metadata."""
        try:
            if digest_of(self.path).hex() != self.digest:
                raise ImageError("has changed since the study began", "Put it back as it was.")
            return _jpeg(self, sized)
        except ImageError as error:
            cause, remedy = error.args
            raise InputError(f"The photo {str(self.path)!r} {cause}. {remedy}") from None


@lru_cache(N_CACHED)
def _jpeg(photo: Photo, sized: Sizing) -> bytes:
    with _DECODING:
        picture = read_image(photo.path, sized)
    picture.save(buffer := io.BytesIO(), "JPEG", quality=90)
    return buffer.getvalue()


@dataclass(frozen=True)
class ShownItems:
    ids: list[str]
    table: SourceTable
    """The columns that are shown, and no other."""
    cells: dict[str, list[str | None]]
    """The same as text, with the digest of each photo's file."""
    photos: dict[str, dict[int, Photo]]
    groups: Ints | None
    shared: tuple[str, ...]
    """The columns that are the same throughout each group, as a prompt is."""

    @classmethod
    def of(
        cls, items: Items, show: Sequence[str], within: object, looks: bool, study: Path | None
    ) -> "ShownItems":
        """A judge that `looks` needs each photo. To another, a path with no file is only a text.

        `show` is a list of columns, which may be empty, or `columns.ALL`.
        """
        check_size(len(items.ids), items.features.source)
        id_column = items.features.id_column or "id"
        whole = items.features.dense()
        whole = replace(whole, columns={id_column: items.ids.text} | whole.columns, matrix=None)
        names = columns_to_show(whole, id_column, show, looks, study)
        table = replace(whole, columns={name: whole.columns[name] for name in names})
        cells, photos = {name: table.text(name).to_list() for name in names}, {}
        for name in (name for name in names if holds_photos(table, name)):
            digests, problems = try_each(digest_of, paths := paths_in(table, name))
            if not problems:
                photos[name] = own = {k: Photo(paths[k], digests[k].hex()) for k in digests}
                cells[name] = [own[k].cell if k in own else None for k in range(table.n_rows)]
            elif looks:
                raise refusal(table, name, paths, problems)
        groups = None if within is None else group_codes(InMemory(whole), within)
        shown = cls(items.ids.text.to_list(), table, cells, photos, groups, _shared(table, groups))
        if looks:
            shown._warn_of_blanks()
        return shown

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.cells)

    @property
    def features(self) -> SourceTable:
        """What a quick model can learn from."""
        return self.table.without([*self.photos, self.table.id_column or "id"])

    def in_words(self) -> str:
        photos = f", with {listing(self.photos)} as photos" if self.photos else ""
        return listing(self.columns, 20) + photos

    def every_photo(self) -> Iterator[Photo]:
        return (photo for own in self.photos.values() for photo in own.values())

    def needs_name(self, name: str, row: int) -> bool:
        """A lone text needs no name, but a lone number would say nothing without one."""
        alone = sum((other in self.shared) == (name in self.shared) for other in self.cells) == 1
        wordy = any(map(str.isalpha, self.cells[name][row] or "empty"))
        return name not in self.photos and not (alone and wordy)

    def renamed(self, names: Mapping[str, str]) -> "ShownItems":
        return replace(
            self,
            cells={names.get(name, name): own for name, own in self.cells.items()},
            photos={names.get(name, name): own for name, own in self.photos.items()},
            shared=tuple(names.get(name, name) for name in self.shared),
            table=self.table.renamed(names),
        )

    def check_photos(self, rows: Sequence[int], progress: Progress) -> None:
        """A damaged photo must come to light before the study holds its digest."""
        for name, photos in self.photos.items():
            paths = {row: photo.path for row, photo in photos.items()}
            new = {row: paths[row] for row in rows if row in paths}
            if problems := undecodable(new, len(self.ids), progress):
                raise refusal(self.table, name, paths, problems)

    def _warn_of_blanks(self) -> None:
        own = [cells for name, cells in self.cells.items() if name not in self.shared]
        if blank := [row for row, cells in enumerate(zip(*own, strict=True)) if not any(cells)]:
            self.table.warn(
                "nothing_to_show",
                "{where}: the item has nothing to show, and is judged as empty. That is so in "
                "{rows}.",
                blank[0],
                rows=count(len(blank), "row"),
            )


def check_size(n_items: int, source: str) -> None:
    if n_items < 2:
        raise InputError(f"{source} has {count(n_items, 'row')}, but a pair needs two.")
    if n_items > limits.STUDIED:
        raise InputError(
            f"{source} has {n_items:,} rows, past the limit of {limits.STUDIED:,} in a study. Ask "
            "about a random sample of them: the model still predicts all."
        )


def _shared(table: SourceTable, groups: Ints | None) -> tuple[str, ...]:
    if groups is None:
        return ()
    leads = np.unique(groups, return_index=True)[1][groups]
    codes = {name: factorised(table.text(name).fill_null(""))[1] for name in table.columns}
    shared = tuple(name for name, own in codes.items() if (own == own[leads]).all())
    if len(shared) == len(codes):
        raise InputError(
            f"{table.source}: all that is shown is the same throughout each group, so a judge "
            "could tell no two items apart. Show another column too."
        )
    return shared
