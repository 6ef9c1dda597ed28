"""Photographs of a surface, under conditions that stray from its usual ones."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from omsfast.runtime.memory import Array
from training.dice import Dice
from training.surfaces import Surface, patch, swell

_OVERSAMPLING = 1.5  # light is worked out on a finer grid than the sensor's


class Conditions(NamedTuple):
    zoom: float
    tilt: float  # how much one direction is foreshortened
    azimuth: float  # of the light, on the surface
    elevation: float
    ambient: float
    blur: float  # in pixels
    exposure: float
    gamma: float
    sharpening: float
    noise: float  # as a share of the picture's deviation


def usual_conditions(dice: Dice) -> Conditions:
    return Conditions(
        zoom=1,
        tilt=1,
        azimuth=dice.angle(),
        elevation=dice.uniform(0.6, 1.4),
        ambient=dice.log_uniform(0.08, 0.6),
        blur=dice.log_uniform(0.3, 0.8),
        exposure=dice.log_uniform(0.1, 0.55),
        gamma=dice.log_uniform(0.4, 1),
        sharpening=dice.uniform(0, 1) * dice.chance(0.4),
        noise=dice.log_uniform(0.01, 0.1),
    )


def strayed(dice: Dice, usual: Conditions, change: float) -> Conditions:
    """`change` runs from 0, for the same conditions, to 1."""
    return Conditions(
        zoom=dice.factor(2.8) ** change,
        tilt=dice.log_uniform(1, 1.6) ** change,
        azimuth=usual.azimuth + change * dice.angle(),
        elevation=min(max(usual.elevation + change * dice.uniform(-0.6, 0.6), 0.4), 1.55),
        ambient=usual.ambient * dice.factor(2.5) ** change,
        blur=usual.blur * dice.log_uniform(0.6, 3) ** change,
        exposure=usual.exposure * dice.factor(2) ** change,
        gamma=usual.gamma * dice.factor(1.4) ** change,
        sharpening=usual.sharpening + change * dice.uniform(0, 1) * dice.chance(0.3),
        noise=usual.noise * dice.log_uniform(0.5, 4) ** change,
    )


def photograph(dice: Dice, surface: Surface, conditions: Conditions, side: int) -> Array:
    """(side, side) of uint8, at a random place and angle."""
    fine = round(side * _OVERSAMPLING)
    spacing = 1 / (conditions.zoom * _OVERSAMPLING)
    angle = dice.angle()
    places = _places(dice, fine, angle, conditions.tilt, surface.unevenness) * spacing
    heights, reflectances = patch(dice, surface, places, spacing)
    light = _lit(heights / spacing, surface, conditions, conditions.azimuth - angle)
    radiance = light[0] * np.exp(reflectances.clip(-3, 2)) + light[1]
    return _recorded(dice, radiance * np.exp(0.08 * swell(dice, fine)), conditions, side)


def _turn(angle: float) -> Array:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def _places(dice: Dice, side: int, angle: float, tilt: float, unevenness: float) -> Array:
    """(side, side, 2): where each pixel looks. An uneven surface is not flat either."""
    axis = _turn(dice.angle())
    squash = axis @ np.diag([tilt**0.5, tilt**-0.5]) @ axis.T
    strain = np.eye(2) + 0.15 * unevenness * dice.normal(size=(2, 2))
    steps = np.arange(side, dtype=np.float32)
    bend = 0.04 * unevenness * side
    grid = cv2.merge([steps + bend * swell(dice, side), steps[:, None] + bend * swell(dice, side)])
    return cv2.transform(grid, _turn(angle) @ squash @ strain)


def _lit(
    heights: Array, surface: Surface, conditions: Conditions, azimuth: float
) -> tuple[Array, Array | float]:
    """The diffuse light and the highlights. Heights are in pixels."""
    heights = cv2.GaussianBlur(heights, (0, 0), 0.7)
    across = cv2.Sobel(heights, -1, 1, 0, ksize=1, scale=0.5)
    down = cv2.Sobel(heights, -1, 0, 1, ksize=1, scale=0.5)
    facing = across * math.cos(azimuth) + down * math.sin(azimuth)
    upright = 1 / np.sqrt(1 + across * across + down * down)

    def cosine(elevation: float) -> Array:
        return np.maximum((math.sin(elevation) - math.cos(elevation) * facing) * upright, 0)

    sun = _unshadowed(heights, azimuth, conditions.elevation)
    diffuse = sun * cosine(conditions.elevation) + conditions.ambient
    if not surface.gloss:
        return diffuse, 0
    halfway = cosine((conditions.elevation + math.pi / 2) / 2)
    return diffuse, surface.gloss * sun * np.exp(np.maximum(surface.polish * (halfway - 1), -20))


def _unshadowed(heights: Array, azimuth: float, elevation: float) -> Array:
    """From 0 in a cast shadow to 1 in the open."""
    side, margin = len(heights), 16
    padded = cv2.copyMakeBorder(heights, *[margin] * 4, cv2.BORDER_REPLICATE)
    horizon = heights
    for distance in 2, 4, 8, margin:
        left, top = (margin + round(distance * f(azimuth)) for f in (math.cos, math.sin))
        ahead = padded[top : top + side, left : left + side]
        horizon = np.maximum(horizon, ahead - distance * math.tan(elevation))
    return 1 / (1 + horizon - heights)


def _recorded(dice: Dice, radiance: Array, conditions: Conditions, side: int) -> Array:
    """Through a lens, a sensor and, often, JPEG."""
    blurred = cv2.GaussianBlur(radiance, (0, 0), conditions.blur * _OVERSAMPLING)
    image = cv2.resize(blurred, (side, side), interpolation=cv2.INTER_CUBIC)
    image = (image * (conditions.exposure / image.mean())).clip(1e-4, 1) ** conditions.gamma
    image += conditions.noise * image.std() * dice.standard_normal(image.shape, np.float32)
    image += conditions.sharpening * (image - cv2.GaussianBlur(image, (0, 0), 1))
    image = np.rint(255 * image.clip(0, 1)).astype(np.uint8)
    if dice.chance(0.35):
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(dice.integers(60, 98))]
        return cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_GRAYSCALE)
    return image
