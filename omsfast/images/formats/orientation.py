"""The one thing that is taken from EXIF and XMP: which way up a picture is stored."""

import contextlib
import re
import struct

_TAG = 0x0112
_ENTRY_BYTES = 12
_SHORT = 3
_IN_XMP = re.compile(rb'tiff:Orientation(?:="|>)([1-8])')


def orientation_in(exif: bytes, xmp: bytes = b"") -> int:
    """From 1, which is upright, to 8. Only this entry is read, so damage elsewhere is harmless."""
    if not exif and not xmp:
        return 1
    exif = exif.removeprefix(b"Exif\0\0")
    order = "<" if exif.startswith(b"II") else ">"
    with contextlib.suppress(struct.error):
        (directory,) = struct.unpack_from(order + "I", exif, 4)
        (entries,) = struct.unpack_from(order + "H", exif, directory)
        for entry in range(entries):
            start = directory + 2 + entry * _ENTRY_BYTES
            tag, kind = struct.unpack_from(order + "HH", exif, start)
            if tag == _TAG:
                number = "H" if kind == _SHORT else "I"
                return struct.unpack_from(order + number, exif, start + 8)[0]
    match = _IN_XMP.search(xmp)
    return int(match[1]) if match else 1


def exif_in_text(text: str) -> bytes:
    """ImageMagick keeps EXIF in a PNG's text: a name, a length and hexadecimal digits."""
    with contextlib.suppress(ValueError):
        _, _, digits = text.split(maxsplit=2)
        return bytes.fromhex(digits)
    return b""
