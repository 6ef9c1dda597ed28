"""Texture descriptors besides Gabor's."""

import math

import numpy as np

from omsfast.features.photo.planes import DIRECTIONS, Plane, Planes, share, share_directions
from omsfast.runtime.jit import allocating_kernel, allocating_step, step
from omsfast.runtime.memory import Array

# A pattern is uniform if it changes at most twice around the circle. The others share a bin.
_UNIFORM = [code for code in range(256) if (code ^ (code >> 1 | code << 7 & 255)).bit_count() <= 2]
_PATTERN_BINS = np.array([_UNIFORM.index(c) if c in _UNIFORM else 58 for c in range(256)])
# A diagonal neighbour on the unit circle lies among a corner pixel and two side pixels.
_SIDE_WEIGHT = np.float32(math.sqrt(2) - 1)

_GREYS = 16
_OFFSETS = (0, 1), (1, 1), (1, 0), (1, -1)

_LARGEST_WINDOW = 16
_TAMURA_THRESHOLD = 12.0


@allocating_kernel
def lbp(planes: Planes, out: Array) -> None:
    """Histograms of the 58 uniform local binary patterns and the rest, at full and half size."""
    shares = np.empty(256, np.float32)
    for at in range(len(out)):
        out[at] = 0
    for number, plane in enumerate((planes.full, planes.half)):
        _share_patterns(plane, shares)
        for code in range(256):
            out[number * len(out) // 2 + _PATTERN_BINS[code]] += shares[code] / 2


@allocating_kernel
def cooccurrence(planes: Planes, out: Array) -> None:
    """Haralick's contrast, homogeneity, energy, entropy and correlation of 16 greys at half size.

    First their means over four directions, then their ranges, which no quarter turn changes.
    """
    shares = np.empty(_GREYS**2, np.float32)
    statistics = np.empty((len(_OFFSETS), 5))
    for number, (down, across) in enumerate(_OFFSETS):
        _share_pairs(planes.half, down, across, shares)
        for n, value in enumerate(_haralick(shares)):
            statistics[number, n] = value
    for n in range(5):
        a, b, c, d = statistics[0, n], statistics[1, n], statistics[2, n], statistics[3, n]
        out[n] = (a + b + c + d) / 4
        out[5 + n] = max(a, b, c, d) - min(a, b, c, d)


@allocating_kernel
def tamura(planes: Planes, out: Array) -> None:
    """Coarseness in pixels, contrast in grey levels, and directionality from 0 to 1; half size."""
    out[0] = _coarseness(planes.half)
    out[1] = _contrast(planes.half)
    out[2] = _directionality(planes)


@allocating_step
def _share_patterns(plane: Plane, shares: Array) -> None:
    """For all but the border: a bit for each of 8 neighbours that is no darker, from the right."""
    shape = plane.grey.shape[0] - 2, plane.grey.shape[1] - 2
    codes, inside = np.empty(shape, np.uint8), np.empty(shape, np.uint8)
    for y in range(shape[0]):
        above, level, below, row = plane.grey[y], plane.grey[y + 1], plane.grey[y + 2], codes[y]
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
        for x in range(len(row)):
            inside[y, x] = plane.inside[y + 1, x + 1]
    share(codes, inside, shares)


@step
def _two_bits(side: np.float32, corner: np.float32, next_side: np.float32) -> int:
    # Differences are whole quarters, so the slack only keeps an exact tie a tie.
    diagonal = corner + _SIDE_WEIGHT * (side + next_side)
    return int(side >= np.float32(0)) | int(diagonal >= np.float32(-1e-4)) << 1


@allocating_step
def _share_pairs(plane: Plane, down: int, across: int, shares: Array) -> None:
    shape = plane.grey.shape[0] - down, plane.grey.shape[1] - abs(across)
    codes, both = np.empty(shape, np.uint8), np.empty(shape, np.uint8)
    left = max(0, -across)
    scale = np.float32(_GREYS / 256)
    for y in range(shape[0]):
        here, there = plane.grey[y, left:], plane.grey[y + down, left + across :]
        for x in range(shape[1]):
            codes[y, x] = np.int32(here[x] * scale) * _GREYS + np.int32(there[x] * scale)
        first, second = plane.inside[y, left:], plane.inside[y + down, left + across :]
        for x in range(shape[1]):
            both[y, x] = first[x] & second[x]
    share(codes, both, shares)


@step
def _haralick(shares: Array) -> tuple[float, float, float, float, float]:
    contrast = homogeneity = power = entropy = total = mean = square = 0.0
    for i in range(_GREYS):
        for j in range(_GREYS):
            p = (np.float64(shares[i * _GREYS + j]) + shares[j * _GREYS + i]) / 2
            contrast += p * (i - j) ** 2
            homogeneity += p / (1 + (i - j) ** 2)
            power += p * p
            entropy -= p * math.log(p) if p else 0
            total = total + p
            mean = mean + p * i
            square = square + p * i * i
    variance = square - mean * mean / total if contrast else 1
    return contrast, homogeneity, math.sqrt(power), entropy, 1 - contrast / (2 * variance)


@allocating_step
def _coarseness(plane: Plane) -> float:
    """The mean side of the windows that differ most across a pixel."""
    height, width = plane.grey.shape
    margin = min(_LARGEST_WINDOW, min(height, width) // 4)
    shape = height - 2 * margin, width - 2 * margin
    greatest = np.zeros(shape, np.float32)
    sides = np.zeros(shape, np.uint8)
    means = plane.grey
    side = 2
    while side <= margin:
        means = _doubled_windows(means, side // 2)
        before = margin - side
        middle = margin - side // 2
        for y in range(shape[0]):
            left, right = means[y + middle, before:], means[y + middle, margin:]
            above, below = means[y + before, middle:], means[y + margin, middle:]
            record = greatest[y]
            winners = sides[y]
            for x in range(shape[1]):
                across, down = abs(left[x] - right[x]), abs(above[x] - below[x])
                gap = across if across > down else down
                winners[x] = side if gap > record[x] else winners[x]
                record[x] = gap if gap > record[x] else record[x]
        side *= 2
    total = pixels = 0
    for y in range(shape[0]):
        inside = plane.inside[y + margin, margin:]
        for x in range(shape[1]):
            total = total + max(sides[y, x], 1) * inside[x]
            pixels = pixels + inside[x]
    return total / max(pixels, 1)


@allocating_step
def _doubled_windows(means: Array, side: int) -> Array:
    """From the mean of the window of this side below and right of each pixel, to twice that."""
    doubled = np.empty((means.shape[0] - side, means.shape[1] - side), np.float32)
    for y in range(len(doubled)):
        left, right = means[y], means[y, side:]
        lower_left, lower_right = means[y + side], means[y + side, side:]
        for x in range(doubled.shape[1]):
            doubled[y, x] = (left[x] + right[x] + lower_left[x] + lower_right[x]) * np.float32(0.25)
    return doubled


@allocating_step
def _contrast(plane: Plane) -> float:
    """The deviation, over the fourth root of the kurtosis."""
    grey, inside = plane.grey.ravel(), plane.inside.ravel()
    pixels = total = second = fourth = 0.0
    for at in range(len(grey)):
        pixels = pixels + inside[at]
        total = total + np.float64(inside[at]) * grey[at]
    for at in range(len(grey)):
        square = inside[at] * (grey[at] - total / pixels) ** 2
        second = second + square
        fourth = fourth + square * square
    return second / pixels / (fourth / pixels + 1e-12) ** 0.25


@allocating_step
def _directionality(planes: Planes) -> float:
    """1 less the directions' second moment about their peak, as a share of an even spread's."""
    shares = np.empty(DIRECTIONS + 1, np.float32)
    share_directions(planes.half_gradients, planes.half.inside, _TAMURA_THRESHOLD, shares)
    peak = 0
    for at in range(DIRECTIONS):
        peak = at if shares[at] > shares[peak] else peak
    moment = even = edges = 0.0
    for gap in range(-DIRECTIONS // 2, DIRECTIONS // 2):
        found = shares[(peak + gap) % DIRECTIONS]
        moment = moment + found * gap**2
        even = even + gap**2 / DIRECTIONS
        edges = edges + found
    return max(0, 1 - moment / (edges * even)) if edges else 0
