"""A picture as copies are compared: planes of luma, chroma and transparency, in grey levels."""

import functools
from dataclasses import dataclass

import numpy as np
from PIL import Image

from omsfast.images.picture import Picture
from omsfast.runtime.memory import Array

# JPEG's, so that the errors of its coarser chroma stay out of the luma.
_TO_YCBCR = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)
# Every plane shows in the shade, so that a drawing in colour or transparency alone has one.
_SHADE = np.array([1, 0.2, 0.3, -0.5], np.float32)
_THUMBNAIL_SIDE = 192

_FILL_TOLERANCE = 12  # levels by which compression may disturb a plain corner
_DIRECTIONS = np.radians(np.arange(180))


@dataclass
class Planes:
    """
    Attributes:
        values: (1, 3 or 4, height, width): luma, two of chroma, and transparency, with 255 for
            white. The planes that are left out are 0. What transparency hides is black.
        level: The least difference that matters: 1, or less for a deep picture of narrow range.
        shrinkage: The picture's own pixels to one of these, along a side.
        lossy: Whether the file's format changes pixels.
    """

    values: Array
    level: float
    shrinkage: float
    lossy: bool

    @classmethod
    def of(cls, picture: Picture, shrinkage: float = 1, lossy: bool = False) -> "Planes":
        samples = picture.samples.astype(np.float32) * np.float32(255 / (picture.white or 1))
        if picture.inside is not None:
            samples[~picture.inside] = 0
        samples = np.nan_to_num(samples, copy=False, posinf=0, neginf=0)
        values = samples[None] if samples.ndim == 2 else np.tensordot(_TO_YCBCR, samples, (1, 2))
        level = 1 if picture.samples.dtype == np.uint8 else float(np.ptp(samples)) / 255 or 1
        if (opacity := _opacity(picture)) is not None:
            values = np.concatenate([padded(values, 3) * opacity, [255 - 255 * opacity]])
        return cls(values, level, shrinkage, lossy)

    @property
    def size(self) -> tuple[int, int]:
        """(width, height)"""
        return self.values.shape[2], self.values.shape[1]

    @functools.cached_property
    def shade(self) -> Image.Image:
        """All planes in one."""
        return Image.fromarray(np.einsum("p,pyx->yx", _SHADE[: len(self.values)], self.values))

    @functools.cached_property
    def thumbnail(self) -> Image.Image:
        factor = min(1, _THUMBNAIL_SIDE / max(self.size))
        width, height = (max(1, round(side * factor)) for side in self.size)
        return self.shade.resize((width, height), Image.Resampling.BILINEAR)

    @functools.cached_property
    def content(self) -> tuple[float, float] | None:
        """The sides of the picture within the plain corners that a turn left, the shorter first.

        None if there are no such corners.
        """
        shade = np.asarray(self.thumbnail)
        corners = shade[[0, 0, -1, -1], [0, -1, 0, -1]]
        gaps = np.abs(shade - corners.mean())
        noise = _FILL_TOLERANCE * self.level
        if np.ptp(corners) > 2 * noise or gaps.max() <= noise:
            return None
        # Halfway up a blurred edge is where it was.
        drawn = gaps > max(noise, np.median(gaps[gaps > noise]) / 2)
        # The ends of the rows outline the content, and its half widths follow from those.
        rows = np.flatnonzero(drawn.any(1))
        ends = drawn[rows].argmax(1), drawn.shape[1] - 1 - drawn[rows, ::-1].argmax(1)
        x = ((np.concatenate(ends) + 0.5) / drawn.shape[1] - 0.5) * self.size[0]
        y = ((np.tile(rows, 2) + 0.5) / drawn.shape[0] - 0.5) * self.size[1]
        widths = 2 * np.abs(np.outer(np.cos(_DIRECTIONS), x) + np.outer(np.sin(_DIRECTIONS), y))
        widths = widths.max(1)
        if widths[0] < 0.9 * self.size[0] or widths[90] < 0.9 * self.size[1]:
            return None  # a turned picture reaches all four sides
        narrowest = widths.argmin()
        return float(widths[narrowest]), float(widths[narrowest - 90])

    @property
    def breadth(self) -> float:
        """The shorter side, without what a turn added to the canvas."""
        return min(self.size + (self.content or ()))


def padded(values: Array, planes: int) -> Array:
    return np.pad(values, [(0, planes - len(values)), (0, 0), (0, 0)])


def disc(planes: Planes, diameter: float, side: int) -> Array:
    """The shade of the central square that is so many pixels across, on a small grid."""
    thumbnail = planes.thumbnail
    across, down = (min(diameter / length, 1) / 2 for length in planes.size)
    box = np.array([0.5 - across, 0.5 - down, 0.5 + across, 0.5 + down]) * (thumbnail.size * 2)
    return np.asarray(thumbnail.resize((side, side), Image.Resampling.BICUBIC, tuple(box)))


def _opacity(picture: Picture) -> Array | None:
    """From 0 to 1, unless the picture is opaque throughout."""
    if picture.alpha is None:
        return None if picture.inside is None else picture.inside.astype(np.float32)
    full = 255 if picture.alpha.dtype == np.uint8 else picture.white or 1
    opacity: Array = np.nan_to_num(picture.alpha / np.float32(full)).astype(np.float32).clip(0, 1)
    return None if opacity.min() == 1 else opacity
