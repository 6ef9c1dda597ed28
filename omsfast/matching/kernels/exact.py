"""The exact kernel: every turn of one pair, in float64, with nothing to cancel.

An item is first *unrolled*: for each view and each fraction of a step, its rings are laid out
backwards and repeated, so that one vector load gives eight successive whole-step shifts.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from omsfast.matching.turns import Turns
from omsfast.runtime.jit import allocating_step, step
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.native import address, pointer
from omsfast.runtime.simd.lanes import fma, if_less, least, load, maximum, minimum, splat
from omsfast.runtime.simd.vector import LANES

EXACT_COST = 100  # a pair's time, in microkernel estimates

_SHIFTS = LANES // 2


class ExactKernel(NamedTuple):
    """`Turns` as kernels take them."""

    turn_count: int  # over both views
    numbers: Array  # (views, substeps, shifts in whole vectors): each turn's number
    barriers: Array  # likewise: infinite for a turn that is not allowed, else 0
    interpolation: Array  # (substeps, orientations): a circular filter for each fraction of a step
    leftover: Array  # (substeps,): the share of the Nyquist bin's energy that the filter loses


@functools.lru_cache(64)
def exact_kernel_for(turns: Turns) -> ExactKernel:
    size = turns.orientations
    fractions = np.arange(turns.substeps) / turns.substeps
    delays = np.exp(-2j * np.pi * np.outer(fractions, np.arange(size // 2 + 1)) / size)
    # The Nyquist bin turns off the real axis. What leaves matches nothing, and adds distance.
    leftover = np.sin(np.pi * fractions) ** 2 / size * (size % 2 == 0)
    numbers = np.arange(turns.allowed.size).reshape(-1, size, turns.substeps).swapaxes(1, 2)
    barriers = np.where(turns.allowed.flat[numbers], 0, np.inf)
    spare = [(0, 0), (0, 0), (0, -size % _SHIFTS)]
    return ExactKernel(
        turns.allowed.size,
        frozen(np.pad(numbers, spare), float),
        frozen(np.pad(barriers, spare, constant_values=np.inf), float),
        frozen(np.fft.irfft(delays, size), float),
        frozen(leftover, float),
    )


@step
def unrolled_shape(exact: ExactKernel, channels: int) -> tuple[int, int, int, int]:
    """(views, substeps, channels, repeated ring). The last value of a ring is its leftover."""
    substeps, size = exact.interpolation.shape
    return len(exact.numbers), substeps, channels, 2 * size + _SHIFTS


@allocating_step
def new_unrolled(exact: ExactKernel, channels: int) -> Array:
    return np.empty(unrolled_shape(exact, channels))


@step
def unroll(exact: ExactKernel, item: Array, unrolled: Array) -> None:
    views, substeps, channels, length = unrolled.shape
    size = item.shape[1]
    for view in range(views):
        for channel in range(channels):
            whole = unrolled[view, 0, channel]
            nyquist = 0.0
            for at in range(size):
                place = np.uint64(at if view or at == 0 else size - at)
                value: Any = np.float64(item[channel, place])
                _put(whole, size, at, value)
                nyquist = value - nyquist
            whole[length - 1] = 0
            for fraction in range(1, substeps):
                ring = unrolled[view, fraction, channel]
                for at in range(size):
                    value = 0.0
                    for tap in range(size):
                        value += exact.interpolation[fraction, tap] * whole[np.uint64(at + tap)]
                    _put(ring, size, at, value)
                ring[length - 1] = exact.leftover[fraction] * nyquist**2


@step
def _put(ring: Array, size: int, at: int, value: float) -> None:
    """Write a value in every repeat of the ring."""
    while at < len(ring) - 1:
        ring[np.uint64(at)] = value
        at += size


@step
def best_turn(exact: ExactKernel, unrolled: Array, other: Array) -> tuple[float, int, float]:
    """The least squared distance, a turn that attains it, and the runner-up's squared distance."""
    views, substeps, channels, length = unrolled.shape
    size = other.shape[1]
    place = 0
    lows = runners_up = none = splat(np.inf)
    turns = splat(0.0)
    for variant in range(views * substeps):
        rings = pointer(address(unrolled, variant * channels * length), np.float64)
        for first in range(0, size, _SHIFTS):
            total = load(exact.barriers, place)
            for channel in range(channels):
                ring = pointer(address(other, channel * size), np.float32)
                start = channel * length
                even, odd = splat(rings[start + length - 1]), splat(0.0)
                start += size + first
                for at in range(0, size - 1, 2):
                    gap = load(rings, start - at) - splat(np.float64(ring[at]))
                    next_gap = load(rings, start - at - 1) - splat(np.float64(ring[at + 1]))
                    even, odd = fma(gap, gap, even), fma(next_gap, next_gap, odd)
                if size % 2:
                    gap = load(rings, start - size + 1) - splat(np.float64(ring[size - 1]))
                    even = fma(gap, gap, even)
                total = total + (even + odd)
            turns = if_less(total, lows, load(exact.numbers, place), turns)
            lows, runners_up = minimum(total, lows), minimum(maximum(total, lows), runners_up)
            place += _SHIFTS
    low = splat(least(lows))
    turn = splat(least(if_less(low, lows, none, turns)))
    others = if_less(low, lows, lows, if_less(turn, turns, lows, runners_up))
    return least(lows), int(least(turn)), least(others)


@step
def reported(squared_distance: float, squared: bool) -> np.float32:
    return np.float32(squared_distance if squared else np.sqrt(squared_distance))
