"""Check users' features once, and bring them to the shape (items, channels, orientations)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError, whole_number
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array, frozen

MOST_ORIENTATIONS = 64


def as_rings(features: ArrayLike, name: str, orientations: int | None = None) -> Array:
    """Read-only float32 rings, all finite. Clean input is not copied."""
    values = _as_real(features, name)
    size = _ring_size(values.shape, name, orientations)
    width = math.prod(values.shape[1:])
    with np.errstate(over="ignore"):
        rings = frozen(values).reshape(len(values), width // size, size)
    if (at := _first_not_finite(rings.reshape(-1).view(np.int32))) >= 0:
        value = values[np.unravel_index(at, values.shape)]
        cause = (
            f"{value}, too large for float32"
            if np.isfinite(value)
            else str(value).replace("nan", "NaN")
        )
        raise InputError(f"row {at // width} of {name} holds {cause}")
    return rings


def as_numbers(features: ArrayLike, name: str) -> Array:
    """Read-only float32 of any shape. What is too large for that is infinite."""
    with np.errstate(over="ignore"):
        return frozen(_as_real(features, name))


def as_ring_pair(
    first: ArrayLike, second: ArrayLike, names: tuple[str, str], orientations: int | None
) -> tuple[Array, Array]:
    """Two sets of rings that can be compared with each other."""
    left = as_rings(first, names[0], orientations)
    right = left if second is first else as_rings(second, names[1], orientations)
    if left.shape[1:] != right.shape[1:]:
        raise InputError(
            f"{names[0]} has {left.shape[1]} rings of {left.shape[2]} orientations an item, but "
            f"{names[1]} has {right.shape[1]} of {right.shape[2]}"
        )
    return left, right


def _as_real(features: ArrayLike, name: str) -> Array:
    try:
        values = np.asarray(features)
    except ValueError as error:
        raise InputError(f"{name} is not an array of one shape: {error}") from None
    if values.dtype.kind not in "buif":
        raise InputError(f"{name} must hold real numbers, not {values.dtype}")
    if np.ma.is_masked(features):
        raise InputError(f"{name} has masked values; fill or drop them first")
    return values


def _ring_size(shape: tuple[int, ...], name: str, orientations: int | None) -> int:
    if len(shape) < 2 or 0 in shape[1:]:
        raise InputError(f"{name} must have the shape (items, ..., orientations), not {shape}")
    if orientations is None:
        if len(shape) == 2:
            raise InputError(f"{name} has flat rows {shape}; give the ring size as orientations=")
        if shape[1:-1] == (2,):
            raise InputError(
                f"{name} has the shape {shape}, which looks like one descriptor; add a first axis "
                f"with [None], or pass orientations={shape[2]} if these are {shape[0]} items"
            )
        return whole_number(f"the length of {name}'s last axis", shape[-1], 2, MOST_ORIENTATIONS)
    size = whole_number("orientations", orientations, 2, MOST_ORIENTATIONS)
    if shape[-1] % size if len(shape) == 2 else shape[-1] != size:
        raise InputError(f"{name} has the shape {shape}, which holds no rings of {size} values")
    return size


@kernel
def _first_not_finite(bits: Array) -> int:
    exponent = np.int32(0x7F800000)
    greatest = np.int32(0)
    for at in range(len(bits)):  # no early exit, so that this pass is vectorised
        greatest = max(greatest, np.int32(bits[at] & exponent))
    if greatest == exponent:
        for at in range(len(bits)):
            if bits[at] & exponent == exponent:
                return at
    return -1
