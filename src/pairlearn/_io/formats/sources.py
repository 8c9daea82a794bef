"""From a path, or standard input, to bytes and to text."""

import gzip
import io
import re
import sys
import zipfile
import zlib
from pathlib import Path

from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.warnings import Private, warn

STANDARD = Path("-")
"""Stands for standard input, or for standard output."""

GZIP = b"\x1f\x8b"
_BLOCK = 2**20
_UNICODE = {
    **dict.fromkeys(("ascii", "utf-8", "utf-8-sig"), "UTF-8"),
    **{codec: codec.upper() for codec in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
}
"""Each codec, and the name that the user is told."""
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
    """Unpack a gzip file. It is measured first, so that one past the limit takes no memory."""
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
    if sum(member.file_size for member in members) > limits.most_unpacked(len(content), limit):
        raise ValueError(limits.too_large(len(content), limit))
    # Other methods unpack without regard to the size that is asked for.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it is packed by an unusual method")
    return archive


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Read one member, and no more than its stated size, as `archive.read` may."""
    with archive.open(name) as file:
        return file.read(archive.getinfo(name).file_size + 1)


def decode(
    content: bytes,
    source: str,
    encoding: str | None,
    before: int = 0,
    remedy: str = _SAVE_AS,
    keywords: bool = False,
) -> tuple[str, str]:
    """Return the text, with one kind of line end, and the name of its encoding.

    `encoding` is for text that is not Unicode. `before` counts any earlier lines of the file. With
    `keywords`, a message is for a caller in Python.
    """
    for start, kind in _OTHER_FORMATS.items():
        if content.startswith(start) and not before:
            raise InputError(f"{source} is {kind}. {remedy}")
    option = "encoding=" if keywords else "--encoding"
    legacy = encoding or "Windows-1252"
    try:
        codec = _detect(content, legacy) or encoding or "utf-8"
        text = content.decode(codec)
    except UnicodeError:
        raise InputError(
            f"{source} is not text in Unicode or in {legacy}. Save it in UTF-8, or name its "
            f"encoding with {option}."
        ) from None
    except (ValueError, LookupError):
        raise InputError(f"{quote(legacy)} is no known encoding. Correct {option}.") from None
    head, nul, _ = text.partition("\0")
    if nul:
        cause = f"{_last_line(head, before)} has a NUL byte"
        raise InputError(
            f"{source} is not a text file: {cause}. {remedy} If it is text, name its encoding "
            f"with {option}, as in utf-8 or utf-16-le."
        )
    if "\r" in text:
        text = re.sub("\r+\n|\r", "\n", text)
    guessed = codec == legacy and not encoding
    if guessed and (word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)):
        warn(
            "guessed_encoding",
            "{where}: the text is read as {name}, as in {word}. If not, give {option}.",
            where=Private.file(source, _last_line(text[: word.start()], before)),
            name=legacy,
            option=option,
            word=Private.cell(word[0]),
        )
    return text.lstrip("\ufeff"), _UNICODE.get(codec, legacy)


def _detect(content: bytes, legacy: str) -> str | None:
    """Return a codec of Unicode, or `legacy`, or None where the library has no opinion."""
    import chardet  # A command that reads only a study or a model has no use for it.

    detected = chardet.detect(
        content,
        # Given more encodings, the library garbles a short text such as "£5".
        include_encodings=[*_UNICODE, legacy],
        max_bytes=len(content) or 1,
        no_match_encoding=legacy,
        compat_names=False,
    )["encoding"]
    # The library may name a variant of `legacy`, which reads a few bytes in another way.
    return detected if detected is None or detected in _UNICODE else legacy


def _last_line(text: str, before: int) -> str:
    n_ends = len(re.findall("\r+\n|[\r\n]", text))
    return f"line {before + n_ends + 1}"
