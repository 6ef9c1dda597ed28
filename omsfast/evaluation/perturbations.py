"""Changes to the queries, each at several strengths, the first of which changes nothing."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from omsfast.images.picture import Picture
from omsfast.runtime.memory import Array


class Perturbation(NamedTuple):
    # It takes float samples, a strength, the value of white, and a source of randomness.
    change: Callable[[Array, float, float, np.random.Generator], Array]
    strengths: tuple[float, ...]
    unit: str


def perturbed(picture: Picture, name: str, strength: float, seed: list[int]) -> Picture:
    """The result has the type of the original's samples, as if a camera had given it."""
    samples = picture.filled().samples
    white = picture.white or float(samples.max()) or 1
    generator = np.random.default_rng(seed)
    changed = PERTURBATIONS[name].change(samples.astype(np.float32), strength, white, generator)
    if samples.dtype.kind in "iu":
        limits = np.iinfo(samples.dtype)
        changed = np.rint(changed).clip(limits.min, min(white, limits.max)).astype(samples.dtype)
    return replace(picture, samples=changed, inside=None, alpha=None)


def _turn(samples: Array, degrees: float, *_: object) -> Array:
    """The largest middle square that no turn leaves blank, so that all angles are alike."""
    height, width = samples.shape[:2]
    side = int(min(height, width) / 2**0.5) - 4  # bicubic samples reach two pixels out
    left, top = (width - side) // 2, (height - side) // 2
    turned = _by_plane(samples, lambda plane: plane.rotate(degrees, Image.Resampling.BICUBIC))
    return turned[top : top + side, left : left + side]


def _zoom(samples: Array, factor: float, *_: object) -> Array:
    size = round(samples.shape[1] * factor), round(samples.shape[0] * factor)
    return _by_plane(samples, lambda plane: plane.resize(size, Image.Resampling.LANCZOS))


def _contrast(samples: Array, factor: float, *_: object) -> Array:
    mean = samples.mean((0, 1), float).astype(np.float32)
    return mean + factor * (samples - mean)


def _blur(samples: Array, deviation: float, *_: object) -> Array:
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(samples, deviation, axes=(0, 1))


def _noise(samples: Array, levels: float, white: float, generator: np.random.Generator) -> Array:
    return samples + levels * white / 255 * generator.standard_normal(samples.shape, np.float32)


def _jpeg(samples: Array, quality: float, white: float, *_: object) -> Array:
    if quality == 100:
        return samples
    file = io.BytesIO()
    levels = np.rint(samples * (255 / white)).clip(0, 255).astype(np.uint8)
    Image.fromarray(levels).save(file, "JPEG", quality=int(quality))
    return np.asarray(Image.open(file), np.float32) * (white / 255)


def _by_plane(samples: Array, change: Callable[[Image.Image], Image.Image]) -> Array:
    """Pillow holds floats one plane at a time."""
    planes = [change(Image.fromarray(plane)) for plane in np.atleast_3d(samples).transpose(2, 0, 1)]
    changed = np.dstack([*map(np.asarray, planes)])
    return changed if samples.ndim == 3 else changed[..., 0]


PERTURBATIONS = {
    "turn": Perturbation(_turn, (0, 10, 22.5, 45, 90), "degrees"),
    "zoom": Perturbation(_zoom, (1, 0.5, 0.71, 1.41, 2), "factor"),
    "contrast": Perturbation(_contrast, (1, 0.75, 0.5, 0.25), "factor"),
    "blur": Perturbation(_blur, (0, 0.5, 1, 2), "deviation in pixels"),
    "noise": Perturbation(_noise, (0, 5, 10, 20), "deviation in levels of 255"),
    "jpeg": Perturbation(_jpeg, (100, 75, 40, 10), "quality"),
}
