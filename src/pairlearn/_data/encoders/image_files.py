"""An image file as a small, upright RGB picture, for a vision model or for a person."""

import warnings
from collections.abc import Callable
from functools import lru_cache
from hashlib import file_digest
from pathlib import Path
from stat import S_ISREG
from typing import Any

import numpy as np

from pairlearn._data.encoders import image_colours as colours
from pairlearn._utils import limits

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")
"""Pillow reads some others, such as EPS, by starting another program."""
_SIDE = 512
"""A larger picture shrinks until its shorter side is this long."""
_WIDEST = 3
"""A strip is squeezed to this ratio of its sides, or a processor would enlarge it without end."""
_PIXELS, _LONGEST = 1280 * 960, 4096
"""A person gets a picture in its own shape, and large enough to read a page of handwriting."""
Sizing = Callable[[int, int], tuple[int, int]]


class ImageError(Exception):
    """Its text completes "the photo …", and its second argument is the remedy."""


def digest_of(path: Path) -> bytes:
    try:
        status = path.stat()
        if not S_ISREG(status.st_mode):
            raise ImageError("is not a file", "Correct its path.")
        if status.st_size > limits.IMAGE_BYTES:
            limit = f"{limits.IMAGE_BYTES // 2**20} MiB"
            raise ImageError(f"is larger than the limit of {limit}", "Save a smaller copy.")
        return _digest(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise ImageError("is missing", "Correct its path, or empty the cell.") from None
    except OSError as error:
        raise ImageError(f"can't be opened ({error.strerror})", "Correct that.") from None


@lru_cache(maxsize=2**15)
def _digest(path: Path, *version: int) -> bytes:
    with path.open("rb") as file:
        return file_digest(file, "sha256").digest()


def for_model(width: int, height: int) -> tuple[int, int]:
    shorter = min(width, height)
    scale, most = min(1, _SIDE / shorter), _WIDEST * shorter
    return round(scale * min(width, most)), round(scale * min(height, most))


def for_screen(width: int, height: int) -> tuple[int, int]:
    scale = min(1, (_PIXELS / (width * height)) ** 0.5, _LONGEST / max(width, height))
    return max(round(scale * width), 1), max(round(scale * height), 1)


def read_image(path: Path, sized: Sizing = for_model, *, as_in_format_6: bool = False) -> Any:
    """Return the picture in sRGB. Fits up to format 6 read no profile, and 12 bits as 16."""
    from PIL import Image, UnidentifiedImageError

    vast = ImageError(
        f"has more than the limit of {limits.IMAGE_PIXELS:,} pixels", "Save a smaller copy."
    )
    try:
        # Pillow warns of its own limit, and of flaws in tags that it can do without.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            if image.width * image.height <= limits.IMAGE_PIXELS:
                return _raw(image, sized) if as_in_format_6 else _plain(image, path, sized)
    except Image.DecompressionBombError:
        pass
    except UnidentifiedImageError:
        kinds = f"{', '.join(FORMATS[:-1])} or {FORMATS[-1]}"
        raise ImageError(f"is damaged, or is no {kinds} file", "Save it as one.") from None
    except Exception as error:  # Each format's decoder has errors of its own.
        raise ImageError(f"is damaged ({error})", "Copy it again from its source.") from None
    raise vast


def _plain(image: Any, path: Path, sized: Sizing) -> Any:
    from PIL import Image

    def shrink(picture: Any, method: Any = Image.Resampling.BICUBIC) -> Any:
        return picture.resize(sized(*picture.size), method, reducing_gap=3.0)

    profile, deep_colour = image.info.get("icc_profile"), colours.is_deep_colour(image)
    _decode_upright(image, sized)
    opacity = None
    if deep_colour:
        with Image.open(path, formats=FORMATS) as low:
            colours.ask_for_low_bytes(low)
            _decode_upright(low, sized)
            small = colours.in_8_bits(colours.joined_bands(image, low), shrink, None)
        opacity = shrink(image.getchannel("A")) if image.mode == "RGBA" else None
    elif colours.is_deep_grey(image):
        small = colours.in_8_bits([image.convert("F")], shrink, colours.declared_white(image))
    else:
        mode = {"L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
        whole = mode + "A" * image.has_transparency_data
        small = shrink(image if image.mode == whole else image.convert(whole))
        if whole != mode:
            small, opacity = small.convert(mode), small.getchannel("A")
    return _on_white(colours.in_srgb(small, profile), opacity)


def _decode_upright(image: Any, sized: Sizing) -> None:
    from PIL import ImageOps

    side = min(sized(*image.size))
    image.draft(None, (side, side))  # A JPEG is then decoded at up to an eighth of its size.
    ImageOps.exif_transpose(image, in_place=True)


def _on_white(image: Any, opacity: Any) -> Any:
    from PIL import Image

    ground = Image.new("RGB", image.size, "white")
    ground.paste(image, mask=opacity)
    return ground


def _raw(image: Any, sized: Sizing) -> Any:
    """Read a picture as the fits of format 6 did, whose predictions must not change."""
    from PIL import Image

    _decode_upright(image, sized)
    if deep := colours.is_deep_grey(image):
        image = image.convert("F")
    elif image.mode != (mode := "RGBA" if image.has_transparency_data else "RGB"):
        image = image.convert(mode)
    image = image.resize(sized(*image.size), Image.Resampling.BICUBIC, reducing_gap=3.0)
    if deep:  # Grey in 16 bits or more would be cut off at 255.
        values = np.nan_to_num(np.asarray(image))
        white = next((top for top in (1, 255, 65_535) if values.max() <= 1.2 * top), values.max())
        image = Image.fromarray(np.clip(values * (255 / white), 0, 255).round().astype(np.uint8))
    return _on_white(image, image if image.mode == "RGBA" else None)
