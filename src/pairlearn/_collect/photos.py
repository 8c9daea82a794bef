"""A photo as it is sent to a judge."""

import io
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from pairlearn._data.encoders.image_files import ImageError, Sizing, digest_of, read_image
from pairlearn._utils.errors import InputError

N_CACHED = 512
_DECODING = Lock()
"""Pillow's warnings are silenced for the whole process, which two threads must not do at once."""


class Photo(NamedTuple):
    path: Path
    digest: str
    """That of the file when it was first read, in hexadecimal."""

    @property
    def cell(self) -> str:
        return f"sha256:{self.digest}"

    def jpeg(self, sized: Sizing) -> bytes:
        """The picture is scaled down and written anew, so it has none of the file's metadata."""
        try:
            if digest_of(self.path).hex() != self.digest:
                raise ImageError("has changed since the study began", "Put it back as it was.")
            return _jpeg(self, sized)
        except ImageError as error:
            cause, remedy = error.args
            raise InputError(f"The photo {str(self.path)!r} {cause}. {remedy}") from None


@lru_cache(N_CACHED)
def _jpeg(photo: Photo, sized: Sizing) -> bytes:
    with _DECODING:
        picture = read_image(photo.path, sized)
    picture.save(buffer := io.BytesIO(), "JPEG", quality=90)
    return buffer.getvalue()
