"""Whether the rows that an index of the first format holds for a file are out of date."""

from omsfast.errors import InputError
from omsfast.images.pages import decoder_errors
from omsfast.images.signatures import HEAD_BYTES, format_of

_PNG_WITH_ALPHA = b"\4", b"\6"
_PNG_HEADER_BYTES = 1 << 16


def is_read_differently(path: str, *, masked: bool = False, ranged: bool = False) -> bool:
    """Whether the file may now give other pictures than in version 0.1.0, by its header alone.

    It errs towards True: for every TIFF, and for whatever could be transparent.

    Args:
        masked: The file was indexed with a mask.
        ranged: The index has a `value_range`.
    """
    if masked or ranged:
        return True
    try:
        with decoder_errors(), open(path, "rb") as file:
            head = file.read(HEAD_BYTES)
            match format_of(head):
                case "JPEG" | "PPM":
                    return False
                case "PNG":
                    head += file.read(_PNG_HEADER_BYTES)
                    chunks, pixels, _ = head.partition(b"IDAT")
                    could_be_clear = not pixels or b"tRNS" in chunks or b"acTL" in chunks
                    return could_be_clear or head[25:26] in _PNG_WITH_ALPHA
                case "BMP":
                    return head[28] == 32  # bits a pixel
                case "WEBP":
                    return head[12:16] != b"VP8 "  # the plain lossy kind has no alpha
                case _:
                    return True
    except InputError:
        return True
