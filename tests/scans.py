"""Made-up scripts: scanned pages, and PDFs of them."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

WORDS = [
    "the",
    "sun",
    "is",
    "lower",
    "in",
    "winter",
    "because",
    "our",
    "planet",
    "leans",
    "as",
    "it",
    "goes",
    "round",
]


def scan(number, dpi=300):
    """An A4 page of small writing, on paper with a scanner's noise."""
    rng, width, height = np.random.default_rng(number), round(8.27 * dpi), round(11.69 * dpi)
    paper = rng.integers(236, 250, (height // 2, width // 2), np.uint8)
    page = Image.fromarray(paper).resize((width, height)).convert("RGB")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(dpi / 6)
    for k in range(30):
        line = " ".join(rng.choice(WORDS, 17)) if k else f"Page {number}"
        pen.text((dpi / 2, (k + 2) * dpi / 3), line, (20, 30, 110), font)
    return page


def write_pdf(path, pages, dpi=300, **metadata):
    pages[0].save(path, save_all=True, append_images=pages[1:], resolution=dpi, **metadata)
