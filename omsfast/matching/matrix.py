"""Full and condensed distance matrices."""

import math
from dataclasses import replace
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError
from omsfast.matching.comparison import Comparison, Measure, Options, compare
from omsfast.matching.direct import Direct, best_turn, reported, unroll, unrolled_shape
from omsfast.matching.packing import LEAF, Packed, pack_collection, pack_queries
from omsfast.matching.tile import BAND, Band, Tile, estimate, leaf_at, new_band, next_flag
from omsfast.matching.tile_code import ROWS_AT_ONCE
from omsfast.matching.zoom import Slide
from omsfast.runtime.cluster import TASK_VALUES, Client, spread
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array, aligned, frozen, require_memory
from omsfast.runtime.native import address, pointer
from omsfast.runtime.parallel import BlockKernel

_TOLERANCE = 1e-4
_TASK_SIDE = 2048
_BLOCK_COLUMNS = 64 * LEAF


def cdist(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    out: Array | None = None,
    client: Client | None = None,
    **options: Unpack[Options],
) -> Array:
    """The OMS distance from every item of `X` to every item of `Y`.

    Args:
        X, Y: Features of shape (items, ..., orientations), of any real dtype and layout.
        substeps: Try this many angles per orientation step, by interpolation; 1 by default.
        mirror: Also try flipping left to right before the turn.
        max_angle: Allow only turns within this many degrees; 0 is the Euclidean distance.
        period: Degrees that a ring spans: 180, or 360 for signed features.
        scale_shifts: Also slide raw Gabor features up to this many scales, and compare their logs.
        bank: The bank that made them, if its `low` and `high` are not the default ones.
        orientations: The ring size. Flat rows and the shape (items, 2, orientations) need it.
        squared: Return squared distances.
        out: A C-ordered float32 array to fill, such as a memory map.
        client: A Dask client, whose workers compute the blocks.
        n_jobs: The most threads to use; all by default.

    Returns:
        float32 of shape (len(X), len(Y)), within 1e-4 relative of float64 arithmetic.

    Example:
        >>> X = [[1, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 7]]
        >>> omsfast.cdist(X[:1], X, orientations=4)
        array([[0., 2., 6.]], dtype=float32)
    """
    comparison = compare(X, Y, ("X", "Y"), **options)
    return _matrix(comparison, (len(comparison.first), len(comparison.second)), out, client)


def pdist(
    X: ArrayLike,
    *,
    out: Array | None = None,
    client: Client | None = None,
    **options: Unpack[Options],
) -> Array:
    """The OMS distance of every pair i < j in `X`, condensed as in SciPy. Options as in `cdist`.

    Example:
        >>> X = [[1, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 7]]
        >>> omsfast.pdist(X, orientations=4)
        array([2., 6., 4.], dtype=float32)
    """
    comparison = compare(X, X, ("X", "X"), **options)
    return _matrix(comparison, (math.comb(len(comparison.first), 2),), out, client)


def _matrix(
    comparison: Comparison, shape: tuple[int, ...], out: Array | None, client: Client | None
) -> Array:
    result = _result(shape, out, comparison.first, comparison.second)
    if result.size:
        for number, slide in enumerate(comparison.slides):
            if client is None:
                packed = pack_collection(slide.second, comparison.measure.threads)
                fill(slide.first, packed, comparison.measure, result, keep_least=number > 0)
            else:
                _fill_on_cluster(slide, comparison.measure, result, number > 0, client)
    return result


