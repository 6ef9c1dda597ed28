"""Colour descriptors. A grey picture has none of them."""

import numpy as np

from omsfast.features.photo.planes import Planes, count, share
from omsfast.images.grey import prewitt
from omsfast.runtime.jit import allocating_kernel, allocating_step, step
from omsfast.runtime.memory import Array

_STEPS_ACROSS = 64  # the correlogram's step is this part of the longer side
_DOUBT = 20  # pixels; it keeps a rare colour's chance near 0
_STRENGTHS = np.array([6, 15, 40, 100], np.float32) ** 2
_BANDS = 6


@allocating_kernel
def colour(planes: Planes, out: Array) -> None:
    """The HSV histogram: 12 hues, by 4 saturations, by 4 values."""
    share(_hsv_bins(planes.rgb, np.float32(12), np.float32(4)), planes.full.inside, out)


@allocating_kernel
def correlogram(planes: Planes, out: Array) -> None:
    """For each of 72 colours, the chance that a step right or down from it finds it again."""
    bins = _hsv_bins(planes.rgb, np.float32(8), np.float32(3))
    inside = planes.full.inside
    height, width = bins.shape
    length = max(1, round(max(height, width) / _STEPS_ACROSS))
    repeats = np.zeros((height, width), np.uint8)
    for down, across in (0, length), (length, 0):
        for y in range(height - down):
            there, there_inside = bins[y + down, across:], inside[y + down, across:]
            for x in range(len(there)):
                repeats[y, x] += (bins[y, x] == there[x]) & inside[y, x] & there_inside[x]
    pixels = np.empty(len(out), np.float32)
    count(bins, repeats, out)
    count(bins, inside, pixels)
    for at in range(len(out)):
        out[at] /= 2 * pixels[at] + _DOUBT


@allocating_kernel
def colour_edges(planes: Planes, out: Array) -> None:
    """The joint histogram of 5 gradient strengths in red-green, in yellow-blue and in grey."""
    codes = np.zeros(planes.half.inside.shape, np.uint8)
    # The gains bring the three to a like range.
    _append_strength(prewitt(planes.opponents[0]), 1.5, codes)
    _append_strength(prewitt(planes.opponents[1]), 1.0, codes)
    _append_strength(planes.half_gradients, 0.5, codes)
    share(codes, planes.half.inside, out)


@allocating_kernel
def layout(planes: Planes, out: Array) -> None:
    """Grey, red-green, yellow-blue and the root of the gradient, in 6 bands from the top down."""
    height, width = planes.half.grey.shape
    for at in range(len(out)):
        out[at] = 0
    for y in range(height):
        grey = red_green = yellow_blue = roughness = np.float32(0)
        for x in range(width):
            across, up = planes.half_gradients[0, y, x], planes.half_gradients[1, y, x]
            grey += planes.half.grey[y, x]
            red_green += planes.opponents[0, y, x]
            yellow_blue += planes.opponents[1, y, x]
            roughness += np.sqrt(np.sqrt(across * across + up * up))
        for sixth in range(_BANDS * y, _BANDS * (y + 1)):  # a row may lie in two bands
            for n, total in enumerate((grey, red_green, yellow_blue, roughness)):
                out[n * _BANDS + sixth // height] += total / (height * width)


@allocating_step
def _hsv_bins(rgb: Array, hues: np.float32, levels: np.float32) -> Array:
    """Each pixel's (hue * levels + saturation) * levels + value. Hue 0 is centred on red."""
    bins = np.empty((len(rgb), rgb.shape[1] // 3), np.uint8)
    samples = rgb.ravel()
    codes = bins.ravel()
    one, six = np.float32(1), np.float32(6)
    for at in range(len(codes)):
        red, green = np.float32(samples[3 * at]), np.float32(samples[3 * at + 1])
        blue = np.float32(samples[3 * at + 2])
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
        brightness = _level(value / np.float32(255), levels)
        codes[at] = np.int32((hue * levels + saturation) * levels + brightness)
    return bins


@step
def _level(part: np.float32, levels: np.float32) -> np.float32:
    level = _floor(part * levels)
    return level if level < levels else level - np.float32(1)


@step
def _floor(number: np.float32) -> np.float32:
    """Many colours lie exactly on a border. Rounding must not decide their side."""
    return np.floor(number + np.float32(1e-4))


@allocating_step
def _append_strength(gradients: Array, gain: float, codes: Array) -> None:
    across = gradients[0].ravel()
    up = gradients[1].ravel()
    flat = codes.ravel()
    for at in range(len(flat)):
        squared = np.float32(gain * gain) * (across[at] * across[at] + up[at] * up[at])
        code = np.int32(flat[at] * 5)
        for border in range(len(_STRENGTHS)):
            code = np.int32(code + (squared >= _STRENGTHS[border]))
        flat[at] = code
