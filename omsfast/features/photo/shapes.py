"""Shape descriptors: of the edges, and of the photo's main region."""

import math

import numpy as np

from omsfast.features.photo.planes import Planes, count, share_directions
from omsfast.images.grey import LEVELS, THRESHOLD, fuzzy_centres, prewitt
from omsfast.runtime.jit import allocating_kernel, allocating_step, step
from omsfast.runtime.memory import Array

_LEAST_AREA = 16  # pixels, of a region that has a shape
_HU_DEGREES = 1, 2, 2, 2, 4, 3, 4
_OUTLINE_POINTS = 128
_HARMONICS = 1, *range(-8, 0), *range(2, 9)
_WAVES = np.exp(-2j * np.pi * np.outer(_HARMONICS, range(_OUTLINE_POINTS)) / _OUTLINE_POINTS)
_STAIR_STEPS = 4
_FIGURE = 1  # in a map of parts; those that have been filled count on from it


@allocating_kernel
def edges(planes: Planes, out: Array) -> None:
    """The histogram of 16 directions across Prewitt edges, and the share of other pixels."""
    share_directions(prewitt(planes.full.grey), planes.full.inside, float(THRESHOLD), out)


@allocating_kernel
def _main_region(planes: Planes) -> tuple[Array, int]:
    """At half size with an empty rim, the largest connected part of the figure; and its area."""
    parts = _figure(planes)
    pixels = parts.ravel()
    stack = np.empty(parts.size, np.int32)
    number = _FIGURE
    largest = -1
    area = 0
    for start in range(len(pixels)):
        if pixels[start] == _FIGURE:
            number += 1
            found = _fill(pixels, parts.shape[1], start, number, stack)
            if found > area:
                largest, area = number, found
    for at in range(len(pixels)):
        pixels[at] = pixels[at] == largest
    return parts, area


def moments(planes: Planes, out: Array) -> None:
    """Hu's seven invariants, each under the root of its degree, and unsigned."""
    region, area = _main_region(planes)
    if area >= _LEAST_AREA:
        _hu_invariants(region, area, out)


def outline(planes: Planes, out: Array) -> None:
    """Fourier descriptors: the outline's harmonics from -8 to 8, relative to the first."""
    region, area = _main_region(planes)
    if area >= _LEAST_AREA:
        _harmonics(region, out)


@allocating_kernel
def _hu_invariants(region: Array, area: int, out: Array) -> None:
    down = across = 0
    for y in range(region.shape[0]):
        for x in range(region.shape[1]):
            down += y * region[y, x]
            across += x * region[y, x]
    # In units that give the region an area of 1, about its centre. A turn multiplies each of
    # these complex moments by a phase.
    unit = 1 / math.sqrt(area)
    c11, c20, c30, c21 = 0.0, 0j, 0j, 0j
    for y in range(region.shape[0]):
        v = (y - down / area) * unit
        s0 = 0.0
        s1 = 0.0
        s2 = 0.0
        s3 = 0.0
        for x in range(region.shape[1]):
            u = (x - across / area) * unit
            share = region[y, x] * unit * unit
            s0, s1, s2, s3 = s0 + share, s1 + share * u, s2 + share * u * u, s3 + share * u * u * u
        c11 += s2 + v * v * s0
        c20 += complex(s2 - v * v * s0, 2 * v * s1)
        c30 += complex(s3 - 3 * v * v * s1, 3 * v * s2 - v * v * v * s0)
        c21 += complex(s3 + v * v * s1, v * s2 + v * v * v * s0)
    c12 = c21.conjugate()
    skew, lean = c30 * c12 * c12 * c12, c20 * c12 * c12
    hu = c11, abs(c20) ** 2, abs(c30) ** 2, abs(c21) ** 2, skew.real, lean.real, skew.imag
    for n in range(len(hu)):
        out[n] = abs(hu[n]) ** (1 / _HU_DEGREES[n])


