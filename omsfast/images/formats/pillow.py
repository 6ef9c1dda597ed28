"""PIL images, and the formats that Pillow decodes.

Pillow has no colour deeper than 8 bits. Where a file does, Pillow only reads its header.
"""

import functools
import importlib
import io
from collections.abc import Callable
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import Image

from omsfast.images.formats.orientation import exif_in_text, orientation_in
from omsfast.images.pages import Decoding, Page, Pages, decoder_errors
from omsfast.images.picture import Picture

_PLUGINS = {"DIB": "Bmp", "JPEG2000": "Jpeg2K", "WEBP": "WebP"}  # the others are capitalised
_ANIMATED = {"PNG", "GIF", "WEBP", "AVIF"}  # Photoshop's "frames" are layers of one picture
_PLAIN_MODES = {"1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N"}


def pages(name: str, file: BinaryIO, decoding: Decoding, orientation: int | None = None) -> Pages:
    """Of a file in the named format. `orientation` is for one whose metadata was taken out."""
    if name == "AVIF":
        file = _without_exif(file)
    lossy = name == "WEBP" and b"VP8L" not in _all_bytes(file)
    image = _reader(name)(file, "")
    count = getattr(image, "n_frames", 1) if name in _ANIMATED else 1
    turn = orientation or _orientation(image)
    if count == 1:
        decoding.check(image.height, image.width)
        deep = _DEEP_DECODERS[name](image, file) if name in _DEEP_DECODERS else None
        return Pages.of((deep or picture_of(image, decoding.palette_values)).upright(turn), lossy)

    def open_page(number: int) -> Page:
        # A frame is drawn over the earlier ones, and may be larger than they are.
        for frame in range(min(image.tell() + 1, number), number + 1):
            decoding.check(image.height, image.width)
            size = image.size
            image.seek(frame)
            if image.size != size:
                decoding.check(image.height, image.width)
        return Page.of(picture_of(image, decoding.palette_values).upright(turn))

    return Pages(count, open_page, lossy)


@functools.cache
def _reader(name: str) -> Callable[[BinaryIO, str], Image.Image]:
    """Not `Image.open`, which applies a pixel limit that belongs to the host program."""
    importlib.import_module(f"PIL.{_PLUGINS.get(name, name.capitalize())}ImagePlugin")
    return Image.OPEN[name][0]


def _all_bytes(file: BinaryIO) -> bytes:
    file.seek(0)
    data = file.read()
    file.seek(0)
    return data


def _without_exif(avif: BinaryIO) -> BinaryIO:
    """AVIF keeps its orientation elsewhere, and Pillow would refuse a file for faulty EXIF."""
    header, mark, pixels = _all_bytes(avif).partition(b"mdat")
    return io.BytesIO(header.replace(b"Exif", b"none") + mark + pixels)


def pages_of_image(image: Image.Image, decoding: Decoding) -> Pages:
    """The frame that a caller's image is at."""
    decoding.check(image.height, image.width)
    with decoder_errors():
        picture = picture_of(image, decoding.palette_values)
    return Pages.of(picture.upright(_orientation(image)), lossy=image.format == "JPEG")


def picture_of(image: Image.Image, palette_values: bool = False) -> Picture:
    """As it is stored, which may not be upright."""
    image.load()
    key = image.info.get("transparency")
    if image.mode == "P" and palette_values:
        indices = Picture.from_samples(np.asarray(image))
        return indices.with_alpha(np.asarray(image.convert("RGBA"))[..., 3])
    if image.mode.startswith("I") and key is not None:
        samples = np.asarray(image)
        return Picture.from_samples(samples).within(samples != key)
    if image.mode == "I" and image.format == "PPM":  # Pillow widens 16 bits to 32
        return Picture.from_samples(np.asarray(image), 65535)
    if image.mode == "La":
        image = image.convert("LA")
    elif image.mode not in _PLAIN_MODES or key is not None:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return Picture.from_samples(np.asarray(image))


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns it upright in loading it
        return 1
    exif = image.info.get("exif") or b""
    if not exif and (text := image.info.get("Raw profile type exif")):
        exif = exif_in_text(text)
    return orientation_in(exif, image.info.get("xmp") or b"")


def _netpbm(image: Any, file: BinaryIO) -> Picture | None:
    codec, _, offset, arguments = image.tile[0]
    if codec == "raw" or image.mode == "1" or not isinstance(arguments, tuple):
        return None
    white = arguments[-1]
    shape = image.height, image.width, len(image.getbands())
    file.seek(offset)
    if codec == "ppm":
        samples = np.frombuffer(file.read(), ">u2" if white > 255 else "u1", np.prod(shape))
    else:
        words = (word for line in file for word in line.partition(b"#")[0].split())
        samples = np.loadtxt(words, np.uint16)
    return Picture.from_samples(samples.reshape(shape), white)


def _jpeg_2000(image: Image.Image, file: BinaryIO) -> Picture | None:
    data = _all_bytes(file)
    # The codestream opens with its sizes, and then the first channel's sign and depth.
    codestream = data.index(b"\xff\x4f\xff\x51", max(0, data.find(b"jp2c")))
    is_signed, depth = divmod(data[codestream + 42] + 1, 128)
    if depth == 8 or image.mode in ("P", "PA", "CMYK"):
        return None
    samples = imagecodecs.jpeg2k_decode(data, numthreads=1)
    return Picture.from_samples(samples, None if is_signed else 2**depth - 1)


def _avif(_: Image.Image, file: BinaryIO) -> Picture | None:
    data = _all_bytes(file)
    flags = data[data.index(b"av1C") + 6]
    is_deep = flags & 0x40
    if not is_deep:
        return None
    depth = 12 if flags & 0x20 else 10
    return Picture.from_samples(imagecodecs.avif_decode(data, numthreads=1), 2**depth - 1)


# Each gives None for a file that Pillow reads at its full depth.
_DEEP_DECODERS = {"PPM": _netpbm, "JPEG2000": _jpeg_2000, "AVIF": _avif}
