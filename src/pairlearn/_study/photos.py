"""The image files and PDFs that a study's items name, and the JPEGs that judges get of them."""

import io
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from pairlearn._data.encoders.image_files import (
    ImageError,
    Sizing,
    digest_of,
    is_pdf,
    noun_for,
    read_image,
)
from pairlearn._study import pdf_pages
from pairlearn._utils.errors import InputError

_DECODING = Lock()
"""Neither PDFium nor the silencing of Pillow's warnings may run in two threads at once."""


class Photo(NamedTuple):
    """A file that a cell names."""

    path: Path
    digest: str
    """That of the file when it was first read, in hexadecimal."""
    n_pages: int | None = None
    """Only a PDF has pages."""

    @classmethod
    def at(cls, path: Path, is_shown: bool) -> "Photo":
        photo = cls(path, digest_of(path).hex())
        if not (is_shown and is_pdf(path)):
            return photo
        with _DECODING:
            return photo._replace(n_pages=pdf_pages.count_pages(path))

    @property
    def cell(self) -> str:
        return f"sha256:{self.digest}"

    @property
    def pictures(self) -> list["Picture"]:
        pages = [None] if self.n_pages is None else range(self.n_pages)
        return [Picture(self, page) for page in pages]

    def refusal(self, error: ImageError) -> InputError:
        cause, remedy = error.args
        return InputError(f"The {noun_for(self.path)} {str(self.path)!r} {cause}. {remedy}")

    def check_unchanged(self) -> None:
        if digest_of(self.path).hex() != self.digest:
            raise ImageError("has changed since the study began", "Put it back as it was.")


class Picture(NamedTuple):
    """An image file, or one page of a PDF, counted from 0."""

    photo: Photo
    page: int | None

    def read(self, sized: Sizing) -> Any:
        with _DECODING:
            if self.page is None:
                return read_image(self.photo.path, sized)
            return pdf_pages.read_page(self.photo.path, self.page, sized)

    def jpeg(self, sized: Sizing, quality: int = 90) -> bytes:
        """Return the picture scaled down and written anew, with none of the file's metadata."""
        self.read(sized).save(buffer := io.BytesIO(), "JPEG", quality=quality)
        return buffer.getvalue()
