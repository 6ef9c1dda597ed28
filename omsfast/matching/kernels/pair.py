"""Measure one pair in a kernel, from float32 estimates of every turn that need no packing."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from omsfast.matching.kernels.pair_code import HUGE, TINY, TOLERANCE, PairCode
from omsfast.matching.turns import Turns
from omsfast.runtime.jit import allocating_step, compile_callback, step
from omsfast.runtime.linking import key_of
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.native import address, call, empty_aligned, pointer
from omsfast.runtime.simd.lanes import (
    absolute,
    bits_not_above,
    if_less,
    least,
    load,
    maximum,
    minimum,
    splat,
)
from omsfast.runtime.simd.vector import LANES

_floats = types.CPointer(types.float32)


class PairKernel(NamedTuple):
    address: (
        int  # of (first, second, out): the allowed turns' estimates, then what scales the error
    )
    error: float
    blended: bool  # without substeps, each estimate's error is relative to itself
    numbers: Array  # in whole vectors: each allowed turn's number
    barriers: Array  # likewise: infinite for a spare lane, else 0


def pair_kernel_for(turns: Turns, channels: int) -> PairKernel:
    return _compile(turns, channels)[0]


@allocating_step
def new_buffer(pair_kernel: PairKernel) -> Array:
    return empty_aligned(1, len(pair_kernel.numbers) + 1, np.float32)[0]


@step
def sure_squared(pair_kernel: PairKernel, first: Array, second: Array, buffer: Array) -> float:
    """The squared distance within the tolerance, or -1 if only the exact kernel can tell."""
    if _are_equal(first, second):
        return 0
    call(pair_kernel.address, (address(first, 0), address(second, 0), address(buffer, 0)))
    lows = load(buffer, 0)
    for at in range(LANES, len(pair_kernel.numbers), LANES):
        lows = minimum(load(buffer, at), lows)
    low, greatest = least(lows), buffer[len(pair_kernel.numbers)]
    error = pair_kernel.error * (greatest if pair_kernel.blended else low)
    return low if greatest < HUGE and TOLERANCE * (low - TINY) > error else -1


@step
def likely_turn(
    pair_kernel: PairKernel, first: Array, second: Array, buffer: Array
) -> tuple[int, float]:
    """The best turn, and how much worse the next is at least. It is sure if that is above 0."""
    call(pair_kernel.address, (address(first, 0), address(second, 0), address(buffer, 0)))
    lows = runners_up = none = splat(np.float32(np.inf))
    turns = none
    for at in range(0, len(pair_kernel.numbers), LANES):
        values = load(buffer, at) + load(pair_kernel.barriers, at)
        turns = if_less(values, lows, load(pair_kernel.numbers, at), turns)
        lows, runners_up = minimum(values, lows), minimum(maximum(values, lows), runners_up)
    low, greatest = least(lows), buffer[len(pair_kernel.numbers)]
    turn = least(if_less(splat(low), lows, none, turns))
    others = if_less(splat(low), lows, lows, if_less(splat(turn), turns, lows, runners_up))
    lead = least(others) - low - 2 * pair_kernel.error * greatest - TINY
    return (int(turn), lead) if greatest < HUGE else (0, 0.0)


@step
def _are_equal(first: Array, second: Array) -> bool:
    if first[0, 0] != second[0, 0]:
        return False
    left, right = pointer(address(first, 0), np.int32), pointer(address(second, 0), np.int32)
    whole, gaps = first.size - first.size % LANES, splat(np.float32(0))
    for at in range(0, whole, LANES):
        gaps = gaps + absolute(load(first, at) - load(second, at))
    for at in range(whole, first.size):
        if left[at] != right[at]:
            return False
    return bits_not_above(gaps, splat(np.float32(0))) == (1 << LANES) - 1


@functools.cache  # unbounded, because a running kernel may hold any address
def _compile(turns: Turns, channels: int) -> tuple[PairKernel, Any]:
    code, numbers = PairCode(turns), np.flatnonzero(turns.allowed)
    spare = 0, -len(numbers) % LANES

    @intrinsic
    def body(_: Any, first: Any, second: Any, out: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            index = functools.partial(context.get_constant, types.intp)
            estimates, greatest = code.by_turn(builder, values[0], values[1], index(channels))
            for number, vector in enumerate(estimates):
                vector.store(builder.gep(values[2], [index(number * LANES)]))
            builder.store(greatest, builder.gep(values[2], [index(len(numbers) + spare[1])]))

        return types.void(first, second, out), emit

    def estimate(first: Any, second: Any, out: Any) -> None:
        body(first, second, out)

    estimate.__qualname__ = f"turns_{key_of((turns.substeps, turns.allowed.tolist(), channels)):x}"
    callback = compile_callback(estimate, _floats, _floats, _floats)
    barriers = frozen(np.pad(np.zeros(len(numbers)), spare, constant_values=np.inf))
    padded, blended = frozen(np.pad(numbers, spare)), turns.substeps > 1
    return PairKernel(callback.address, code.error(channels), blended, padded, barriers), callback
