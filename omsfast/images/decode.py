"""Image files and PIL images to upright pictures, at their full depth.

Pillow reads the headers, and the pixels of most formats. It would cut 16-bit colour to 8 bits,
so libpng decodes PNG (faster, too), tifffile TIFF, and NumPy deep PPM.
"""

import io
import logging
import os
from collections.abc import Callable, Iterator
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
_PLAIN_MODES = {"1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N"}

# libpng says this of every interlaced file, which it then decodes correctly.
logging.getLogger("imagecodecs").addFilter(
    lambda note: "Interlace handling" not in note.getMessage()
)


def read_pages(source: str | os.PathLike[str] | io.BytesIO, check: SizeCheck) -> Iterator[Picture]:
    """Every page or frame, of a file on disk or in memory. It closes either."""
    try:
        with io.BufferedReader(
            source if isinstance(source, io.BytesIO) else io.FileIO(source)
        ) as file:
            magic = file.peek(2)[:2]
            if magic in _TIFF:
                from omsfast.images.tiff import tiff_pages

                yield from tiff_pages(file, check)
            elif magic in _READERS:
                yield from _frames(_READERS[magic](file), file, check)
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
    mode, key = image.mode, image.info.get("transparency")
    if mode.startswith("I") and key is not None:
        picture = Picture.from_samples(np.asarray(image)).within(np.asarray(image) != key)
    elif mode in _PLAIN_MODES and key is None:
        # Pillow widens a 16-bit PGM to 32 bits.
        picture = Picture.from_samples(
            np.asarray(image), 65535 if (mode, image.format) == ("I", "PPM") else None
        )
    else:
        plain = "LA" if mode == "La" else "RGBA" if image.has_transparency_data else "RGB"
        picture = Picture.from_samples(np.asarray(image.convert(plain)))
    return picture.upright(_orientation(image))


def _frames(image: Image.Image, file: BinaryIO, check: SizeCheck) -> Iterator[Picture]:
    check(image.height, image.width)
    frames = getattr(image, "n_frames", 1)
    if image.format == "PNG" and frames == 1:
        file.seek(0)
        data = file.read()
        # Pillow decodes the pixels to look for a tag after them, so ask only if there is one.
        tagged = b"eXIf" in data or "Raw profile type exif" in image.info
        orientation = _orientation(image) if tagged else 1
        yield Picture.from_samples(imagecodecs.png_decode(data)).upright(orientation)
    elif isinstance(image, PpmImagePlugin.PpmImageFile) and image.tile[0].codec_name != "raw":
        yield _netpbm(image, file)
    else:
        for frame in range(frames):
            if frame:
                image.seek(frame)
                check(image.height, image.width)  # a later frame may be larger
            picture = from_pil(image)
            if frame == frames - 1:
                image.close()  # so that a large image is not held twice
            yield picture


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
        samples = np.loadtxt(
            (word for line in file for word in line.partition(b"#")[0].split()), np.uint16
        )
    return Picture.from_samples(samples.reshape(shape), white)


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)
