"""The model file's container: a zip of a JSON manifest, arrays and text, each with its digest."""

import hashlib
import io
import json
import math
import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairlearn._data.tables.frames import nesting
from pairlearn._io.formats.sources import open_zip, read_member
from pairlearn._utils import limits
from pairlearn._utils.checks import field, require
from pairlearn._version import __version__

FORMAT_VERSION = 7
_FORMAT = "pairlearn-model"
_MANIFEST, _OWN_DIGEST = "manifest.json", "manifest_sha256"


class NewerFormatError(Exception):
    """The file may be sound, but this version can't tell."""


class Writer:
    def __init__(self) -> None:
        self._members: dict[str, bytes] = {}

    def array(self, name: str, values: NDArray[Any]) -> None:
        buffer = io.BytesIO()
        np.save(buffer, values, allow_pickle=False)
        self._members[f"{name}.npy"] = buffer.getvalue()

    def text(self, name: str, text: str) -> None:
        self._members[f"{name}.txt"] = text.encode()

    def pack(self, manifest: dict[str, Any], compressed: bool) -> bytes:
        head = {"format": _FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
        digests = {name: _digest(data) for name, data in self._members.items()}
        whole = head | manifest | {"sha256": digests}
        whole[_OWN_DIGEST] = _digest_of_content(whole)
        members = {_MANIFEST: json.dumps(whole, indent=1).encode(), **self._members}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in members.items():
                entry = zipfile.ZipInfo(name)  # Undated, so that equal models give equal files.
                entry.external_attr = 0o644 << 16
                archive.writestr(entry, data, zipfile.ZIP_DEFLATED if compressed else None)
        return buffer.getvalue()


class Reader:
    def __init__(self, content: bytes) -> None:
        self._archive = open_zip(content, limits.UNPACKED_MODEL)
        sizes = [each.file_size for each in self._archive.infolist() if each.filename == _MANIFEST]
        require(
            sum(sizes) <= limits.MANIFEST,
            f"its manifest is past the limit of {limits.MANIFEST // 2**20} MiB",
        )
        text = self._read(_MANIFEST).decode()
        deep = f"its manifest is nested past the limit of {limits.NESTING} levels"
        require(nesting(text) <= limits.NESTING, deep)
        self.manifest = json.loads(text)
        require(field(self.manifest, "format", str) == _FORMAT, "it has another format")
        version = field(self.manifest, "format_version", int)
        if version > FORMAT_VERSION:
            raise NewerFormatError(version)
        require(version >= 1, f"there is no format version {version}")

    def check_manifest(self) -> None:
        """Call it last, since any other check can say more about what is wrong."""
        content = dict(self.manifest)
        if (digest := content.pop(_OWN_DIGEST, None)) is not None:  # Older files have none.
            require(_digest_of_content(content) == digest, f"{_MANIFEST} has been changed")

    def array(self, name: str, shape: tuple[int | None, ...], dtype: type = np.float64) -> Any:
        """Return an array of finite numbers. None in `shape` stands for any length but 0."""
        data = self._checked(f"{name}.npy")
        # NumPy makes room for the shape that the header states, before it looks at the data.
        require(
            np.lib.format.read_magic(buffer := io.BytesIO(data)) == (1, 0), f"{name} is no array"
        )
        stated, _, kind = np.lib.format.read_array_header_1_0(buffer)
        require(kind.newbyteorder("=") == dtype, f"the array {name} has the wrong type")
        whole = math.prod(stated) * kind.itemsize == len(data) - buffer.tell()
        require(whole, f"the array {name} has the wrong size")
        values = np.load(io.BytesIO(data), allow_pickle=False)
        fits = values.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, values.shape, strict=True)
        )
        require(fits and values.size, f"the array {name} has the wrong shape")
        require(np.isfinite(values).all(), f"the array {name} is not finite")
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


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _digest_of_content(manifest: dict[str, Any]) -> str:
    return _digest(json.dumps(manifest, allow_nan=False).encode())
