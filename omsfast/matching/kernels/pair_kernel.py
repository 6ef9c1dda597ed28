"""One pair's distance as a C function: the float32 estimate if it is sure, or else the exact."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from omsfast.matching.kernels.exact import (
    best_turn,
    exact_kernel_for,
    reported,
    unroll,
    unrolled_shape,
)
from omsfast.matching.kernels.pair_code import HUGE, TINY, TOLERANCE, PairCode
from omsfast.matching.turns import Turns
from omsfast.runtime.jit import compile_callback
from omsfast.runtime.linking import key_of, look_up, publish
from omsfast.runtime.native import call

NOT_FINITE = -1  # in place of a distance; a caller's fastmath could not see a NaN

_floats = types.CPointer(types.float32)


@functools.cache
def publish_pair(turns: Turns, squared: bool) -> int:
    """Returns the key of a function of (first, second, channels, result) on float32 pointers."""
    settings = turns.substeps, turns.allowed.tolist(), squared  # however they were spelt
    key = key_of(settings)
    # Apart, so that the estimate pays nothing for the other's large stack frame.
    fallback = key_of((settings, "exact"))
    _publish(fallback, _exact(turns, squared))
    _publish(key, _estimating(turns, squared, fallback))
    return key


def _publish(key: int, function: Callable[..., None]) -> None:
    function.__qualname__ = f"pair_{key:x}"
    publish(key, compile_callback(function, _floats, _floats, types.intp, _floats))


def _estimating(turns: Turns, squared: bool, fallback: int) -> Callable[..., None]:
    code = PairCode(turns)
    margin = code.error(0) / TOLERANCE
    margin_per_channel = code.error(1) / TOLERANCE - margin

    @intrinsic
    def estimate(_: Any, first: Any, second: Any, channels: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return context.make_tuple(builder, signature.return_type, code.emit(builder, *values))

        return types.UniTuple(types.float32, 2)(first, second, channels), emit

    def distance(first: Any, second: Any, channels: int, result: Any) -> None:
        least, greatest = estimate(first, second, channels)
        if greatest < HUGE and least > TINY + greatest * (margin + margin_per_channel * channels):
            result[0] = reported(least, squared)
        else:
            call(look_up(fallback), (first, second, channels, result))

    return distance


def _exact(turns: Turns, squared: bool) -> Callable[..., None]:
    exact = exact_kernel_for(turns)
    size = turns.orientations

    def distance(first: Any, second: Any, channels: int, result: Any) -> None:
        unrolled = np.empty(unrolled_shape(exact, channels))
        unroll(exact, numba.carray(first, (channels, size)), unrolled)
        least = best_turn(exact, unrolled, numba.carray(second, (channels, size)))[0]
        result[0] = reported(least, squared) if least < np.inf else NOT_FINITE

    return distance
