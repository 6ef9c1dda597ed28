"""Exact nearest neighbours by a full scan, without the matrix."""

import functools
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError, whole_number
from omsfast.matching.comparison import Measure, Options, compare
from omsfast.matching.direct import Direct, best_turn, reported, unroll, unrolled_shape
from omsfast.matching.heap import (
    EMPTY,
    ROW_BITS,
    hit_key,
    merge_keys,
    offer,
    sorted_keys,
    split_keys,
    worst_distance,
)
from omsfast.matching.packing import LEAF, SCALE, centre_of, pack, pack_queries, scale_of
from omsfast.matching.tile import (
    BAND,
    RELATIVE_ERROR,
    Tile,
    estimate,
    leaf_at,
    new_band,
    next_flag,
)
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array, require_memory
from omsfast.runtime.native import address
from omsfast.runtime.parallel import BlockKernel

# The collection is packed this many values at a time: 6 MB, which stays in the last cache.
_CHUNK_VALUES = 32768 * 48


def knn(
    queries: ArrayLike | None, X: ArrayLike, k: int, **options: Unpack[Options]
) -> tuple[Array, Array]:
    """The `k` items of `X` nearest to each query, exactly. Options as in `cdist`.

    With `queries=None` the queries are `X` itself, and no row finds itself.

    Returns:
        (distances, rows), float32 and int64 of shape (queries, k), ordered by (distance, row).
        If `X` has fewer than `k` items to offer, there are fewer columns.
    """
    own = queries is None
    names = "X" if own else "queries", "X"
    comparison = compare(X if queries is None else queries, X, names, **options)
    k = min(whole_number("k", k, 1), max(0, len(comparison.second) - own))
    found = (nearest(s.first, s.second, k, comparison.measure, own) for s in comparison.slides)
    return split_keys(functools.reduce(merge_keys, found))


def nearest(first: Array, second: Array, k: int, measure: Measure, own: bool = False) -> Array:
    """The sorted keys of `knn` on checked rings, with `k` no more than there is to find."""
    threads = measure.threads
    if len(second) > 1 << ROW_BITS:
        raise InputError(f"a search takes at most {1 << ROW_BITS:,} items, not {len(second):,}")
    bands = -(-len(first) // BAND)
    # With too few queries to keep the threads busy, they share out the collection as well.
    parts = threads if bands < 4 * threads and len(second) > 16 * k * threads else 1
    require_memory(len(first) * k * (8 * parts + 20), "the result", "search in batches of queries")
    heaps = np.full((len(first), parts, k), EMPTY)
    if heaps.size:
        centre, width = centre_of(second), first[0].size
        common = *measure.routines(first), measure.squared, own, heaps
        queries = first, pack_queries(first, centre, measure.turns, threads)
        length = -(-_CHUNK_VALUES // (width * LEAF)) * LEAF
        for start in range(0, len(second), length):
            chunk = second[start : start + length]
            job = _Scan(*common, *queries, chunk, pack(chunk, centre, threads), start)
            work = measure.work(first, len(chunk))
            _scan_block(job, bands * parts, work, threads)
    return sorted_keys(heaps)


class _Scan(NamedTuple):
    tile: Tile
    direct: Direct
    squared: bool
    own: bool
    heaps: Array
    first: Array
    queries: Array
    chunk: Array
    panels: Array
    offset: int


@BlockKernel
def _scan_block(job: _Scan, block: int) -> None:
    """A band of queries against one part of the chunk."""
    parts, leaves = job.heaps.shape[1], -(-len(job.chunk) // LEAF)
    number, part = divmod(block, parts)
    top = number * BAND
    band = new_band(job.queries, top)
    rows = min(BAND, len(job.first) - top)
    unrolled = np.empty((rows, *unrolled_shape(job.direct, job.first.shape[1])))
    for i in range(rows):
        band.limits[i] = _limit(job.heaps[top + i, part], job.squared)
        unroll(job.direct, job.first[top + i], unrolled[i])
    for column in range(leaves * part // parts * LEAF, leaves * (part + 1) // parts * LEAF, LEAF):
        leaf = leaf_at(job.panels, column)
        estimate(job.tile, band, rows, leaf, job.tile.error, False, address(band.estimates, 0))
        place = next_flag(band, rows, -1)
        while place >= 0:
            i, j = divmod(place, LEAF)
            place, row = next_flag(band, rows, place), job.offset + column + j
            if column + j >= len(job.chunk) or (job.own and row == top + i):
                continue
            # The limit may have fallen since the tile set its flags.
            margin = job.tile.error * (job.queries[top + i, SCALE] + scale_of(leaf, j))
            if not band.estimates[i, j] - margin > band.limits[i]:
                heap = job.heaps[top + i, part]
                distance = best_turn(job.direct, unrolled[i], job.chunk[column + j])[0]
                offer(heap, hit_key(reported(distance, job.squared), row))
                band.limits[i] = _limit(heap, job.squared)


@step
def _limit(heap: Array, squared: bool) -> float:
    """The greatest estimate that could still enter the heap."""
    worst = worst_distance(heap)
    if worst == 0:  # rows come in order, so no later one wins a tie
        return -np.inf
    return (worst if squared else worst * worst) * (1 + RELATIVE_ERROR)
