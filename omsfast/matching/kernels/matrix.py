"""The kernels that fill a distance matrix."""

from typing import NamedTuple

import numpy as np

from omsfast.matching.kernels.exact import (
    ExactKernel,
    best_turn,
    exact_kernel_for,
    reported,
    unroll,
    unrolled_shape,
)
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
from omsfast.matching.kernels.pair import PairKernel, new_buffer, pair_kernel_for, sure_squared
from omsfast.matching.kernels.pair_code import TOLERANCE
from omsfast.matching.options import Measure
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.jit import allocating_step, step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, lowest_bit, pointer
from omsfast.runtime.rounding import ceil_div

_BLOCK_COLUMNS = 64 * LEAF
_BLOCK_PAIRS = 4096
# In the time of one pair on its own: packing a row, packing a column, and starting to pack.
_ROW_COST, _COLUMN_COST, _START_COST = 12, 5, 3000


def fill(
    first: Array, second: Array | Packed, measure: Measure, out: Array, keep_least: bool = False
) -> None:
    """Write a full matrix, or a condensed one if `out` is flat; or only lower what it holds."""
    rings = second.rings if isinstance(second, Packed) else second
    kernels = exact_kernel_for(measure.turns), pair_kernel_for(measure.turns, first.shape[1])
    form = measure.squared, out.ndim == 1, keep_least
    job = _Matrix(*kernels, first, rings, *form, np.asarray(out).reshape(-1))
    pairs, work = len(first) * len(rings), measure.work(first, len(rings))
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
    exact: ExactKernel
    pair_kernel: PairKernel
    first: Array
    second: Array
    squared: bool
    condensed: bool
    keep_least: bool
    out: Array


class _Scratch(NamedTuple):
    estimates: Array
    unrolled: Array
    holds: Array  # the one row that is unrolled


@BlockKernel
def _pairs_block(job: _Matrix, block: int) -> None:
    """A run of pairs, one by one. It follows the shorter side, which stays in the cache."""
    scratch, height, width = _new_scratch(job), len(job.first), len(job.second)
    shorter = min(height, width)
    far, near = divmod(block * _BLOCK_PAIRS, shorter)
    for _ in range(min(_BLOCK_PAIRS, height * width - block * _BLOCK_PAIRS)):
        row, column = (near, far) if height == shorter else (far, near)
        if column > row or not job.condensed:
            at = _row_start(row, width, job.condensed) + column
            distance = _measured(job, row, column, scratch)
            job.out[at] = min(distance, job.out[at]) if job.keep_least else distance
        far, near = (far, near + 1) if near + 1 < shorter else (far + 1, 0)


@BlockKernel
def _packed_block(packed: tuple[_Matrix, Microkernel, Array, Array], block: int) -> None:
    """A band of rows against a stretch of columns, one leaf at a time."""
    job, microkernel, queries, panels = packed
    count, scratch = len(job.second), _new_scratch(job)
    number, stretch = divmod(block, ceil_div(count, _BLOCK_COLUMNS))
    top, left = number * BAND, stretch * _BLOCK_COLUMNS
    band, rows = new_band(queries, top), min(BAND, len(job.first) - top)
    for column in range(left, min(left + _BLOCK_COLUMNS, count), LEAF):
        if job.condensed and column + LEAF <= top:
            continue
        # The microkernel writes whole vectors, so at the edges it writes to the band's buffer.
        inside = rows % ROWS_AT_ONCE == 0 and column + LEAF <= count and not job.keep_least
        inside &= not job.condensed or column >= top + rows
        for i in range(BAND):
            start = _row_start(top + i, count, job.condensed) + column
            band.starts[i] = start if inside else i * LEAF
        target = address(job.out, 0) if inside else address(band.estimates, 0)
        read_ahead(band, panels, column + LEAF)
        slack = microkernel.error / TOLERANCE
        estimate(microkernel, band, rows, leaf_at(panels, column), slack, not job.squared, target)
        _repair(job, band, top, rows, column, scratch, target)
        if not inside:
            _copy_out(job, band, top, rows, column)


@allocating_step
def _new_scratch(job: _Matrix) -> _Scratch:
    unrolled, holds = np.empty(unrolled_shape(job.exact, job.first.shape[1])), np.empty(1, np.intp)
    holds[0] = -1
    return _Scratch(new_buffer(job.pair_kernel), unrolled, holds)


@step
def _measured(job: _Matrix, row: int, column: int, scratch: _Scratch) -> np.float32:
    squared = sure_squared(job.pair_kernel, job.first[row], job.second[column], scratch.estimates)
    if squared < 0:
        if scratch.holds[0] != row:
            unroll(job.exact, job.first[row], scratch.unrolled)
            scratch.holds[0] = row
        squared = best_turn(job.exact, scratch.unrolled, job.second[column])[0]
    return reported(squared, job.squared)


@step
def _repair(
    job: _Matrix, band: Band, top: int, rows: int, column: int, scratch: _Scratch, target: int
) -> None:
    """Measure again the pairs so close that the microkernel's rounding would show."""
    out = pointer(target, np.float32)
    for word in range(rows * LEAF // WORD):
        bits, (i, left) = band.flags[word], divmod(word * WORD, LEAF)
        while bits:
            j, bits = left + lowest_bit(bits), bits & bits - 1
            if column + j < len(job.second) and (column + j > top + i or not job.condensed):
                out[band.starts[i] + j] = _measured(job, top + i, column + j, scratch)


@step
def _copy_out(job: _Matrix, band: Band, top: int, rows: int, column: int) -> None:
    for i in range(rows):
        first = max(column, top + i + 1) if job.condensed else column
        source = band.estimates[i, first - column : len(job.second) - column]
        target = job.out[_row_start(top + i, len(job.second), job.condensed) + first :]
        for j in range(len(source)):
            target[j] = min(source[j], target[j]) if job.keep_least else source[j]


def row_start(row: int, width: int, condensed: bool) -> int:
    """The flat index of a row's column 0, or of where that would be."""
    return row * width - ((row + 1) * (row + 2) // 2 if condensed else 0)


_row_start = step(row_start)
