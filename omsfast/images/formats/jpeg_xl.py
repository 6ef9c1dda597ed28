"""JPEG XL files, through libjxl, which undoes their orientation.

imagecodecs tells neither the size before decoding nor the depth after it, so the first fields of
the header are read here. They are those of ISO/IEC 18181-1's SizeHeader and ImageMetadata.
"""

import re
from typing import BinaryIO

import imagecodecs

from omsfast.errors import InputError
from omsfast.images.pages import Decoding, Pages
from omsfast.images.picture import Picture

_CODESTREAM = re.compile(rb"(?:^|jxlc|jxlp....)\xff\x0a", re.DOTALL)
_HEADER_BYTES = 64
_ASPECTS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)
# A number is stored in one of four ways, each an offset and a count of bits.
_SIDE = (1, 9), (1, 13), (1, 18), (1, 30)
_DEPTH = (8, 0), (10, 0), (12, 0), (1, 6)


def pages(file: BinaryIO, decoding: Decoding) -> Pages:
    data = file.read()
    start = _CODESTREAM.search(data)
    if start is None:
        raise InputError("damaged: the file is cut short")
    header = _Header(data[start.end() : start.end() + _HEADER_BYTES])
    decoding.check(*header.size())
    depth = header.depth()
    samples = imagecodecs.jpegxl_decode(data, numthreads=1)
    white = 2**depth - 1 if samples.dtype.kind == "u" else None
    return Pages.of(Picture.from_samples(samples, white))


class _Header:
    """Its fields must be asked for in the order in which they are stored."""

    def __init__(self, data: bytes) -> None:
        self._left = int.from_bytes(data, "little")

    def size(self) -> tuple[int, int]:
        in_eighths = self._bits(1)

        def side() -> int:
            return 8 * (1 + self._bits(5)) if in_eighths else self._number(_SIDE)

        height = side()
        if aspect := self._bits(3):
            across, down = _ASPECTS[aspect - 1]
            return height, height * across // down
        return height, side()

    def depth(self) -> int:
        if self._bits(1):  # everything has its default
            return 8
        if self._bits(1):  # rarer fields come first
            self._bits(3)  # the orientation
            if self._bits(1):  # a size at which to show it
                self.size()
            if self._bits(2):
                raise InputError("JPEG XL with a preview or an animation is not supported")
        is_float = self._bits(1)
        return 32 if is_float else self._number(_DEPTH)

    def _number(self, ways: tuple[tuple[int, int], ...]) -> int:
        offset, bits = ways[self._bits(2)]
        return offset + self._bits(bits)

    def _bits(self, count: int) -> int:
        self._left, value = divmod(self._left, 1 << count)
        return value
