"""JPEG files, through libjpeg."""

import io
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

import imagecodecs

from omsfast.errors import InputError
from omsfast.images.formats.orientation import orientation_in
from omsfast.images.pages import Decoding, Pages
from omsfast.images.picture import Picture

_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # those that a length follows
_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_SCAN = 0xDA
_EXIF_OR_XMP = 0xE1
# Of the application segments, only JFIF's and Adobe's bear on colours.
_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}
_END = b"\xff\xd9"
_CMYK = 4


def pages(file: BinaryIO, decoding: Decoding) -> Pages:
    data = file.read()
    segments = list(_header_segments(data))
    frame = next((start for marker, start, _ in segments if marker in _FRAMES), None)
    if frame is None:
        raise InputError("damaged: its header gives no size")
    bits, height, width, channels = struct.unpack_from(">BHHB", data, frame + 4)
    if not height or not width:
        raise InputError("damaged or unsupported: its header gives no size")
    decoding.check(height, width)
    first_scan = segments[-1][1]  # past any thumbnail
    # libjpeg alone would fill in a file that is cut short. Phones append data after the end.
    if channels == _CMYK or data.rfind(_END, first_scan) < 0:
        needed = [data[a:b] for marker, a, b in segments[:-1] if marker not in _METADATA]
        picture = _by_pillow(b"".join([data[:2], *needed, data[first_scan:]]))
    else:
        grey = decoding.grey_from is not None and max(height, width) >= decoding.grey_from
        samples = imagecodecs.jpeg8_decode(data, outcolorspace="GRAYSCALE" if grey else None)
        picture = Picture.from_samples(samples, 2**bits - 1)
    notes = [data[a + 4 : b] for marker, a, b in segments if marker == _EXIF_OR_XMP]
    if notes:
        exif = next((note for note in notes if note.startswith(b"Exif")), b"")
        xmp = b"".join(note for note in notes if note.startswith(b"http:"))
        picture = picture.upright(orientation_in(exif, xmp))
    return Pages.of(picture, lossy=True)


def _header_segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each segment, up to the first scan's."""
    end = 2
    while match := _MARKER.search(data, end):
        start = match.start()
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        yield data[start + 1], start, end
        if data[start + 1] == _SCAN:
            return
    raise InputError("damaged: the file is cut short")


def _by_pillow(data: bytes) -> Picture:
    from PIL import JpegImagePlugin

    from omsfast.images.formats.pillow import picture_of

    return picture_of(JpegImagePlugin.JpegImageFile(io.BytesIO(data)))
