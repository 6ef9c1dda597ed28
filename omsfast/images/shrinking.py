"""Shrink a picture: average whole blocks of pixels, which is quick, and finish with Lanczos."""

import math

import numpy as np
from PIL import Image

from omsfast.images.picture import Picture, packed
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array
from omsfast.runtime.simd.lanes import load, splat, store
from omsfast.runtime.simd.vector import LANES

# Blocks are averaged down to this many times the final size.
_REDUCING_GAP = 3


def averaged_from(max_side: int) -> int:
    """The length from which shrinking starts with blocks."""
    return 2 * _REDUCING_GAP * max_side


def shrunk(picture: Picture, max_side: int, colour: bool = False) -> Picture:
    """No longer than `max_side` either way: in float32, or with `colour` in bytes if it was."""
    height, width = picture.shape
    factor = max_side / max(height, width)
    if factor >= 1:
        return picture
    size = _nearest(width * factor), _nearest(height * factor)
    across = max(1, width // (_REDUCING_GAP * size[0]))
    down = max(1, height // (_REDUCING_GAP * size[1]))
    # Bytes turn grey after the averaging, when there are fewer of them.
    plain_bytes = picture.inside is None and picture.samples.dtype == np.uint8
    samples = picture.filled().samples if colour or plain_bytes else _grey(picture)
    in_bytes = colour and samples.dtype == np.uint8
    if colour and not in_bytes:
        samples = samples.astype(np.float32, copy=False)
    if across * down > 1:
        samples = _block_means(samples, _borders(height, down), _borders(width, across))
    if not colour:
        samples = _grey(Picture(samples, picture.white))
    elif in_bytes and samples.dtype != np.uint8:
        samples = np.add(samples, 0.5, out=samples).astype(np.uint8)
    covered = 0, 0, width / across, height / down  # the last blocks may be narrower
    small = Picture(_resampled(samples, size, covered), picture.white)
    if colour and picture.alpha is not None:
        small.alpha = shrunk(Picture(picture.alpha, None), max_side, colour).samples
    if picture.inside is None:
        return small
    mask = Image.fromarray(picture.inside).resize(size, Image.Resampling.NEAREST)
    return small.within(np.asarray(mask))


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


def _borders(length: int, block: int) -> Array:
    return np.append(np.arange(0, length, block), length)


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
    channels, done = lines.shape[1] // columns[-1], 0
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
