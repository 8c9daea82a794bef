"""Large standard input, and large gzipped text, as temporary files that can be read in parts."""

import gzip
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from pairlearn._files.formats import sources
from pairlearn._files.inputs import parts
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError


def spooled(path: Path, cleanup: ExitStack) -> Path | bytes:
    """Return a plain file with the same table or, for a small stream, its content."""
    source = sources.name_of(path)
    if path == sources.STANDARD:
        if len(start := sys.stdin.buffer.read(parts.PART_BYTES)) < parts.PART_BYTES:
            return start
        with (path := _temporary(cleanup)).open("wb") as file:
            file.write(start)
            shutil.copyfileobj(sys.stdin.buffer, file)
    if not path.is_file() or (size := path.stat().st_size) < parts.PART_BYTES // 2:
        return path
    if not sources.first_bytes(path).startswith(sources.GZIP):
        return path
    with gzip.open(path) as packed:
        if not parts.is_lines(block := sources.unpacked_block(packed, source)):
            return path
        with (path := _temporary(cleanup)).open("wb") as file:
            while block:
                file.write(block)
                if file.tell() > (most := max(limits.SMALL, limits.PACKING * size)):
                    problem = limits.too_large(size, most + 1)
                    raise InputError(f"{source}: {problem}. If that is right, unpack it first.")
                block = sources.unpacked_block(packed, source)
    return path


def _temporary(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="pairlearn-")), "table")
