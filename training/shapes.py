"""Patterns of stamped shapes, which tile the plane."""

import math
from typing import NamedTuple

import cv2
import numba
import numpy as np

from omsfast.runtime.memory import Array
from training.dice import Dice

SIDE = 384  # of a tile, in pixels

Maps = tuple[Array, Array]  # heights and tones


class _Shapes(NamedTuple):
    """One value for each shape, or one for all."""

    x: Array
    y: Array
    length: Array | float  # from the centre to the end
    width: Array | float
    angle: Array | float = 0
    base: Array | float = 0  # the height of its rim
    dome: Array | float = 1  # and of its centre above that
    tilt: Array | float = 0  # the slope along it
    tone: Array | float = 0


def _stamped(dice: Dice, shapes: _Shapes, squareness: float, pointedness: float) -> Maps:
    table = np.column_stack([np.ravel(column) for column in np.broadcast_arrays(*shapes)])
    heights = np.full((SIDE, SIDE), -dice.uniform(0, 0.5), np.float32)
    tones = np.full((SIDE, SIDE), 2 * dice.normal(), np.float32)
    _stamp(table, float(squareness), float(pointedness), heights, tones)
    return heights, tones


@numba.njit(fastmath=True, cache=True)
def _stamp(
    table: Array, squareness: float, pointedness: float, heights: Array, tones: Array
) -> None:
    """Draw shapes from diamonds (squareness -1) through ellipses to boxes. The highest shows."""
    for x, y, length, width, angle, base, dome, tilt, tone in table:
        cos, sin = math.cos(angle) + 1e-9, math.sin(angle) + 1e-9
        half_height = abs(sin) * length + abs(cos) * width
        for row in range(math.ceil(y - half_height), math.floor(y + half_height) + 1):
            down = row - y
            # This row's stretch of the box around the shape.
            left = max(-down * sin / cos - length / abs(cos), down * cos / sin - width / abs(sin))
            right = min(-down * sin / cos + length / abs(cos), down * cos / sin + width / abs(sin))
            for column in range(math.ceil(x + left), math.floor(x + right) + 1):
                along = ((column - x) * cos + down * sin) / length
                across = (down * cos - (column - x) * sin) / width
                radius = math.sqrt(along * along + across * across)
                radius += squareness * (max(abs(along), abs(across)) - radius)
                if radius < 1:
                    profile = math.sqrt(1 - radius * radius)
                    profile += pointedness * (1 - radius - profile)
                    height = base + dome * profile + tilt * along
                    if height > heights[row % SIDE, column % SIDE]:
                        heights[row % SIDE, column % SIDE] = height
                        tones[row % SIDE, column % SIDE] = tone


def _scattered(dice: Dice, lengths: Array, widths: Array, cover: float, spread: float) -> Maps:
    """As many of these shapes as cover the tile `cover` times, turned by about `spread`."""
    count = int(np.searchsorted(np.cumsum(math.pi * lengths * widths), cover * SIDE**2)) + 3
    lengths, widths = lengths[:count], widths[:count]
    x, y = dice.uniform(0, SIDE, (2, len(lengths)))
    angles = spread * dice.normal(size=x.shape) + dice.chance(0.1) * 1.57 * (
        dice.random(x.size) < 0.5
    )
    shapes = _Shapes(
        x,
        y,
        lengths,
        widths,
        angles,
        base=dice.log_uniform(0.1, 3) * dice.random(x.size),
        dome=dice.log_uniform(0.05, 1.5) * widths / widths.mean(),
        tilt=dice.log_uniform(0.02, 1) * dice.normal(size=x.shape),
        tone=dice.normal(size=x.shape),
    )
    return _stamped(dice, shapes, dice.uniform(-1, 1) * dice.chance(0.6), dice.random() ** 2)


def grains(dice: Dice, period: float) -> Maps:
    """Gravel, seeds, leaves, pores and spots, of one size or of many."""
    count = int(12 * (SIDE / period) ** 2)
    sizes = period / 2 * np.exp(dice.log_uniform(0.05, 0.7) * dice.normal(-0.5, 1, count))
    sizes = sizes.clip(1, SIDE / 5)
    aspects = dice.log_uniform(1, 3.5) ** (0.5 * dice.uniform(0.5, 1.2, count))
    cover = dice.uniform(1.5, 3) if dice.chance(0.55) else dice.log_uniform(0.05, 1.5)
    spread = 3 if dice.chance(0.75) else dice.uniform(0, 0.8)
    return _scattered(dice, sizes * aspects, sizes / aspects, cover, spread)


