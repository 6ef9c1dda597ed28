"""Tell a file's format from its first bytes."""

import re

HEAD_BYTES = 132

_READABLE = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "PPM": rb"P[1-6f]\s+(?:#.*|\d+\s+[#\d])",
    "AVIF": rb"....ftyp(?:....){0,6}avi[fs]",
    "JPEG2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "JPEGXL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "SUN": rb"\x59\xa6\x6a\x95",
    "QOI": rb"qoif",
    "PSD": rb"8BPS\0\x01",
    "DDS": rb"DDS \x7c\0",
    "SGI": rb"\x01\xda[\0\x01][\x01\x02]",
    "PCX": rb"\x0a[\0\x02\x03\x05]\x01[\x01\x02\x04\x08]",
}
# These have no signature, so they are only tried on a file that is meant to be a picture.
_UNSIGNED = {
    "DIB": rb"[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "TGA": rb".[\0\x01][\x01-\x03\x09-\x0b].{13}[\x01\x08\x10\x18\x20]",
}
_UNREADABLE = {
    "HEIC": rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
    "DICOM": rb".{128}DICM",
    "OpenEXR": rb"\x76\x2f\x31\x01",
    "FITS": rb"SIMPLE  =",
    "Radiance": rb"#\?RADIANCE",
    "JPEG_XR": rb"II\xbc\x01",
    "PAM": rb"P[7F]\n",
}
_ANY = re.compile(
    b"|".join(
        b"(?P<%s>%s)" % (name.encode(), pattern)
        for name, pattern in (_READABLE | _UNREADABLE | _UNSIGNED).items()
    ),
    re.DOTALL,
)


def format_of(head: bytes) -> str | None:
    """The name of a picture format, as Pillow spells it."""
    match = _ANY.match(head)
    return match.lastgroup if match else None


def is_readable(name: str | None) -> bool:
    return name in _READABLE or name in _UNSIGNED


def is_certain(name: str | None) -> bool:
    """Whether a file that starts so is a picture, whatever it is called."""
    return name is not None and name not in _UNSIGNED
