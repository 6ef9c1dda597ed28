"""Shrink a picture: average whole blocks of pixels, which is quick, and finish with Lanczos."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from omsfast.images.picture import Box, Picture, packed
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array
from omsfast.runtime.simd.lanes import load, splat, store
from omsfast.runtime.simd.vector import LANES

# Blocks are averaged down to this many times the final size.
_REDUCING_GAP = 3
_LANCZOS_REACH = 3  # final pixels


def averaged_from(max_side: int) -> int:
    """The length from which shrinking starts with blocks."""
    return 2 * _REDUCING_GAP * max_side


def fitted(shape: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    """The shape after shrinking to no more than `max_side` either way."""
    if max_side is None or max(shape) <= max_side:
        return shape
    factor = max_side / max(shape)
    return _nearest(shape[0] * factor), _nearest(shape[1] * factor)


def shrunk(picture: Picture, max_side: int, colour: bool = False) -> Picture:
    return Shrinking(picture.shape, fitted(picture.shape, max_side)).apply(picture, colour)


def nearest_samples(length: int, final: int) -> Array:
    """For each of `final` pixels, the one of `length` that lies under its centre."""
    return (2 * np.arange(final) + 1) * length // (2 * final)


class Shrinking:
    """How a picture of one shape gives a `part` of its copy in another, by default all of it.

    Only the pixels in `window` are needed, and they give the same values as the whole would.
    """

    def __init__(
        self, shape: tuple[int, int], final: tuple[int, int], part: Box | None = None
    ) -> None:
        self._shape = shape
        self._final = final
        self._part = self.window = part or Box.whole(final)
        if shape != final:
            self._down = down = _Span.of(shape[0], final[0], self._part.y, self._part.height)
            self._across = across = _Span.of(shape[1], final[1], self._part.x, self._part.width)
            self.window = Box(across.start, down.start, across.length, down.length)

    def apply(self, window: Picture, colour: bool = False) -> Picture:
        """In float32 grey; or with `colour`, in the same channels, and in bytes if it was."""
        if self._shape == self._final:
            return window
        # Bytes turn grey after the averaging, when there are fewer of them.
        plain_bytes = window.inside is None and window.samples.dtype == np.uint8
        samples = window.filled().samples if colour or plain_bytes else _grey(window)
        small = Picture(self._resized(samples, colour), window.white)
        if colour and window.alpha is not None:
            small.alpha = self._resized(window.alpha, colour)
        if window.inside is None:
            return small
        rows, columns = map(nearest_samples, self._shape, self._final, strict=False)
        part_rows, part_columns = self._part.slices
        chosen = np.ix_(rows[part_rows] - self.window.y, columns[part_columns] - self.window.x)
        return small.within(window.inside[chosen])

    def _resized(self, samples: Array, colour: bool) -> Array:
        down, across = self._down, self._across
        in_bytes = colour and samples.dtype == np.uint8
        if samples.dtype != np.uint8:
            samples = samples.astype(np.float32, copy=False)
        if down.block * across.block > 1:
            samples = _block_means(samples, down.borders(), across.borders())
        if not colour:
            samples = _grey(Picture(samples, None))
        elif in_bytes and samples.dtype != np.uint8:
            samples = np.add(samples, 0.5, out=samples).astype(np.uint8)
        size = self._part.width, self._part.height
        return _resampled(samples, size, (across.first, down.first, across.last, down.last))


class _Span(NamedTuple):
    """Along one axis: the pixels to read, and where the wanted part lies among their blocks."""

    start: int
    length: int
    block: int
    first: float
    last: float

    @classmethod
    def of(cls, length: int, final: int, part_start: int, part_length: int) -> "_Span":
        block = max(1, length // (_REDUCING_GAP * final))
        first = part_start * length / final
        last = (part_start + part_length) * length / final
        reach = _LANCZOS_REACH * max(1, length / final) + block
        start = max(0, block * math.floor((first - reach) / block))
        stop = min(length, block * math.ceil((last + reach) / block))
        return cls(start, stop - start, block, (first - start) / block, (last - start) / block)

    def borders(self) -> Array:
        """Of the blocks. The last may be narrower."""
        return np.append(np.arange(0, self.length, self.block), self.length)


def _resampled(
    samples: Array, size: tuple[int, int], covered: tuple[float, float, float, float]
) -> Array:
    if samples.ndim == 3 and samples.dtype != np.uint8:  # Pillow has floats in grey only
        return np.dstack([_resampled(samples[..., n], size, covered) for n in range(3)])
    return np.asarray(Image.fromarray(samples).resize(size, Image.Resampling.LANCZOS, covered))


def _nearest(length: float) -> int:
    return max(1, math.floor(length + 0.5))


def _grey(picture: Picture) -> Array:
    return picture.luma().astype(np.float32, copy=False)


def _block_means(samples: Array, rows: Array, columns: Array) -> Array:
    """Between these borders. A turned view is read as it lies in memory, which is far quicker."""
    down, across = samples.strides[:2]
    if abs(down) < abs(across):
        return _block_means(samples.swapaxes(0, 1), columns, rows).swapaxes(0, 1)
    if down < 0:
        return _block_means(samples[::-1], rows[-1] - rows[::-1], columns)[::-1]
    if across < 0:
        return _block_means(samples[:, ::-1], rows, columns[-1] - columns[::-1])[:, ::-1]
    lines = packed(samples, samples.dtype).reshape(len(samples), -1)
    shape = len(rows) - 1, len(columns) - 1, *samples.shape[2:]
    # Vectors run past the ends of both.
    sums = np.zeros(lines.shape[1] + LANES, np.float32)
    means = np.empty(math.prod(shape) + LANES, np.float32)
    _average(lines, rows, columns, sums, means)
    return means[:-LANES].reshape(shape)


@kernel
def _average(lines: Array, rows: Array, columns: Array, sums: Array, means: Array) -> None:
    """Add up a band of lines, and then its blocks, with a pixel's channels in one vector."""
    channels = lines.shape[1] // columns[-1]
    done = 0
    for y in range(len(rows) - 1):
        for at in range(len(sums)):
            sums[at] = 0
        for line in lines[rows[y] : rows[y + 1]]:
            for at in range(len(line)):
                sums[at] += np.float32(line[at])
        for x in range(len(columns) - 1):
            block = splat(np.float32(0))
            for column in range(columns[x], columns[x + 1]):
                block = block + load(sums, column * channels)
            area = (rows[y + 1] - rows[y]) * (columns[x + 1] - columns[x])
            store(means, done, block * splat(np.float32(1) / np.float32(area)))
            done += channels
