"""Materials, each mixed from three layers: its structure, its detail and its grain."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from omsfast.runtime.memory import Array
from training.dice import Dice
from training.layers import SIDE, Layer, Maps, draw_layer, looked_up

# Surfaces share layers, which is cheap, and makes some of them hard to tell apart.
_POOL = 48
_SURFACES_PER_LAYER = 3


class Coat(NamedTuple):
    """A layer as one surface uses it."""

    layer: Layer
    size: float  # surface units to one of the layer's pixels
    angle: float
    height: float  # the weight of the layer's heights in the surface's,
    shade: float  # and in its log reflectance
    tone: float  # the weight of the layer's tones in the log reflectance


class Surface(NamedTuple):
    coats: list[Coat]
    mixing: str  # how the detail lies on the structure
    level: float  # the height at which that changes
    unevenness: float  # how much the material differs from place to place
    relief: float
    contrast: float
    gloss: float
    polish: float  # the exponent of its highlights


def draw_surfaces(dice: Dice) -> Iterator[Surface]:
    pool = deque((draw_layer(dice) for _ in range(_POOL)), _POOL)
    while True:
        pool.append(draw_layer(dice))
        for _ in range(_SURFACES_PER_LAYER):
            yield _surface(dice, *(pool[at] for at in dice.choice(_POOL, 3, replace=False)))


def _surface(dice: Dice, structure: Layer, detail: Layer, grain: Layer) -> Surface:
    period = structure.period * dice.log_uniform(0.45, 1.5)
    detail_period = np.clip(period * dice.log_uniform(0.1, 1.6), 2.5, 1.5 * detail.period)
    coats = [
        _coat(dice, structure, period, 1),
        _coat(dice, detail, float(detail_period), dice.log_uniform(0.08, 1)),
        _coat(dice, grain, dice.log_uniform(1.5, 5), dice.log_uniform(0.05, 0.6)),
    ]
    return Surface(
        coats,
        mixing=str(dice.choice(["added", "added", "patchy", "covered"])),
        level=dice.uniform(-1, 1),
        unevenness=dice.log_uniform(0.04, 0.6),
        relief=dice.log_uniform(0.1, 1.5) * dice.chance(0.8),
        contrast=dice.log_uniform(0.07, 0.7),
        gloss=dice.log_uniform(0.1, 4) * dice.chance(0.3),
        polish=dice.log_uniform(10, 100),
    )


def _coat(dice: Dice, layer: Layer, period: float, weight: float) -> Coat:
    angle = dice.angle() if dice.chance(0.4) else math.pi / 2 * dice.chance(0.4)
    sign = 1 if dice.chance(0.7) else -1
    height = sign * weight * math.sqrt(period) * dice.factor(1.5)
    shade = sign * weight * dice.normal(0.7, 0.5)
    return Coat(layer, period / layer.period, angle, height, shade, weight * dice.normal(0, 0.6))


def swell(dice: Dice, side: int) -> Array:
    """(side, side): a random field that changes about once across a view."""
    knots = dice.standard_normal((3, 3), np.float32)
    return cv2.resize(knots, (side, side), interpolation=cv2.INTER_CUBIC)


def patch(dice: Dice, surface: Surface, places: Array, spacing: float) -> Maps:
    """Heights and log reflectances at (side, side, 2) `places`, somewhere on the surface."""
    side = len(places)
    structure, detail, grain = (_sampled(dice, coat, places, spacing) for coat in surface.coats)
    shares = [np.exp(surface.unevenness * swell(dice, side)), 1, 1]
    above = structure[0] - surface.level - surface.unevenness * swell(dice, side)
    if surface.mixing == "patchy":
        shares[1] = 1 + np.tanh(2 * above)
    elif surface.mixing == "covered":
        shares[1] = 1 - np.tanh(6 * above)
        shares[0] = shares[0] * (1 - 0.4 * shares[1])
    heights = reflectances = np.zeros((side, side), np.float32)
    for coat, share, (height, tone) in zip(
        surface.coats, shares, (structure, detail, grain), strict=True
    ):
        heights = heights + share * coat.height * height
        reflectances = reflectances + share * (coat.shade * height + coat.tone * tone)
    stains = 0.6 * surface.unevenness * swell(dice, side)
    return heights * surface.relief, (reflectances + stains) * surface.contrast


def _sampled(dice: Dice, coat: Coat, places: Array, spacing: float) -> Maps:
    """From the level of the pyramid whose pixels are about `spacing` apart."""
    pyramid = coat.layer.pyramid
    level = min(max(round(math.log2(spacing / coat.size) - 0.2), 0), len(pyramid) - 1)
    cos, sin = (f(coat.angle) / coat.size / 2**level for f in (math.cos, math.sin))
    left, top = dice.uniform(0, SIDE >> level, 2)
    where = cv2.transform(places, np.array([[cos, -sin, left], [sin, cos, top]]))
    return looked_up(pyramid[level], where)
