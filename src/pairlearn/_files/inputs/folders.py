"""The files of a folder that is given in place of one."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pairlearn._data.tables.image_names import ENDING
from pairlearn._data.tables.source_table import FILE_LINES, SourceTable
from pairlearn._files.formats import sources
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.warnings import Private, warn

_PARQUET = (".parquet", ".parq", ".pq")
_TABLES = (
    *(".csv", ".tsv", ".tab", ".xlsx", ".json", ".jsonl", ".ndjson", ".dta", ".sav", ".zsav"),
    *(".soc", ".soi", ".toc", ".toi", ".cat"),
)


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET or sources.is_parquet(sources.first_bytes(path))


def is_table(path: Path) -> bool:
    return _is_named_as_table(path) or is_parquet(path)


def _is_named_as_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(_TABLES)


def files_in(folder: Path) -> list[Path]:
    """List all but the hidden files, in the order of their names, with 9 before 10."""

    def order(path: Path) -> list[str]:
        return [re.sub(r"\d+", lambda found: found[0].zfill(20), name) for name in path.parts]

    return [
        path
        for path in sorted(folder.rglob("*"), key=order)
        if path.is_file() and not any(_is_hidden(name) for name in path.relative_to(folder).parts)
    ]


def _is_hidden(name: str) -> bool:
    """Cameras write names such as _DSC0001.jpg, and Spark's folders may be called _key=value."""
    return name[0] in "._~" and "=" not in name and (name[0] == "." or not re.search(ENDING, name))


def tables_in(folder: Path) -> list[Path]:
    """List the Parquet files or else all tables."""
    files = files_in(folder)
    kept = [path for path in files if is_parquet(path)]
    kind = "Parquet" if kept else "tables"
    kept = kept or list(filter(_is_named_as_table, files))
    if not kept:
        raise InputError(
            f"{folder} is a folder with no Parquet file, and no CSV or other table. Give a file, "
            "or add some."
        )
    if others := sorted(set(files) - set(kept)):
        warn(
            "not_parquet",
            "{where}: these are not {kind}, and are left out: {files}.",
            where=Private.file(folder),
            kind=kind,
            files=Private(listing(others, 3)),
        )
    return kept


def expanded(paths: Sequence[Path]) -> list[Path]:
    return [each for path in paths for each in (tables_in(path) if path.is_dir() else [path])]


def as_part(table: SourceTable, folder: str, names: Sequence[str], k: int) -> SourceTable:
    """Make the k-th file's table a part of the folder's, whose rows still name their file."""
    assert table.lines is not None
    return replace(table, source=folder, lines=table.lines + k * FILE_LINES, files=names)
