import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image, ImageOps

import omsfast
from omsfast.images.reading import read_page


def decoded(path):
    picture = read_page(path)
    return picture.luma() / picture.white


def pil(mode, **options):
    return lambda path, grey: Image.fromarray(grey).convert(mode).save(path, **options)


def tiff(convert, **options):
    return lambda path, grey: tifffile.imwrite(path, convert(grey), **options)


def deep(grey):
    return grey.astype(np.uint16) * 257


def rgb(grey):
    return np.dstack([grey] * 3)


REVERSED_GREYS = np.tile(np.arange(255, -1, -1, dtype=np.uint16) * 257, (3, 1))
SAVERS = {
    "grey.PNG": pil("L"),
    "palette.png": pil("P"),
    "rgb.png": pil("RGB"),
    "grey_alpha.png": pil("LA"),
    "rgba.png": pil("RGBA"),
    "deep.png": lambda path, grey: Image.fromarray(deep(grey)).save(path),
    "palette.bmp": pil("P"),
    "rgb.bmp": pil("RGB"),
    "grey.gif": pil("L"),
    "lossless.webp": pil("RGB", lossless=True),
    "grey.pgm": pil("L"),
    "rgb.ppm": pil("RGB"),
    "deep.pgm": lambda path, grey: Image.fromarray(deep(grey)).save(path),
    "plain.pgm": lambda path, grey: path.write_text(
        f"P2\n# a remark\n128 96\n510\n{' '.join(map(str, 2 * grey.astype(int).ravel()))}\n"
    ),
    "float.pfm": lambda path, grey: Image.fromarray(grey / np.float32(255)).save(path, "PPM"),
    "wrong_suffix.jpg": pil("L", format="PNG"),
    "lzw.tif": pil("RGB", compression="tiff_lzw"),
    "cmyk.tif": pil("CMYK"),
    "big_endian.tif": tiff(deep, byteorder=">"),
    "twelve_bits.tif": tiff(
        lambda grey: np.rint(grey / 255 * 4095).astype(np.uint16), bitspersample=12
    ),
    "float.tif": tiff(lambda grey: grey / 255),
    "white_is_zero.tif": tiff(lambda grey: 255 - grey, photometric="miniswhite"),
    "planar.tif": tiff(
        lambda grey: np.stack([deep(grey)] * 3), photometric="rgb", planarconfig="separate"
    ),
    "palette.tif": tiff(lambda grey: 255 - grey, photometric="palette", colormap=REVERSED_GREYS),
    "tiled.tif": tiff(rgb, tile=(32, 32), bigtiff=True, compression="zlib"),
    "black_ink.tif": tiff(
        lambda grey: np.dstack([0 * rgb(grey), 255 - grey]), photometric="separated"
    ),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_picture_is_the_same_however_it_is_saved(tmp_path, texture, name):
    SAVERS[name](tmp_path / name, texture)
    assert_allclose(decoded(tmp_path / name), texture / 255, atol=2e-4)
    assert_allclose(omsfast.extract(tmp_path / name), omsfast.extract(texture), rtol=2e-3)


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm"])
def test_sixteen_bit_colour_keeps_its_precision(tmp_path, rng, suffix):
    samples, path = rng.integers(30_000, 30_200, (40, 50, 3), np.uint16), tmp_path / f"a.{suffix}"
    if suffix == "ppm":
        path.write_bytes(b"P6 50 40 65535\n" + samples.astype(">u2").tobytes())
    else:
        imagecodecs.imwrite(path, samples)
    assert_allclose(decoded(path), samples @ [0.299, 0.587, 0.114] / 65535, atol=2e-7)


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.pbm", "a.tif"])
def test_one_bit_images(tmp_path, texture, name):
    options = {"compression": "group4"} if name == "a.tif" else {}
    Image.fromarray(texture > 128).save(tmp_path / name, **options)
    assert_allclose(decoded(tmp_path / name), texture > 128, atol=1e-6)


def test_texture_in_a_cmyk_jpegs_black_ink(tmp_path, texture):
    inks = np.dstack([0 * rgb(texture), 255 - texture])
    Image.frombytes("CMYK", (128, 96), inks.tobytes()).save(tmp_path / "a.jpg", quality=100)
    assert_allclose(decoded(tmp_path / "a.jpg"), texture / 255, atol=0.01)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_orientation_tags_are_undone(tmp_path, texture, suffix, tag):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[0x0112] = tag
    stored = Image.fromarray(texture)
    stored.save(path, exif=exif, quality=100) if suffix != "tif" else stored.save(path, exif=exif)
    stored.info["exif"] = exif.tobytes()
    assert_allclose(decoded(path), np.asarray(ImageOps.exif_transpose(stored)) / 255, atol=0.03)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_noise_under_transparency_changes_nothing(tmp_path, texture, rng, name):
    inside = np.pad(np.ones((70, 90), bool), [(26, 0), (0, 38)])
    noisy = np.where(inside, texture, rng.integers(0, 256, texture.shape, np.uint8))
    image = Image.fromarray(np.dstack([rgb(noisy), inside * np.uint8(255)]))
    image.save(tmp_path / name, lossless=True)
    expected = omsfast.extract([texture] * 2, masks=[inside] * 2)
    assert_allclose(omsfast.extract([tmp_path / name, image]), expected, rtol=1e-4)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "gif", "webp", "pgm"])
def test_a_file_cut_short_is_refused(tmp_path, texture, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(texture).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(omsfast.ImageError, match="damaged"):
        omsfast.extract(path)


def test_pages_and_channels_are_never_dropped_silently(tmp_path, texture):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.stack([texture, texture[::-1]]), photometric="minisblack")
    with pytest.raises(omsfast.ImageError, match="2 pages"):
        omsfast.extract(path)
    path.write_bytes(path.read_bytes()[:-150])
    with pytest.raises(omsfast.ImageError, match="damaged"):
        omsfast.extract(path)
    tifffile.imwrite(
        path, np.dstack([texture] * 5), photometric="minisblack", planarconfig="contig"
    )
    with pytest.raises(omsfast.ImageError, match="5 channels"):
        omsfast.extract(path)


def test_a_huge_image_is_refused_from_its_header(tmp_path, texture):
    path, limit = tmp_path / "a.png", Image.MAX_IMAGE_PIXELS
    Image.fromarray(texture).save(path)
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(omsfast.ImageError, match="20000x20000 is over the limit of 250,000,000"):
        omsfast.extract(path)
    assert limit == Image.MAX_IMAGE_PIXELS


def test_a_jpeg_may_have_a_trailer_but_must_reach_its_end(tmp_path, texture):
    path = tmp_path / "phone.jpg"
    # The comment ends as a thumbnail would.
    Image.fromarray(np.dstack([texture, texture[::-1], texture])).save(path, comment=b"\xff\xd9")
    whole = path.read_bytes()
    expected = omsfast.extract(np.asarray(Image.open(path)))
    path.write_bytes(whole + b"a phone's own notes")
    assert_allclose(omsfast.extract(path), expected, rtol=1e-6)
    path.write_bytes(whole[:-500])
    with pytest.raises(omsfast.InputError, match="truncated"):
        omsfast.extract(path)
