"""A photo looks the same to the model however it was saved, or it is refused with the cause."""

import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from pairlearn._data.encoders.image_files import ImageError, digest_of, read_image
from pairlearn._utils import limits

pytestmark = pytest.mark.extras
Y, X = np.mgrid[:60, :90]
PIXELS = np.dstack([2 * X + 30, 3 * Y + 40, X + Y]).astype(np.uint8)
PHOTO, GREY = Image.fromarray(PIXELS), Image.fromarray(PIXELS[..., 0])


def seen(image, path, **options):
    image.save(path, **options)
    return np.asarray(read_image(path), float)


@pytest.mark.parametrize("ending", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_a_photo_is_turned_upright(tmp_path, ending, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(np.rot90(PIXELS, turns))
    assert np.abs(seen(stored, tmp_path / f"a.{ending}", exif=exif) - PIXELS).mean() < 3


@pytest.mark.parametrize(
    ("image", "ending", "expected"),
    [
        (PHOTO.convert("CMYK"), "jpg", PIXELS),
        (PHOTO.convert("CMYK"), "tiff", PIXELS),
        (PHOTO.quantize(), "gif", PIXELS),
        (PHOTO.convert("RGBA"), "png", PIXELS),
        (PHOTO, "bmp", PIXELS),
        (GREY, "jpg", PIXELS[..., :1]),
        (GREY.convert("LA"), "png", PIXELS[..., :1]),
        (Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257), "png", PIXELS[..., :1]),
        (Image.fromarray(PIXELS[..., 0].astype(np.float32) / 255), "tiff", PIXELS[..., :1]),
    ],
)
def test_any_mode_gives_the_same_colours(tmp_path, image, ending, expected):
    found = seen(image, tmp_path / f"a.{ending}")
    assert found.shape == PIXELS.shape
    assert np.abs(found - expected).mean() < 3


def test_what_is_transparent_is_white_whatever_lies_under_it(tmp_path):
    hidden = Image.fromarray(np.dstack([PIXELS, 255 * (X < 45)]).astype(np.uint8))
    expected = np.where((X < 45)[..., None], PIXELS, 255)
    np.testing.assert_array_equal(seen(hidden, tmp_path / "a.png"), expected)
    assert seen(Image.new("P", (4, 4)), tmp_path / "a.gif", transparency=0).min() == 255


@pytest.mark.parametrize(("size", "small"), [((3_000, 2_000), (512, 768)), ((9_000, 2), (2, 6))])
def test_a_large_photo_shrinks(tmp_path, size, small):
    assert seen(Image.new("RGB", size), tmp_path / "a.jpg").shape[:2] == small


def test_each_refusal_gives_its_cause(tmp_path, monkeypatch):
    def refusal(content):
        (path := tmp_path / "a.png").write_bytes(content)
        with pytest.raises(ImageError) as error:
            read_image(path)
        return error.value.args[0]

    PHOTO.save(tmp_path / "whole.png")
    whole = (tmp_path / "whole.png").read_bytes()
    assert "damaged (image file is truncated" in refusal(whole[: len(whole) // 2])
    for content in (b"", b"<html>Not found</html>", b"%!PS-Adobe-3.0 EPSF-3.0\n"):
        assert "is no JPEG" in refusal(content)
    for side in (9_000, 100_000):  # Only the header says so, and nothing is decoded.
        header = b"IHDR" + struct.pack(">II", side, side) + whole[24:29]
        vast = whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]
        assert "80,000,000 pixels" in refusal(vast)
    monkeypatch.setattr(limits, "IMAGE_BYTES", 10)
    for name, cause in (("absent.png", "is missing"), (".", "not a file"), ("a.png", "larger")):
        with pytest.raises(ImageError, match=cause):
            digest_of(tmp_path / name)


def test_a_digest_follows_the_content_and_not_the_name_or_the_time(tmp_path):
    one, other = tmp_path / "a", tmp_path / "b"
    one.write_bytes(b"123")
    other.write_bytes(b"123")
    assert digest_of(one) == digest_of(other)
    then = other.stat()
    (tmp_path / "c").write_bytes(b"124")
    (tmp_path / "c").replace(other)
    os.utime(other, ns=(then.st_atime_ns, then.st_mtime_ns))
    assert digest_of(one) != digest_of(other)
