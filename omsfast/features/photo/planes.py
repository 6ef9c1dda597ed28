"""What the descriptors of one photo share, computed once, and the counting that they all do."""

from typing import NamedTuple

import numpy as np

from omsfast.images.grey import prewitt
from omsfast.runtime.jit import allocating_kernel, allocating_step
from omsfast.runtime.memory import Array

DIRECTIONS = 16

_FAINTEST_COLOUR = 2  # levels; compression leaves this much in a grey scan
_BORDERS = np.pi * (np.arange(DIRECTIONS) + 0.5) / DIRECTIONS
_BORDER_SINES, _BORDER_COSINES = np.array([np.sin(_BORDERS), np.cos(_BORDERS)], np.float32)


class Plane(NamedTuple):
    grey: Array  # float32, from 0 to 255
    inside: Array  # bytes, 1 where a pixel counts


class Planes(NamedTuple):
    full: Plane
    half: Plane  # the mean of each square of four pixels
    half_gradients: Array  # Prewitt's
    rgb: Array  # (height, 3 * width) bytes
    opponents: Array  # (2, ...) at half size: red against green, and yellow against blue
    has_colour: bool  # a grey picture has none, however it was saved
    masked: bool


@allocating_kernel
def planes_of(grey: Array, rgb: Array, mask: Array) -> Planes:
    """`rgb` and `mask` may be empty. `grey` is rounded in place, as a grey copy would be."""
    height, width = grey.shape
    full = Plane(grey, np.empty((height, width), np.uint8))
    for y in range(height):
        for x in range(width):
            grey[y, x] = np.rint(grey[y, x])
        for x in range(width):
            full.inside[y, x] = mask[y, x] if len(mask) else True
    half = _halved(full)
    opponents = np.empty((2, height // 2, width // 2), np.float32)
    has_colour = len(rgb) > 0 and _fill_opponents(rgb, opponents) > 0
    return Planes(full, half, prewitt(half.grey), rgb, opponents, has_colour, len(mask) > 0)


@allocating_step
def count(codes: Array, inside: Array, counts: Array) -> int:
    """Write how often each byte occurs where `inside` is 1. Returns the total."""
    # Neighbours often share a code. With four tallies, they do not wait for each other.
    tallies = np.zeros((4, 256), np.int32)
    codes, inside, whole = codes.ravel(), inside.ravel(), codes.size // 4
    for group in range(whole):
        for lane in range(4):
            tallies[lane, codes[4 * group + lane]] += inside[4 * group + lane]
    for at in range(4 * whole, len(codes)):
        tallies[0, codes[at]] += inside[at]
    total = 0
    for code in range(len(counts)):
        found = tallies[0, code] + tallies[1, code] + tallies[2, code] + tallies[3, code]
        counts[code] = found
        total += found
    return total


@allocating_step
def share(codes: Array, inside: Array, shares: Array) -> None:
    """`count`, as shares of the total."""
    total = max(count(codes, inside, shares), 1)
    for code in range(len(shares)):
        shares[code] /= total


@allocating_step
def share_directions(gradients: Array, inside: Array, threshold: float, shares: Array) -> None:
    """The share of pixels whose gradient points each of 16 ways, up to a half turn.

    Bin 0 is centred on the horizontal. A last bin holds those no longer than `threshold`.
    """
    codes = np.empty(inside.shape, np.uint8)
    least = np.float32(threshold * threshold)
    for row in range(len(codes)):
        across, up, code = gradients[0, row], gradients[1, row], codes[row]
        for at in range(len(code)):
            x = across[at] if up[at] >= 0 else -across[at]
            y = abs(up[at])
            passed = np.int32(0)
            for n in range(DIRECTIONS):
                passed = np.int32(passed + (y * _BORDER_COSINES[n] > x * _BORDER_SINES[n]))
            code[at] = passed % DIRECTIONS if x * x + y * y > least else DIRECTIONS
    share(codes, inside, shares)


@allocating_step
def _halved(plane: Plane) -> Plane:
    shape = plane.grey.shape[0] // 2, plane.grey.shape[1] // 2
    half = Plane(np.empty(shape, np.float32), np.empty(shape, np.uint8))
    for y in range(shape[0]):
        above, below, row = plane.grey[2 * y], plane.grey[2 * y + 1], half.grey[y]
        for x in range(len(row)):
            total = above[2 * x] + above[2 * x + 1] + below[2 * x] + below[2 * x + 1]
            row[x] = total * np.float32(0.25)
        upper, lower, inside = plane.inside[2 * y], plane.inside[2 * y + 1], half.inside[y]
        for x in range(len(inside)):
            inside[x] = upper[2 * x] | upper[2 * x + 1] | lower[2 * x] | lower[2 * x + 1]
    return half


@allocating_step
def _fill_opponents(rgb: Array, opponents: Array) -> int:
    """Returns how many of their pixels have colour."""
    coloured = 0
    for y in range(opponents.shape[1]):
        above, below = rgb[2 * y], rgb[2 * y + 1]
        red_green, yellow_blue = opponents[0, y], opponents[1, y]
        for x in range(len(red_green)):
            at = 6 * x
            red = np.float32(above[at] + above[at + 3] + below[at] + below[at + 3])
            green = np.float32(above[at + 1] + above[at + 4] + below[at + 1] + below[at + 4])
            blue = np.float32(above[at + 2] + above[at + 5] + below[at + 2] + below[at + 5])
            red_green[x] = (red - green) * np.float32(0.25)
            yellow_blue[x] = (red + green - blue - blue) * np.float32(0.125)
        for x in range(len(red_green)):
            reddish = abs(red_green[x]) > _FAINTEST_COLOUR
            coloured += reddish | (abs(yellow_blue[x]) > _FAINTEST_COLOUR)
    return coloured
