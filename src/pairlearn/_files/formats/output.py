"""Writing files whole or not at all, and never over a study or a person's work."""

import filecmp
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pairlearn._files.formats.sources import STANDARD
from pairlearn._files.formats.work import Work, work_in
from pairlearn._utils.errors import InputError


class FilledInError(InputError):
    """An output would replace a table that holds answers or a person's work."""


def _refuse_loss(path: Path, replacing: Collection[Work]) -> None:
    if not (work := work_in(path)) or work in replacing:
        return
    if work is Work.STUDY:
        raise InputError(f"{path} {work.value}, which no output replaces. Choose another output.")
    raise FilledInError(
        f"{path} {work.value}, which would be lost. Choose another output, or move the file away."
    )


def _check(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist. Create it first.")
    # Renaming a draft would replace it all the same, and root may write anything.
    if path.is_file() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise InputError(f"{path} is read-only. Make it writable, or choose another output.")
    inputs = [other for other in inputs if other]
    for other in inputs:
        if other.is_dir() and path.resolve().is_relative_to(other.resolve()):
            raise InputError(f"{path} is inside the input {other}. Choose another output.")
    for other in inputs if path.is_file() else ():
        # An input may be absent, and standard input may be no file.
        with suppress(OSError):
            status = os.fstat(sys.stdin.fileno()) if other == STANDARD else other.stat()
            if os.path.samestat(status, path.stat()):
                raise InputError(
                    f"{path} is also an input, and would be lost. Choose another output."
                )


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
    _check(path, inputs)
    if path.exists() and not path.is_file():
        return
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(
            f"{path} can't be written in its folder: {error.strerror}. Choose another."
        ) from None


def write_whole(path: Path, content: bytes, replacing: Collection[Work] = ()) -> None:
    write_together({path: [content]}, replacing)


def write_together(
    contents: Mapping[Path, Iterable[bytes]], replacing: Collection[Work] = ()
) -> None:
    """Write every file beside its destination and then rename, so that a failure changes none.

    The destinations are checked last, since someone may have filled one in meanwhile.
    """
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            _check(path)
            if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
                with path.open("wb") as file:
                    file.writelines(content)
                continue
            drafts[path] = path.resolve().with_name(f".pairlearn-{secrets.token_hex(8)}.tmp")
            with drafts[path].open("xb") as file:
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
