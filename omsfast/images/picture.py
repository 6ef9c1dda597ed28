"""A decoded image, whatever it came from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from omsfast.errors import InputError
from omsfast.images.fill import fill_outside
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array, frozen

SizeCheck = Callable[[int, int], None]  # sees (height, width) before pixels are decoded

_FULL_SCALE = {"b1": 1, "u1": 255, "u2": 65535, "f2": 1, "f4": 1, "f8": 1}
# The orientation tags that ask for each step, in this order.
_TRANSPOSED = 5, 6, 7, 8
_UPSIDE_DOWN = 3, 4, 7, 8
_MIRRORED = 2, 3, 6, 7


def size_limit(max_pixels: int) -> SizeCheck:
    def check(height: int, width: int) -> None:
        if height * width > max_pixels:
            raise InputError(
                f"{width}x{height} is over the limit of {max_pixels:,} pixels (max_pixels)"
            )

    return check


def upright_shape(stored: tuple[int, int], orientation: int) -> tuple[int, int]:
    return (stored[1], stored[0]) if orientation in _TRANSPOSED else stored


class Box(NamedTuple):
    """Pixels of the upright image, from its top left corner."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def whole(cls, shape: tuple[int, int]) -> "Box":
        return cls(0, 0, shape[1], shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def require_within(self, height: int, width: int) -> None:
        right, bottom = self.x + self.width, self.y + self.height
        if not (0 <= self.x < right <= width and 0 <= self.y < bottom <= height):
            box = ",".join(map(str, self))
            raise InputError(f"the box {box} is not within {width}x{height} pixels")

    def scaled(self, across: float, down: float) -> "Box":
        x, y = round(self.x * across), round(self.y * down)
        right, bottom = round((self.x + self.width) * across), round((self.y + self.height) * down)
        return Box(x, y, right - x, bottom - y)

    def as_stored(self, orientation: int, height: int, width: int) -> "Box":
        """Where it lies in the image of this stored size, which `Picture.upright` would turn."""
        x, y, across, down = self
        if orientation in _TRANSPOSED:
            height, width = width, height
        if orientation in _UPSIDE_DOWN:
            y = height - y - down
        if orientation in _MIRRORED:
            x = width - x - across
        return Box(y, x, down, across) if orientation in _TRANSPOSED else Box(x, y, across, down)


@dataclass(slots=True)
class Picture:
    samples: Array  # (height, width) of grey, or (height, width, 3) of red, green and blue
    white: float | None  # the sample that stands for 1, where the type or the file says
    inside: Array | None = None  # which pixels count; None is all
    alpha: Array | None = None  # as stored; features ignore it, but a drawing may lie in it

    @classmethod
    def from_samples(cls, samples: Array, white: float | None = None) -> Self:
        """From grey, grey and alpha, RGB or RGBA, with the channels last."""
        channels = samples.shape[2] if samples.ndim == 3 else 1
        if samples.ndim not in (2, 3) or not 1 <= channels <= 4:
            is_planar = samples.ndim == 3 and len(samples) <= 4
            raise InputError(
                f"the shape {samples.shape} is neither (height, width) nor that and 1 to 4 channels"
                + ("; for channels first, pass channel_axis=0" if is_planar else "")
            )
        if samples.dtype.kind not in "buif":
            raise InputError(f"pixels must be real numbers, not {samples.dtype}")
        white = white or _FULL_SCALE.get(samples.dtype.str[1:])
        if samples.ndim == 2:
            return cls(samples, white)
        picture = cls(samples[..., 0] if channels < 3 else samples[..., :3], white)
        return picture if channels % 2 else picture.with_alpha(samples[..., -1])

    @property
    def shape(self) -> tuple[int, int]:
        return self.samples.shape[0], self.samples.shape[1]

    def require_inside(self) -> None:
        if self.inside is not None and not self.inside.any():
            raise InputError("every pixel is masked or transparent")

    def within(self, mask: Array) -> Self:
        if mask.shape != self.shape:
            raise InputError(f"its mask has the shape {mask.shape}, not the image's {self.shape}")
        inside = mask if self.inside is None else mask & self.inside
        return replace(self, inside=None if inside.all() else inside)

    def with_alpha(self, alpha: Array) -> Self:
        return replace(self.within(alpha > 0), alpha=alpha)

    def crop(self, box: Box) -> Self:
        if box.shape == self.shape:
            return self
        area = box.slices
        alpha = None if self.alpha is None else self.alpha[area]
        part = type(self)(self.samples[area], self.white, alpha=alpha)
        return part if self.inside is None else part.within(self.inside[area])

    def upright(self, orientation: int) -> Self:
        """Undo an EXIF or TIFF orientation tag."""
        if orientation not in range(2, 9):
            return self

        def turn(plane: Array) -> Array:
            plane = plane.swapaxes(0, 1) if orientation in _TRANSPOSED else plane
            plane = plane[::-1] if orientation in _UPSIDE_DOWN else plane
            return plane[:, ::-1] if orientation in _MIRRORED else plane

        inside = None if self.inside is None else turn(self.inside)
        alpha = None if self.alpha is None else turn(self.alpha)
        return replace(self, samples=turn(self.samples), inside=inside, alpha=alpha)

    def luma(self, out: Array | None = None) -> Array:
        """BT.601 grey in the samples' own units. Outside, it continues the light on the inside.

        That may lead past black or white. `out` is a C-ordered float32 array to write it to.
        """
        grey = self.samples if self.samples.ndim == 2 else _grey_of(self.samples, out)
        if out is not None and grey is not out:
            with np.errstate(all="ignore"):  # outside pixels may hold anything
                out[...] = grey
            grey = out
        if self.inside is not None:
            if grey is self.samples:
                grey = grey.astype(np.result_type(grey, np.float32), order="C")
            fill_outside(grey, self.inside)
        return grey

    def filled(self) -> Self:
        """With each channel continued outside, as in `luma`, as far as its type allows."""
        if self.inside is None:
            return self
        samples = np.empty(self.samples.shape, self.samples.dtype)
        for channel, target in zip(channels_of(self.samples), channels_of(samples), strict=True):
            plane = Picture(channel, self.white, self.inside).luma()
            if samples.dtype.kind in "ui":
                limits = np.iinfo(samples.dtype)
                plane = np.rint(plane, out=plane).clip(limits.min, limits.max, out=plane)
            target[...] = plane >= 0.5 if samples.dtype == bool else plane
        return replace(self, samples=samples)

    def in_bytes(self, black: float, white: float) -> Self:
        """With samples from 0 for `black` to 255 for `white`."""
        if self.samples.dtype == np.uint8 and (black, white) == (0, 255):
            return self
        with np.errstate(all="ignore"):  # outside pixels may hold anything
            levels = np.subtract(self.samples, black, dtype=np.result_type(self.samples, "f4"))
            levels *= 255 / (white - black)
            return type(self)(np.rint(levels).clip(0, 255).astype(np.uint8), 255, self.inside)


def channels_of(samples: Array) -> Array:
    """A view of (channels, height, width)."""
    return np.moveaxis(np.atleast_3d(samples), 2, 0)


def packed(samples: Array, dtype: DTypeLike) -> Array:
    """`frozen`, but quick for a view of colours, which NumPy would copy three values at a time."""
    if samples.ndim == 2 or samples.flags.c_contiguous:
        return frozen(samples, dtype)
    copy = np.empty(samples.shape, dtype)
    for channel in range(samples.shape[2]):
        copy[..., channel] = samples[..., channel]
    return frozen(copy, dtype)


def _grey_of(rgb: Array, room: Array | None) -> Array:
    """float32, in `room` if there is any; or float64, for samples that need it."""
    kind = np.result_type(rgb, np.float32)
    if kind != np.float32:
        kind = np.dtype(float)
        room = None
    grey = np.empty(rgb.shape[:2], kind) if room is None else room
    stored = rgb.dtype if rgb.dtype in (np.uint8, np.uint16) else kind
    _luma(packed(rgb, stored).reshape(-1), grey.reshape(-1))
    return grey


@kernel
def _luma(rgb: Array, grey: Array) -> None:
    red, green, blue = grey.dtype.type(0.299), grey.dtype.type(0.587), grey.dtype.type(0.114)
    for at in range(len(grey)):
        grey[at] = red * rgb[3 * at] + green * rgb[3 * at + 1] + blue * rgb[3 * at + 2]
