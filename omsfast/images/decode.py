"""Image files and PIL images to upright pictures, at their full depth.

Pillow reads the headers, and the pixels of most formats. It would cut 16-bit colour to 8 bits,
so libpng decodes PNG (faster, too), tifffile TIFF, and NumPy deep PPM. Whole JPEG files go straight
to libjpeg, which spares two copies that would hold the GIL.
"""

import io
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import (
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    WebPImagePlugin,
)

from omsfast.errors import InputError
from omsfast.images.picture import Picture, SizeCheck

# By class, because `Image.open` applies a pixel limit that belongs to the host program.
_READERS: dict[bytes, Callable[..., Image.Image]] = {
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"\x89P": PngImagePlugin.PngImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"GI": GifImagePlugin.GifImageFile,
    b"RI": WebPImagePlugin.WebPImageFile,
    **{b"P" + bytes([kind]): PpmImagePlugin.PpmImageFile for kind in b"123456f"},
}
_TIFF = b"II", b"MM"
_END_OF_JPEG = b"\xff\xd9"
_PLAIN_MODES = {"1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N"}

# libpng says this of every interlaced file, which it then decodes correctly.
logging.getLogger("imagecodecs").addFilter(
    lambda note: "Interlace handling" not in note.getMessage()
)


def read_pages(
    source: str | os.PathLike[str] | io.BytesIO, check: SizeCheck, grey_from: int | None = None
) -> Iterator[Picture]:
    """Every page or frame, of a file on disk or in memory. It closes either."""
    try:
        raw = source if isinstance(source, io.BytesIO) else io.FileIO(source)
        with io.BufferedReader(raw) as file:
            magic = file.peek(2)[:2]
            if magic in _TIFF:
                from omsfast.images.tiff import tiff_pages

                yield from tiff_pages(file, check)
            elif magic in _READERS:
                yield from _frames(_READERS[magic](file), file, check, grey_from)
            else:
                formats = "PNG, JPEG, TIFF, BMP, GIF, WebP or PGM/PPM"
                raise InputError(f"not a {formats} file" if magic else "the file is empty")
    except (InputError, MemoryError):
        raise
    except Exception as error:  # decoders raise almost anything on a damaged file
        if isinstance(error, OSError) and error.strerror:
            raise InputError(error.strerror.lower()) from error
        cause = str(error).replace("not identified by this driver", "its header gives no size")
        raise InputError(f"damaged or unsupported: {cause}") from error


def from_pil(image: Image.Image) -> Picture:
    try:
        image.load()
    except OSError as error:
        raise InputError(f"damaged or unsupported: {error}") from error
    return _as_stored(image).upright(_orientation(image))


def _as_stored(image: Image.Image) -> Picture:
    key = image.info.get("transparency")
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


def _frames(
    image: Image.Image, file: BinaryIO, check: SizeCheck, grey_from: int | None
) -> Iterator[Picture]:
    check(image.height, image.width)
    frames = getattr(image, "n_frames", 1)
    if image.format == "JPEG":
        yield _jpeg(image, file, grey=grey_from is not None and max(image.size) >= grey_from)
    elif image.format == "PNG" and frames == 1:
        yield _png(image, file)
    elif isinstance(image, PpmImagePlugin.PpmImageFile) and image.tile[0].codec_name != "raw":
        yield _netpbm(image, file)
    else:
        for frame in range(frames):
            if frame:
                image.seek(frame)
                check(image.height, image.width)  # a later frame may be larger
            yield from_pil(image) if frame < frames - 1 else _last_frame(image)


def _last_frame(image: Image.Image) -> Picture:
    with closing(image):  # so that a large image is not held twice
        return from_pil(image)


def _jpeg(image: Image.Image, file: BinaryIO, grey: bool) -> Picture:
    first_scan = file.tell()  # Pillow stops here, past any thumbnail
    file.seek(0)
    data = file.read()
    # libjpeg alone would fill in a file that is cut short. Phones append data after the end.
    if image.mode == "CMYK" or data.rfind(_END_OF_JPEG, first_scan) < 0:
        return _last_frame(image)
    samples = imagecodecs.jpeg8_decode(data, outcolorspace="GRAYSCALE" if grey else None)
    return Picture.from_samples(samples).upright(_orientation(image))


def _png(image: Image.Image, file: BinaryIO) -> Picture:
    file.seek(0)
    data = file.read()
    # Pillow decodes the pixels to look for a tag after them, so ask only if there is one.
    tagged = b"eXIf" in data or "Raw profile type exif" in image.info
    orientation = _orientation(image) if tagged else 1
    return Picture.from_samples(imagecodecs.png_decode(data)).upright(orientation)


def _netpbm(image: PpmImagePlugin.PpmImageFile, file: BinaryIO) -> Picture:
    """Pillow would round these to 8 bits."""
    codec, _, offset, arguments = image.tile[0]
    if image.mode == "1" or not isinstance(arguments, tuple):
        return from_pil(image)
    white, shape = arguments[-1], (image.height, image.width, len(image.getbands()))
    file.seek(offset)
    if codec == "ppm":
        samples = np.frombuffer(file.read(), ">u2" if white > 255 else "u1", np.prod(shape))
    else:
        words = (word for line in file for word in line.partition(b"#")[0].split())
        samples = np.loadtxt(words, np.uint16)
    return Picture.from_samples(samples.reshape(shape), white)


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)
