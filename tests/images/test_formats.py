"""The newer formats, and files whose metadata is faulty."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, PngImagePlugin

import omsfast
from omsfast.errors import InputError
from omsfast.images.reading import read_page
from omsfast.images.revisions import is_read_differently
from omsfast.images.signatures import format_of


def saved(pixels, format, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


def grey_of(data):
    picture = read_page(data)
    return picture.luma() / picture.white


def sun_raster(grey):
    height, width = grey.shape
    return struct.pack(">8I", 0x59A66A95, width, height, 8, grey.size, 1, 0, 0) + grey.tobytes()


ENCODERS = {
    "SUN": sun_raster,
    "AVIF": lambda grey: saved(grey, "AVIF", quality=100),
    "JPEG2000": lambda grey: saved(grey, "JPEG2000", no_jp2=True),
    "JPEGXL": lambda grey: imagecodecs.jpegxl_encode(grey.copy(), lossless=True),
    "QOI": lambda grey: imagecodecs.qoi_encode(np.dstack([grey] * 3)),
    **{
        name: lambda grey, name=name: saved(grey, name)
        for name in ("TGA", "PCX", "SGI", "DDS", "DIB")
    },
}


@pytest.mark.parametrize("name", ENCODERS)
def test_a_format_is_known_by_its_content(texture, name):
    data = ENCODERS[name](texture)
    assert format_of(data) == name
    assert_allclose(grey_of(data), texture / 255, atol=0.005)
    with pytest.raises(omsfast.ImageError, match="128x96 is over the limit"):
        omsfast.extract(data, max_pixels=10_000)
    with pytest.raises(omsfast.ImageError, match="damaged"):
        omsfast.extract(data[: len(data) // 2])


@pytest.mark.parametrize("shape", [(48, 64), (51, 301, 3)])
@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("jpegxl", {"lossless": True}),
        ("jpegxl", {"lossless": True, "usecontainer": True}),
        ("jpeg2k", {"level": 0}),
        ("avif", {"level": 100, "speed": 10}),
        ("jpeg8", {"lossless": True}),
    ],
)
def test_twelve_bits_keep_their_depth(rng, codec, options, shape):
    samples = rng.integers(1000, 3000, shape, np.uint16)
    data = bytes(getattr(imagecodecs, f"{codec}_encode")(samples, bitspersample=12, **options))
    sizes = []
    picture = read_page(data, check=lambda *size: sizes.append(size))
    assert (picture.white, sizes) == (4095, [shape[:2]])
    assert_allclose(picture.samples, samples, atol=1)


def chunk(name, body, checksum=None):
    checksum = zlib.crc32(name + body) if checksum is None else checksum
    return struct.pack(">I4s", len(body), name) + body + struct.pack(">I", checksum)


@pytest.mark.parametrize(
    "extra",
    [
        chunk(b"tEXt", b"Comment\0hello", checksum=1),
        chunk(b"iCCP", b"large\0\0" + zlib.compress(bytes(9 << 20))),
        chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(b" " * (3 << 20))),
        chunk(b"eXIf", b"II*\0\xff\xff\xff\x7f"),
        chunk(b"zTXt", b"Raw profile type exif\0\0not zlib"),
        chunk(b"pHYs", b"\1"),
    ],
    ids=lambda extra: extra[4:8].decode(),
)
def test_faulty_metadata_costs_no_pixels_of_a_png(texture, extra, caplog):
    data = saved(texture, "PNG")
    for place in 33, len(data) - 12:
        assert_array_equal(read_page(data[:place] + extra + data[place:]).samples, texture)
    assert not caplog.records


@pytest.mark.parametrize("mode", ["L", "CMYK"])
@pytest.mark.parametrize(
    ("marker", "body"),
    [
        (0xE1, b"Exif\0\0garbage"),
        (0xE1, b"Exif\0\0II*\0\x08\0\0\0\xff\xff" + bytes(range(40))),
        (0xE2, b"ICC_PROFILE\0"),
        (0xED, b"Photoshop 3.0\x008BIM\x03\xed"),
    ],
)
def test_faulty_metadata_costs_no_pixels_of_a_jpeg(texture, mode, marker, body):
    file = io.BytesIO()
    Image.fromarray(texture).convert(mode).save(file, "JPEG")
    data = file.getvalue()
    segment = struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body
    assert_array_equal(read_page(data[:2] + segment + data[2:]).samples, read_page(data).samples)


@pytest.mark.parametrize("format", ["WEBP", "AVIF"])
def test_faulty_exif_costs_no_pixels(texture, format):
    exif = Image.Exif()
    exif[0x010F] = "A camera"
    data = saved(texture, format, exif=exif)
    spoilt = data.replace(b"MM\0*", b"junk")
    assert spoilt != data
    assert_array_equal(read_page(spoilt).samples, read_page(data).samples)


def test_other_places_for_the_orientation(texture):
    exif = Image.Exif()
    exif[0x0112] = 6
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Raw profile type exif", f"\nexif\n 32\n{exif.tobytes().hex()}\n", zip=True)
    for data in (
        saved(texture, "PNG", pnginfo=notes),
        saved(texture, "JPEG", quality=100, xmp=b'<x tiff:Orientation="6"/>'),
        saved(texture, "AVIF", quality=100, exif=exif),
    ):
        for source in data, Image.open(io.BytesIO(data)):
            assert_allclose(grey_of(source), np.rot90(texture, -1) / 255, atol=0.02)


def test_pillows_own_limit_does_not_bind_a_jpeg(texture, monkeypatch):
    data = saved(texture, "JPEG")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read_page(data).shape == texture.shape


def test_a_jpeg_without_a_height_is_named(texture):
    data = saved(texture, "JPEG").replace(struct.pack(">BHH", 8, 96, 128), b"\x08\0\0\0\x80")
    with pytest.raises(InputError, match="its header gives no size"):
        read_page(data)


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "AVIF"])
def test_any_frame_of_an_animation(texture, format):
    frames = [texture, texture[::-1], texture[:, ::-1]]
    later = [Image.fromarray(frame) for frame in frames[1:]]
    data = saved(texture, format, save_all=True, append_images=later, lossless=True, quality=100)
    for number, frame in enumerate(frames):
        assert_allclose(read_page(data, number, colour=False).samples, frame, atol=2)


@pytest.mark.parametrize(
    ("format", "channels", "differs"),
    [("PNG", 3, False), ("JPEG", 3, False), ("BMP", 3, False), ("PNG", 4, True), ("TIFF", 3, True)],
)
def test_which_files_an_old_index_must_read_again(tmp_path, texture, format, channels, differs):
    path = tmp_path / "a"
    path.write_bytes(saved(np.dstack([texture] * channels), format))
    assert is_read_differently(str(path)) == differs
    assert is_read_differently(str(path), masked=True)
