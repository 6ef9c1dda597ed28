"""The distance of one pair, as a function that Python and users' Numba code can both call."""

import hashlib
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError, whole_number
from omsfast.matching.kernels.exact import (
    best_turn,
    exact_kernel_for,
    new_unrolled,
    reported,
    unroll,
)
from omsfast.matching.kernels.pair_code import ARGUMENTS, PairCode
from omsfast.matching.rings import MOST_ORIENTATIONS
from omsfast.matching.turns import Turns
from omsfast.runtime.codegen import Generator, emit_call, export
from omsfast.runtime.memory import Array
from omsfast.runtime.user_metric import NOT_FINITE, MetricType

_distances = Generator(__name__, "pair_distance", ARGUMENTS)
_published: set[int] = set()


def pair_distance(orientations: int, *, squared: bool = False, **turns: Any) -> "PairDistance":
    """Compile `distance(x, y)`, to call in `@njit` code or pass as `metric=` to UMAP.

    Args:
        orientations: The ring size.
        substeps, mirror, max_angle, period, squared: As in `cdist`.

    Returns:
        A function of two items, each a flat row or an array of shape (..., orientations). It gives
        their distance in float32, as exact as `cdist`'s. Items other than C-ordered float32 are
        converted in every call, which is slower. It raises `InputError` for items that differ in
        size, are not whole rings, or are not finite. In the body of a `prange` loop, which cannot
        raise, it returns NaN instead.

    Example:
        >>> distance = omsfast.pair_distance(orientations=4)
        >>> distance([1, 2, 3, 4], [4, 1, 2, 5])
        2.0
    """
    size = whole_number("orientations", orientations, 2, MOST_ORIENTATIONS)
    return PairDistance(Turns(size, **turns), bool(squared))


class PairDistance:
    """What `pair_distance` returns."""

    def __init__(self, turns: Turns, squared: bool) -> None:
        self.turns = turns
        self.squared = squared
        # Users' caches hold this key, so it must be the same in every process and release.
        settings = repr((turns.substeps, turns.allowed.tolist(), squared))
        key = 1 + int(hashlib.sha256(settings.encode()).hexdigest()[:15], 16)
        self._numba_type_ = MetricType(key, turns.orientations)
        if key not in _published:
            self._numba_type_.publish(_compile(turns, squared, f"{key:x}"))
            _published.add(key)

    def __call__(self, x: ArrayLike, y: ArrayLike) -> float:
        return self._numba_type_.call_from_python(_as_item(x), _as_item(y))

    def __reduce__(self) -> tuple[Any, ...]:
        return PairDistance, (self.turns, self.squared)

    def __repr__(self) -> str:
        return f"PairDistance({self.turns}, squared={self.squared})"


def _as_item(item: ArrayLike) -> Array:
    values = np.asarray(item)
    if values.dtype == np.float32:
        return np.ascontiguousarray(values)
    if values.dtype.kind not in "buif":
        raise InputError(f"x and y must hold real numbers, not {values.dtype}")
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, np.float32)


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
