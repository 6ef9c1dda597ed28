"""Full and condensed distance matrices."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError
from omsfast.matching.direct import Direct, best_turn, direct_for, reported, unroll, unrolled_shape
from omsfast.matching.packing import LEAF, centre_of, pack, pack_queries
from omsfast.matching.rings import as_ring_pair, as_rings
from omsfast.matching.tile import BAND, Band, Tile, estimate, leaf_at, new_band, next_flag, tile_for
from omsfast.matching.tile_code import ROWS_AT_ONCE
from omsfast.matching.turns import Turns
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array, aligned, require_memory
from omsfast.runtime.native import address
from omsfast.runtime.parallel import BlockKernel, thread_count

_TOLERANCE = 1e-4
_BLOCK_COLUMNS = 64 * LEAF


def cdist(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    substeps: int = 1,
    mirror: bool = False,
    max_angle: float | None = None,
    period: float = 180,
    orientations: int | None = None,
    squared: bool = False,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """The OMS distance from every item of `X` to every item of `Y`.

    Args:
        X, Y: Features of shape (items, ..., orientations), of any real dtype and layout.
        substeps: Also try this many angles per orientation step, by interpolation.
        mirror: Also try flipping left to right before the turn.
        max_angle: Allow only turns within this many degrees; 0 is the Euclidean distance.
        period: Degrees that a ring spans: 180, or 360 for signed features.
        orientations: The ring size. Flat rows and the shape (items, 2, orientations) need it.
        squared: Return squared distances.
        out: A C-ordered float32 array to fill, such as a memory map.
        n_jobs: The most threads to use; all by default.

    Returns:
        float32 of shape (len(X), len(Y)), within 1e-4 relative of float64 arithmetic.
    """
    first, second = as_ring_pair(X, Y, ("X", "Y"), orientations)
    turns = Turns(first.shape[2], substeps, mirror, max_angle, period)
    result = _result((len(first), len(second)), out, first, second)
    _fill(first, second, turns, bool(squared), False, result, thread_count(n_jobs))
    return result


def pdist(
    X: ArrayLike,
    *,
    substeps: int = 1,
    mirror: bool = False,
    max_angle: float | None = None,
    period: float = 180,
    orientations: int | None = None,
    squared: bool = False,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """The OMS distance of every pair i < j in `X`, condensed as in SciPy. Options as in `cdist`."""
    rings = as_rings(X, "X", orientations)
    turns = Turns(rings.shape[2], substeps, mirror, max_angle, period)
    result = _result((math.comb(len(rings), 2),), out, rings)
    _fill(rings, rings, turns, bool(squared), True, result, thread_count(n_jobs))
    return result


def _result(shape: tuple[int, ...], out: Array | None, *inputs: Array) -> Array:
    if out is None:
        on_disk = f"out=numpy.lib.format.open_memmap(path, 'w+', 'float32', {shape})"
        require_memory(4 * math.prod(shape), "the matrix", f"write it to disk with {on_disk}")
        return aligned(shape, np.float32)
    fits = isinstance(out, np.ndarray) and (out.shape, out.dtype) == (shape, np.float32)
    if not (fits and out.flags.carray):
        raise InputError(f"out must be a writable C-ordered float32 array of shape {shape}")
    if any(np.may_share_memory(out, rings) for rings in inputs):
        raise InputError("out must not overlap the features")
    return out


def _fill(
    first: Array,
    second: Array,
    turns: Turns,
    squared: bool,
    condensed: bool,
    out: Array,
    threads: int,
) -> None:
    if out.size == 0:
        return
    centre, width = centre_of(second), first[0].size
    job = _Matrix(
        tile_for(turns, first.shape[1]),
        direct_for(turns),
        first,
        second,
        pack_queries(first, centre, turns, threads),
        pack(second, centre, threads),
        squared,
        condensed,
        np.asarray(out).reshape(-1),
    )
    blocks = -(-len(first) // BAND) * -(-len(second) // _BLOCK_COLUMNS)
    _fill_block(job, blocks, len(first) * len(second) * width * turns.substeps, threads)


class _Matrix(NamedTuple):
    tile: Tile
    direct: Direct
    first: Array
    second: Array
    queries: Array
    panels: Array
    squared: bool
    condensed: bool
    out: Array


@BlockKernel
def _fill_block(job: _Matrix, block: int) -> None:
    """A band of rows against a stretch of columns, one leaf at a time."""
    count = len(job.second)
    number, stretch = divmod(block, -(-count // _BLOCK_COLUMNS))
    top, left = number * BAND, stretch * _BLOCK_COLUMNS
    band = new_band(job.queries, top, len(job.first))
    unrolled = np.empty(unrolled_shape(job.direct, job.first.shape[1]))
    for column in range(left, min(left + _BLOCK_COLUMNS, count), LEAF):
        if not job.condensed or column + LEAF > top:
            _estimate_leaf(job, band, leaf_at(job.panels, column), top, column)
            _repair_leaf(job, band, top, column, unrolled)


@step
def _estimate_leaf(job: _Matrix, band: Band, leaf: Array, top: int, column: int) -> None:
    stop = min(column + LEAF, len(job.second))
    # The tile writes whole vectors, so at the matrix's edges it writes to the band's own buffer.
    inside = band.rows % ROWS_AT_ONCE == 0 and stop == column + LEAF
    inside &= not job.condensed or column >= top + band.rows
    for i in range(BAND):
        band.starts[i] = _row_start(job, top + i) + column if inside else i * LEAF
    out = address(job.out, 0) if inside else address(band.estimates, 0)
    slack = job.tile.error / _TOLERANCE
    estimate(job.tile, band, leaf, slack, not job.squared, out)
    if not inside:
        for i in range(band.rows):
            first = max(column, top + i + 1) if job.condensed else column
            source = band.estimates[i, first - column : stop - column]
            target = job.out[_row_start(job, top + i) + first :]
            for j in range(len(source)):
                target[j] = source[j]


@step
def _repair_leaf(job: _Matrix, band: Band, top: int, column: int, unrolled: Array) -> None:
    """Recompute the pairs so close that the tile's rounding would show."""
    place, ready = next_flag(band, -1), -1
    while place >= 0:
        row, item = top + place // LEAF, column + place % LEAF
        if item < len(job.second) and (item > row or not job.condensed):
            if row != ready:
                unroll(job.direct, job.first[row], unrolled)
                ready = row
            distance = best_turn(job.direct, unrolled, job.second[item])[0]
            job.out[_row_start(job, row) + item] = reported(distance, job.squared)
        place = next_flag(band, place)


@step
def _row_start(job: _Matrix, row: int) -> int:
    """The flat index of a row's column 0, or of where that would be."""
    skipped = (row + 1) * (row + 2) // 2 if job.condensed else 0
    return row * len(job.second) - skipped
