"""The spectra of the periodic parts of a stack of images, in two passes over strips.

A spectrum is stored transposed and halved, as [horizontal frequency 0..W/2, vertical frequency].
It is also conjugated, so that a forward transform of it is an inverse one but for a conjugate.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from omsfast.features.gabor.fft import STRIP, Transform, plan_for, transform
from omsfast.images.picture import Picture
from omsfast.runtime.jit import kernel, step
from omsfast.runtime.memory import Array, frozen, workspace
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.complex_lanes import (
    WIDTH,
    clear,
    conjugate,
    from_parts,
    mirrored,
    multiply,
    power,
    times_i,
    transpose_strip,
)
from omsfast.runtime.simd.lanes import load, splat, store
from omsfast.runtime.simd.vector import LANES
from omsfast.runtime.thread_pool import ThreadPool

PART_PIXELS = 1 << 18  # the work of one call: little enough to share, and to stay in the cache

_LEVEL_SAMPLES = 64


def periodic_spectra(pictures: list[Picture], pool: ThreadPool) -> Array:
    """(images, at least W/2 + 1, pitch) for pictures of one shape. Rows end in zeros.

    They last until this thread's next call.
    """
    height, width = pictures[0].shape
    across, down = plan_for(width), plan_for(height)
    stack = _grey_stack(pictures)
    row_strips = ceil_div(height, 2 * STRIP)
    column_strips = width // 2 // STRIP + 1
    spectra = workspace("spectra", (len(stack), column_strips * STRIP, down.pitch), np.complex64)
    job = _Job(stack, spectra, across.record, down.record, _edge(width), _edge(height))
    room = 3 * STRIP * max(across.pitch, down.pitch) + max(across.scratch, down.scratch)

    def in_parts(run: Callable[..., None], strips: int) -> None:
        size = ceil_div(strips, max(1, stack.size // PART_PIXELS))

        def part(first: int) -> None:
            run(job, first, min(first + size, strips), workspace("strips", (room,), np.complex64))

        pool.share(part, range(0, strips, size))

    in_parts(_transform_rows, row_strips)
    in_parts(_transform_columns, column_strips)
    return spectra


def move_to_corners(spectra: Array, height: int, width: int) -> None:
    """Make them the spectra of the values at the pixels' top left corners."""
    spectra = spectra[:, : width // 2 + 1]
    spectra *= _half_pixel(width, width // 2 + 1)[:, None]
    spectra *= _half_pixel(height, spectra.shape[2])


@functools.lru_cache(1024)
def _half_pixel(length: int, bins: int) -> Array:
    return frozen(np.exp(1j * np.pi * np.arange(bins) / length), np.complex64)


def _grey_stack(pictures: list[Picture]) -> Array:
    shape = len(pictures), *pictures[0].shape
    pixels = workspace("pixels", (math.prod(shape) + LANES,), np.float32)  # loads overrun
    stack = pixels[:-LANES].reshape(shape)
    for number, picture in enumerate(pictures):
        picture.luma(out=stack[number])
    return stack


class _Job(NamedTuple):
    stack: Array
    spectra: Array
    across: Transform
    down: Transform
    across_edge: Array
    down_edge: Array


@functools.lru_cache(1024)
def _edge(length: int) -> Array:
    """The DFT of a unit jump across the border: +1 at the first pixel and -1 at the last."""
    return frozen(1 - np.exp(2j * np.pi * np.arange(length + WIDTH) / length), np.complex64)


@kernel
def _transform_rows(job: _Job, first: int, stop: int, buffers: Array) -> None:
    """Sixteen real rows at a time, as the real and imaginary parts of eight complex ones."""
    count, height, width = job.stack.shape
    pitch = job.across.pitch
    bins = width // 2 + 1
    size = STRIP * pitch
    half = splat(np.float32(0.5))
    upper = buffers
    lower = buffers[size:]
    both = buffers[2 * size :]
    scratch = buffers[3 * size :]
    for number in range(count):
        image, spectrum = job.stack[number], job.spectra[number]
        level = splat(_level(image))
        for top in range(2 * STRIP * first, 2 * STRIP * stop, 2 * STRIP):
            for row in range(STRIP):
                real = image[min(top + row, height - 1)]
                imaginary = image[min(top + STRIP + row, height - 1)]
                for at in range(0, width, WIDTH):
                    pair = from_parts(load(real, at), load(imaginary, at))
                    store(upper, row * pitch + at, pair - level)
            transform(job.across, upper, both, scratch)
            for start in range(0, size, pitch):
                both[start + width] = both[start]
                for at in range(0, bins, WIDTH):
                    plus = load(both, start + at)
                    minus = mirrored(load(both, start + width - at - (WIDTH - 1)))
                    store(upper, start + at, (plus + minus) * half)
                    store(lower, start + at, times_i(minus - plus) * half)
            transpose_strip(upper, pitch, bins, spectrum[0, top:], job.down.pitch)
            transpose_strip(lower, pitch, bins, spectrum[0, top + STRIP :], job.down.pitch)


@step
def _level(image: Array) -> np.float32:
    """Near enough the mean that brightness costs no precision; exact for a constant image."""
    height, width = image.shape
    total = 0.0
    for sample in range(_LEVEL_SAMPLES):
        row = sample
        column = 25 * sample % _LEVEL_SAMPLES
        total += image[row * height // _LEVEL_SAMPLES, column * width // _LEVEL_SAMPLES]
    return np.float32(total / _LEVEL_SAMPLES)


@kernel
def _transform_columns(job: _Job, first: int, stop: int, buffers: Array) -> None:
    """Finish the transform, and take away the smooth part that the borders' jumps define."""
    count, height, width = job.stack.shape
    pitch = job.down.pitch
    size = STRIP * pitch
    lines = buffers
    side_jump = buffers[size:]
    scratch = buffers[2 * size :]
    for number in range(count):
        image, spectrum = job.stack[number], job.spectra[number]
        clear(lines, size)
        for row in range(height):
            lines[row] = image[row, width - 1] - image[row, 0]
        transform(job.down, lines, side_jump, scratch)
        for top in range(STRIP * first, STRIP * stop, STRIP):
            transform(job.down, spectrum[top], lines, scratch)
            for frequency in range(top, min(top + STRIP, width // 2 + 1)):
                line = spectrum[frequency]
                start = (frequency - top) * pitch
                top_jump = _spread(line[height - 1] - line[0])
                across = _spread(job.across_edge[frequency])
                least = power(across) + splat(np.float32(1e-30))  # 0 / 0 at the mean
                for at in range(0, height, WIDTH):
                    down = load(job.down_edge, at)
                    jumps = multiply(down, top_jump) + multiply(load(side_jump, at), across)
                    smooth = jumps / (power(down) + least)  # the Laplacian is minus that
                    store(line, at, conjugate(load(lines, start + at) + smooth))
                for at in range(height, pitch):
                    line[at] = 0


@step
def _spread(number: np.complex64) -> Array:
    return from_parts(splat(number.real), splat(number.imag))