@allocating_kernel
def _harmonics(region: Array, out: Array) -> None:
    points = _evenly_spaced(_trace(region))
    first = 0.0
    for number in range(len(_WAVES)):
        total = 0j
        for at in range(_OUTLINE_POINTS):
            total += points[at] * _WAVES[number, at]
        if number == 0:
            first = abs(total)
        else:
            out[number - 1] = abs(total) / first


@allocating_step
def _figure(planes: Planes) -> Array:
    """The mask, or else that of two fuzzy c-means clusters which has less of the border."""
    grey, inside = planes.half
    height, width = grey.shape
    levels = np.empty((height, width), np.uint8)
    histogram = np.empty(LEVELS)
    for y in range(height):
        for x in range(width):
            levels[y, x] = np.rint(grey[y, x])
    count(levels, inside, histogram)
    centres = fuzzy_centres(histogram, 2)
    cut = int((centres[0] + centres[1]) / 2)
    bright_border = 0
    for y in range(height):
        for x in range(0, width, 1 if y == 0 or y == height - 1 else width - 1):
            bright_border += 1 if levels[y, x] > cut else -1
    figure = np.zeros((height + 2, width + 2), np.int32)
    for y in range(height):
        for x in range(width):
            apart = (levels[y, x] > cut) != (bright_border > 0)
            figure[y + 1, x + 1] = inside[y, x] if planes.masked else apart
    return figure


@step
def _fill(pixels: Array, width: int, start: int, number: int, stack: Array) -> int:
    """Give a connected part its number, a run of a row at a time. Returns its area."""
    stack[0] = start
    waiting = 1
    area = 0
    while waiting:
        waiting -= 1
        left = right = int(stack[waiting])
        if pixels[left] != _FIGURE:
            continue
        while pixels[left - 1] == _FIGURE:
            left -= 1
        while pixels[right] == _FIGURE:
            right += 1
        area += right - left
        for at in range(left, right):
            pixels[at] = number
            for beside in at - width, at + width:
                if pixels[beside] == _FIGURE and (at == left or pixels[beside - 1] != _FIGURE):
                    stack[waiting] = beside
                    waiting += 1
    return area


@allocating_step
def _trace(region: Array) -> Array:
    """The corners that a clockwise walk between pixels around the region passes."""
    corners = np.empty(2 * region.size, np.complex64)
    pixels = region.ravel()
    first = 0
    while not pixels[first]:
        first += 1
    top, left = divmod(first, region.shape[1])
    y = top
    x = left
    down = 0
    across = 1
    passed = 0
    while passed == 0 or y != top or x != left:
        corners[passed] = complex(x, y)
        y = y + down
        x = x + across
        passed = passed + 1
        if not region[y + (down + across - 1) // 2, x + (across - down - 1) // 2]:
            down, across = across, -down  # nothing ahead on the right: turn right
        elif region[y + (down - across - 1) // 2, x + (across + down - 1) // 2]:
            down, across = -across, down
    return corners[:passed]


@allocating_step
def _evenly_spaced(corners: Array) -> Array:
    """Points along a running mean of the corners.

    Pixel stairs are longer than the slope that they draw, by more at some angles than others.
    """
    moves = np.empty(len(corners), np.complex128)
    length = 0.0
    for at in range(len(corners)):
        moves[at] = (corners[at] - corners[at - _STAIR_STEPS]) / _STAIR_STEPS
        length += abs(moves[at])
    points = np.zeros(_OUTLINE_POINTS, np.complex128)
    place = 0j
    walked = 0.0
    found = 0
    for move in moves:
        while found < _OUTLINE_POINTS and found * length / _OUTLINE_POINTS < walked + abs(move):
            points[found] = place + move * ((found * length / _OUTLINE_POINTS - walked) / abs(move))
            found += 1
        place = place + move
        walked = walked + abs(move)
    return points
