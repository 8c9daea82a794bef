"""The names of image files."""

import polars as pl

ENDING = r"(?i)\.(jpe?g|jfif|png|webp|avif|gif|bmp|tiff?|hei[cf])$"
"""HEIC can't be read. It is here so that such a photo is refused by name, and not passed over."""


def name_images(cells: pl.Series) -> bool:
    """Whether most of the filled cells do."""
    return bool(2 * cells.str.contains(ENDING).sum() > cells.count())
