"""From spectra to responses: fold each filter's band, and invert it.

`summarise` keeps only statistics of each response, and `sample` keeps its values.
"""

import math
from typing import NamedTuple

import numpy as np

from omsfast.features.gabor.fft import STRIP, transform
from omsfast.features.gabor.filters import Filters, Tables
from omsfast.runtime.jit import kernel, step
from omsfast.runtime.memory import Array, workspace
from omsfast.runtime.native import address, prefetch_line
from omsfast.runtime.simd.complex_lanes import (
    WIDTH,
    clear,
    from_parts,
    magnitudes,
    mirrored,
    real_parts,
    transpose_strip,
)
from omsfast.runtime.simd.lanes import fma, load, splat, store, total, widen
from omsfast.runtime.simd.vector import LANES

# Tables outgrow a core's own cache, and the processor loses their trail at every transform.
_AHEAD = 192  # moves


class Region(NamedTuple):
    """The pixels that statistics cover."""

    inside: Array  # flat bytes, 1 where a pixel counts
    area: int  # 0 for the whole image


EVERYWHERE = Region(np.empty(0, np.uint8), 0)


def region_of(mask: Array) -> Region:
    inside = np.zeros(mask.size + LANES, np.uint8)  # loads overrun
    inside[: mask.size] = mask.ravel()
    return Region(inside, int(np.count_nonzero(inside)))


class _Buffers(NamedTuple):
    folded: Array  # a strip before its transform
    lines: Array  # and after it
    scratch: Array
    grid: Array


def summarise(spectra: Array, filters: Filters, region: Region) -> Array:
    """(images, filters, 3): |z|'s mean and deviation, and the mean of |z| Re z.

    A region other than `EVERYWHERE` needs exact filters, which sample at the pixels.
    """
    statistics = np.empty((len(spectra), len(filters.tables.strips), 3))
    _summarise(spectra, filters.tables, region, _buffers_for(filters), statistics)
    return statistics


def sample(spectra: Array, filters: Filters, out: Array, first: int = 0) -> None:
    """Write the conjugate of each response on its grid to `out[image, first + filter]`, by rows.

    That needs room for `WIDTH` more values than the grid has.
    """
    _sample(spectra, filters.tables, _buffers_for(filters), out, first)


def _buffers_for(filters: Filters) -> _Buffers:
    strip, scratch = filters.strip, filters.scratch
    room = workspace("strips", (2 * strip + scratch + filters.grid,), np.complex64)
    return _Buffers(room, room[strip:], room[2 * strip :], room[2 * strip + scratch :])


@kernel
def _sample(spectra: Array, tables: Tables, buffers: _Buffers, out: Array, first: int) -> None:
    _, lines, scratch, grid = buffers
    for image in range(len(spectra)):
        for number in range(len(tables.strips)):
            _first_pass(spectra[image], tables, number, buffers)
            rows = tables.first_pass[number].length
            how = tables.second_pass[number]
            response = out[image, first + number]
            length = how.length
            pitch = how.pitch
            for top in range(0, rows, STRIP):
                transform(how, grid[top * pitch :], lines, scratch)
                for row in range(min(STRIP, rows - top)):
                    for at in range(0, length, WIDTH):
                        store(response, (top + row) * length + at, load(lines, row * pitch + at))


@kernel
def _summarise(
    spectra: Array, tables: Tables, region: Region, buffers: _Buffers, out: Array
) -> None:
    for image in range(len(spectra)):
        for number in range(len(tables.strips)):
            _first_pass(spectra[image], tables, number, buffers)
            mean, energy, lean = _second_pass(tables, number, region, buffers)
            out[image, number, 0] = mean
            out[image, number, 1] = math.sqrt(max(energy - mean * mean, 0.0))
            out[image, number, 2] = lean


@step
def _first_pass(spectrum: Array, tables: Tables, number: int, buffers: _Buffers) -> None:
    """Fold one filter's band, transform its rows, and leave them as the columns of the grid."""
    first, second = tables.first_pass[number], tables.second_pass[number]
    folded, lines, scratch, grid = buffers
    for row in range(0, second.length, STRIP):
        start, stop = tables.strips[number, row // STRIP], tables.strips[number, row // STRIP + 1]
        if start < stop:
            clear(folded, STRIP * first.pitch)
            _fold(spectrum, tables, start, stop, folded)
            transform(first, folded, lines, scratch)
        else:  # a narrow band leaves most of an exact grid empty
            clear(lines, STRIP * first.pitch)
        transpose_strip(lines, first.pitch, first.length, grid[row:], second.pitch)


@step
def _fold(spectrum: Array, tables: Tables, start: int, stop: int, strip: Array) -> None:
    for move in range(np.uint64(start), np.uint64(stop)):
        prefetch_line(address(tables.gains[move], _AHEAD * WIDTH))
        prefetch_line(address(tables.moves[move], _AHEAD * 2))
        source, target = tables.moves[move, 0], tables.moves[move, 1]
        bins = load(spectrum, source) if source >= 0 else mirrored(load(spectrum, -source))
        gains = load(tables.gains[move], 0)
        store(strip, target, fma(bins, from_parts(gains, gains), load(strip, target)))


@step
def _second_pass(
    tables: Tables, number: int, region: Region, buffers: _Buffers
) -> tuple[float, float, float]:
    """Transform the grid's rows, and give the means of |z|, |z|^2 and |z| Re z.

    The sums are float64, so that one pass gives the deviation.
    """
    rows = tables.first_pass[number].length
    how = tables.second_pass[number]
    _, lines, scratch, grid = buffers
    clear(lines, STRIP * how.pitch)  # vectors run past the end of a line
    level = low_energy = high_energy = lean = splat(0.0)
    for top in range(0, rows, STRIP):
        transform(how, grid[top * how.pitch :], lines, scratch)
        strip_lean = splat(np.float32(0))
        for row in range(min(STRIP, rows - top)):
            start = row * how.pitch
            for at in range(0, how.length, 2 * WIDTH):
                z, w = load(lines, start + at), load(lines, start + at + WIDTH)
                sizes = magnitudes(z, w)
                if region.area:
                    sizes = sizes * load(region.inside, (top + row) * how.length + at)
                low, high = widen(sizes)
                level = level + (low + high)
                low_energy, high_energy = fma(low, low, low_energy), fma(high, high, high_energy)
                strip_lean = fma(sizes, real_parts(z, w), strip_lean)
        low, high = widen(strip_lean)
        lean = lean + (low + high)
    count = region.area if region.area else rows * how.length
    return total(level) / count, total(low_energy + high_energy) / count, total(lean) / count
