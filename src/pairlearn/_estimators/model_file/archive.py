"""The model file's container: a zip of a JSON manifest, arrays and text, each with its digest."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairlearn._data.tables.frames import nesting
from pairlearn._io.formats.sources import open_zip, read_member
from pairlearn._utils import limits
from pairlearn._utils.arrays import Floats
from pairlearn._utils.checks import Record, field, require
from pairlearn._utils.errors import InputError
from pairlearn._version import __version__

FORMAT_VERSION = 7
OLDEST_FORMAT = 5
_FORMAT = "pairlearn-model"
_MANIFEST = "manifest.json"
_MANIFEST_DIGEST = "manifest_sha256"


class Writer:
    """Collects a model file's members, and packs them with a manifest."""

    def __init__(self) -> None:
        self._members: dict[str, bytes] = {}

    def array(self, name: str, values: NDArray[Any]) -> None:
        buffer = io.BytesIO()
        np.save(buffer, values, allow_pickle=False)
        self._members[f"{name}.npy"] = buffer.getvalue()

    def arrays(self, folder: str, **arrays: NDArray[Any]) -> None:
        for name, values in arrays.items():
            self.array(f"{folder}/{name}", values)

    def text(self, name: str, text: str) -> None:
        self._members[f"{name}.txt"] = text.encode()

    def pack(self, entries: Record, compressed: bool) -> bytes:
        head = {"format": _FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
        digests = {name: _digest(data) for name, data in self._members.items()}
        manifest = head | entries | {"sha256": digests}
        manifest[_MANIFEST_DIGEST] = _digest_of_entries(manifest)
        members = {_MANIFEST: json.dumps(manifest, indent=1).encode(), **self._members}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in members.items():
                member = zipfile.ZipInfo(name)  # Undated, so that equal models give equal files.
                member.external_attr = 0o644 << 16
                archive.writestr(member, data, zipfile.ZIP_DEFLATED if compressed else None)
        return buffer.getvalue()


class Reader:
    """Gives a model file's manifest and members, and trusts none. Use it inside `reading`."""

    def __init__(self, content: bytes) -> None:
        self._archive = open_zip(content, limits.UNPACKED_MODEL)
        members = self._archive.infolist()
        size = sum(member.file_size for member in members if member.filename == _MANIFEST)
        too_large = f"its manifest is past the limit of {limits.MANIFEST // 2**20} MiB"
        require(size <= limits.MANIFEST, too_large)
        text = self._read(_MANIFEST).decode()
        too_deep = f"its manifest is nested past the limit of {limits.NESTING} levels"
        require(nesting(text) <= limits.NESTING, too_deep)
        self.manifest: Record = json.loads(text)
        require(field(self.manifest, "format", str) == _FORMAT, "it has another format")
        version = field(self.manifest, "format_version", int)
        if version > FORMAT_VERSION:
            raise _VersionError(
                f"{version}, which is newer than this pairlearn's {FORMAT_VERSION}. "
                "Upgrade pairlearn."
            )
        if version < OLDEST_FORMAT:
            raise _VersionError(f"{version}, which no release reads. Fit the model again.")

    def check_manifest(self) -> None:
        """Check the manifest's own digest, which format 5 and some files of format 6 lack."""
        entries = dict(self.manifest)
        if (digest := entries.pop(_MANIFEST_DIGEST, None)) is not None:
            require(_digest_of_entries(entries) == digest, f"{_MANIFEST} has been changed")

    def array(self, name: str, shape: tuple[int | None, ...], dtype: type = np.float64) -> Any:
        """Return an array of finite numbers. None in `shape` stands for any length but 0."""
        data = self._checked(f"{name}.npy")
        # NumPy makes room for the shape that the header states, before it looks at the data.
        header = io.BytesIO(data)
        require(np.lib.format.read_magic(header) == (1, 0), f"{name} is no array")
        stated, _, kind = np.lib.format.read_array_header_1_0(header)
        require(kind.newbyteorder("=") == dtype, f"the array {name} has the wrong type")
        n_bytes = math.prod(stated) * kind.itemsize
        require(n_bytes == len(data) - header.tell(), f"the array {name} has the wrong size")
        values = np.load(io.BytesIO(data), allow_pickle=False)
        fits = values.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, values.shape, strict=True)
        )
        require(fits and values.size, f"the array {name} has the wrong shape")
        require(np.isfinite(values).all(), f"the array {name} is not finite")
        return values

    def rising(self, name: str, length: int | None = None) -> Floats:
        """Return a vector that never falls."""
        values = self.array(name, (length,))
        require((np.diff(values) >= 0).all(), f"the array {name} is out of order")
        return values

    def text(self, name: str) -> str:
        return self._checked(f"{name}.txt").decode()

    def _checked(self, name: str) -> bytes:
        data = self._read(name)
        digest = field(field(self.manifest, "sha256", dict), name, str)
        require(_digest(data) == digest, f"{name} has been changed")
        return data

    def _read(self, name: str) -> bytes:
        require(name in self._archive.namelist(), f"{name} is missing")
        return read_member(self._archive, name)


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Turn whatever goes wrong with a model file into an `InputError` that names its source."""
    try:
        yield
    except _VersionError as error:
        raise InputError(f"{source} is a model file in format version {error}") from None
    except ImportError:
        raise
    except Exception as error:  # zipfile, zlib, json, NumPy and LightGBM each have their own.
        raise InputError(
            f"{source} is damaged, or is not a pairlearn model file ({str(error)[:200]}). "
            "Copy it again from its source, or fit the model again."
        ) from error


class _VersionError(Exception):
    """The file may be sound, but this release can't tell."""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _digest_of_entries(entries: Record) -> str:
    return _digest(json.dumps(entries, allow_nan=False).encode())
