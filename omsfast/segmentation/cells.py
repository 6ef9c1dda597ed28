"""Local features: the mean Gabor magnitudes and the grey histogram of each cell of a grid.

The image is filtered tile by tile, so the memory for that does not grow with it. `row_gains` takes
the first axis for x, so orientations are those of the transposed image: each ring runs backwards,
which changes no distance.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from omsfast.features.gabor.bank import GaborBank
from omsfast.features.gabor.gains import bands_of, row_gains, support, window
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array, aligned, frozen, workspace
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.vector import LANES
from omsfast.runtime.thread_pool import ThreadPool

BANK = GaborBank(scales=4)  # an octave apart

_GREY_BINS = 8
_LEAST_CELL = 8  # pixels
_MOST_CELLS = 64 * 64
_TILE = 512
_MARGIN = 64  # pixels around a tile: over three deviations of the widest filter
_LOG_CUT = math.log(1e-3)  # smaller gains are left out


class Cells(NamedTuple):
    side: int  # in pixels
    used: Array  # (down, across): the cells that are at least half opaque
    magnitudes: Array  # (used cells, scales * orientations)
    histograms: Array  # (used cells, bins), each adding up to 1


def describe_cells(grey: Array, inside: Array | None, threads: int) -> Cells:
    """`grey` runs from 0 to 1. Only the pixels `inside` count."""
    side = max(_LEAST_CELL, math.ceil(math.sqrt(grey.size / _MOST_CELLS)))
    down, across = (ceil_div(length, side) for length in grey.shape)
    filters = BANK.scales * BANK.orientations
    sums = np.empty((down, across, filters + _GREY_BINS), np.float32)

    with ThreadPool(threads) as pool:
        for rows, columns in itertools.product(_spans(down, side), _spans(across, side)):
            area = np.ix_(
                _pixels_of(rows, side, grey.shape[0]), _pixels_of(columns, side, grey.shape[1])
            )
            pixels = grey[area]
            counted = np.ones(pixels.shape, bool) if inside is None else inside[area]
            shape = rows.stop - rows.start, columns.stop - columns.start
            tile = _Tile(frozen(pixels), frozen(counted, bool), side)
            sums[rows, columns] = _sum_tile(tile, shape, pool)

    counts = sums[..., filters:].sum(2)
    used = counts >= side * side / 2
    means = sums[used] / counts[used, None]
    return Cells(side, used, means[:, :filters], means[:, filters:])


def _spans(cells: int, side: int) -> list[slice]:
    """Divide the cells along one axis evenly among tiles."""
    tiles = ceil_div(cells, max(1, _TILE // side))
    return [slice(cells * n // tiles, cells * (n + 1) // tiles) for n in range(tiles)]


def _pixels_of(cells: slice, side: int, length: int) -> Array:
    """A tile's pixel numbers along one axis, margins included. The image's borders are mirrors."""
    size = scipy.fft.next_fast_len((cells.stop - cells.start) * side + 2 * _MARGIN)
    places = (np.arange(size) + cells.start * side - _MARGIN) % (2 * length)
    return np.minimum(places, 2 * length - 1 - places)


class _Tile(NamedTuple):
    pixels: Array
    counted: Array
    side: int


def _sum_tile(tile: _Tile, shape: tuple[int, int], pool: ThreadPool) -> Array:
    """(*shape, filters + bins): each cell's summed magnitudes, and its counts of grey levels."""
    bands = bands_of(BANK)
    sums = np.zeros((len(bands) + _GREY_BINS, *shape), np.float32)
    _count_levels(tile, sums[len(bands) :])
    spectrum = scipy.fft.fft2(tile.pixels - tile.pixels.mean())

    def respond(number: int) -> None:
        passed = workspace("band", spectrum.shape, np.complex64)
        gains = aligned((spectrum.shape[1] + 2 * LANES,), np.float32)
        _filter(spectrum, bands[number : number + 1], gains, passed)
        _sum_magnitudes(tile, scipy.fft.ifft2(passed, overwrite_x=True), sums[number])

    pool.share(respond, range(len(bands)))
    return np.moveaxis(sums, 0, 2)


@kernel
def _filter(spectrum: Array, bands: Array, gains: Array, out: Array) -> None:
    """The spectrum times the response of `bands[0]`."""
    rows, length = spectrum.shape
    start = window(bands[0].wave_x, rows)
    for frequency in range(start, start + rows):
        source, target = spectrum[frequency % rows], out[frequency % rows]
        for at in range(length):
            target[at] = 0
        first, stop = support(bands[0], frequency / rows, length, _LOG_CUT)
        if stop > first:
            row_gains(bands[0], frequency / rows, length, first, stop, _LOG_CUT, gains)
            for at in range(first, stop):  # negative frequencies count from the row's end
                target[at] = source[at] * gains[at - first]


@kernel
def _sum_magnitudes(tile: _Tile, response: Array, out: Array) -> None:
    for y in range(len(out) * tile.side):
        for cell in range(out.shape[1]):
            left = _MARGIN + cell * tile.side
            values = response[_MARGIN + y, left : left + tile.side]
            counted = tile.counted[_MARGIN + y, left : left + tile.side]
            total = np.float32(0)
            for x in range(len(values)):
                real, imaginary = values[x].real, values[x].imag
                total += math.sqrt(real * real + imaginary * imaginary) * np.float32(counted[x])
            out[y // tile.side, cell] += total


@kernel
def _count_levels(tile: _Tile, out: Array) -> None:
    """A pixel is shared between the two nearest bins, so that no level lies on an edge."""
    bins, down, across = out.shape
    for y in range(down * tile.side):
        row = y // tile.side
        for cell in range(across):
            left = _MARGIN + cell * tile.side
            for x in range(left, left + tile.side):
                if tile.counted[_MARGIN + y, x]:
                    level = tile.pixels[_MARGIN + y, x] * (bins - 1)
                    lower = min(int(level), bins - 2)
                    out[lower, row, cell] += lower + 1 - level
                    out[lower + 1, row, cell] += level - lower
