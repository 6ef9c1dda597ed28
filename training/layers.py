"""Random patterns that tile the plane. Each is a height map and a map of tones."""

import math
from typing import NamedTuple

import cv2
import numba
import numpy as np
import scipy.fft

from omsfast.runtime.memory import Array
from training.dice import Dice
from training.shapes import SIDE, Maps, cells, cloth, fibres, grains, tiles

_ROWS, _COLUMNS = np.mgrid[:SIDE, :SIDE].astype(np.float32)
_DOWN = np.fft.fftfreq(SIDE).astype(np.float32)[:, None]
_ACROSS = np.fft.rfftfreq(SIDE).astype(np.float32)


class Layer(NamedTuple):
    period: float  # the size of its elements, in pixels
    pyramid: list[Maps]  # each half the size of the one before


def draw_layer(dice: Dice) -> Layer:
    period = dice.log_uniform(6, 64)
    kinds = [_clouds] * 4 + [grains] * 4 + [fibres, cells, _waves] * 2 + [tiles, cloth] * 2
    heights, tones = map(_standard, kinds[dice.integers(len(kinds))](dice, period))
    heights, tones = _warped(dice, (heights, tones), period)
    pyramid = [(heights, tones)]
    for side in SIDE // 2, SIDE // 4, SIDE // 8:
        heights, tones = (
            cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA) for plane in pyramid[-1]
        )
        pyramid.append((heights, tones))
    return Layer(period, pyramid)


def _standard(plane: Array) -> Array:
    return ((plane - plane.mean()) / (plane.std() + 1e-6)).clip(-6, 6).astype(np.float32)


def _noise(dice: Dice, period: float, octaves: float, stretch: float = 1) -> Array:
    """Gaussian noise in a band of frequencies, drawn out along the columns by `stretch`."""
    radius = np.sqrt(_ACROSS**2 + (_DOWN * stretch) ** 2) + 1e-5
    gain = np.exp(np.maximum(-0.5 * (np.log(radius * period) / octaves) ** 2, -30)) / radius
    gain[0, 0] = 0
    white = dice.random((*gain.shape, 2), np.float32) - 0.5
    return _standard(scipy.fft.irfft2(gain * white.view(np.complex64)[..., 0]))


def _warped(dice: Dice, maps: Maps, period: float) -> Maps:
    sway = period * dice.log_uniform(0.01, 0.35)
    reach = period * dice.log_uniform(1, 8)
    shifts = sway * _noise(dice, reach, dice.uniform(0.4, 1.2))
    return looked_up(maps, cv2.merge([_COLUMNS + shifts, _ROWS + np.roll(shifts.T, SIDE // 3, 0)]))


@numba.njit(fastmath=True, cache=True)
def looked_up(maps: Maps, places: Array) -> Maps:
    """Both maps at (rows, columns, 2) places, bilinearly. OpenCV's remap is slow to wrap round."""
    side, shape = np.float32(len(maps[0])), places.shape[:2]
    last, found = np.uint32(side - 1), (np.empty(shape, np.float32), np.empty(shape, np.float32))
    wrapped = places - side * np.floor(places / side)
    for row, column in np.ndindex(shape):
        x, y = wrapped[row, column, 0], wrapped[row, column, 1]
        left, top = min(np.uint32(x), last), min(np.uint32(y), last)
        right, bottom = np.uint32((left + 1) * (left < last)), np.uint32((top + 1) * (top < last))
        across, down = x - np.float32(left), y - np.float32(top)
        for plane, out in (maps[0], found[0]), (maps[1], found[1]):
            upper = plane[top, left] + across * (plane[top, right] - plane[top, left])
            lower = plane[bottom, left] + across * (plane[bottom, right] - plane[bottom, left])
            out[row, column] = upper + down * (lower - upper)
    return found


def _bent(dice: Dice, plane: Array) -> Array:
    """Through a random curve, which makes ridges, patches, spots or veins of smooth noise."""
    plane = _standard(plane)
    level, slope = dice.uniform(-1.5, 1.5), dice.log_uniform(1, 8)
    match dice.integers(7):
        case 0:
            return np.abs(plane - level / 2)
        case 1:
            return np.tanh(slope * (plane - level))
        case 2:
            return np.maximum(plane, level)
        case 3:
            return np.exp(np.minimum(plane * dice.uniform(0.3, 1.2), 4))
        case 4:
            return np.exp(-np.minimum((slope * (plane - 0.4 * level)) ** 2, 30))
    return plane


def _clouds(dice: Dice, period: float) -> Maps:
    """Stone, plaster, bark and marble: one band of noise, or creases at several scales."""
    stretch = dice.stretch(12)
    plane = _noise(dice, period, dice.log_uniform(0.2, 1.8), stretch)
    if dice.chance(0.3):
        finer = _noise(dice, period / dice.uniform(1.5, 4), 0.5, stretch)
        plane = np.abs(plane) + dice.uniform(0.2, 0.7) * np.abs(finer)
    return _bent(dice, plane), _bent(dice, plane)


def _waves(dice: Dice, period: float) -> Maps:
    """Ribs, wood grain and meshes: a few harmonics of one or two wavering directions."""
    count = round(SIDE / period)
    waver = dice.log_uniform(0.02, 1) * _noise(dice, period * dice.log_uniform(2, 10), 0.8, 8)
    across = 2 * math.pi * (_COLUMNS * (count / SIDE) + waver)
    rows = round(count * dice.factor(2)) * dice.chance(0.5)
    down = 2 * math.pi * (_ROWS * (rows / SIDE) + waver.T * bool(rows))
    plane = 0.5 * np.cos(across)
    for _ in range(4):
        j, k = round(1.2 * dice.normal()), round(1.2 * dice.normal())
        plane += dice.normal() / (1 + (j * j + k * k) / 2) * np.cos(j * across + k * down + j + k)
    return _bent(dice, plane), _bent(dice, plane)
