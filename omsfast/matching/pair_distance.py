"""The distance of one pair, as a function that Python and users' Numba code can both call."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError, whole_number
from omsfast.matching.pair_call import published
from omsfast.matching.rings import MOST_ORIENTATIONS
from omsfast.matching.turns import Turns
from omsfast.runtime.memory import Array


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
        self._numba_type_ = published(turns, squared)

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
