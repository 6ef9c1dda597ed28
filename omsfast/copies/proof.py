"""Prove on their pixels that two pictures are copies: turned, mirrored, resized or recompressed."""

import enum
import math
from collections.abc import Iterable

import numpy as np
from PIL import Image

from omsfast.copies.agreement import agree, was_compressed
from omsfast.copies.alignment import MOST_ZOOM, Pose, any_turns, quarter_turns
from omsfast.copies.planes import Planes, padded
from omsfast.runtime.memory import Array

_LANCZOS = Image.Resampling.LANCZOS

_LEAST_SIDE = 16  # of what is compared, unless it is identical
_LEAST_OVERLAP = 0.2  # of each canvas; the square cut from a turned photograph leaves a third
_EDGE = 2  # pixels along a frame, into which resampling has mixed what lay outside
_RESCALED = 1.01  # levels by which a change of depth may move a sample
_PLAIN = 40  # levels by which compression may disturb the corners that a turn filled


class Verdict(enum.Enum):
    DIFFERENT = enum.auto()
    COPY = enum.auto()
    BETTER_COPY = enum.auto()  # a turn has cut off the first's corners, or added empty ones


def compare(first: Planes, second: Planes, zooms: Iterable[float] = ()) -> Verdict:
    """Whether the two agree everywhere that both show, once the turn and the zoom are undone.

    Args:
        zooms: Guesses of it, for where cutting has left no frame to tell it by.
    """
    if any(_agree_in_frame(first, second, values) for values in quarter_turns(first, second)):
        return Verdict.COPY
    if min(*first.size, *second.size) >= _LEAST_SIDE:
        for pose in any_turns(first, second, zooms):
            if _agree_turned(first, second, pose):
                better = _wholeness(second, first, pose.inverse()) > _wholeness(first, second, pose)
                return Verdict.BETTER_COPY if better else Verdict.COPY
    return Verdict.DIFFERENT


def _agree_in_frame(first: Planes, second: Planes, turned: Array) -> bool:
    """They are compared at the size of the smaller."""
    one, other = _in_levels(first, second, first.values, turned)
    resampled = one.shape != other.shape or max(first.shrinkage, second.shrinkage) > 1
    if one.shape == other.shape:
        worst = np.abs(one - other).max()
        if worst < 0.01:
            return True
        # With nothing to blame for it, a difference is real, as between two frames of a film.
        lossy = first.lossy or second.lossy
        if worst > _RESCALED and not (resampled or lossy or any(map(was_compressed, (one, other)))):
            return False
    smaller, larger = sorted([one.shape[1:], other.shape[1:]])
    if min(smaller) < _LEAST_SIDE or larger[0] > MOST_ZOOM * smaller[0]:
        return False
    # A copy that kept only some pixels has aliasing, which only the same choice repeats.
    methods = [_LANCZOS] if smaller == larger else [_LANCZOS, Image.Resampling.NEAREST]
    pairs = ([_resized(values, smaller[::-1], how) for values in (one, other)] for how in methods)
    one, other = min(pairs, key=lambda pair: float(np.abs(pair[0] - pair[1]).mean()))
    return agree(one, other, np.ones(smaller, bool), resampled)


def _agree_turned(first: Planes, second: Planes, pose: Pose) -> bool:
    """They are compared on the grid of the coarser."""
    if pose.zoom < 0.99:
        return _agree_turned(second, first, pose.inverse())
    shared = _within(first, second, pose, _EDGE * pose.zoom)
    shared[:_EDGE] = shared[-_EDGE:] = shared[:, :_EDGE] = shared[:, -_EDGE:] = False
    if shared.sum() < _LEAST_OVERLAP * max(shared.size, math.prod(second.size) / pose.zoom**2):
        return False
    width, height = (round(side / pose.zoom) for side in second.size)
    scale = np.divide((width, height), second.size)
    matrix = scale[:, None] * pose.matrix
    start = scale * (pose.offset + np.divide(second.size, 2)) - matrix @ np.divide(first.size, 2)
    affine = np.column_stack([matrix, start]).ravel().tolist()
    moved = [
        Image.fromarray(plane).transform(
            first.size, Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC
        )
        for plane in _resized(second.values, (width, height))
    ]
    return agree(*_in_levels(first, second, first.values, np.array(moved)), shared, resampled=True)


def _in_levels(first: Planes, second: Planes, one: Array, other: Array) -> tuple[Array, Array]:
    """Values of the two, with the same planes and in the same unit."""
    count, level = max(len(one), len(other)), max(first.level, second.level)
    return padded(one, count) / level, padded(other, count) / level


def _within(first: Planes, second: Planes, pose: Pose, margin: float) -> Array:
    """Which pixels of the first lie at least `margin` inside the second's frame."""
    x, y = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in first.size)
    across, down = (
        np.abs(np.float32(row[0]) * x + np.float32(row[1] * y[:, None] + offset))
        <= side / 2 - margin
        for row, offset, side in zip(pose.matrix, pose.offset, second.size, strict=True)
    )
    inside: Array = across & down
    return inside


def _wholeness(first: Planes, second: Planes, pose: Pose) -> int:
    """What the first has outside the second's frame: 1 for detail, -1 for a fill, or else 0."""
    outside = np.asarray(first.shade)[~_within(first, second, pose, -2 * _EDGE * max(1, pose.zoom))]
    if outside.size == 0:
        return 0
    return 1 if np.ptp(outside) > _PLAIN * first.level else -1


def _resized(values: Array, size: tuple[int, ...], method: Image.Resampling = _LANCZOS) -> Array:
    if values.shape[:0:-1] == size:
        return values
    return np.array([Image.fromarray(plane).resize(list(size), method) for plane in values])
