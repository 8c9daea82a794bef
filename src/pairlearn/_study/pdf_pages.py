"""The pages of a PDF as pictures. A judge gets these, and never the file or its metadata.

PDFium must not run in two threads at once.
"""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pairlearn._data.encoders.image_files import ImageError, Sizing
from pairlearn._utils import limits
from pairlearn._utils.extras import require_pdf

_PIXELS_A_POINT = 300 / 72
"""A page is taken as a scan at 300 dots an inch, and shrinks from there as a photo does."""


def count_pages(path: Path) -> int:
    with _opened(path) as document:
        return len(document)


def read_page(path: Path, number: int, sized: Sizing) -> Any:
    """Draw a page, counted from 0, as a reader shows it: with its ink and any filled-in form."""
    with _opened(path) as document:
        document.init_forms()
        page = document[number]
        scans = list(page.get_objects(filter=[_pdfium().raw.FPDF_PAGEOBJ_IMAGE]))
        if any(math.prod(scan.get_px_size()) > limits.IMAGE_PIXELS for scan in scans):
            problem = f"has a picture past the limit of {limits.IMAGE_PIXELS:,} pixels"
            raise ImageError(problem, "Save a smaller copy.")
        sides = page.get_size()
        pixels = sized(*(math.ceil(_PIXELS_A_POINT * side) for side in sides))
        picture = page.render(max(pixels) / max(sides), rev_byteorder=True).to_pil()
        # PDFium leaves out a scan that it can't decode. Only asking for it raises an error.
        if scans and all(low == high for low, high in picture.getextrema()):
            scans[0].get_bitmap()
        return picture


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    pdfium = _pdfium()
    try:
        with closing(pdfium.PdfDocument(path)) as document:
            # PDFium mends a wrong index of the objects, even where half of them are lost.
            is_mended = not pdfium.raw.FPDF_DocumentHasValidCrossReferenceTable(document)
            if is_mended and not _has_end(path):
                raise ImageError("is cut short", "Copy it again from its source.")
            yield document
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise ImageError("is locked", "Save a copy with no password.") from None
        raise ImageError("is damaged, or is no PDF", "Save or scan it again.") from None


def _has_end(path: Path, n_bytes: int = 4_096) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - n_bytes, 0))
        return b"%%EOF" in file.read()


def _pdfium() -> Any:
    require_pdf()
    import pypdfium2

    return pypdfium2
