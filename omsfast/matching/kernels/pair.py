"""Measure one pair: estimate it in float32, and fall back on float64 where that is unsure."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from omsfast.matching.kernels.exact import ExactKernel, best_turn, exact_kernel_for, unroll
from omsfast.matching.kernels.pair_code import ARGUMENTS, PairCode
from omsfast.matching.turns import Turns
from omsfast.runtime.codegen import FLOAT, INDEX, Generator
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, call, floats_on_stack, pointer
from omsfast.runtime.simd.lanes import absolute, bits_not_above, load, splat
from omsfast.runtime.simd.vector import LANES

_UNSURE = -1

_estimators = Generator(__name__, "pair", ARGUMENTS)


class PairKernel(NamedTuple):
    """It answers one question about a pair: `pair_squared`'s, or `pair_turn`'s."""

    estimator: int  # the address of the generated code
    exact: ExactKernel


@functools.lru_cache(64)
def distance_kernel_for(turns: Turns, channels: int) -> PairKernel:
    def write(code: PairCode) -> None:
        with code.write_distance(root=False):
            code.builder.store(FLOAT(_UNSURE), code.arguments["result"])

    return _generate("squared", turns, channels, write)


@functools.lru_cache(64)
def turn_kernel_for(turns: Turns, channels: int) -> PairKernel:
    return _generate("turn", turns, channels, PairCode.write_turn)


def _generate(
    name: str, turns: Turns, channels: int, write: Callable[[PairCode], None]
) -> PairKernel:
    def emit(builder: Any, arguments: dict[str, Any]) -> None:
        # With a constant for the channels, their loop is unrolled.
        write(PairCode(turns, builder, arguments | {"channels": INDEX(channels)}))

    estimator = _estimators.address(f"{name}_{channels}x{turns.key}", emit)
    return PairKernel(estimator, exact_kernel_for(turns))


@step
def pair_squared(
    kernel: PairKernel, first: Array, second: Array, unrolled: Array, is_unrolled: bool
) -> tuple[float, bool]:
    """The squared distance within the tolerance, and whether `unrolled` holds `first` by now."""
    if _are_equal(first, second):
        return 0.0, is_unrolled
    estimate = floats_on_stack()
    call(kernel.estimator, (address(first, 0), address(second, 0), len(first), estimate))
    if estimate[0] != _UNSURE:
        return np.float64(estimate[0]), is_unrolled
    if not is_unrolled:
        unroll(kernel.exact, first, unrolled)
    return best_turn(kernel.exact, unrolled, second)[0], True


@step
def pair_turn(
    kernel: PairKernel, first: Array, second: Array, unrolled: Array
) -> tuple[int, float]:
    """The best turn, and how much worse the next is at least. `unrolled` must hold `first`."""
    estimate = floats_on_stack()
    call(kernel.estimator, (address(first, 0), address(second, 0), len(first), estimate))
    if estimate[1] > 0:
        return int(estimate[0]), np.float64(estimate[1])
    best, turn, runner_up = best_turn(kernel.exact, unrolled, second)
    return turn, runner_up - best


@step
def _are_equal(first: Array, second: Array) -> bool:
    """Copies are common, and their estimate of 0 could also be a distance that underflowed."""
    if first[0, 0] != second[0, 0]:
        return False
    whole = first.size - first.size % LANES
    gaps = zero = splat(np.float32(0))
    for at in range(0, whole, LANES):
        gaps = gaps + absolute(load(first, at) - load(second, at))
    left, right = pointer(address(first, 0), np.int32), pointer(address(second, 0), np.int32)
    for at in range(whole, first.size):
        if left[at] != right[at]:
            return False
    return bits_not_above(gaps, zero) == (1 << LANES) - 1
