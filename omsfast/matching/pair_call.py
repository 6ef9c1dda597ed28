"""The C function that a `pair_distance` calls.

Users' own Numba caches refer to this module and to `runtime/linking.py`, so neither may move.
"""

import hashlib
from typing import Any

import numba
import numpy as np

from omsfast.matching.kernels.exact import (
    best_turn,
    exact_kernel_for,
    new_unrolled,
    reported,
    unroll,
)
from omsfast.matching.kernels.pair_code import ARGUMENTS, PairCode
from omsfast.matching.turns import Turns
from omsfast.runtime.codegen import Generator, emit_call, export
from omsfast.runtime.linking import NOT_FINITE, DistanceType

_distances = Generator(__name__, "pair_distance", ARGUMENTS)
_published: set[int] = set()


def published(turns: Turns, squared: bool) -> DistanceType:
    """The Numba type of a distance whose code is ready to be called."""
    # Users' caches hold this key, so it must be the same in every process and release.
    settings = repr((turns.substeps, turns.allowed.tolist(), squared))
    key = 1 + int(hashlib.sha256(settings.encode()).hexdigest()[:15], 16)
    distance = DistanceType(key, turns.orientations)
    if key not in _published:
        distance.publish(_compile(turns, squared, f"{key:x}"))
        _published.add(key)
    return distance


def _compile(turns: Turns, squared: bool, variant: str) -> int:
    """The pair kernel as a C function, which calls the exact kernel as another where it is unsure.

    They are apart so that the first pays nothing for the second's large stack frame.
    """
    exact = exact_kernel_for(turns)
    size = turns.orientations

    def measure_exactly(first: Any, second: Any, channels: int, result: Any) -> None:
        unrolled = new_unrolled(exact, channels)
        unroll(exact, numba.carray(first, (channels, size)), unrolled)
        least = best_turn(exact, unrolled, numba.carray(second, (channels, size)))[0]
        result[0] = reported(least, squared) if least < np.inf else NOT_FINITE

    floats = numba.types.CPointer(numba.float32)
    symbol = f"omsfast_exact_{variant}"
    export(symbol, measure_exactly, floats, floats, numba.intp, floats)

    def emit(builder: Any, arguments: dict[str, Any]) -> None:
        with PairCode(turns, builder, arguments).write_distance(root=not squared):
            emit_call(builder, symbol, [*arguments.values()])

    return _distances.address(variant, emit)
