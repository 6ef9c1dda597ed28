"""The distance of one pair, as a function that Python and users' Numba code can both call."""

from typing import Any

from numpy.typing import ArrayLike

from omsfast.errors import whole_number
from omsfast.matching.kernels.pair_call import DistanceType, call_from_python
from omsfast.matching.kernels.pair_kernel import publish_pair
from omsfast.matching.rings import MOST_ORIENTATIONS
from omsfast.matching.turns import Turns


def pair_distance(
    orientations: int,
    *,
    substeps: int = 1,
    mirror: bool = False,
    max_angle: float | None = None,
    period: float = 180,
    squared: bool = False,
) -> "PairDistance":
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
    return PairDistance(Turns(size, substeps, mirror, max_angle, period), bool(squared))


class PairDistance:
    """What `pair_distance` returns."""

    def __init__(self, turns: Turns, squared: bool) -> None:
        self.turns = turns
        self.squared = squared
        self._key = publish_pair(turns, squared)
        self._numba_type_ = DistanceType(self._key, turns.orientations)

    def __call__(self, x: ArrayLike, y: ArrayLike) -> float:
        return call_from_python(self._key, self.turns.orientations, x, y)

    def __reduce__(self) -> tuple[Any, ...]:
        return PairDistance, (self.turns, self.squared)

    def __repr__(self) -> str:
        return f"PairDistance({self.turns}, squared={self.squared})"
