import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFile, ImageOps

from iqagl_plugin.data.images import pixel_hash, read_image
from iqagl_plugin.errors import ImageError

DEEP = np.random.default_rng(0).integers(0, 65536, (34, 40, 3), np.uint16)
DEEP[0, 0] = 65535
pytestmark = pytest.mark.filterwarnings("ignore:<tifffile:DeprecationWarning")
BYTES = (DEEP >> 8).astype(np.uint8)


def read(source):
    return read_image(source)[0].permute(1, 2, 0).numpy()


def assert_reads(source, expected, tolerance=1e-6):
    expected = np.broadcast_to(np.atleast_3d(expected), (*expected.shape[:2], 3))
    np.testing.assert_allclose(read(source), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("extension", ["png", "bmp", "tif", "webp", "jp2", "ppm"])
def test_lossless_forms_are_one_picture(tmp_path, extension):
    Image.fromarray(BYTES).save(path := tmp_path / f"a.{extension}", lossless=True)
    assert_reads(path, BYTES / 255)
    assert pixel_hash(path.rename(tmp_path / "misnamed.jpg")) == pixel_hash(BYTES)


@pytest.mark.parametrize("pixels", [DEEP, DEEP[..., 0].copy()], ids=["colour", "grey"])
@pytest.mark.parametrize(
    "write",
    [
        lambda path, a: path.write_bytes(imagecodecs.png_encode(a)),
        lambda path, a: path.write_bytes(imagecodecs.jpeg2k_encode(a, reversible=True)),
        lambda path, a: path.write_bytes(
            b"P%d 40 34 65535\n" % (3 + a.ndim) + a.astype(">u2").tobytes()
        ),
        lambda path, a: tifffile.imwrite(path, a, compression="lzw"),
        lambda path, a: tifffile.imwrite(path, a, byteorder=">"),
        lambda path, a: tifffile.imwrite(path, (a / 65535).astype(np.float32)),
        lambda path, a: tifffile.imwrite(path, a / 65535),
    ],
    ids=["png", "jp2", "ppm", "tiff", "big-endian tiff", "float tiff", "double tiff"],
)
def test_deep_samples_keep_their_precision(tmp_path, write, pixels):
    write(path := tmp_path / "a", pixels)
    assert_reads(path, pixels / 65535)


def test_ten_bit_samples_reach_white(tmp_path):
    ten = DEEP >> 6
    for content in (
        imagecodecs.avif_encode(ten, level=100, bitspersample=10),
        imagecodecs.jpeg2k_encode(ten, reversible=True, bitspersample=10),
        b"P6 40 34 1023\n" + ten.astype(">u2").tobytes(),
    ):
        (tmp_path / "a").write_bytes(content)
        assert_reads(tmp_path / "a", ten / 1023, 1e-5)


def test_tiff_layouts(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", DEEP.transpose(2, 0, 1), photometric="rgb")
    assert_reads(path, DEEP / 65535)
    tifffile.imwrite(path, 65535 - DEEP[..., 0], photometric="miniswhite")
    assert_reads(path, DEEP[..., 0] / 65535)
    half = np.dstack([DEEP / 65535 / 2, np.full((34, 40), 0.5)]).astype(np.float32)
    tifffile.imwrite(path, half, photometric="rgb", extrasamples=["assocalpha"])
    assert_reads(path, DEEP / 65535 / 2 + 0.25)


@pytest.mark.parametrize(
    ("mode", "extension"),
    [("1", "png"), ("L", "png"), ("P", "png"), ("CMYK", "tif"), ("CMYK", "jpg"), ("RGB", "avif")],
)
def test_other_modes_become_rgb(tmp_path, mode, extension):
    Image.fromarray(BYTES).convert(mode).save(path := tmp_path / f"a.{extension}")
    assert_reads(path, np.asarray(Image.open(path).convert("RGB")) / 255)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(tmp_path, orientation):
    image = Image.fromarray(BYTES)
    image.getexif()[274] = orientation
    upright = np.asarray(ImageOps.exif_transpose(image)) / 255
    for extension in ("png", "tif", "webp"):
        image.save(path := tmp_path / f"a.{extension}", exif=image.getexif(), lossless=True)
        assert_reads(path, upright)
        assert_reads(Image.open(path), upright)
    tifffile.imwrite(path, BYTES * np.uint16(257), extratags=[(274, "H", 1, orientation, True)])
    assert_reads(path, upright)


def linear_profile():
    primaries = [0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1]
    return imagecodecs.cms_profile(
        "rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=1
    )


def test_profiles_are_converted_to_srgb(tmp_path):
    Image.fromarray(BYTES).save(
        path := tmp_path / "a.png", icc_profile=imagecodecs.cms_profile("srgb")
    )
    assert_reads(path, BYTES / 255)
    for samples, linear in ((BYTES, BYTES / 255), (DEEP, DEEP / 65535), (DEEP / 65535,) * 2):
        tifffile.imwrite(path, samples, iccprofile=linear_profile())
        encoded = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
        assert_reads(path, encoded, 0.004)


def test_transparency_is_composited_over_grey(tmp_path):
    alpha = np.linspace(0, 1, 40).round(1) * np.ones((34, 1))
    for samples, white in ((BYTES, 255), (DEEP, 65535)):
        opacity = np.rint(alpha * white).astype(samples.dtype)[..., None]
        cv2.imwrite(path := tmp_path / "a.png", np.dstack([samples[..., ::-1], opacity]))
        assert_reads(path, (samples / white - 0.5) * opacity / white + 0.5)
    Image.new("P", (40, 34), "red").save(path, transparency=0)
    assert_reads(path, np.full((34, 40), 0.5))


@pytest.mark.parametrize("extension", ["png", "jpg", "bmp", "tif", "webp", "avif", "jp2", "ppm"])
def test_a_truncated_file_is_refused_even_if_pillow_was_told_to_fill_in(
    tmp_path, monkeypatch, extension
):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    Image.fromarray(BYTES).save(path := tmp_path / f"cut.{extension}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(ImageError, match=r"cannot read .*cut\."):
        read_image(path)
    assert ImageFile.LOAD_TRUNCATED_IMAGES


def png_header(side):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n\0\0\0\r"
        + chunk
        + struct.pack(">I", zlib.crc32(chunk))
        + b"\0\0\0\0IDAT"
    )


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_text("<html>"), "not an image"),
        (lambda path: path.mkdir(), "directory"),
        (lambda path: path.write_bytes(imagecodecs.png_encode(DEEP)[:-900]), "png"),
        (lambda path: path.write_bytes(png_header(12000)), "limit of 120 megapixels"),
        (lambda path: path.write_bytes(png_header(60000)), "limit of 120 megapixels"),
        (lambda path: tifffile.imwrite(path, np.float32(DEEP / 9000)), "tone-map HDR"),
        (lambda path: tifffile.imwrite(path, np.float32(BYTES)), "0 to 255 by 255"),
        (lambda path: tifffile.imwrite(path, np.float32(BYTES) * np.nan), "NaN"),
        (lambda path: tifffile.imwrite(path, np.int32(BYTES[..., 0])), "no known range"),
        (lambda path: path.write_bytes(imagecodecs.avif_encode(BYTES, transfer=16)), "HDR"),
        (lambda path: path.write_bytes(imagecodecs.apng_encode(np.stack([BYTES, ~BYTES]))), "anim"),
        (
            lambda path: Image.fromarray(BYTES).save(
                path, "PNG", icc_profile=linear_profile()[:99]
            ),
            "ICC profile is damaged",
        ),
    ],
)
def test_what_cannot_be_scored_is_refused_by_name(tmp_path, write, message):
    write(path := tmp_path / "odd")
    with pytest.raises(ImageError, match=f"odd: .*{message}"):
        read_image(path)