def fibres(dice: Dice, period: float) -> Maps:
    """Straw, grass, hair and scratches."""
    count = int(12 * (SIDE / period) ** 2)
    widths = period * dice.uniform(0.06, 0.25) * np.exp(0.3 * dice.normal(size=count))
    widths = np.maximum(widths, 0.7)
    lengths = widths * dice.log_uniform(5, 50) * dice.uniform(0.5, 1.5, count)
    spread = 3 if dice.chance(0.4) else dice.log_uniform(0.03, 0.8)
    return _scattered(dice, lengths.clip(0, SIDE / 2), widths, dice.log_uniform(0.15, 3), spread)


def _lattice(period: float, aspect: float) -> tuple[Array, Array, float, float]:
    """Each cell's column and row, in even counts, and the cells' width and height."""
    across, down = (2 * max(1, round(SIDE / period / 2 * aspect**power)) for power in (-0.5, 0.5))
    rows, columns = np.mgrid[:down, :across]
    return columns, rows, SIDE / across, SIDE / down


def cells(dice: Dice, period: float) -> Maps:
    """Cracked mud, scales, foam and crumpled foil: cones that meet at the walls of cells."""
    columns, rows, width, height = _lattice(period, dice.stretch(4))
    jitter = 0.5 if dice.chance(0.6) else dice.uniform(0, 0.4)
    x = width * (
        columns + rows % 2 * dice.chance(0.6) / 2 + dice.uniform(-jitter, jitter, rows.shape)
    )
    y = height * (rows + dice.uniform(-jitter, jitter, rows.shape))
    shapes = _Shapes(x, y, 1.1 * width, 1.1 * height, tone=dice.normal(size=x.shape))
    if dice.chance(0.3):
        shapes = shapes._replace(angle=dice.uniform(0, 7, x.shape), tilt=dice.uniform(0.2, 1))
    heights, tones = _stamped(dice, shapes, dice.uniform(-1, 1), dice.random())
    if dice.chance(0.5):
        walls = (tones != np.roll(tones, 1, 0)) | (tones != np.roll(tones, 1, 1))
        gaps = cv2.distanceTransform((~walls).astype(np.uint8), cv2.DIST_L2, 5)
        heights = np.tanh(gaps / (period * dice.log_uniform(0.03, 0.4)))
    return heights, tones


def tiles(dice: Dice, period: float) -> Maps:
    """Bricks, dots, meshes and knitting: one shape in rows."""
    columns, rows, width, height = _lattice(period, dice.stretch(4))
    jitter = dice.log_uniform(0.005, 0.12) * dice.normal(size=(3, *rows.shape))
    stagger = rows % 2 * dice.chance(0.6) / 2 + dice.chance(0.2) * dice.random((len(rows), 1))
    fill = dice.uniform(0.4, 0.52) if dice.chance(0.6) else dice.uniform(0.2, 0.7)
    shapes = _Shapes(
        width * (columns + stagger + jitter[0]),
        height * (rows + jitter[1]),
        width * fill,
        height * fill,
        angle=jitter[2] + dice.chance(0.3) * dice.uniform(0.3, 1) * (-1) ** columns,
        base=dice.uniform(0, 1) * (1 + 0.2 * dice.normal(size=rows.shape)),
        dome=dice.log_uniform(0.1, 2),
        tilt=dice.chance(0.2) * dice.uniform(0, 1),
        tone=dice.normal(size=rows.shape),
    )
    return _stamped(dice, shapes, min(dice.uniform(-1, 2), 1), dice.random() ** 2)


def cloth(dice: Dice, period: float) -> Maps:
    """Plain weaves, twills and baskets, from threads of uneven thickness."""
    columns, rows, width, height = _lattice(max(period / 1.5, 5), dice.factor(1.6))
    repeat = 2 if dice.chance(0.55) else dice.integers(3, 6)
    group = 1 + dice.chance(0.15)
    weft_on_top = (columns // group + rows // group) % repeat < dice.integers(1, repeat)
    warps, wefts = dice.normal(size=rows.shape[1]), dice.normal(size=(len(rows), 1))
    threads = np.where(weft_on_top, wefts, warps)
    unevenness = dice.log_uniform(0.02, 0.3)
    thickness = dice.uniform(0.22, 0.6) * np.exp(unevenness * threads)
    shapes = _Shapes(
        width * (columns + unevenness * np.roll(warps, 1)),
        height * (rows + unevenness * np.roll(wefts, 1)),
        dice.uniform(0.7, 1.3) * np.where(weft_on_top, width, height),
        thickness * np.where(weft_on_top, height, width),
        angle=np.where(weft_on_top, 0, math.pi / 2) + dice.normal(0, 0.1),
        dome=1 + unevenness * dice.normal(size=rows.shape),
        tone=threads + dice.log_uniform(0.2, 6) * weft_on_top,
    )
    return _stamped(dice, shapes, dice.uniform(0, 0.8), dice.random() ** 2)
