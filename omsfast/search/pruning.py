"""Search a tree, skipping the leaves whose box is farther than a query's worst hit.

The sooner a query's limit is tight, the more it skips. So it first gets a limit from the leaves
around its own place, then visits the near leaves, and only then the rest. Each sweep goes leaf by
leaf, with all the queries that need that leaf, so that memory is read once for many of them.
"""

from typing import NamedTuple

import numpy as np

from omsfast.matching.kernels.exact import unrolled_shape
from omsfast.matching.kernels.microkernel import (
    BAND,
    RELATIVE_ERROR,
    Band,
    estimate,
    leaf_at,
    new_band,
    read_ahead,
)
from omsfast.matching.kernels.packing import LEAF
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, empty_aligned, lowest_bit, prefetch
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.lanes import (
    bits_not_above,
    if_less,
    load,
    minimum,
    splat,
    store,
)
from omsfast.runtime.simd.vector import LANES
from omsfast.search.bounds import Bounds, bounds_for, near_items, open_cells, to_box
from omsfast.search.collectors import (
    Items,
    Queries,
    collect,
    is_eligible,
    is_masked_out,
    leaf_mask,
    margin,
    try_item,
)
from omsfast.search.heap import EMPTY, hit_key, offer, worst_distance
from omsfast.search.subset import NO_MASK, Subset
from omsfast.search.top_k import Search
from omsfast.search.tree import COMPONENTS, Tree

BULK = "panels", "rings", "cells"  # the arrays of a tree that a search reads only in part
_PANELS, _RINGS, _CELLS = range(3)

_FEW_ITEMS = 32  # that are quicker to score exactly
_CROWD = 100  # queries, which between them need nearly every leaf
_GROUP = 1024  # the most queries in a block
_VISITS = 1 << 20  # (query, leaf) pairs in a block: 0.1 s if nothing is skipped
_NEAR = 0.15  # of the first limit
_VISITED = 0.3  # of the leaves: a high guess, for the choice between a mask and a scan
_TRIAL = 12  # if so many queries in a row are near a leaf's items, the rest are taken to be


