"""The kernels that fill a distance matrix."""

from typing import NamedTuple

import numpy as np

from omsfast.matching.kernels.exact import new_unrolled, reported
from omsfast.matching.kernels.microkernel import (
    BAND,
    WORD,
    Band,
    Microkernel,
    estimate,
    leaf_at,
    microkernel_for,
    new_band,
    read_ahead,
)
from omsfast.matching.kernels.microkernel_code import ROWS_AT_ONCE
from omsfast.matching.kernels.packing import LEAF, Packed, pack_collection, pack_queries
from omsfast.matching.kernels.pair import PairKernel, distance_kernel_for, pair_squared
from omsfast.matching.kernels.pair_code import TOLERANCE
from omsfast.matching.options import Measure
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, lowest_bit, pointer, prefetch_line
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.lanes import copy_transposed
from omsfast.runtime.simd.vector import LANES

_BLOCK_COLUMNS = 64 * LEAF
_BLOCK_PAIRS = 4096
# In the time of one pair on its own: packing a row, packing a column, and starting to pack.
_ROW_COST, _COLUMN_COST, _START_COST = 12, 5, 3000


def fill(
    first: Array,
    second: Array | Packed,
    measure: Measure,
    out: Array,
    keep_least: bool = False,
    symmetric: bool = False,
) -> None:
    """Write a full matrix, or a condensed one if `out` is flat.

    Args:
        keep_least: Only lower what `out` holds.
        symmetric: Measure a full matrix from its diagonal on, and copy that to the other side.
    """
    rings = second.rings if isinstance(second, Packed) else second
    condensed = out.ndim == 1
    job = _Matrix(
        distance_kernel_for(measure.turns, first.shape[1]),
        first,
        rings,
        measure.squared,
        1 if condensed else 0 if symmetric else -len(first),
        condensed,
        symmetric and not condensed,
        keep_least,
        np.asarray(out).reshape(-1),
    )
    pairs = len(first) * len(rings)
    work = measure.work(first, len(rings))
    if not isinstance(second, Packed):
        if pairs < _ROW_COST * len(first) + _COLUMN_COST * len(rings) + _START_COST:
            _pairs_block(job, ceil_div(pairs, _BLOCK_PAIRS), 20 * work, measure.threads)
            return
        second = pack_collection(rings, measure.threads)
    queries = pack_queries(first, second.centre, measure.turns, measure.threads)
    packed = job, microkernel_for(measure.turns, first.shape[1]), queries, second.panels
    blocks = ceil_div(len(first), BAND) * ceil_div(len(rings), _BLOCK_COLUMNS)
    _packed_block(packed, blocks, work, measure.threads)


class _Matrix(NamedTuple):
    kernel: PairKernel
    first: Array
    second: Array
    squared: bool
    diagonal: int  # a pair is measured if its column is at least its row plus this
    condensed: bool
    symmetric: bool
    keep_least: bool
    out: Array


@BlockKernel
def _pairs_block(job: _Matrix, block: int) -> None:
    """A run of pairs, one by one. It follows the shorter side, which stays in the cache."""
    height, width = len(job.first), len(job.second)
    shorter = min(height, width)
    unrolled = new_unrolled(job.kernel.exact, job.first.shape[1])
    unrolled_row = -1
    far, near = divmod(block * _BLOCK_PAIRS, shorter)
    for _ in range(min(_BLOCK_PAIRS, height * width - block * _BLOCK_PAIRS)):
        row, column = (near, far) if height == shorter else (far, near)
        if column >= row + job.diagonal:
            at = _row_start(row, width, job.condensed) + column
            distance, unrolled_row = _measured(job, row, column, unrolled, unrolled_row)
            job.out[at] = min(distance, job.out[at]) if job.keep_least else distance
            if job.symmetric:
                job.out[column * width + row] = job.out[at]
        far, near = (far, near + 1) if near + 1 < shorter else (far + 1, 0)


