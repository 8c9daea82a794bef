"""The image files that a column names, each as a small, upright picture in 8-bit sRGB.

A picture is sized for a vision model or for a person. It looks the same whatever the file's format,
rotation, depth and colour profile, or else the file is refused with the cause.
"""

import io
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from hashlib import file_digest
from itertools import islice, takewhile
from pathlib import Path
from stat import S_ISREG
from typing import Any, TypeVar
from unicodedata import normalize

import numpy as np

from pairlearn._data.encoders.category import filled
from pairlearn._data.tables.cells import ENDING, name_images
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, count

_T = TypeVar("_T")
_File = TypeVar("_File")
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")
"""Pillow reads some others, such as EPS, by starting another program."""
_SIDE = 512
"""A larger picture shrinks until its shorter side is this long."""
_WIDEST = 3
"""A strip is squeezed to this ratio of its sides, or a processor would enlarge it without end."""
_WHITES = (1, 255, 1_023, 4_095, 16_383, 65_535)
"""For shares, and for 8, 10, 12, 14 and 16 bits. A camera may store any of the last five in 16."""
_STRAY_PIXELS = 0.001
_HEADROOM, _DARKEST = 1.2, 1 / 8
"""A fractional picture may pass its white a little. One that stays under an eighth is stretched."""
_OTHER_BYTE = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B"}
"""Pillow keeps a colour's high byte alone. Told that the order is the other, it keeps the low."""
_SUBFILE, _BITS_PER_SAMPLE = 254, 258
_LISTED = 5
Sizing = Callable[[int, int], tuple[int, int]]
"""Takes a picture's width and height, and returns those to shrink it to."""


class ImageError(Exception):
    """A file can't be used. Its arguments are the problem, after "the photo …", and the remedy."""


def holds_photos(table: SourceTable, name: str, ending: str = ENDING, n_tried: int = 20) -> bool:
    """Return whether most cells are named as images are, or are files whatever their names."""
    if isinstance(table.columns[name], np.ndarray):
        return False
    if name_images(cells := filled(table, name).drop_nulls(), ending):
        return True
    paths = [_path(table, cell) for cell in cells.head(n_tried)]
    return 2 * sum(map(os.path.isfile, paths)) > len(paths)


def paths_in(table: SourceTable, name: str) -> dict[int, Path]:
    """Return the file of each row that names one."""
    return {row: _path(table, cell) for row, cell in enumerate(filled(table, name)) if cell}


def _path(table: SourceTable, cell: str) -> Path:
    """Find a cell's file, though it has Windows' separators, or accents composed another way."""
    plain = cell.replace("\\", "/")
    spellings = cell, plain, *(normalize(form, plain) for form in ("NFC", "NFD"))
    paths = [Path(table.folder, spelling) for spelling in dict.fromkeys(spellings)]
    return next(filter(os.path.exists, paths), paths[0]) if paths[1:] else paths[0]


def try_each(
    work: Callable[[_File], _T],
    files: Mapping[int, _File],
    report: Callable[[int], None] | None = None,
) -> tuple[dict[int, _T], dict[int, ImageError]]:
    """Return the results and the problems, by row. `report` gets each row as it begins."""
    results, problems = {}, {}
    for row, file in files.items():
        if report:
            report(row)
        try:
            results[row] = work(file)
        except ImageError as error:
            problems[row] = error
    return results, problems


def refusal(
    table: SourceTable, name: str, paths: dict[int, Path], problems: dict[int, ImageError]
) -> InputError:
    """Word the first of some problems in full, and list the next few."""
    (first, *rest), cells = sorted(problems), table.text(name)
    shown, (problem, remedy) = str(paths[first]), problems[first].args
    if "://" in cells[first]:
        shown = cells[first]
        problem, remedy = "is an address, and not a file", "Download it, and give its path."
    noun = noun_for(paths[first])
    message = f"{table.place(first, name)}: the {noun} {shown[-300:]!r} {problem}. {remedy}"
    if rest:
        named = (f"{cells[row][:200]!r} {problems[row].args[0]}" for row in rest[:_LISTED])
        message += f" {count(len(rest), f'more {noun}')} can't be used: {'; '.join(named)}."
    return InputError(message)


def digest_of(path: Path) -> bytes:
    """Return a digest of a file's content, which is read again only if the file has changed."""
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