def search_tree(search: Search, tree: Tree, subset: Subset | None = None) -> Array:
    """Add the tree's hits to a search. Returns (3, leaves): which leaves' `BULK` it read."""
    count = len(search.rings)
    leaves = len(tree.boxes)
    measure = search.measure
    read = np.zeros((len(BULK), leaves), bool)
    if subset and subset.is_scattered(count, _VISITED):
        search.scan(tree.rings, tree.rows, subset)
        read[_RINGS] = subset.mask.any(1)
        return read

    queries = search.queries(tree.centre)
    items = Items(tree.rings, tree.panels, tree.rows, subset.mask if subset else NO_MASK)
    sharing = measure.threads if search.parts == 1 else 1
    group = min(_GROUP, ceil_div(count, sharing * LANES) * LANES)
    below, beyond = np.full_like(search.limits[0], -1), np.full_like(search.limits[0], np.inf)
    job = _Job(
        queries, items, bounds_for(tree, search.rings), read, group, 0, leaves, below, beyond
    )
    work = measure.work(search.rings, 4 * leaves + 16 * LEAF)
    _seed_block(job, ceil_div(count, LANES), work, measure.threads)

    search.limits[1:] = search.limits[0]
    near = np.float32(_NEAR) * search.limits[0]
    stride = max(1, _VISITS * search.parts // group)
    for floors, ceilings in (below, near), (near, beyond):
        for first in range(0, leaves, stride):
            stop = min(first + stride, leaves)
            sweep = job._replace(first=first, stop=stop, floors=floors, ceilings=ceilings)
            work = measure.work(search.rings, (stop - first) * LEAF) * max(1, 8 // count)
            _sweep_block(sweep, ceil_div(count, group) * search.parts, work, measure.threads)
    return read


class _Job(NamedTuple):
    queries: Queries
    items: Items
    bounds: Bounds
    read: Array  # (3, leaves)
    group: int
    first: int  # the leaves of this sweep
    stop: int
    floors: Array  # it takes the leaves whose bound is above a query's floor,
    ceilings: Array  # and at most its ceiling


@BlockKernel
def _seed_block(job: _Job, block: int) -> None:
    """Give 16 queries a first limit: the k-th best estimate around the leaf nearest to each."""
    queries, first, homes = job.queries, block * LANES, empty_aligned(1, LANES, np.float32)
    nearest, home = splat(np.float32(np.inf)), splat(np.float32(0))
    leaves = len(job.bounds.boxes)
    for number in range(leaves):
        if is_masked_out(job.items, number):
            continue
        bounds = to_box(job.bounds, number, first)
        home = if_less(bounds, nearest, splat(np.float32(number)), home)
        nearest = minimum(bounds, nearest)
    store(homes, 0, home)
    band, heap = new_band(queries.packed, 0), np.empty(queries.heaps.shape[2], np.int64)
    for query in range(first, min(first + LANES, len(queries.rings))):
        band.query_rows[0] = query
        for at in range(len(heap)):
            heap[at] = EMPTY
        own = int(homes[0, query - first])
        wanted = 2 * (LEAF + len(heap))
        for turn in range(2 * leaves):  # to either side by turns
            number = own + (ceil_div(turn, 2) if turn % 2 else -(turn // 2))
            if 0 <= number < leaves and not is_masked_out(job.items, number):
                job.read[_PANELS, number] = True
                start = number * LEAF
                wanted -= _offer_estimates(job, band, leaf_at(job.items.panels, start), start, heap)
                if wanted <= 0:
                    break
        queries.limits[0, query] = min(
            queries.limits[0, query], worst_distance(heap) * (1 + 2 * RELATIVE_ERROR)
        )


@step
def _offer_estimates(job: _Job, band: Band, leaf: Array, start: int, heap: Array) -> int:
    """Returns how many of the leaf's items may be hits."""
    queries, query = job.queries, band.query_rows[0]
    estimate(queries.microkernel, band, 1, leaf, 0, False, address(band.estimates, 0))
    count = 0
    for j in range(LEAF):
        if is_eligible(queries, query, job.items, start + j):
            count += 1
            at_most = band.estimates[0, j] + margin(queries, query, leaf, j)
            if 0 <= at_most < worst_distance(heap):
                offer(heap, hit_key(np.float32(at_most), 0))
    return count


@BlockKernel
def _sweep_block(job: _Job, block: int) -> None:
    """A group of queries against one part of the leaves."""
    queries, parts = job.queries, len(job.queries.limits)
    group, part = divmod(block, parts)
    top, bottom = group * job.group, min((group + 1) * job.group, len(queries.rings))
    band, active = new_band(queries.packed, 0), np.empty(job.group, np.intp)
    unrolled = np.empty(unrolled_shape(queries.exact, queries.rings.shape[1]))
    offsets, near = empty_aligned(COMPONENTS, LEAF, np.float32), np.empty(LEAF, np.intp)
    limits, ready, fetched = queries.limits[part], -1, -1
    for number in range(job.first + part, job.stop, parts):
        if is_masked_out(job.items, number):
            continue
        count = _gather(job, number, top, bottom, limits, active)
        if count == 0:
            continue
        job.read[_CELLS, number] = True
        leaf, start = leaf_at(job.items.panels, number * LEAF), number * LEAF
        count, bits = _sift(job, number, offsets, limits, active[:count])
        # For one query, reading the leaf takes far longer than the microkernel.
        found = _list_items(bits, start, near) if count == 1 else LEAF
        if found <= _FEW_ITEMS:
            job.read[_RINGS, number] = True
            ready = _try_items(job, part, active[0], near[:found], unrolled, ready)
            continue
        for first in range(0, count, BAND):
            rows = min(BAND, count - first)
            for i in range(rows):
                band.query_rows[i] = active[first + i]
            if first == 0:
                if (
                    number != fetched
                ):  # the microkernel reads a leaf out of order, which memory is slow at
                    prefetch(leaf)
                if bottom - top >= _CROWD:
                    fetched = number + parts
                    read_ahead(band, job.items.panels, fetched * LEAF)
                    prefetch(job.bounds.cells[min(fetched, job.stop - 1)])
            ready, job.read[_PANELS, number] = -1, True
            if collect(queries, part, band, rows, job.items, leaf, start, unrolled):
                job.read[_RINGS, number] = True


@step
def _sift(
    job: _Job, number: int, offsets: Array, limits: Array, active: Array
) -> tuple[int, tuple[int, int]]:
    """Keep the queries that some item may be near. Returns how many, and the last one's items."""
    blur = open_cells(job.bounds, number, offsets)
    mask = leaf_mask(job.items, number)
    count = 0
    last = 0, 0
    for at, query in enumerate(active):
        if count == at == _TRIAL:
            return len(active), last
        low, high = near_items(job.bounds, number, offsets, blur, query, limits[query])
        bits = low & mask[0], high & mask[1]
        active[count], near = query, bits[0] | bits[1] != 0
        count, last = count + near, bits if near else last
    return count, last


@step
def _list_items(words: tuple[int, int], start: int, items: Array) -> int:
    count = 0
    for number, bits in enumerate(words):
        while bits:
            items[count] = start + number * LEAF // 2 + lowest_bit(bits)
            count, bits = count + 1, bits & bits - 1
    return count


@step
def _try_items(job: _Job, part: int, query: int, near: Array, unrolled: Array, ready: int) -> int:
    for item in near:
        prefetch(job.items.rings[min(item, len(job.items.rows) - 1)])
    for item in near:
        if is_eligible(job.queries, query, job.items, item):
            ready = try_item(job.queries, part, query, job.items, item, unrolled, ready)
    return ready


@step
def _gather(job: _Job, number: int, top: int, bottom: int, limits: Array, active: Array) -> int:
    """List the queries that need this leaf in this sweep, and count them."""
    count = 0
    for first in range(top, bottom, LANES):
        bounds = to_box(job.bounds, number, first)
        bits = bits_not_above(bounds, minimum(load(limits, first), load(job.ceilings, first)))
        bits &= (
            ~bits_not_above(bounds, load(job.floors, first)) & (1 << min(bottom - first, LANES)) - 1
        )
        while bits:
            active[count] = first + lowest_bit(bits)
            count, bits = count + 1, bits & bits - 1
    return count
