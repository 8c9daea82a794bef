"""Writing files whole or not at all."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pairlearn._files.formats.sources import STANDARD
from pairlearn._utils.errors import InputError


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


def check_destinations(paths: Iterable[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse a path that can't be written, or that would replace an input, before any work."""
    outputs = [path for path in paths if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("Two of the outputs have the same path. Give each its own.")
    for path in (path for path in outputs if path != STANDARD):
        _check(path, inputs)
        if path.exists() and not path.is_file():
            continue
        try:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise InputError(
                f"{path} can't be written in its folder: {error.strerror}. Choose another."
            ) from None


def write_whole(path: Path, content: bytes) -> None:
    write_together({path: [content]})


def write_together(contents: Mapping[Path, Iterable[bytes]]) -> None:
    """Write every file beside its destination and then rename, so that a failure changes none."""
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
            draft.replace(path.resolve())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
