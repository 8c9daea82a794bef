"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from pairlearn._errors import InputError


def check_destination(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a path that can't be written, or that would replace an input, before any work."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist. Create it first.")
    if path.is_file() and any(
        other and other.exists() and path.samefile(other) for other in inputs
    ):
        raise InputError(f"{path} is also an input, and would be lost. Choose another output.")


def write_whole(path: Path, content: bytes) -> None:
    """Write beside the destination and then rename, so that a failure leaves the old file."""
    check_destination(path)
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        path.write_bytes(content)
        return
    final = path.resolve()
    draft = final.with_name(f".pairlearn-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if final.exists():
                shutil.copymode(final, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(final)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
