"""The items as a judge gets to see them: texts, numbers, photos and PDFs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn._data.encoders.image_files import (
    holds_photos,
    paths_in,
    refusal,
    try_each,
)
from pairlearn._data.tables.cells import SHOWN_ENDING, factorised
from pairlearn._data.tables.conversations import transcript
from pairlearn._data.tables.rows import InMemory
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.formats.study import details_of
from pairlearn._io.formats.study_database import Details
from pairlearn._layouts.battles import Replies
from pairlearn._layouts.inline import Items
from pairlearn._planning.pair_constraints import group_codes
from pairlearn._study.photos import Photo, Picture
from pairlearn._study.shown_columns import columns_to_show
from pairlearn._utils import limits
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.progress import Progress


@dataclass(frozen=True)
class ShownItems:
    """The shown columns of all items, by row."""

    ids: list[str]
    table: SourceTable
    """The columns that are shown, and no other."""
    cells: dict[str, list[str | None]]
    """The same as text, with the digest of each photo's file."""
    photos: dict[str, dict[int, Photo]]
    groups: Ints | None
    shared: tuple[str, ...]
    """The columns that are the same throughout each group, as a prompt is."""
    whole: SourceTable
    """All the columns, with those that no judge sees."""
    details: list[Details] | None = None
    """If the items are replies: who gave each, and the other columns."""

    @classmethod
    def of(
        cls, items: Items, show: Sequence[str], within: object, looks: bool, study: Path | None
    ) -> "ShownItems":
        """Take the columns to `show`: a list, which may be empty, or `ALL`.

        A judge that `looks` needs each photo. To a function, a path with no file is only a text.
        """
        check_size(len(items.ids), items.features.source)
        id_column = items.features.id_column or "id"
        features = items.features.dense()
        whole = replace(
            features, columns={id_column: items.ids.text} | features.columns, matrix=None
        )
        names = columns_to_show(whole, id_column, show, looks, study)
        return cls._showing(items.ids.text.to_list(), whole, names, within, looks)

    @classmethod
    def of_replies(
        cls, replies: Replies, names: list[str], within: object, looks: bool
    ) -> "ShownItems":
        """Show these columns, and keep the rest."""
        table = replies.table
        check_size(table.n_rows, table.source)
        shown = cls._showing(replies.ids.to_list(), table, names, within, looks)
        return replace(shown, details=details_of(replies, names))

    @classmethod
    def _showing(
        cls, ids: list[str], whole: SourceTable, names: list[str], within: object, looks: bool
    ) -> "ShownItems":
        table = replace(whole, columns={name: whole.columns[name] for name in names})
        cells = {name: table.text(name).to_list() for name in names}
        photos = _photos(table, required=looks)
        for name, by_row in photos.items():
            cells[name] = [by_row[k].cell if k in by_row else None for k in range(table.n_rows)]
        groups = None if within is None else group_codes(InMemory(whole), within)
        shown = cls(ids, table, cells, photos, groups, _shared(table, groups), whole)
        if looks:
            shown._warn_of_blanks()
        return shown

    @property
    def are_battles(self) -> bool:
        """Whether the rows 2k and 2k + 1 are the sides of one battle."""
        return bool(self.details and self.details[0].battle)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.cells)

    @property
    def unshared(self) -> tuple[str, ...]:
        """The columns in which the two items of a pair may differ."""
        return tuple(name for name in self.cells if name not in self.shared)

    @property
    def features(self) -> SourceTable:
        """What a quick model can learn from."""
        return self.table.without([*self.photos, self.table.id_column or "id"])

    def text(self, name: str, row: int) -> str | None:
        """Return a cell as a judge reads it, with any chat messages as a conversation."""
        return transcript(self.cells[name][row])

    def record(self, row: int) -> dict[str, Any]:
        """Return the shown columns of one reply, for a function."""
        cells = {name: column[row] for name, column in self.table.columns.items()}
        return {k: transcript(cell) if isinstance(cell, str) else cell for k, cell in cells.items()}

    def in_words(self) -> str:
        what = "pages" if any(photo.n_pages for photo in self.every_photo()) else "photos"
        photos = f", with {listing(self.photos)} as {what}" if self.photos else ""
        return listing(self.columns, 20) + photos

    def every_photo(self) -> Iterator[Photo]:
        return (photo for by_row in self.photos.values() for photo in by_row.values())

    def needs_name(self, name: str, row: int) -> bool:
        """Return whether a cell is shown with its column's name, as all are but a lone text."""
        is_alone = len(self.shared if name in self.shared else self.unshared) == 1
        has_words = any(map(str.isalpha, self.cells[name][row] or "empty"))
        return name not in self.photos and not (is_alone and has_words)

    def renamed(self, names: Mapping[str, str]) -> "ShownItems":
        return replace(
            self,
            cells={names.get(name, name): cells for name, cells in self.cells.items()},
            photos={names.get(name, name): photos for name, photos in self.photos.items()},
            shared=tuple(names.get(name, name) for name in self.shared),
            table=self.table.renamed(names),
        )

    def check_photos(
        self, rows: Sequence[int], decode: Callable[[Picture], object], progress: Progress
    ) -> None:
        """Refuse the photos of these rows if one can't be decoded."""

        def check(photo: Photo) -> None:
            for picture in photo.pictures:
                decode(picture)

        def report(row: int) -> None:
            progress("Checking the photos", row / len(self.ids))

        for name, photos in self.photos.items():
            new = {row: photos[row] for row in rows if row in photos}
            if problems := try_each(check, new, report)[1]:
                raise refusal(self.table, name, {k: new[k].path for k in problems}, problems)

    def _warn_of_blanks(self) -> None:
        by_row = zip(*(self.cells[name] for name in self.unshared), strict=True)
        if blank := [row for row, cells in enumerate(by_row) if not any(cells)]:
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


def _photos(table: SourceTable, required: bool) -> dict[str, dict[int, Photo]]:
    """Return the photos or PDFs of each column that names them, by row."""
    photos = {}
    for name in table.columns:
        if holds_photos(table, name, SHOWN_ENDING):
            paths = paths_in(table, name)
            by_row, problems = try_each(partial(Photo.at, is_shown=required), paths)
            if not problems:
                photos[name] = by_row
            elif required:
                raise refusal(table, name, paths, problems)
    return photos


def _shared(table: SourceTable, groups: Ints | None) -> tuple[str, ...]:
    """Return the columns that are the same throughout each group."""
    if groups is None:
        return ()
    leads = np.unique(groups, return_index=True)[1][groups]
    codes = {name: factorised(table.text(name).fill_null(""))[1] for name in table.columns}
    shared = tuple(name for name, code in codes.items() if (code == code[leads]).all())
    if len(shared) == len(codes):
        raise InputError(
            f"{table.source}: all that is shown is the same throughout each group, so a judge "
            "could tell no two items apart. Show another column too."
        )
    return shared
