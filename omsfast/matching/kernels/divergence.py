"""Matrices of the distances that fusion needs: Jeffrey, Euclidean and OMS, on spans of a row."""

import math
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError
from omsfast.matching.kernels.exact import (
    ExactKernel,
    best_turn,
    exact_kernel_for,
    unroll,
    unrolled_shape,
)
from omsfast.matching.rings import as_numbers
from omsfast.matching.turns import Turns
from omsfast.runtime.blocks import BlockKernel, thread_count
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array, aligned, frozen, require_memory
from omsfast.runtime.native import address, pointer, prefetch_line
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.lanes import Lanes, fma, lanewise, load, splat, total
from omsfast.runtime.simd.vector import LANES, Vector

JEFFREY, EUCLIDEAN, OMS = range(3)

_BLOCK_ROWS = 32
_BLOCK_VALUES = 1 << 16  # of the second side: 256 KB, which stays in L2
_AHEAD = 4096  # bytes
_GREATEST = 1e30
# With t = (p - q) / (p + q), a bin's term is (p - q) t f(1 - t^2), where f runs from ln 2 to 1/2.
# Unlike the logs, this cancels nothing. These fit f to 2.8e-5 relative, highest power first.
_NUMERATOR = 0.274976202, 1.28825124, 0.382699724, 0.0113478001, 2.07346262e-05
_DENOMINATOR = 1.0, 2.31972793, 0.57827161, 0.016455062, 2.99145597e-05


def jeffrey(X: ArrayLike, Y: ArrayLike, *, n_jobs: int | None = None) -> Array:
    """The Jeffrey divergence from every histogram of `X` to every one of `Y`.

    That is the sum over bins of p ln(2p / (p + q)) + q ln(2q / (p + q)), with 0 ln 0 = 0. For
    rows that add up to 1, it is twice the square of SciPy's `jensenshannon`.

    Args:
        X, Y: (items, bins), with nothing negative. They are taken as they are, not normalised.
        n_jobs: The most threads to use; all by default.

    Returns:
        float32 of shape (len(X), len(Y)), within 1e-4 relative of float64 arithmetic.

    Example:
        >>> omsfast.jeffrey([[1, 0]], [[1, 0], [0, 1]]).round(2)
        array([[0.  , 1.39]], dtype=float32)
    """
    first, second = as_histograms(X, "X"), as_histograms(Y, "Y")
    if first.shape[1] != second.shape[1]:
        raise InputError(f"X has {first.shape[1]} bins, but Y has {second.shape[1]}")
    require_memory(4 * len(first) * len(second), "the matrix", "compute it in blocks of rows")
    if spare := -first.shape[1] % LANES:
        first, second = (np.pad(side, [(0, 0), (0, spare)]) for side in (first, second))
    spans = np.array([[JEFFREY, 0, first.shape[1]]])
    return span_distances(first, second, spans, Turns(2), thread_count(n_jobs))[0]


def as_histograms(histograms: ArrayLike, name: str) -> Array:
    values = as_numbers(histograms, name)
    if values.ndim != 2 or values.shape[1] == 0:
        raise InputError(f"{name} must have the shape (items, bins), not {values.shape}")
    if not 0 <= values.min(initial=0) <= values.max(initial=0) <= _GREATEST:
        row, column = np.argwhere(~((values >= 0) & (values <= _GREATEST)))[0]
        raise InputError(
            f"row {row} of {name} holds {values[row, column]}, and the Jeffrey divergence "
            f"takes only numbers from 0 to {_GREATEST:g}"
        )
    return values


def span_distances(
    first: Array, second: Array | None, spans: Array, turns: Turns, threads: int
) -> Array:
    """(spans, len(first), len(second)). Each pair's result depends on that pair alone.

    A span is (metric, start, stop). Rows are padded with zeros, so that every span starts a
    whole vector. A span that holds NaN gives NaN. Only the first can be of rings.
    Without `second`, it is the matrix among the first, and each pair is measured once.
    """
    is_square = second is None
    second = first if second is None else second
    out = aligned((len(spans), len(first), len(second)), np.float32)
    columns = max(1, _BLOCK_VALUES // max(first.shape[1], 1))
    job = _Job(
        exact_kernel_for(turns),
        frozen(first),
        frozen(second),
        frozen(spans, np.intp),
        columns,
        is_square,
        out,
    )
    blocks = ceil_div(len(first), _BLOCK_ROWS) * ceil_div(len(second), columns)
    _span_block(job, blocks if out.size else 0, 10 * first.size * len(second), threads)
    return out


class _Job(NamedTuple):
    exact: ExactKernel
    first: Array
    second: Array
    spans: Array
    columns: int
    is_square: bool
    out: Array


@BlockKernel
def _span_block(job: _Job, block: int) -> None:
    band, stretch = divmod(block, ceil_div(len(job.second), job.columns))
    width = job.first.shape[1]
    size = job.exact.interpolation.shape[1]
    shape = job.spans[0, 2] // size if job.spans[0, 0] == OMS else 0, size
    unrolled = np.empty(unrolled_shape(job.exact, shape[0]))
    for i in range(band * _BLOCK_ROWS, min((band + 1) * _BLOCK_ROWS, len(job.first))):
        query = pointer(address(job.first, i * width), np.float32)
        unroll(job.exact, numba.carray(query, shape), unrolled)
        left = max(stretch * job.columns, i if job.is_square else 0)
        for j in range(left, min((stretch + 1) * job.columns, len(job.second))):
            item = pointer(address(job.second, j * width), np.float32)
            for span in range(len(job.spans)):
                metric, start, stop = job.spans[span, 0], job.spans[span, 1], job.spans[span, 2]
                if metric == JEFFREY:
                    distance = _jeffrey(query, item, start, stop)
                elif metric == EUCLIDEAN:
                    distance = _euclidean(query, item, start, stop)
                elif math.isnan(query[0] + item[0]):
                    distance = math.nan
                else:
                    for at in range(start, stop, LANES):
                        _read_ahead(item, at)
                    rings = numba.carray(item, shape)
                    distance = math.sqrt(best_turn(job.exact, unrolled, rings)[0])
                job.out[span, i, j] = distance
                if job.is_square:
                    job.out[span, j, i] = distance


@step
def _jeffrey(first: Array, second: Array, start: int, stop: int) -> float:
    terms = splat(np.float32(0))
    for at in range(start, stop, LANES):
        _read_ahead(second, at)
        terms = terms + _jeffrey_term(load(first, at), load(second, at))
    return total(terms)


@step
def _euclidean(first: Array, second: Array, start: int, stop: int) -> float:
    squares: Lanes = splat(np.float32(0))
    for at in range(start, stop, LANES):
        _read_ahead(second, at)
        gap = load(first, at) - load(second, at)
        squares = fma(gap, gap, squares)
    return math.sqrt(total(squares))


@step
def _read_ahead(row: Array, at: int) -> None:
    """One query outruns the processor's own prefetching, which stops at every page."""
    prefetch_line(address(row, at) + _AHEAD)


@lanewise
def _jeffrey_term(p: Vector, q: Vector) -> Vector:
    def constant(number: float) -> Vector:
        return Vector.constant(p.builder, number)

    def polynomial(coefficients: tuple[float, ...]) -> Vector:
        value = constant(coefficients[0])
        for coefficient in coefficients[1:]:
            value = value.fma(closeness, constant(coefficient))
        return value

    gap = p - q
    ratio = gap / (p + q).maximum(constant(1e-37))
    closeness = ratio.fma(-ratio, constant(1))
    return gap * ratio * (polynomial(_NUMERATOR) / polynomial(_DENOMINATOR))
