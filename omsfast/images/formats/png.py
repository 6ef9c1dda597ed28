"""PNG files, through libpng."""

import contextlib
import io
import logging
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import imagecodecs

from omsfast.images.formats.orientation import exif_in_text, orientation_in
from omsfast.images.pages import Decoding, Pages
from omsfast.images.picture import Picture

_SIGNATURE_BYTES = 8
_FRAMING_BYTES = 12  # a chunk's length, name and checksum
_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"acTL", b"fcTL", b"fdAT"}
_PALETTE = 3
_EXIF_AS_TEXT = b"Raw profile type exif\0"
_LONGEST_EXIF = 1 << 20

# libpng says this of every interlaced file, which it then decodes correctly.
logging.getLogger("imagecodecs").addFilter(
    lambda note: "Interlace handling" not in note.getMessage()
)


def pages(file: BinaryIO, decoding: Decoding) -> Pages:
    data = file.read()
    width, height, _, colour_type = struct.unpack_from(">IIBB", data, 16)
    chunks = list(_chunks(data))
    names = {name for name, _ in chunks}
    orientation = 1
    if not names <= _PIXEL_CHUNKS:
        orientation = _orientation(chunks)
        needed = (chunk for name, chunk in chunks if name in _PIXEL_CHUNKS)
        data = b"".join([data[:_SIGNATURE_BYTES], *needed])
    if b"acTL" in names or (decoding.palette_values and colour_type == _PALETTE):
        from omsfast.images.formats import pillow

        return pillow.pages("PNG", io.BytesIO(data), decoding, orientation)
    decoding.check(height, width)
    return Pages.of(Picture.from_samples(imagecodecs.png_decode(data)).upright(orientation))


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The name of each chunk, and all its bytes."""
    whole = memoryview(data)
    start = _SIGNATURE_BYTES
    name = b""
    while name != b"IEND" and start + _FRAMING_BYTES <= len(data):
        length, name = struct.unpack_from(">I4s", data, start)
        end = start + _FRAMING_BYTES + length
        yield name, whole[start:end]
        start = end


def _orientation(chunks: list[tuple[bytes, memoryview]]) -> int:
    for name, chunk in chunks:
        body = chunk[8:-4]
        if name == b"eXIf":
            return orientation_in(bytes(body))
        if name in (b"tEXt", b"zTXt") and body[: len(_EXIF_AS_TEXT)] == _EXIF_AS_TEXT:
            with contextlib.suppress(zlib.error):
                text = bytes(body[len(_EXIF_AS_TEXT) :])
                if name == b"zTXt":
                    text = zlib.decompressobj().decompress(text[1:], _LONGEST_EXIF)
                return orientation_in(exif_in_text(text.decode("latin-1")))
    return 1
