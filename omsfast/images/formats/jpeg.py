"""JPEG files, through libjpeg."""

import io
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

import imagecodecs

from omsfast.errors import InputError
from omsfast.images.formats.orientation import orientation_in
from omsfast.images.pages import Decoding, Page, Pages, Resolution, decoder_errors
from omsfast.images.picture import Box, Picture, upright_shape

_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # those that a length follows
_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_SCAN = 0xDA
_EXIF_OR_XMP = 0xE1
# Of the application segments, only JFIF's and Adobe's bear on colours.
_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}
_END = b"\xff\xd9"
_CMYK = 4
_REDUCTIONS = 2, 4, 8  # by which libjpeg can shrink as it decodes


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
    grey = decoding.grey_from is not None and max(height, width) >= decoding.grey_from
    orientation = _orientation([data[a + 4 : b] for m, a, b in segments if m == _EXIF_OR_XMP])

    def decode(reduction: int) -> Picture:
        # libjpeg alone would fill in a file that is cut short. Phones append data after the end.
        if reduction == 1 and channels != _CMYK and data.rfind(_END, first_scan) >= 0:
            samples = imagecodecs.jpeg8_decode(data, outcolorspace="GRAYSCALE" if grey else None)
            return Picture.from_samples(samples, 2**bits - 1).upright(orientation)
        needed = [data[a:b] for marker, a, b in segments[:-1] if marker not in _METADATA]
        bare = b"".join([data[:2], *needed, data[first_scan:]])
        return _by_pillow(bare, reduction, grey).upright(orientation)

    def resolution(reduction: int) -> Resolution:
        def read(box: Box) -> Picture:
            with decoder_errors():
                return decode(reduction).crop(box)

        shape = height // reduction, width // reduction
        return Resolution(upright_shape(shape, orientation), read)

    if bits == 8 and (drafts := _drafts(height, width, decoding.draft_side)):
        return Pages(1, lambda _: Page([*map(resolution, [1, *drafts])]), lossy=True)
    return Pages.of(decode(1), lossy=True)


def _drafts(height: int, width: int, least_side: float | None) -> list[int]:
    """The reductions to offer. One that left part of a pixel over would stretch the picture."""
    return [
        reduction
        for reduction in _REDUCTIONS
        if least_side and max(height, width) >= reduction * least_side
        if height % reduction == width % reduction == 0
    ]


def _orientation(notes: list[bytes]) -> int:
    exif = next((note for note in notes if note.startswith(b"Exif")), b"")
    return orientation_in(exif, b"".join(note for note in notes if note.startswith(b"http:")))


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


def _by_pillow(data: bytes, reduction: int, grey: bool) -> Picture:
    from PIL import JpegImagePlugin

    from omsfast.images.formats.pillow import picture_of

    image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    if reduction > 1:
        image.draft("L" if grey else None, (image.width // reduction, image.height // reduction))
    return picture_of(image)
