"""Writing files whole or not at all, and never over a study or a person's work.

A file's content tells whether it is work, whatever its name. A result of pairlearn's own can be
made again, and a form that is still blank holds nothing, so neither is.
"""

import filecmp
import os
import re
import secrets
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import partial
from pathlib import Path

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.formats import native, sources
from pairlearn._io.formats.grid import INDEX
from pairlearn._io.formats.records import JSON_START
from pairlearn._io.formats.sources import STANDARD
from pairlearn._io.formats.study import is_export
from pairlearn._io.formats.study_database import PRIVATE, is_side_file, looks_like_study
from pairlearn._io.formats.tables import read_table
from pairlearn._layouts import names
from pairlearn._layouts.reader import RANDOM, SAMPLING, TARGETED, find_layout
from pairlearn._layouts.refusal import NoLayoutError
from pairlearn._layouts.search import Choices, UnansweredError
from pairlearn._utils.errors import InputError
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.warnings import collecting

_RESULTS = (
    {"prediction"},
    {"prediction_a", "prediction_b"},
    {"estimate", "answers"},
    {"estimate", "lower", "upper"},
    {"score", "lower", "upper"},
    {"judge", "answers", "verdict"},
    {"n_pairs", "n_labels", "item_rmse"},
    {"reliability", "ssr"},
    {"name", "link"},
)
"""Each table of results that a command writes has all the columns of one of these, or is draws."""
_DRAW = re.compile(r"value_\d+")
_BY_HAND = (
    *("label", "labels", "class", "truth", "actual", "correct", "checked"),
    *("answer", "choice", "chosen", "winner", "loser", "win", "wins", "vote", "votes"),
    *("note", "notes", "comment", "comments", "remark", "remarks"),
)
_SIDES = {"first", "second"}
_PAGE_OR_PICTURE = b"<!DOCTYPE", b"<?xml", b"%PDF", b"\x89PNG"
_OLD_OR_LOCKED_WORKBOOK = b"\xd0\xcf\x11\xe0"
_ADDED_TO_WORKBOOK = re.compile(r"xl/(worksheets/sheet2\.xml|comments)")


class Work(Enum):
    """What a file is, in the words of a refusal."""

    STUDY = "is a study or a part of one"
    EXPORT = "holds the answers of a study"
    FILLED_IN = "holds answers, labels or other cells that were filled in"


class FilledInError(InputError):
    """An output would replace a table that holds answers or a person's work."""