def for_list(width: int, height: int) -> tuple[int, int]:
    return _within(width, height, 200**2, 800)


def for_screen(width: int, height: int) -> tuple[int, int]:
    """A person gets a picture in its own shape, and large enough for half of a screen."""
    return _within(width, height, 1280 * 960, 4_096)


def for_reading(width: int, height: int, page: int = 2_600) -> tuple[int, int]:
    """Keep the shorter side of a `page` at 300 dots an inch, as far as a phone can hold it."""
    return _within(
        width, height, min(4_096**2, page**2 * max(width / height, height / width)), 2**14
    )


def _within(width: int, height: int, pixels: float, longest: int) -> tuple[int, int]:
    scale = min(1, (pixels / (width * height)) ** 0.5, longest / max(width, height))
    return max(round(scale * width), 1), max(round(scale * height), 1)


def is_pdf(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".pdf" or file.read(5) == b"%PDF-"


def count_tiff_pages(path: Path, most: int) -> int:
    """Count the pages that a scanner has put in one file, up to `most`. A preview is no page."""
    from PIL import Image, ImageSequence

    # Whatever is wrong with the file, reading it will say.
    with (
        suppress(Exception),
        warnings.catch_warnings(action="ignore"),
        Image.open(path, formats=["TIFF"]) as image,
    ):
        frames: Any = islice(ImageSequence.Iterator(image), most)
        return sum(1 for _ in takewhile(lambda f: not f.tag_v2.get(_SUBFILE, 0) & 1, frames))
    return 1


def noun_for(path: Path) -> str:
    return "PDF" if path.suffix.lower() == ".pdf" else "photo"


def read_image(
    path: Path, sized: Sizing = for_model, page: int = 0, *, as_in_format_6: bool = False
) -> Any:
    """Return the picture in sRGB. Fits up to format 6 read no profile, and 12 bits as 16."""
    from PIL import Image, UnidentifiedImageError

    try:
        # Pillow warns of its own limit, and of flaws in tags that it can do without.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            image.seek(page)
            if image.width * image.height <= limits.IMAGE_PIXELS:
                if as_in_format_6:
                    return _picture_of_format_6(image, sized)
                return _picture(image, path, sized)
    except Image.DecompressionBombError:
        pass
    except UnidentifiedImageError:
        if is_pdf(path):
            raise ImageError(
                "can be shown to judges, but no vision model reads a PDF", "Save it as an image."
            ) from None
        kinds = f"{', '.join(_FORMATS[:-1])} or {_FORMATS[-1]}"
        raise ImageError(f"is damaged, or is no {kinds} file", "Save it as one.") from None
    except Exception as error:  # Each format's decoder has errors of its own.
        raise ImageError(f"is damaged ({error})", "Copy it again from its source.") from None
    problem = f"has more than the limit of {limits.IMAGE_PIXELS:,} pixels"
    raise ImageError(problem, "Save a smaller copy.")


def _picture(image: Any, path: Path, sized: Sizing) -> Any:
    from PIL import Image

    def shrink(picture: Any, method: Any = Image.Resampling.BICUBIC) -> Any:
        return picture.resize(sized(*picture.size), method, reducing_gap=3.0)

    profile, deep_colour = image.info.get("icc_profile"), _is_deep_colour(image)
    _decode_upright(image, sized)
    opacity = None
    if deep_colour:
        with Image.open(path, formats=_FORMATS) as low:
            low.seek(image.tell())
            _ask_for_low_bytes(low)
            _decode_upright(low, sized)
            small = _in_8_bits(_joined_bands(image, low), shrink, None)
        opacity = shrink(image.getchannel("A")) if image.mode == "RGBA" else None
    elif _is_deep_grey(image):
        # A TIFF file can say that it has 12 bits. 16 says nothing, as it may hold fewer.
        has_12_bits = getattr(image, "tag_v2", {}).get(_BITS_PER_SAMPLE) == (12,)
        small = _in_8_bits([image.convert("F")], shrink, 4_095 if has_12_bits else None)
    else:
        mode = {"L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
        whole = f"{mode}A" if image.has_transparency_data else mode
        small = shrink(image if image.mode == whole else image.convert(whole))
        if whole != mode:
            small, opacity = small.convert(mode), small.getchannel("A")
    return _on_white(_in_srgb(small, profile), opacity)


def _decode_upright(image: Any, sized: Sizing) -> None:
    from PIL import ImageOps

    side = min(sized(*image.size))
    image.draft(None, (side, side))  # A JPEG is then decoded at up to an eighth of its size.
    ImageOps.exif_transpose(image, in_place=True)


def _is_deep_colour(image: Any) -> bool:
    """Return whether an image, not yet decoded, has colours in 16 bits."""
    modes = [_raw_mode(tile) for tile in image.tile]
    return bool(modes) and all(m.startswith("RGB") and m[-4:] in _OTHER_BYTE for m in modes)


def _raw_mode(tile: Any) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def _ask_for_low_bytes(image: Any) -> None:
    """Make an image of deep colour, not yet decoded, give the low byte of each value."""
    for k, tile in enumerate(image.tile):
        mode = _raw_mode(tile)[:-4] + _OTHER_BYTE[_raw_mode(tile)[-4:]]
        arguments = mode if isinstance(tile.args, str) else (mode, *tile.args[1:])
        image.tile[k] = tile._replace(args=arguments)


def _joined_bands(high: Any, low: Any) -> Iterator[Any]:
    """Yield the red, green and blue of a deep image, one at a time to save memory."""
    from PIL import Image

    for band in "RGB":
        values = np.asarray(high.getchannel(band), np.float32)
        values *= 256
        values += np.asarray(low.getchannel(band))
        yield Image.fromarray(values)


def _is_deep_grey(image: Any) -> bool:
    return bool(image.mode.startswith(("I", "F")))


def _in_8_bits(bands: Iterable[Any], shrink: Callable[..., Any], white: float | None) -> Any:
    """Shrink a deep image's bands of floats, and scale them from black to white."""
    from PIL import Image

    shrunk, samples = [], []
    for band in bands:
        shrunk.append(np.asarray(shrink(band)))
        samples.append(np.asarray(shrink(band, Image.Resampling.NEAREST)))
    black, white = (0, white) if white else _range_of(np.ravel(samples))
    values = np.nan_to_num((np.dstack(shrunk) - black) * (255 / (white - black)))
    pixels = np.clip(values, 0, 255).round().astype(np.uint8)
    return Image.fromarray(pixels if len(shrunk) > 1 else pixels[..., 0])


def _range_of(values: Any) -> tuple[float, float]:
    """Return black and white: those of the least depth that holds the values, where one does."""
    values = values[np.isfinite(values)].astype(float)
    if not values.any():
        return 0, 1
    if values.min() >= 0 and values.max() <= _WHITES[-1] and not (values % 257).any():
        return 0, _WHITES[-1]  # These were 8 bits once, and were widened to the whole range.
    low, high = np.quantile(values, [_STRAY_PIXELS, 1 - _STRAY_PIXELS])
    low, high = (values.min(), values.max()) if low == high else (low, high)
    black, room = min(low, 0), _HEADROOM if (values % 1).any() else 1
    span = high - black or 1
    white = next((white for white in _WHITES if span <= room * white), span)
    return black, black + (white if span >= _DARKEST * white else span)


def _in_srgb(image: Any, profile: bytes | None) -> Any:
    """Return a grey, RGB or CMYK image as RGB. As in a browser, a bad profile is passed over."""
    from PIL import ImageCms

    if profile:
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
    return image.convert("RGB")


def _on_white(image: Any, opacity: Any) -> Any:
    from PIL import Image

    ground = Image.new("RGB", image.size, "white")
    ground.paste(image, mask=opacity)
    return ground


def _picture_of_format_6(image: Any, sized: Sizing) -> Any:
    """Read a picture as the fits of format 6 did, whose predictions must not change."""
    from PIL import Image

    _decode_upright(image, sized)
    if deep := _is_deep_grey(image):
        image = image.convert("F")
    elif image.mode != (mode := "RGBA" if image.has_transparency_data else "RGB"):
        image = image.convert(mode)
    image = image.resize(sized(*image.size), Image.Resampling.BICUBIC, reducing_gap=3.0)
    if deep:  # Grey in 16 bits or more would be cut off at 255.
        values = np.nan_to_num(np.asarray(image))
        white = next((top for top in (1, 255, 65_535) if values.max() <= 1.2 * top), values.max())
        image = Image.fromarray(np.clip(values * (255 / white), 0, 255).round().astype(np.uint8))
    return _on_white(image, image if image.mode == "RGBA" else None)
