"""Small keys of a picture, which lie close to those of its copies.

A key describes a polar thumbnail: the magnitudes of its rings' harmonics, which no turn or mirror
changes. The first key covers the whole frame, for quarter turns and resizing. A turn by any other
angle keeps only a central disc, so the other keys cover discs.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from omsfast.copies.planes import Planes, disc
from omsfast.runtime.memory import Array

_GRID = 32
_RINGS, _HARMONICS = 4, 8
_NOISE = 2  # levels of contrast, below which a key fades instead of magnifying compression
_SCALE = 0.125  # so that the keys of copies lie within 0.025
_BRIGHTNESS_WEIGHT = 0.5 / 255  # enough to tell one drawing's colours apart


class Fingerprint(NamedTuple):
    brightness: float  # nearly the same for copies, so that a collection can be sorted by it
    breadth: float  # in the picture's own pixels
    frame: Array  # (1, length)
    discs: Array  # (0 to 4, length)


def fingerprint(planes: Planes, any_angle: bool = True) -> Fingerprint:
    """Without `any_angle` there are no discs."""
    square = np.asarray(planes.thumbnail.resize((_GRID, _GRID), Image.Resampling.BICUBIC))
    frame = _keys(square[None], math.sqrt(2), planes.level)
    if not any_angle:
        return Fingerprint(
            float(square.mean()), min(planes.size) * planes.shrinkage, frame, frame[:0]
        )
    # The widest disc follows a resizing. A turn that cuts or widens the canvas keeps the size of
    # a pixel instead, and so one of the two widest powers of 2.
    breadth = planes.breadth * planes.shrinkage
    fixed = 2 ** math.floor(math.log2(breadth)) / planes.shrinkage
    diameters = dict.fromkeys([planes.breadth, min(planes.size), fixed, fixed / 2])
    squares = np.array([disc(planes, diameter, _GRID) for diameter in diameters])
    brightness = squares[0].ravel() @ _basis(1)[0]
    return Fingerprint(float(brightness), breadth, frame, _keys(squares, 1, planes.level))


def _keys(squares: Array, reach: float, level: float) -> Array:
    weights, basis = _basis(reach)
    values = squares.reshape(len(squares), -1)
    means = (values @ weights)[:, None]
    terms = (values - means) @ basis
    # Each ring's own mean keeps its sign.
    keys = np.where(np.arange(terms.shape[1]) % _HARMONICS, np.abs(terms), terms.real)
    keys /= np.linalg.norm(keys, axis=1, keepdims=True) + _NOISE * level
    keys[:, :1] += np.tanh(_BRIGHTNESS_WEIGHT * means)
    return (_SCALE * keys).astype(np.float32)


@functools.cache
def _basis(reach: float) -> tuple[Array, Array]:
    """Each pixel's weight in the mean, and in each harmonic of each ring.

    The rings end at `reach` times half the side.
    """
    steps = (np.arange(_GRID) + 0.5) / _GRID * 2 - 1
    points = (steps + 1j * steps[:, None]).ravel()
    distances = np.abs(points)[:, None] / reach * (_RINGS + 0.6) - np.arange(_RINGS) - 0.6
    rings = np.cos(np.pi / 2 * distances.clip(-1, 1)) ** 2
    waves = np.exp(1j * np.angle(points)[:, None] * np.arange(_HARMONICS))
    basis = rings[:, :, None] * waves[:, None] / np.sqrt(rings.sum(0) * rings.sum())[:, None]
    return rings.sum(1) / rings.sum(), basis.reshape(len(points), -1)
