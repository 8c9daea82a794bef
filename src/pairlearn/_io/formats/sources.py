"""From a path, or standard input, to bytes and to text."""

import gzip
import io
import re
import sys
import zipfile
import zlib
from math import inf
from pathlib import Path

from charset_normalizer import from_bytes

from pairlearn._utils import limits
from pairlearn._utils.errors import InputError
from pairlearn._utils.warnings import Private, warn

STANDARD = Path("-")
"""Stands for standard input, or for standard output."""

GZIP = b"\x1f\x8b"
_BLOCK = 2**20
_UNICODE = {"utf_8": 0, "utf_16": 0, "utf_32": 0, "utf_16_le": 2, "utf_16_be": 2}
"""The order of preference, in which the one other encoding is 1."""
_SAVE_AS = "Save it as CSV, xlsx, Parquet or JSON Lines."
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "a workbook in the old xls format, or one with a password",
    b"%PDF-": "a PDF",
    b"\xfd7zXZ": "packed with xz, and only gzip is read",
    b"BZh91AY": "packed with bzip2, and only gzip is read",
    b"\x28\xb5\x2f\xfd": "packed with zstd, and only gzip is read",
}


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD else str(path)


def read_bytes(path: Path) -> bytes:
    return read_span(path, slice(0, -1))


def first_bytes(path: Path) -> bytes:
    return read_span(path, slice(0, _BLOCK))


def unpacked_start(content: Path | bytes, source: str) -> bytes:
    """Return the first bytes, or for a gzip file those of what it holds."""
    start = first_bytes(content) if isinstance(content, Path) else content[:_BLOCK]
    if not start.startswith(GZIP):
        return start
    with gzip.open(content if isinstance(content, Path) else io.BytesIO(content)) as file:
        return unpacked_block(file, source)


def is_parquet(start: bytes) -> bool:
    return start.startswith(b"PAR1") and b"\0" in start


def read_span(path: Path, span: slice) -> bytes:
    try:
        with path.open("rb") as file:
            if span.start:
                file.seek(span.start)
            return file.read(span.stop - span.start)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}. Check the path.") from None


def path_or_input(path: Path) -> Path | bytes:
    return sys.stdin.buffer.read() if path == STANDARD else path


def gunzip(content: bytes, source: str) -> bytes:
    """Measure first and keep nothing, so that a file past the limit takes no memory."""
    room = limits.most_unpacked(len(content), limits.UNPACKED_GZIP)
    with gzip.open(io.BytesIO(content)) as file:
        while room >= 0 and (block := unpacked_block(file, source)):
            room -= len(block)
        if room >= 0:
            file.seek(0)
            return file.read()
    problem = limits.too_large(len(content), limits.UNPACKED_GZIP)
    raise InputError(f"{source}: {problem}. If that is right, unpack it first.")


def unpacked_block(file: gzip.GzipFile, source: str) -> bytes:
    try:
        return file.read(_BLOCK)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{source} is a damaged gzip file ({error}). Copy it again.") from None


def open_zip(content: bytes, limit: int) -> zipfile.ZipFile:
    """Open an archive whose stated sizes are within the limits, or raise ValueError."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = archive.infolist()
    if sum(each.file_size for each in members) > limits.most_unpacked(len(content), limit):
        raise ValueError(limits.too_large(len(content), limit))
    # Other methods unpack without regard to the size that is asked for.
    if {each.compress_type for each in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it is packed by an unusual method")
    return archive


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Read no more than the stated size, which `archive.read` does not promise."""
    with archive.open(name) as file:
        return file.read(archive.getinfo(name).file_size + 1)


def decode(
    content: bytes, source: str, encoding: str | None, before: int = 0, remedy: str = _SAVE_AS
) -> tuple[str, str]:
    """Return the text, with one kind of line end, and the name of its encoding.

    `encoding` is for text that is not Unicode. `before` counts any earlier lines of the file.
    """
    for start, kind in _OTHER_FORMATS.items():
        if content.startswith(start) and not before:
            raise InputError(f"{source} is {kind}. {remedy}")
    other = encoding or "Windows-1252"
    # Given more encodings, the library garbles a short text such as "£5". By its own measure it
    # would also refuse a table full of signs, or read valid UTF-8 as something else.
    matches = from_bytes(content, threshold=inf, cp_isolation=[*_UNICODE, other])
    # Nearly any bytes fit UTF-16, but a wrong reading of them loses the line ends.
    lined = [m for m in matches if b"\n" not in content or "\n" in str(m) or m.bom]
    match = min(lined, key=lambda m: ("\0" in str(m), _UNICODE.get(m.encoding, 1)), default=None)
    if match is None:
        raise InputError(
            f"{source} is not text in Unicode or in {other}. Save it in UTF-8, or name its "
            "encoding with --encoding."
        )
    text = str(match)
    text = re.sub("\r+\n|\r", "\n", text) if "\r" in text else text

    def line(at: int) -> str:
        return f"line {before + text.count(chr(10), 0, at) + 1}"

    if "\0" in text:
        place = line(text.index("\0"))
        raise InputError(f"{source} is not a text file: {place} has a NUL byte. {remedy}")
    name = match.encoding.upper().replace("_", "-") if match.encoding in _UNICODE else other
    if name == other and not encoding and (word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)):
        warn(
            "guessed_encoding",
            "{where}: the text is read as {name}, as in {word}. If not, give --encoding.",
            where=Private.file(source, line(word.start())),
            name=name,
            word=Private.cell(word[0]),
        )
    return text.lstrip("\ufeff"), name