def check_destinations(
    paths: Iterable[Path | None], inputs: Sequence[Path | None], replacing: Collection[Work] = ()
) -> None:
    """Refuse a path that can't be written, or where something would be lost, before any work.

    `replacing` has the kinds of work that these outputs may replace.
    """
    outputs = [path for path in paths if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("Two of the outputs have the same path. Give each its own.")
    for path in outputs:
        check_writable(path, inputs)
        if path != STANDARD:
            _refuse_loss(path, replacing)


def check_writable(path: Path | None, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a path where no file can be written. A study, which is added to, needs no more."""
    if not path or path == STANDARD:
        return
    _check_path(path)
    for source in filter(None, inputs):
        _refuse_input(path, source)
    if path.exists() and not path.is_file():
        return
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(
            f"{path} can't be written in its folder: {error.strerror}. Choose another."
        ) from None


def write_whole(
    path: Path, content: bytes, replacing: Collection[Work] = (), private: bool = False
) -> None:
    """Write one file, as `write_together` does."""
    write_together({path: [content]}, replacing, private)


def write_together(
    contents: Mapping[Path, Iterable[bytes]],
    replacing: Collection[Work] = (),
    private: bool = False,
) -> None:
    """Write every file beside its destination and then rename, so that a failure changes none.

    The destinations are checked last, since someone may have filled one in meanwhile. A new file
    that is `private` can be read by its owner alone.
    """
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            _check_path(path)
            if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
                with path.open("wb") as file:
                    file.writelines(content)
                continue
            drafts[path] = path.resolve().with_name(f".pairlearn-{secrets.token_hex(8)}.tmp")
            with open(
                drafts[path], "xb", opener=partial(os.open, mode=PRIVATE if private else 0o666)
            ) as file:
                if path.exists():
                    shutil.copymode(path, drafts[path])
                file.writelines(content)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            if not (path.exists() and filecmp.cmp(path, draft, shallow=False)):
                _refuse_loss(path, replacing)
        for path, draft in drafts.items():
            draft.replace(path.resolve())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _check_path(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist. Create it first.")
    # Renaming a draft would replace it all the same, and root may write anything.
    if path.is_file() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise InputError(f"{path} is read-only. Make it writable, or choose another output.")


def _refuse_input(path: Path, source: Path) -> None:
    """Refuse an output that is the input `source`, or lies inside it."""
    if source.is_dir() and path.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{path} is inside the input {source}. Choose another output.")
    with suppress(OSError):  # An input may be absent, and standard input may be no file.
        status = os.fstat(sys.stdin.fileno()) if source == STANDARD else source.stat()
        if path.is_file() and os.path.samestat(status, path.stat()):
            raise InputError(f"{path} is also an input, and would be lost. Choose another output.")


def _refuse_loss(path: Path, replacing: Collection[Work]) -> None:
    if not (work := _work_in(path)) or work in replacing:
        return
    if work is Work.STUDY:
        raise InputError(f"{path} {work.value}, which no output replaces. Choose another output.")
    raise FilledInError(
        f"{path} {work.value}, which would be lost. Choose another output, or move the file away."
    )


def _work_in(path: Path) -> Work | None:
    """Return the kind of work that would be lost if a file were written at this path."""
    if is_side_file(path):
        return Work.STUDY
    start = b""
    if path.is_file():
        with suppress(InputError):
            start = sources.unpacked_start(path, str(path))
    if not start:
        return None
    if looks_like_study(start):
        return Work.STUDY
    if start.startswith(_OLD_OR_LOCKED_WORKBOOK):
        return Work.FILLED_IN
    if start.startswith(b"PK") and zipfile.is_zipfile(path):
        parts = _parts_of_archive(path)
        if not any(name.endswith("workbook.xml") for name in parts):
            return None  # Such as a model
        if any(map(_ADDED_TO_WORKBOOK.match, parts)):
            return Work.FILLED_IN
    return None if start.startswith(_PAGE_OR_PICTURE) else _work_in_table(path, start)


def _parts_of_archive(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except zipfile.BadZipFile:
        return []


@fork_safe
def _work_in_table(path: Path, start: bytes) -> Work | None:
    """Return the work in a table. A result may be huge, so its columns' names are tried first."""
    header = _header(path, start)
    if is_export(header):
        return Work.EXPORT
    if _is_result(header):
        return None
    with collecting():  # No command reads this file, so warnings about it would mislead.
        try:
            table = read_table(path, role="pairs", expected={"id", *_SIDES})
        except (InputError, ImportError):
            # Typing can spoil a form, as 1,5 does in a CSV file.
            is_form = any(name in _SIDES or _is_id(name) for name in header)
            return Work.FILLED_IN if is_form else None
        if is_export(list(table.columns)):
            return Work.EXPORT
        return Work.FILLED_IN if _is_filled_in(table.without([INDEX])) else None


def _header(path: Path, start: bytes) -> list[str]:
    """Return the columns' names without reading the rows, where that is possible and quicker."""
    if sources.is_parquet(start):
        if path.stat().st_size == len(start):
            return []
        try:
            return native.ask(path, slice(0, 1), str(path)).columns
        except InputError:
            return []
        finally:
            native.close_idle()
    text = start.decode("utf-8-sig", "ignore").replace("\0", "")
    if JSON_START.match(text):
        return re.findall(r'[{,]\s*"(\w+)"\s*:', text.partition("}")[0])
    return [name.strip('" \r') for name in re.split("[,;\t]", text.partition("\n")[0])]


def _is_filled_in(table: SourceTable) -> bool:
    filled = {name for name in table.columns if table.text(name).count()}
    if not filled or _is_result(table.columns):
        return False
    if SAMPLING in filled and table.text(SAMPLING).is_in([RANDOM, TARGETED]).all():
        filled.remove(SAMPLING)
    if filled >= _SIDES:
        return filled > _SIDES
    if any(map(_is_id, filled)):
        return len(filled) > 1
    return any(map(_is_by_hand, filled)) or _holds_answers(table)


def _is_result(columns: Collection[str]) -> bool:
    """Return whether a command wrote these columns, and no one has added labels to predictions."""
    if not {"prediction", "prediction_a"}.isdisjoint(columns) and any(map(_is_by_hand, columns)):
        return False
    are_draws = len(columns) > 1 and all(map(_DRAW.fullmatch, list(columns)[1:]))
    return are_draws or any(marks.issubset(columns) for marks in _RESULTS)


def _is_id(name: str) -> bool:
    return names.tokens(name)[-1:] == ("id",)


def _is_by_hand(name: str) -> bool:
    return not set(names.tokens(name)).isdisjoint(_BY_HAND)


def _holds_answers(table: SourceTable) -> bool:
    try:
        return bool(len(find_layout(table, None, Choices())[1].answer))
    except (NoLayoutError, UnansweredError):
        return False
    except InputError:  # It has a layout of pairs, which needs an option or a correction.
        return True
