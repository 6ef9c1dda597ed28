"""From spectra to the mean and deviation of each filter's magnitude."""

import math

import numpy as np

from omsfast.features.fft import STRIP, Transform, transform
from omsfast.features.filters import Filters, Tables
from omsfast.runtime.complex_lanes import (
    WIDTH,
    from_parts,
    magnitudes,
    mirrored,
    real_parts,
    transpose_strip,
)
from omsfast.runtime.jit import kernel, step
from omsfast.runtime.lanes import fma, load, splat, store, total, widen
from omsfast.runtime.memory import Array, frozen, workspace

_EVERYWHERE = frozen(np.empty((0, 0)), bool)


def respond(spectra: Array, filters: Filters, inside: Array | None) -> Array:
    """(images, filters, 3): |z|'s mean and deviation, and the mean of |z| Re z.

    A mask `inside` needs exact filters, which sample at the pixels.
    """
    statistics = np.empty((len(spectra), len(filters.tables.strips), 3))
    buffers = workspace(
        "strips", (2 * filters.strip + filters.scratch + filters.grid,), np.complex64
    )
    mask = _EVERYWHERE if inside is None else frozen(inside, bool)
    _respond(spectra, filters.tables, mask, buffers, filters.strip, filters.scratch, statistics)
    return statistics


@kernel
def _respond(
    spectra: Array, tables: Tables, inside: Array, buffers: Array, strip: int, room: int, out: Array
) -> None:
    folded, lines = buffers, buffers[strip:]
    scratch, grid = buffers[2 * strip :], buffers[2 * strip + room :]
    for image in range(len(spectra)):
        for number in range(len(tables.strips)):
            first, second = tables.first_pass[number], tables.second_pass[number]
            for row in range(0, second.length, STRIP):
                moves = tables.strips[number, row // STRIP :]
                _fold(spectra[image], tables, moves[0], moves[1], folded[: STRIP * first.pitch])
                transform(first, folded, lines, scratch)
                transpose_strip(lines, first.pitch, first.length, grid[row:], second.pitch)
            count, level, energy, lean = 0, 0.0, 0.0, 0.0
            for row in range(0, first.length, STRIP):
                transform(second, grid[row * second.pitch :], lines, scratch)
                rows = min(STRIP, first.length - row)
                count += (
                    _blank_outside(lines, second, inside[row : row + rows])
                    if inside.size
                    else rows * second.length
                )
                sums = _sums(lines, second, rows)
                level, energy, lean = level + sums[0], energy + sums[1], lean + sums[2]
            out[image, number, 0] = level / count
            out[image, number, 1] = math.sqrt(max(energy / count - (level / count) ** 2, 0))
            out[image, number, 2] = lean / count


@step
def _fold(spectrum: Array, tables: Tables, first: int, stop: int, strip: Array) -> None:
    for at in range(0, len(strip), WIDTH):
        store(strip, at, splat(np.float32(0)))
    for move in range(np.uint64(first), np.uint64(stop)):
        source, target = tables.moves[move, 0], tables.moves[move, 1]
        bins = load(spectrum, source) if source >= 0 else mirrored(load(spectrum, -source))
        gains = load(tables.gains[move], 0)
        store(strip, target, fma(bins, from_parts(gains, gains), load(strip, target)))


@step
def _blank_outside(lines: Array, how: Transform, inside: Array) -> int:
    count = 0
    for row in range(len(inside)):
        line = lines[row * how.pitch :]
        for at in range(inside.shape[1]):
            line[at] = line[at] if inside[row, at] else np.complex64(0)
            count += inside[row, at]
    return count


@step
def _sums(lines: Array, how: Transform, rows: int) -> tuple[float, float, float]:
    """Of |z|, |z|^2 and |z| Re z. The first two are float64, so one pass gives the deviation."""
    low_level = high_level = low_energy = high_energy = splat(0.0)
    lean = zero = splat(np.float32(0))
    for row in range(rows):
        for spare in range(2):
            store(lines, row * how.pitch + how.length + spare * WIDTH, zero)
    for row in range(rows):
        for at in range(row * how.pitch, row * how.pitch + how.length, 2 * WIDTH):
            z, w = load(lines, at), load(lines, at + WIDTH)
            sizes = magnitudes(z, w)
            low, high = widen(sizes)
            low_level, high_level = low_level + low, high_level + high
            low_energy, high_energy = fma(low, low, low_energy), fma(high, high, high_energy)
            lean = fma(sizes, real_parts(z, w), lean)
    return total(low_level + high_level), total(low_energy + high_energy), total(lean)
