"""Decode only the tiles, strips or rows that lie under a box."""

import itertools
import operator
from typing import Any

import numpy as np

from omsfast.errors import InputError
from omsfast.images.picture import Box, SizeCheck
from omsfast.runtime.memory import Array

CUT_SHORT = "damaged: the file is cut short"


def read_samples(directory: Any, box: Box, check: SizeCheck) -> Array:
    """(height, width, channels) of a box in the stored image."""
    read = _read_rows if directory.keyframe.is_final else _read_segments
    planes = read(directory, box, check)
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)


def _read_rows(directory: Any, box: Box, check: SizeCheck) -> Array:
    """(planes, height, width, channels) of an image that lies in the file as it would in memory."""
    header = directory.keyframe
    handle = header.parent.filehandle
    count, _, height, width, channels = header.shaped
    check(box.height, width)
    row_bytes = width * channels * header.dtype.itemsize
    starts = [directory.dataoffsets[0] + (n * height + box.y) * row_bytes for n in range(count)]
    if starts[-1] + box.height * row_bytes > handle.size:
        raise InputError(CUT_SHORT)
    planes = np.empty((count, box.height, width, channels), header.dtype)
    for plane, start in zip(planes, starts, strict=True):
        handle.seek(start)
        handle.read_array(header.parent.byteorder + header.dtype.char, plane.size, out=plane)
    return planes[:, :, box.x : box.x + box.width]


def _read_segments(directory: Any, box: Box, check: SizeCheck) -> Array:
    """(planes, height, width, channels) of an image in tiles or strips."""
    header = directory.keyframe
    handle = header.parent.filehandle
    count, _, height, width, channels = header.shaped
    tall, wide = _segment_shape(header)
    # A segment is decoded whole, however little of it is wanted.
    check(max(box.height, tall), max(box.width, wide))
    numbers = _segments_under(box, header)
    if numbers[-1] >= min(len(directory.dataoffsets), len(directory.databytecounts)):
        raise InputError(CUT_SHORT)
    offsets = [directory.dataoffsets[number] for number in numbers]
    lengths = [directory.databytecounts[number] for number in numbers]
    if max(map(operator.add, offsets, lengths, strict=False)) > handle.size:
        raise InputError(CUT_SHORT)
    if box.shape == (height, width):
        return directory.asarray(squeeze=False, maxworkers=1)[:, 0]
    planes = np.empty((count, box.height, box.width, channels), header.dtype)
    for data, number in handle.read_segments(offsets, lengths, numbers):
        segment, (plane, _, top, left, _), _ = header.decode(
            data, number, jpegtables=directory.jpegtables, jpegheader=header.jpegheader
        )
        rows_to, rows_from = _overlap(box.y, box.height, top, tall)
        columns_to, columns_from = _overlap(box.x, box.width, left, wide)
        # A sparse file leaves out the segments that hold no data.
        values = header.nodata if segment is None else segment[0, rows_from, columns_from]
        planes[plane, rows_to, columns_to] = values
    return planes


def _segment_shape(header: Any) -> tuple[int, int]:
    if header.is_tiled:
        return header.tilelength, header.tilewidth
    return header.rowsperstrip or header.imagelength, header.imagewidth


def _segments_under(box: Box, header: Any) -> list[int]:
    """Their numbers, in rising order. They are counted by plane, then row, then column."""
    tall, wide = _segment_shape(header)
    down = len(range(0, header.imagelength, tall))
    across = len(range(0, header.imagewidth, wide))
    rows = range(box.y // tall, (box.y + box.height - 1) // tall + 1)
    columns = range(box.x // wide, (box.x + box.width - 1) // wide + 1)
    places = itertools.product(range(header.shaped[0]), rows, columns)
    return [(plane * down + row) * across + column for plane, row, column in places]


def _overlap(start: int, length: int, other: int, other_length: int) -> tuple[slice, slice]:
    """What two stretches share, counted from the start of each."""
    first = max(start, other)
    stop = min(start + length, other + other_length)
    return slice(first - start, stop - start), slice(first - other, stop - other)
