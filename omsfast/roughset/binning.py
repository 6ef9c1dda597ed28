"""Turn continuous columns into a few intervals."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError, whole_number
from omsfast.roughset.coding import Table
from omsfast.runtime.memory import Array

Method = Literal["frequency", "width"]


def discretise(
    table: Table, bins: int | Sequence[ArrayLike] = 4, method: Method = "frequency"
) -> Array:
    """Each cell's interval, numbered from 0: float32 in the table's shape, NaN where missing.

    Args:
        table: Numbers, of shape (rows, columns).
        bins: The most intervals a column may have; or each column's cuts, as `cuts` gives them,
            to treat new rows like earlier ones. A value on a cut goes above it.
        method: As for `cuts`.

    >>> discretise([[0.1], [0.2], [None], [3.5], [9.0]], bins=2).ravel()
    array([ 0.,  0., nan,  1.,  1.], dtype=float32)
    """
    columns = _as_columns(table)
    if isinstance(bins, Sequence | np.ndarray):
        edges = [np.asarray(column_cuts, float) for column_cuts in bins]
        if len(edges) != len(columns) or not all(map(_is_rising, edges)):
            raise InputError(f"bins must hold rising cuts for each of the {len(columns)} columns")
    else:
        edges = cuts(columns.T, bins, method)
    intervals = np.empty(columns.shape, np.float32)
    for at, column in enumerate(columns):
        intervals[at] = edges[at].searchsorted(column, "right")
    intervals[np.isnan(columns)] = np.nan
    return intervals.T


def cuts(table: Table, bins: int = 4, method: Method = "frequency") -> list[Array]:
    """For each column, the rising values that divide it into at most `bins` intervals.

    "frequency" gives the intervals equal numbers of rows, as nearly as ties allow, and "width"
    equal lengths. Only finite values count.

    >>> cuts([[1.0], [2.0], [4.0], [9.0]], bins=2)
    [array([3.])]
    """
    bins = whole_number("bins", bins, 2, 1 << 16)
    if method not in _METHODS:
        raise InputError(f"method must be 'frequency' or 'width', not {method!r}")
    finite = (column[np.isfinite(column)] for column in _as_columns(table))
    return [_METHODS[method](values, bins) for values in finite]


def _equal_frequency(values: Array, bins: int) -> Array:
    values.sort()
    starts = np.flatnonzero(values[1:] != values[:-1]) + 1  # a cut never divides equal values
    if len(starts) >= bins:
        ideal = np.arange(1, bins) * (len(values) / bins)
        starts = starts[np.unique((starts[1:] + starts[:-1]).searchsorted(2 * ideal))]
    below, above = values[starts - 1], values[starts]
    return np.maximum(below / 2 + above / 2, np.nextafter(below, above))


def _equal_width(values: Array, bins: int) -> Array:
    if len(values) == 0 or values.min() == values.max():
        return np.empty(0)
    return np.unique(np.linspace(values.min(), values.max(), bins + 1)[1:-1])


_METHODS = {"frequency": _equal_frequency, "width": _equal_width}


def _as_columns(table: Table) -> Array:
    """float64 of shape (columns, rows)."""
    try:
        if hasattr(table, "iloc"):
            table = table.to_numpy(float, na_value=np.nan)
        cells: Array = np.ma.asarray(table, float).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"only rows of numbers can be discretised: {error}") from None
    if cells.ndim != 2:
        raise InputError(f"a table has the shape (rows, columns), not {cells.shape}")
    return np.ascontiguousarray(cells.T)


def _is_rising(edges: Array) -> bool:
    return edges.ndim == 1 and bool((np.diff(edges, prepend=-np.inf) > 0).all())