def _fill_on_cluster(
    slide: Slide, measure: Measure, out: Array, keep_least: bool, client: Client
) -> None:
    count, condensed = len(slide.second), out.ndim == 1
    side, alone = (
        max(1, min(_TASK_SIDE, TASK_VALUES // slide.first[0].size)),
        replace(measure, threads=1),
    )
    corners = [
        (top, left)
        for top in range(0, len(slide.first), side)
        for left in range(top if condensed else 0, count, side)
    ]
    tasks = (
        (slide.first[top : top + side], slide.second[left : left + side], alone)
        for top, left in corners
    )
    for (top, left), block in zip(corners, spread(client, _block, tasks), strict=True):
        for row, values in enumerate(block, top):
            first = max(left, row + 1) if condensed else left
            start = _row_start(row, count, condensed) + first
            target = out.reshape(-1)[start : start + max(0, left + len(values) - first)]
            target[:] = (
                np.minimum(target, values[first - left :]) if keep_least else values[first - left :]
            )


def _block(first: Array, second: Array, measure: Measure) -> Array:
    out = np.empty((len(first), len(second)), np.float32)
    fill(frozen(first), pack_collection(frozen(second), 1), measure, out)
    return out


def _result(shape: tuple[int, ...], out: Array | None, *inputs: Array) -> Array:
    if out is None:
        on_disk = f"out=numpy.lib.format.open_memmap(path, 'w+', 'float32', {shape})"
        require_memory(4 * math.prod(shape), "the matrix", f"write it to disk with {on_disk}")
        return aligned(shape, np.float32)
    fits = isinstance(out, np.ndarray) and out.shape == shape and out.dtype == np.float32
    if not (fits and out.flags.carray):
        raise InputError(f"out must be a writable C-ordered float32 array of shape {shape}")
    if any(np.may_share_memory(out, rings) for rings in inputs):
        raise InputError("out must not overlap the features")
    return out


def fill(
    first: Array, second: Packed, measure: Measure, out: Array, keep_least: bool = False
) -> None:
    """Write a full matrix, or a condensed one if `out` is flat; or only lower what it holds."""
    job = _Matrix(
        *measure.routines(first),
        first,
        second.rings,
        pack_queries(first, second.centre, measure.turns, measure.threads),
        second.panels,
        measure.squared,
        out.ndim == 1,
        keep_least,
        np.asarray(out).reshape(-1),
    )
    blocks = -(-len(first) // BAND) * -(-len(second.rings) // _BLOCK_COLUMNS)
    _fill_block(job, blocks, measure.work(first, len(second.rings)), measure.threads)


class _Matrix(NamedTuple):
    tile: Tile
    direct: Direct
    first: Array
    second: Array
    queries: Array
    panels: Array
    squared: bool
    condensed: bool
    keep_least: bool
    out: Array


@BlockKernel
def _fill_block(job: _Matrix, block: int) -> None:
    """A band of rows against a stretch of columns, one leaf at a time."""
    count = len(job.second)
    number, stretch = divmod(block, -(-count // _BLOCK_COLUMNS))
    top, left = number * BAND, stretch * _BLOCK_COLUMNS
    band = new_band(job.queries, top)
    rows = min(BAND, len(job.first) - top)
    unrolled = np.empty(unrolled_shape(job.direct, job.first.shape[1]))
    for column in range(left, min(left + _BLOCK_COLUMNS, count), LEAF):
        if job.condensed and column + LEAF <= top:
            continue
        # The tile writes whole vectors, so at the matrix's edges it writes to the band's buffer.
        inside = rows % ROWS_AT_ONCE == 0 and column + LEAF <= count and not job.keep_least
        inside &= not job.condensed or column >= top + rows
        for i in range(BAND):
            band.starts[i] = (
                _compiled_row_start(top + i, len(job.second), job.condensed) + column
                if inside
                else i * LEAF
            )
        target = address(job.out, 0) if inside else address(band.estimates, 0)
        slack = job.tile.error / _TOLERANCE
        estimate(job.tile, band, rows, leaf_at(job.panels, column), slack, not job.squared, target)
        _repair(job, band, top, rows, column, unrolled, target)
        if not inside:
            _copy_out(job, band, top, rows, column)


@step
def _repair(
    job: _Matrix, band: Band, top: int, rows: int, column: int, unrolled: Array, target: int
) -> None:
    """Recompute the pairs so close that the tile's rounding would show."""
    place, ready = next_flag(band, rows, -1), -1
    while place >= 0:
        i, j = divmod(place, LEAF)
        if column + j < len(job.second) and (column + j > top + i or not job.condensed):
            if i != ready:
                unroll(job.direct, job.first[top + i], unrolled)
                ready = i
            distance = best_turn(job.direct, unrolled, job.second[column + j])[0]
            pointer(target, np.float32)[band.starts[i] + j] = reported(distance, job.squared)
        place = next_flag(band, rows, place)


@step
def _copy_out(job: _Matrix, band: Band, top: int, rows: int, column: int) -> None:
    for i in range(rows):
        first = max(column, top + i + 1) if job.condensed else column
        source = band.estimates[i, first - column : len(job.second) - column]
        target = job.out[_compiled_row_start(top + i, len(job.second), job.condensed) + first :]
        for j in range(len(source)):
            target[j] = min(source[j], target[j]) if job.keep_least else source[j]


def _row_start(row: int, width: int, condensed: bool) -> int:
    """The flat index of a row's column 0, or of where that would be."""
    return row * width - ((row + 1) * (row + 2) // 2 if condensed else 0)


_compiled_row_start = step(_row_start)
