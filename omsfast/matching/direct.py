"""The direct routine: every turn of one pair, in float64, with nothing to cancel.

An item is first *unrolled*: for each view and each fraction of a step, its rings are laid out
backwards and repeated, so that one vector load gives eight successive whole-step shifts.
"""

import functools
from typing import NamedTuple

import numpy as np

from omsfast.matching.turns import Turns
from omsfast.runtime.jit import step
from omsfast.runtime.lanes import fma, lane, load, splat
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.vector import LANES

_SHIFTS = LANES // 2


class Direct(NamedTuple):
    """`Turns` as kernels take them."""

    allowed: Array  # (views, turns)
    interpolation: Array  # (substeps, orientations): a circular filter for each fraction of a step
    leftover: Array  # (substeps,): the share of the Nyquist bin's energy that the filter loses


@functools.lru_cache(64)
def direct_for(turns: Turns) -> Direct:
    size, fractions = turns.orientations, np.arange(turns.substeps) / turns.substeps
    delays = np.exp(-2j * np.pi * np.outer(fractions, np.arange(size // 2 + 1)) / size)
    # The Nyquist bin turns out of the real axis. What leaves matches nothing, and stays as distance.
    leftover = np.sin(np.pi * fractions) ** 2 / size * (size % 2 == 0)
    return Direct(
        frozen(turns.allowed, bool),
        frozen(np.fft.irfft(delays, size), float),
        frozen(leftover, float),
    )


@step
def unrolled_shape(direct: Direct, channels: int) -> tuple[int, int, int, int]:
    """(views, substeps, channels, repeated ring). The last value of a ring is its leftover."""
    substeps, size = direct.interpolation.shape
    return len(direct.allowed), substeps, channels, 2 * size + _SHIFTS


@step
def unroll(direct: Direct, item: Array, unrolled: Array) -> None:
    views, substeps, channels, length = unrolled.shape
    size = item.shape[1]
    for view in range(views):
        for channel in range(channels):
            whole = unrolled[view, 0, channel]
            nyquist = 0.0
            for at in range(size):
                whole[at] = item[channel, at if view or at == 0 else size - at]
                nyquist = whole[at] - nyquist
            _repeat(whole, size)
            whole[length - 1] = 0
            for fraction in range(1, substeps):
                ring = unrolled[view, fraction, channel]
                for at in range(size):
                    value = 0.0
                    for tap in range(size):
                        value += direct.interpolation[fraction, tap] * whole[at + tap]
                    ring[at] = value
                _repeat(ring, size)
                ring[length - 1] = direct.leftover[fraction] * nyquist**2


@step
def _repeat(ring: Array, size: int) -> None:
    for at in range(size, len(ring) - 1):
        ring[at] = ring[at - size]


@step
def best_turn(direct: Direct, unrolled: Array, other: Array) -> tuple[float, int]:
    """The least squared distance, and the first turn (counted over views) that attains it."""
    views, substeps, channels, length = unrolled.shape
    size = other.shape[1]
    least, best = np.inf, 0
    for view in range(views):
        for fraction in range(substeps):
            rings = unrolled[view, fraction]
            for first in range(0, size, _SHIFTS):
                total = splat(0.0)
                for channel in range(channels):
                    part = splat(rings[channel, length - 1])
                    start = channel * length + size + first
                    for at in range(size):
                        gap = load(rings, start - at) - splat(np.float64(other[channel, at]))
                        part = fma(gap, gap, part)
                    total = total + part
                for shift in range(first, min(first + _SHIFTS, size)):
                    turn, squared = shift * substeps + fraction, lane(total, shift - first)
                    if squared <= least and direct.allowed[view, turn]:
                        turn += view * size * substeps
                        if squared < least or turn < best:
                            least, best = squared, turn
    return least, best


@step
def reported(squared_distance: float, squared: bool) -> np.float32:
    return np.float32(squared_distance if squared else np.sqrt(squared_distance))
