"""An image's pixels as 8-bit sRGB, whatever their depth and colour profile."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

_WHITES = (1, 255, 1_023, 4_095, 16_383, 65_535)
"""For shares, and for 8, 10, 12, 14 and 16 bits. A camera may store any of the last five in 16."""
_STRAY_PIXELS = 0.001
_HEADROOM, _DARKEST = 1.2, 1 / 8
"""A fractional picture may pass its white a little. One that stays under an eighth is stretched."""
_OTHER_BYTE = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B"}
"""Pillow keeps a colour's high byte alone. Told that the order is the other, it keeps the low."""
_BITS_PER_SAMPLE = 258


def is_deep_grey(image: Any) -> bool:
    return bool(image.mode.startswith(("I", "F")))


def is_deep_colour(image: Any) -> bool:
    """Ask before the image is decoded."""
    modes = [_raw_mode(tile) for tile in image.tile]
    return bool(modes) and all(m.startswith("RGB") and m[-4:] in _OTHER_BYTE for m in modes)


def ask_for_low_bytes(image: Any) -> None:
    """Make an image of deep colour, not yet decoded, give the low byte of each value."""
    for k, tile in enumerate(image.tile):
        mode = _raw_mode(tile)[:-4] + _OTHER_BYTE[_raw_mode(tile)[-4:]]
        arguments = mode if isinstance(tile.args, str) else (mode, *tile.args[1:])
        image.tile[k] = tile._replace(args=arguments)


def _raw_mode(tile: Any) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def joined_bands(high: Any, low: Any) -> Iterator[Any]:
    """Yield the red, green and blue of a deep image, one at a time to save memory."""
    from PIL import Image

    for band in "RGB":
        values = np.asarray(high.getchannel(band), np.float32)
        values *= 256
        values += np.asarray(low.getchannel(band))
        yield Image.fromarray(values)


def declared_white(image: Any) -> int | None:
    """A TIFF file can say that it has 12 bits. 16 says nothing, as it may hold fewer."""
    return 4_095 if getattr(image, "tag_v2", {}).get(_BITS_PER_SAMPLE) == (12,) else None


def in_8_bits(bands: Iterable[Any], shrink: Callable[..., Any], white: float | None) -> Any:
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


def in_srgb(image: Any, profile: bytes | None) -> Any:
    """Return a grey, RGB or CMYK image as RGB. As in a browser, a bad profile is passed over."""
    from PIL import ImageCms

    if profile:
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
    return image.convert("RGB")
