"""A photo looks the same to the model however it was saved, or it is refused with the cause."""

import os
import struct
import zlib
from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageCms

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


def write_png(path, values):
    """Pillow writes no colour in 16 bits."""

    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    height, width, n_bands = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 3: 2, 4: 6}[n_bands], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


def write_tiff(path, values, bits=16, deflated=False):
    height, width, n_bands = values.shape
    if bits == 16:
        data = values.astype("<u2").tobytes()
    else:
        data = np.packbits(values.astype(int).reshape(-1, 1) >> np.arange(bits)[::-1] & 1).tobytes()
    data = zlib.compress(data) if deflated else data
    tags = {256: width, 257: height, 258: bits, 259: 8 if deflated else 1, 262: min(n_bands, 2)}
    tags |= {273: 8, 277: n_bands, 278: height, 279: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    path.write_bytes(b"II*\0" + struct.pack("<I", 8 + len(data)) + data + directory)


@pytest.mark.parametrize("write", [write_png, write_tiff, partial(write_tiff, deflated=True)])
@pytest.mark.parametrize("n_bands", [1, 3])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_any_depth_in_16_bits_gives_the_same_picture(tmp_path, write, n_bands, bits):
    values = np.rint(PIXELS[..., :n_bands] / 255 * (2**bits - 1))
    values[0, 0] = 65_535  # A hot pixel
    write(tmp_path / "a", values)
    assert (
        np.abs(np.asarray(read_image(tmp_path / "a"), float) - PIXELS[..., :n_bands])[1:].max() < 2
    )


def test_a_dark_picture_stays_dark_where_its_depth_is_known(tmp_path):
    dark = PIXELS[..., :1].astype(int) // 8
    write_tiff(tmp_path / "a", dark * 16, bits=12)
    write_png(tmp_path / "b", dark * 257)
    for name in "ab":
        assert np.abs(np.asarray(read_image(tmp_path / name), float) - dark).max() <= 1


def test_a_deep_picture_keeps_its_transparency(tmp_path):
    write_png(tmp_path / "a", np.dstack([PIXELS.astype(int) * 16, 65_535 * (X < 45)]))
    expected = np.where((X < 45)[..., None], PIXELS, 255)
    assert np.abs(np.asarray(read_image(tmp_path / "a"), float) - expected).max() <= 1


@pytest.mark.parametrize(("factor", "shift"), [(0.02, 0), (1e-5, 0), (1e4, 0), (10, -3_000)])
def test_measurements_in_any_range_are_visible(tmp_path, factor, shift):
    values = (PIXELS[..., 0] * float(factor) + shift).astype(np.float32)
    values[0, 0] = np.nan
    found = seen(Image.fromarray(values), tmp_path / "a.tiff")[5:, :, 0]
    assert np.ptp(found) > 100
    assert np.corrcoef(found.ravel(), X[5:].ravel())[0, 1] > 0.999


def swapped_profile():
    """Return sRGB's profile with red and blue exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


@pytest.mark.parametrize(
    ("mode", "ending"),
    [("RGB", "jpg"), ("RGB", "tiff"), ("RGB", "webp"), ("RGBA", "png"), ("P", "png")],
)
def test_a_colour_profile_is_applied(tmp_path, mode, ending):
    stored = Image.fromarray(PIXELS[..., ::-1])
    stored = stored.quantize() if mode == "P" else stored.convert(mode)
    found = seen(stored, tmp_path / f"a.{ending}", icc_profile=swapped_profile())
    assert np.abs(found - PIXELS).mean() < 3


def test_a_damaged_or_unfitting_profile_is_passed_over(tmp_path):
    assert (seen(PHOTO, tmp_path / "a.png", icc_profile=b"damaged") == PIXELS).all()
    assert (seen(GREY, tmp_path / "a.png", icc_profile=swapped_profile()) == PIXELS[..., :1]).all()
