"""Local features: the mean Gabor magnitudes and the grey histogram of each cell of a grid.

The image is filtered tile by tile, so the memory for that does not grow with it.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.fft

from omsfast.features.gabor.bank import GaborBank
from omsfast.features.gabor.filters import SampleGrid
from omsfast.features.gabor.sampling import for_each_response
from omsfast.images.picture import Picture
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.thread_pool import ThreadPool

BANK = GaborBank(scales=4)  # an octave apart
FILTERS = BANK.scales * BANK.orientations

_GREY_BINS = 8
_LEAST_CELL = 8  # pixels
_MOST_CELLS = 64 * 64
_TILE = 512
_MARGIN = 64  # pixels around a tile: over three deviations of the widest filter


class Grid(NamedTuple):
    side: int  # of a cell, in pixels
    stride: int = 1  # between the pixels that are sampled; it divides the side and the margin


class Cells(NamedTuple):
    side: int  # in pixels
    used: Array  # (down, across): the cells that are at least half opaque
    magnitudes: Array  # (used cells, scales * orientations)
    histograms: Array  # (used cells, bins), each adding up to 1


def describe_cells(grey: Array, inside: Array | None, threads: int) -> Cells:
    """`grey` runs from 0 to 1. Only the pixels `inside` count."""
    side = max(_LEAST_CELL, math.ceil(math.sqrt(grey.size / _MOST_CELLS)))
    magnitudes = np.concatenate(list(sum_magnitudes(Picture(grey, 1, inside), Grid(side), threads)))
    down, across = magnitudes.shape[:2]
    histograms = np.zeros((down, across, _GREY_BINS), np.float32)
    counted = np.ones(grey.shape, bool) if inside is None else inside
    rows = _mirrored(np.arange(down * side), grey.shape[0])
    columns = _mirrored(np.arange(across * side), grey.shape[1])
    _count_levels(frozen(grey), frozen(counted, bool), rows, columns, histograms)

    counts = histograms.sum(2, keepdims=True)
    used = counts[..., 0] >= side * side / 2
    return Cells(side, used, magnitudes[used] / counts[used], histograms[used] / counts[used])


def sum_magnitudes(picture: Picture, grid: Grid, threads: int) -> Iterator[Array]:
    """Each cell's sums over its sampled pixels that count, in bands of (rows, across, filters).

    The picture's white counts as 1.
    """
    height, width = picture.shape
    across = ceil_div(width, grid.side)
    with ThreadPool(threads) as pool:
        for rows in _spans(ceil_div(height, grid.side), grid.side):
            band = _take(picture, _pixels_of(rows, grid, height), axis=0)
            sums = np.empty((rows.stop - rows.start, across, FILTERS), np.float32)
            for columns in _spans(across, grid.side):
                tile = _take(band, _pixels_of(columns, grid, width), axis=1)
                sums[:, columns] = _sum_tile(tile, grid, sums[:, columns].shape[:2], pool)
            yield sums


def _spans(cells: int, side: int) -> list[slice]:
    """Divide the cells along one axis evenly among tiles."""
    tiles = ceil_div(cells, max(1, _TILE // side))
    return [slice(cells * n // tiles, cells * (n + 1) // tiles) for n in range(tiles)]


def _pixels_of(cells: slice, grid: Grid, length: int) -> Array:
    """A tile's pixel numbers along one axis, margins included."""
    needed = (cells.stop - cells.start) * grid.side + 2 * _MARGIN
    size = scipy.fft.next_fast_len(needed // grid.stride) * grid.stride
    return _mirrored(np.arange(size) + cells.start * grid.side - _MARGIN, length)


def _mirrored(places: Array, length: int) -> Array:
    """The pixels that these places show, if the image's borders are mirrors."""
    places = places % (2 * length)
    return np.minimum(places, 2 * length - 1 - places)


def _take(picture: Picture, places: Array, axis: int) -> Picture:
    inside = None if picture.inside is None else picture.inside.take(places, axis)
    return Picture(picture.samples.take(places, axis), picture.white, inside)


class _Tile(NamedTuple):
    """The pixels of a tile that are sampled. Its lengths count those alone."""

    counted: Array
    side: int
    margin: int


def _sum_tile(picture: Picture, grid: Grid, shape: tuple[int, ...], pool: ThreadPool) -> Array:
    """(*shape, filters): each cell's summed magnitudes."""
    inside = np.ones(picture.shape, bool) if picture.inside is None else picture.inside
    counted = frozen(inside[:: grid.stride, :: grid.stride], bool)
    tile = _Tile(counted, grid.side // grid.stride, _MARGIN // grid.stride)
    sums = np.zeros((FILTERS, *shape), np.float32)

    def add_up(number: int, response: Array) -> None:
        _sum_response(tile, response, sums[number])

    grey = Picture(picture.samples, picture.white).luma() / np.float32(picture.white or 1)
    for_each_response(add_up, Picture(grey, 1), BANK, SampleGrid(*counted.shape), pool)
    return np.moveaxis(sums, 0, 2)


@kernel
def _sum_response(tile: _Tile, response: Array, out: Array) -> None:
    for y in range(len(out) * tile.side):
        for cell in range(out.shape[1]):
            left = tile.margin + cell * tile.side
            values = response[tile.margin + y, left : left + tile.side]
            counted = tile.counted[tile.margin + y, left : left + tile.side]
            total = np.float32(0)
            for x in range(len(values)):
                energy = values[x].real * values[x].real + values[x].imag * values[x].imag
                total += math.sqrt(energy) * np.float32(counted[x])
            out[y // tile.side, cell] += total


@kernel
def _count_levels(grey: Array, counted: Array, rows: Array, columns: Array, out: Array) -> None:
    """A pixel is shared between the two nearest bins, so that no level lies on an edge."""
    down, across, bins = out.shape
    side = len(rows) // down
    for number, y in enumerate(rows):
        for cell in range(across):
            histogram = out[number // side, cell]
            for x in columns[cell * side : (cell + 1) * side]:
                if counted[y, x]:
                    level = grey[y, x] * (bins - 1)
                    lower = min(int(level), bins - 2)
                    histogram[lower] += lower + 1 - level
                    histogram[lower + 1] += level - lower
