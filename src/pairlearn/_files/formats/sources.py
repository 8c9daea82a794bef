"""From a path, or standard input, to bytes and to text."""

import codecs
import gzip
import io
import re
import sys
import zipfile
import zlib
from pathlib import Path

from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, quote, warn

STANDARD = Path("-")
"""Stands for standard input, or for standard output."""

GZIP = b"\x1f\x8b"
_BLOCK = 2**20
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
    codecs.BOM_UTF8: "UTF-8-SIG",
}
_SAVE_AS = "Save it as CSV, xlsx, Parquet or JSON Lines."
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "a workbook in the old xls format, or one with a password",
    b"%PDF-": "a PDF",
    b"\xfd7zXZ": "packed with xz, and only gzip is read",
    b"BZh91AY": "packed with bzip2, and only gzip is read",
    b"\x28\xb5\x2f\xfd": "packed with zstd, and only gzip is read",
    b"$FL2": "an SPSS file",
    b"<stata_dta>": "a Stata file",
}


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD else str(path)


def read_bytes(path: Path) -> bytes:
    return read_span(path, slice(0, -1))


def first_bytes(path: Path) -> bytes:
    return read_span(path, slice(0, _BLOCK))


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


def read_input(path: Path) -> bytes:
    return sys.stdin.buffer.read() if path == STANDARD else read_bytes(path)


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
    if sum(each.file_size for each in archive.infolist()) > limits.most_unpacked(
        len(content), limit
    ):
        raise ValueError(limits.too_large(len(content), limit))
    # Other methods unpack without regard to the size that is asked for.
    if {each.compress_type for each in archive.infolist()} - {
        zipfile.ZIP_STORED,
        zipfile.ZIP_DEFLATED,
    }:
        raise ValueError("it is packed by an unusual method")
    return archive


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Read no more than the stated size, which `archive.read` does not promise."""
    with archive.open(name) as file:
        return file.read(archive.getinfo(name).file_size + 1)


def decode(content: bytes, source: str, encoding: str | None, before: int = 0) -> tuple[str, str]:
    """Return the text, with one kind of line end, and the name of its encoding.

    `encoding` is for text that has no byte-order mark and is not UTF-8. `before` counts any
    earlier lines of the file.
    """
    for start, kind in _OTHER_FORMATS.items():
        if content.startswith(start) and not before:
            raise InputError(f"{source} is {kind}. {_SAVE_AS}")
    marked = next((name for mark, name in _MARKS.items() if content.startswith(mark)), None)
    name = marked or _unmarked_utf_16(content) or "UTF-8"
    if name == "UTF-8" and b"\0" in content:
        line = before + content.count(b"\n", 0, content.index(b"\0")) + 1
        raise InputError(f"{source} is not a text file: line {line} has a NUL byte. {_SAVE_AS}")
    try:
        text = content.decode(name)
    except UnicodeDecodeError as error:
        line = before + content.count(b"\n", 0, error.start) + 1
        place = f"{source}, line {line}"
        if name != "UTF-8":
            raise InputError(f"{place}: the text is damaged {name}. Save it again.") from None
        text, name = _not_utf_8(content, place, encoding, error.start)
    text = re.sub("\r+\n|\r", "\n", text) if "\r" in text else text
    return text.lstrip("\ufeff"), name.removesuffix("-SIG")


def _unmarked_utf_16(content: bytes) -> str | None:
    even, odd = (content[k:200:2].count(0) for k in (0, 1))
    if 4 * max(even, odd) > min(len(content), 200) and 4 * min(even, odd) < max(even, odd):
        return "UTF-16-LE" if odd > even else "UTF-16-BE"
    return None


def _not_utf_8(content: bytes, place: str, encoding: str | None, at: int) -> tuple[str, str]:
    remedy = "Save it in UTF-8, or name its encoding with --encoding."
    if encoding is None:
        partly = content.decode(errors="replace")
        if len(partly) - len(partly.encode("ascii", "ignore")) > 2 * partly.count("\ufffd"):
            raise InputError(f"{place}: the text is UTF-8 elsewhere, but not here. {remedy}")
    name = encoding or "Windows-1252"
    try:
        text = content.decode(name)
        text.encode()  # Some codecs let lone surrogates through.
    except (UnicodeError, LookupError):
        raise InputError(
            f"{place}: the text is not UTF-8, and the file is not {name}. {remedy}"
        ) from None
    if encoding is None:
        word = re.search(r"\w*[^\0-\x7f]\w*", text[max(0, at - 20) : at + 20])
        shown = quote(word[0] if word else "")
        warn(f"{place}: the text is read as {name}, as in {shown}. If not, give --encoding.")
    return text, name
