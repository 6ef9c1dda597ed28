"""Test sets of turned, zoomed, blank-free crops."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image

from omsfast.errors import InputError
from omsfast.runtime.memory import Array

_BICUBIC_REACH = 2


@dataclass(frozen=True)
class Crops:
    images: Array  # (crops, side, side), uint8
    labels: Array  # each crop's texture
    angles: Array  # degrees, counter-clockwise
    zooms: Array


def random_crops(
    textures: Mapping[str, Array], count: int, side: int, seed: int, most_zoom: float = 1
) -> Crops:
    """`count` of each texture at random angles, and zooms from 1 / `most_zoom` to `most_zoom`."""
    generator = np.random.default_rng(seed)
    views = [
        (name, generator.uniform(0, 360), most_zoom ** generator.uniform(-1, 1))
        for name in textures
        for _ in range(count)
    ]
    return cut_crops(textures, views, side, generator)


def cut_crops(
    textures: Mapping[str, Array],
    views: Iterable[tuple[str, float, float]],
    side: int,
    generator: np.random.Generator,
) -> Crops:
    """One crop at a random place for each (texture, angle, zoom)."""
    names, angles, zooms = zip(*views, strict=True)
    sources = {name: Image.fromarray(pixels) for name, pixels in textures.items()}
    images = [
        _crop(name, sources[name], angle, zoom, side, generator)
        for name, angle, zoom in zip(names, angles, zooms, strict=True)
    ]
    return Crops(np.array(images), np.array(names), np.array(angles), np.array(zooms))


def _crop(
    name: str,
    image: Image.Image,
    angle: float,
    zoom: float,
    side: int,
    generator: np.random.Generator,
) -> Array:
    if zoom != 1:
        image = image.resize(
            (round(image.width * zoom), round(image.height * zoom)), Image.Resampling.LANCZOS
        )
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    margin = side / 2 * (abs(cos) + abs(sin)) + _BICUBIC_REACH
    if 2 * margin > min(image.size):
        raise InputError(f"{name} is too small for turned crops of {side} pixels")
    x, y = (generator.uniform(margin, length - margin) for length in image.size)
    matrix = cos, -sin, x - side / 2 * (cos - sin), sin, cos, y - side / 2 * (sin + cos)
    return np.asarray(
        image.transform((side, side), Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
    )
