"""The image files and PDFs that a study's items name, and the JPEGs that judges get of them."""

import io
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from pairlearn._data.encoders.image_files import (
    ImageError,
    Sizing,
    count_tiff_pages,
    digest_of,
    is_pdf,
    noun_for,
    read_image,
)
from pairlearn._study import pdf_pages
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError

_DECODING = Lock()
"""Neither PDFium nor the silencing of Pillow's warnings may run in two threads at once."""


class Photo(NamedTuple):
    """A file that a cell names."""

    path: Path
    digest: str
    """That of the file when it was first read, in hexadecimal."""
    n_pages: int | None = None
    """Only a PDF has pages, or a TIFF file with several."""

    @classmethod
    def at(cls, path: Path, is_shown: bool) -> "Photo":
        photo = cls(path, digest_of(path).hex())
        if not is_shown:
            return photo
        with _DECODING:
            has_pages = is_pdf(path)
            n_pages = (
                pdf_pages.count_pages(path)
                if has_pages
                else count_tiff_pages(path, limits.PAGES + 1)
            )
        if n_pages > limits.PAGES:
            raise ImageError(
                f"has more than the limit of {limits.PAGES} pages", "Save a copy with fewer."
            )
        return photo._replace(n_pages=n_pages) if has_pages or n_pages > 1 else photo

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
    """An image file, or one of its pages or a PDF's, counted from 0."""

    photo: Photo
    page: int | None

    def read(self, sized: Sizing) -> Any:
        with _DECODING:
            if is_pdf(path := self.photo.path):
                return pdf_pages.read_page(path, self.page or 0, sized)
            return read_image(path, sized, self.page or 0)

    def jpeg(self, sized: Sizing, quality: int = 90) -> bytes:
        """Return the picture scaled down and written anew, with none of the file's metadata."""
        self.read(sized).save(buffer := io.BytesIO(), "JPEG", quality=quality)
        return buffer.getvalue()
