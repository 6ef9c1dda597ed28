"""Texture descriptors besides Gabor's."""

import math

import numpy as np

from omsfast.features.photo.planes import (
    DIRECTIONS,
    Planes,
    counts,
    direction_shares,
    neighbours,
    shares,
)
from omsfast.runtime.jit import kernel, step
from omsfast.runtime.memory import Array

# A pattern is uniform if it changes at most twice around the circle. The others share a bin.
_UNIFORM = [code for code in range(256) if (code ^ (code >> 1 | code << 7 & 255)).bit_count() <= 2]
_PATTERN_BINS = np.array([_UNIFORM.index(c) if c in _UNIFORM else 58 for c in range(256)])
# A diagonal neighbour on the unit circle lies among a corner pixel and two side pixels.
_SIDE_WEIGHT = np.float32(math.sqrt(2) - 1)

_GREYS = 16
_OFFSETS = (0, 1), (1, 1), (1, 0), (1, -1)
_GAPS = np.subtract.outer(range(_GREYS), range(_GREYS)) ** 2

_LARGEST_WINDOW = 16
_TAMURA_THRESHOLD = 12


def lbp(planes: Planes) -> Array:
    """Histograms of the 58 uniform local binary patterns and the rest, at full and half size."""
    histograms = []
    for grey, inside in (planes.grey, planes.inside), (planes.half_grey, planes.half_inside):
        found = shares(binary_patterns(grey), inside[1:-1, 1:-1], 256)
        histograms.append(np.bincount(_PATTERN_BINS, found))
    return np.concatenate(histograms) / 2


def cooccurrence(planes: Planes) -> Array:
    """Haralick's contrast, homogeneity, energy, entropy and correlation of 16 greys at half size.

    First their means over four directions, then their ranges, which no quarter turn changes.
    """
    greys = (planes.half_grey * np.float32(_GREYS / 256)).astype(np.uint8)
    pairs = np.empty((len(_OFFSETS), _GREYS, _GREYS))
    for matrix, offset in zip(pairs, _OFFSETS, strict=True):
        here, there = neighbours(greys, *offset)
        both = np.bitwise_and(*neighbours(planes.half_inside, *offset))
        matrix.flat[:] = counts(here * np.uint8(_GREYS) + there, both, _GREYS**2)
    pairs = pairs + pairs.swapaxes(1, 2)
    pairs /= np.maximum(pairs.sum((1, 2), keepdims=True), 1)
    terms = [_GAPS * pairs, pairs / (1 + _GAPS), pairs**2, -pairs * np.log(pairs + 1e-300)]
    contrast, homogeneity, power, entropy = np.sum(terms, (2, 3))
    levels = pairs.sum(2)
    # The contrast that the same greys would have if neighbours were independent.
    by_chance = (levels @ _GAPS * levels).sum(1)
    correlation = 1 - contrast / np.maximum(by_chance, 1e-300)
    statistics = np.array([contrast, homogeneity, np.sqrt(power), entropy, correlation])
    return np.concatenate([statistics.mean(1), np.ptp(statistics, axis=1)])


def tamura(planes: Planes) -> Array:
    """Coarseness in pixels, contrast in grey levels, and directionality from 0 to 1; half size."""
    return np.array([_coarseness(planes), _contrast(planes), _directionality(planes)])


def binary_patterns(grey: Array) -> Array:
    """For all but the border: a bit for each of 8 neighbours that is no darker, from the right."""
    codes = np.empty((grey.shape[0] - 2, grey.shape[1] - 2), np.uint8)
    _binary_patterns(grey, codes)
    return codes


def _coarseness(planes: Planes) -> float:
    """The mean side of the windows that differ most across a pixel."""
    grey, side = planes.half_grey, 1
    margin = min(_LARGEST_WINDOW, min(grey.shape) // 4)
    inside = planes.half_inside[margin:-margin, margin:-margin]
    greatest, sides = np.zeros(inside.shape, np.float32), np.ones(inside.shape, np.uint8)
    means = grey.copy()
    while (side := 2 * side) <= margin:
        _double_windows(means, side // 2)
        _keep_greatest(means, side, margin, greatest, sides)
    return float(shares(sides, inside, margin + 1) @ np.arange(margin + 1))


def _contrast(planes: Planes) -> float:
    """The deviation, over the fourth root of the kurtosis."""
    histogram = shares(planes.half_grey.astype(np.uint8), planes.half_inside, 256)
    squares = (np.arange(256) - histogram @ np.arange(256)) ** 2
    return float(histogram @ squares / (histogram @ squares**2 + 1e-12) ** 0.25)


def _directionality(planes: Planes) -> float:
    """1 less the directions' second moment about their peak, as a share of an even spread's."""
    histogram = direction_shares(planes.half_gradients, planes.half_inside, _TAMURA_THRESHOLD)[:-1]
    if not histogram.any():
        return 0
    gaps = (np.arange(DIRECTIONS) - histogram.argmax() + DIRECTIONS // 2) % DIRECTIONS
    squares = (gaps - DIRECTIONS // 2) ** 2
    return max(0, 1 - float(histogram @ squares / histogram.sum() / squares.mean()))


@kernel
def _binary_patterns(grey: Array, codes: Array) -> None:
    for y in range(len(codes)):
        above, level, below, row = grey[y], grey[y + 1], grey[y + 2], codes[y]
        for x in range(len(row)):
            centre = level[x + 1]
            right, left = level[x + 2] - centre, level[x] - centre
            up, down = above[x + 1] - centre, below[x + 1] - centre
            row[x] = (
                _two_bits(right, above[x + 2] - centre, up)
                | _two_bits(up, above[x] - centre, left) << 2
                | _two_bits(left, below[x] - centre, down) << 4
                | _two_bits(down, below[x + 2] - centre, right) << 6
            )


@step
def _two_bits(side: np.float32, corner: np.float32, next_side: np.float32) -> int:
    # Differences are whole quarters, so the slack only keeps an exact tie a tie.
    return int(side >= 0) | int(corner + _SIDE_WEIGHT * (side + next_side) >= -1e-4) << 1


@kernel
def _double_windows(means: Array, side: int) -> None:
    """From the mean of the window of this side below and right of each pixel, to twice that."""
    for y in range(len(means) - side):
        top, bottom = means[y], means[y + side]
        for x in range(len(top)):
            top[x] += bottom[x]
        beside = top[side:]
        for x in range(len(beside)):
            top[x] = (top[x] + beside[x]) * np.float32(0.25)


@kernel
def _keep_greatest(means: Array, side: int, margin: int, greatest: Array, sides: Array) -> None:
    before, middle = margin - side, margin - side // 2
    for y in range(len(sides)):
        left, right = means[y + middle, before:], means[y + middle, margin:]
        above, below = means[y + before, middle:], means[y + margin, middle:]
        record, winners = greatest[y], sides[y]
        for x in range(len(winners)):
            across, down = abs(left[x] - right[x]), abs(above[x] - below[x])
            gap = across if across > down else down
            winners[x] = side if gap > record[x] else winners[x]
            record[x] = gap if gap > record[x] else record[x]
