"""Which turn takes a centre nearest to an item, from float32 estimates of every turn."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from omsfast.matching.pair_code import HUGE, TINY, PairCode
from omsfast.matching.turns import Turns
from omsfast.runtime.jit import compile_callback, step
from omsfast.runtime.lanes import if_less, least, load, maximum, minimum, splat
from omsfast.runtime.linking import key_of
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.native import address, call
from omsfast.runtime.vector import LANES

_floats = types.CPointer(types.float32)


class Turning(NamedTuple):
    address: int  # of (centre, item, out): the allowed turns' estimates, then what scales the error
    error: float
    numbers: Array  # in whole vectors: each allowed turn's number
    barriers: Array  # likewise: infinite for a spare lane, else 0


def turning_for(turns: Turns, channels: int) -> Turning:
    return _compile(turns, channels)[0]


@step
def likely_turn(turning: Turning, centre: Array, item: Array, buffer: Array) -> tuple[int, float]:
    """The best turn, and how much worse the next is at least. It is sure if that is above 0.

    `buffer` holds one more value than `turning.numbers`.
    """
    call(turning.address, (address(centre, 0), address(item, 0), address(buffer, 0)))
    lows = runners_up = none = splat(np.float32(np.inf))
    turns = none
    for at in range(0, len(turning.numbers), LANES):
        values = load(buffer, at) + load(turning.barriers, at)
        turns = if_less(values, lows, load(turning.numbers, at), turns)
        lows, runners_up = minimum(values, lows), minimum(maximum(values, lows), runners_up)
    low, greatest = least(lows), buffer[len(turning.numbers)]
    # If two lanes tie, their turns are within the error, which the runner-up must show.
    turn = least(if_less(splat(low), lows, none, turns))
    others = if_less(splat(low), lows, lows, if_less(splat(turn), turns, lows, runners_up))
    lead = least(others) - low - 2 * turning.error * greatest - TINY
    return (int(turn), lead) if greatest < HUGE else (0, 0.0)


@functools.cache  # unbounded, because a running kernel may hold any address
def _compile(turns: Turns, channels: int) -> tuple[Turning, Any]:
    code, numbers = PairCode(turns), np.flatnonzero(turns.allowed)
    spare = 0, -len(numbers) % LANES

    @intrinsic
    def body(_: Any, centre: Any, item: Any, out: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            index = functools.partial(context.get_constant, types.intp)
            estimates, greatest = code.by_turn(builder, *values[:2], index(channels))
            for number, vector in enumerate(estimates):
                vector.store(builder.gep(values[2], [index(number * LANES)]))
            builder.store(greatest, builder.gep(values[2], [index(len(numbers) + spare[1])]))

        return types.void(centre, item, out), emit

    def estimate(centre: Any, item: Any, out: Any) -> None:
        body(centre, item, out)

    estimate.__qualname__ = f"turns_{key_of((turns.substeps, turns.allowed.tolist(), channels)):x}"
    callback = compile_callback(estimate, _floats, _floats, _floats)
    barriers = np.pad(np.zeros(len(numbers)), spare, constant_values=np.inf)
    error = code.error(channels)
    return Turning(
        callback.address, error, frozen(np.pad(numbers, spare)), frozen(barriers)
    ), callback
