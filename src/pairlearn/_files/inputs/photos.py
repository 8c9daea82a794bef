"""Items that are image files: a folder of them, or ids that name them."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from pairlearn._data.encoders.photo_paths import holds_photos
from pairlearn._data.layouts.inline import Items
from pairlearn._data.tables.image_names import ENDING, name_images
from pairlearn._data.tables.parsing.dialect import Dialect
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._files.inputs import folders
from pairlearn._utils.errors import listing
from pairlearn._utils.warnings import Private, warn

FORM = "a folder of images"


def images_in(folder: Path, source: str, id_column: str, wanted: bool) -> SourceTable | None:
    """Return the names of a folder's images as ids, or None if it is a folder of tables.

    It is one of tables if it has any, unless photos are `wanted` and outnumber them.
    """
    files = folders.files_in(folder)
    names = pl.Series([path.relative_to(folder).as_posix() for path in files], dtype=pl.String)
    is_image = names.str.contains(ENDING)
    others = [path for path, image in zip(files, is_image, strict=True) if not image]
    unknown = [path for path in others if not folders.is_table(path)]
    n_images, n_tables = len(files) - len(others), len(others) - len(unknown)
    if n_images <= n_tables or (n_tables and not wanted):
        return None
    if unknown:
        warn(
            "not_images",
            "{where}: these are not named as images are, and are left out: {files}.",
            where=Private.file(folder),
            files=Private(listing(unknown, 3)),
        )
    dialect = Dialect("typed", description=FORM)
    return SourceTable({id_column: names.filter(is_image)}, n_images, source, dialect=dialect)


def with_photos(items: Items, column: str | None) -> Items:
    """Where no column holds photos but the ids name images, make those the `column`."""
    table = items.features
    if column is None or table.find(column) or not name_images(items.ids.text):
        return items
    if any(holds_photos(table, name) for name in table.columns):
        return items
    return replace(items, features=table.with_columns({column: items.ids.text}))


def located(table: SourceTable, path: Path) -> SourceTable:
    """Make the paths in a table's cells relative to the file or the folder that it came from."""
    return replace(table, folder=str((path if path.is_dir() else path.parent).absolute()))
