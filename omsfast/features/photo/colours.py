"""Colour descriptors. A grey picture has none of them."""

import numpy as np

from omsfast.features.photo.planes import Planes, counts, neighbours, shares
from omsfast.runtime.jit import kernel, step
from omsfast.runtime.memory import Array
from omsfast.segmentation.grey import prewitt

_STEPS_ACROSS = 64  # the correlogram's step is this part of the longer side
_DOUBT = 20  # pixels; it keeps a rare colour's chance near 0
_STRENGTHS = np.array([6, 15, 40, 100], np.float32) ** 2
_BANDS = 6


def colour(planes: Planes) -> Array | None:
    """The HSV histogram: 12 hues, by 4 saturations, by 4 values."""
    if planes.rgb is None:
        return None
    return shares(hsv_bins(planes.rgb, 12, 4), planes.inside, 12 * 4 * 4)


def correlogram(planes: Planes) -> Array | None:
    """For each of 72 colours, the chance that a step right or down from it finds it again."""
    if planes.rgb is None:
        return None
    bins, size = hsv_bins(planes.rgb, 8, 3), 8 * 3 * 3
    length = max(1, round(max(bins.shape) / _STEPS_ACROSS))
    repeats = np.zeros(size)
    for offset in (0, length), (length, 0):
        here, there = neighbours(bins, *offset)
        both = np.bitwise_and(*neighbours(planes.inside, *offset))
        repeats += counts(here, both & (here == there).view(np.uint8), size)
    return repeats / (2 * counts(bins, planes.inside, size) + _DOUBT)


def colour_edges(planes: Planes) -> Array | None:
    """The joint histogram of 5 gradient strengths in red-green, in yellow-blue and in grey."""
    if planes.rgb is None:
        return None
    codes = np.zeros(planes.half_grey.size, np.uint8)
    red_green, yellow_blue = map(prewitt, planes.opponents)
    # The gains bring the three to a like range.
    for gradients, gain in (red_green, 1.5), (yellow_blue, 1), (planes.half_gradients, 0.5):
        _append_strength(gradients.reshape(2, -1), np.float32(gain), codes)
    return shares(codes, planes.half_inside, 5**3)


def layout(planes: Planes) -> Array | None:
    """Grey, red-green, yellow-blue and the root of the gradient, in 6 bands from the top down."""
    if planes.rgb is None:
        return None
    across, up = planes.half_gradients
    roughness = np.sqrt(np.sqrt(across * across + up * up))
    rows = np.array([plane.mean(1) for plane in (planes.half_grey, *planes.opponents, roughness)])
    return rows.repeat(_BANDS, 1).reshape(len(rows), _BANDS, -1).mean(2).ravel()


def hsv_bins(rgb: Array, hues: int, levels: int) -> Array:
    """Each pixel's (hue * levels + saturation) * levels + value. Hue 0 is centred on red."""
    bins = np.empty(rgb.shape[:2], np.uint8)
    _hsv_bins(rgb.reshape(-1), np.float32(hues), np.float32(levels), bins.reshape(-1))
    return bins


@kernel
def _hsv_bins(rgb: Array, hues: np.float32, levels: np.float32, bins: Array) -> None:
    one, six = np.float32(1), np.float32(6)
    for at in range(len(bins)):
        red, green = np.float32(rgb[3 * at]), np.float32(rgb[3 * at + 1])
        blue = np.float32(rgb[3 * at + 2])
        value = red if red > green else green
        value = value if value > blue else blue
        least = red if red < green else green
        chroma = value - (least if least < blue else blue)
        # Around the hexagon of hues, in sixths of a turn times the chroma.
        around = red - green + np.float32(4) * chroma
        around = blue - red + np.float32(2) * chroma if value == green else around
        around = green - blue + six * chroma if value == red else around
        hue = _floor(hues * around / (six * (chroma if chroma > one else one)) + np.float32(0.5))
        hue = hue - hues if hue >= hues else hue
        saturation = _level(chroma / (value if value > one else one), levels)
        bins[at] = np.int32(
            (hue * levels + saturation) * levels + _level(value / np.float32(255), levels)
        )


@step
def _level(share: np.float32, levels: np.float32) -> np.float32:
    level = _floor(share * levels)
    return level if level < levels else level - np.float32(1)


@step
def _floor(number: np.float32) -> np.float32:
    """Many colours lie exactly on a border. Rounding must not decide their side."""
    return np.floor(number + np.float32(1e-4))


@kernel
def _append_strength(gradients: Array, gain: np.float32, codes: Array) -> None:
    across, up = gradients[0], gradients[1]
    for at in range(len(codes)):
        squared = gain * gain * (across[at] * across[at] + up[at] * up[at])
        code = np.int32(codes[at] * 5)
        for border in range(len(_STRENGTHS)):
            code = np.int32(code + (squared >= _STRENGTHS[border]))
        codes[at] = code