@BlockKernel
def _packed_block(packed: tuple[_Matrix, Microkernel, Array, Array], block: int) -> None:
    """A band of rows against a stretch of columns, one leaf at a time."""
    job, microkernel, queries, panels = packed
    width = len(job.second)
    number, stretch = divmod(block, ceil_div(width, _BLOCK_COLUMNS))
    if job.symmetric:  # from the bottom up, so that the copies go to pages that exist by then
        number = (width - 1) // BAND - number
    top, left = number * BAND, stretch * _BLOCK_COLUMNS
    rows = min(BAND, len(job.first) - top)
    band = new_band(queries, top)
    unrolled = new_unrolled(job.kernel.exact, job.first.shape[1])
    for column in range(left, min(left + _BLOCK_COLUMNS, width), LEAF):
        if column + LEAF <= top + job.diagonal:
            continue
        # The microkernel writes whole vectors, so at the edges it writes to the band's buffer.
        inside = rows % ROWS_AT_ONCE == 0 and column + LEAF <= width and not job.keep_least
        inside &= column >= top + rows - 1 + job.diagonal
        for i in range(BAND):
            start = _row_start(top + i, width, job.condensed) + column
            band.starts[i] = start if inside else i * LEAF
        target = address(job.out, 0) if inside else address(band.estimates, 0)
        read_ahead(band, panels, column + LEAF)
        slack = microkernel.error / TOLERANCE
        estimate(microkernel, band, rows, leaf_at(panels, column), slack, not job.squared, target)
        _repair(job, band, top, rows, column, unrolled, target)
        if not inside:
            _copy_out(job, band, top, rows, column)
        if job.symmetric:
            _reflect(job.out, width, top, top + rows, column, min(column + LEAF, width))


@step
def _measured(
    job: _Matrix, row: int, column: int, unrolled: Array, unrolled_row: int
) -> tuple[np.float32, int]:
    """The pair's distance, and the row that `unrolled` holds afterwards."""
    first, second = job.first[row], job.second[column]
    squared, is_unrolled = pair_squared(job.kernel, first, second, unrolled, row == unrolled_row)
    return reported(squared, job.squared), row if is_unrolled else unrolled_row


@step
def _repair(
    job: _Matrix, band: Band, top: int, rows: int, left: int, unrolled: Array, target: int
) -> None:
    """Measure again the pairs so close that the microkernel's rounding would show."""
    out = pointer(target, np.float32)
    unrolled_row = -1
    for word in range(rows * LEAF // WORD):
        bits = band.flags[word]
        i, first = divmod(word * WORD, LEAF)
        while bits:
            j = first + lowest_bit(bits)
            bits &= bits - 1
            if top + i + job.diagonal <= left + j < len(job.second):
                distance, unrolled_row = _measured(job, top + i, left + j, unrolled, unrolled_row)
                out[band.starts[i] + j] = distance


@step
def _copy_out(job: _Matrix, band: Band, top: int, rows: int, left: int) -> None:
    for i in range(rows):
        first = max(left, top + i + job.diagonal)
        source = band.estimates[i, first - left : len(job.second) - left]
        target = job.out[_row_start(top + i, len(job.second), job.condensed) + first :]
        for j in range(len(source)):
            target[j] = min(source[j], target[j]) if job.keep_least else source[j]


@step
def _reflect(out: Array, width: int, top: int, bottom: int, left: int, right: int) -> None:
    """Copy the part of a block that lies above the diagonal to its place below."""
    for j in range(left, right, LANES):
        for i in range(top, bottom, LANES):
            for row in range(j + 2 * LANES, j + 3 * LANES):  # the processor cannot follow so many
                prefetch_line(address(out, row * width + i + LANES - 1))
            if i + LANES <= min(j, bottom) and j + LANES <= right:
                copy_transposed(out, i * width + j, j * width + i, width)
                continue
            for column in range(j, min(j + LANES, right)):
                for row in range(i, min(i + LANES, bottom, column)):
                    out[column * width + row] = out[row * width + column]


@step
def _row_start(row: int, width: int, condensed: bool) -> int:
    """The flat index of a row's column 0, or of where that would be."""
    return row * width - ((row + 1) * (row + 2) // 2 if condensed else 0)
