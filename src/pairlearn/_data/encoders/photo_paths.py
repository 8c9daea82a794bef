"""The image files that a column's cells name."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

import numpy as np

from pairlearn._data.encoders.category import filled
from pairlearn._data.encoders.image_files import ImageError, read_image
from pairlearn._data.tables.image_names import name_images
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.progress import Progress

_T = TypeVar("_T")
_GLANCE, _LISTED = 20, 5


def holds_photos(table: SourceTable, name: str) -> bool:
    """Whether most cells are named as images are, or are files whatever their names."""
    if isinstance(table.columns[name], np.ndarray):
        return False
    if name_images(cells := filled(table, name).drop_nulls()):
        return True
    some = cells.head(_GLANCE)
    return 2 * sum(os.path.isfile(_path(table, cell)) for cell in some) > len(some)  # noqa: PTH113


def try_each(
    work: Callable[[Path], _T],
    paths: Mapping[int, Path],
    report: Callable[[int], None] | None = None,
) -> tuple[dict[int, _T], dict[int, ImageError]]:
    """Return the results and the problems, by row. `report` gets each row as it begins."""
    results, problems = {}, {}
    for row, path in paths.items():
        if report:
            report(row)
        try:
            results[row] = work(path)
        except ImageError as error:
            problems[row] = error
    return results, problems


def undecodable(
    paths: Mapping[int, Path], n_rows: int, progress: Progress
) -> dict[int, ImageError]:
    """No picture is kept, so that any number of them fit in memory."""
    return try_each(
        lambda path: read_image(path).size,
        paths,
        lambda row: progress("Checking the photos", row / n_rows),
    )[1]


def refusal(
    table: SourceTable, name: str, paths: dict[int, Path], problems: dict[int, ImageError]
) -> InputError:
    first, *others = sorted(problems)
    problem, remedy = problems[first].args
    if "://" in (cell := table.text(name)[first]):
        problem, remedy = "is an address, and not a file", "Download it, and give its path."
    shown = cell if "://" in cell else str(paths[first])
    named = (f"{table.text(name)[row][:200]!r} {problems[row].args[0]}" for row in others[:_LISTED])
    more = f" {count(len(others), 'more photo')} can't be used: {'; '.join(named)}." * bool(others)
    return InputError(
        f"{table.place(first, name)}: the photo {shown[-300:]!r} {problem}. {remedy}{more}"
    )


def paths_in(table: SourceTable, name: str) -> dict[int, Path]:
    return {row: _path(table, cell) for row, cell in enumerate(filled(table, name)) if cell}


def _path(table: SourceTable, cell: str) -> Path:
    """A table may come from Windows, and a file's accents may be composed in either way."""
    plain = cell.replace("\\", "/")
    spellings = cell, plain, *(normalize(form, plain) for form in ("NFC", "NFD"))
    paths = [Path(table.folder, each) for each in dict.fromkeys(spellings)]
    return next(filter(os.path.exists, paths), paths[0]) if paths[1:] else paths[0]
