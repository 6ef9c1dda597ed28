"""Search a tree, skipping the leaves whose box is farther than a query's worst hit.

The sooner a query's limit is tight, the more it skips. So it first gets a limit from the leaves
around its own place, then visits the near leaves, and only then the rest. Each sweep goes leaf by
leaf, with all the queries that need that leaf, so that memory is read once for many of them.
"""

import math
from typing import NamedTuple

import numpy as np

from omsfast.matching.collecting import Items, Queries, collect, is_eligible, margin, try_item
from omsfast.matching.direct import unrolled_shape
from omsfast.matching.heap import EMPTY, hit_key, offer, worst_distance
from omsfast.matching.packing import LEAF
from omsfast.matching.search import NO_ROWS, Search
from omsfast.matching.tile import BAND, RELATIVE_ERROR, Band, estimate, leaf_at, new_band
from omsfast.matching.tree import CELLS, COMPONENTS, Tree, coordinates
from omsfast.runtime.jit import step
from omsfast.runtime.lanes import (
    Lanes,
    bits_not_above,
    fma,
    if_less,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
)
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, empty_aligned, lowest_bit, prefetch
from omsfast.runtime.parallel import BlockKernel
from omsfast.runtime.vector import LANES

BULK = "panels", "rings", "cells"  # the arrays of a tree that a search reads only in part
_PANELS, _RINGS, _CELLS = range(3)

_FEW_ITEMS = 32  # that are quicker to score directly
_GROUP = 1024  # the most queries in a block
_VISITS = 1 << 18  # (query, leaf) pairs in a block: 30 ms if nothing is skipped
_NEAR = 0.15  # of the first limit
_ROUNDING = 2e-7  # of a query's coordinates, relative to their length


def search_tree(search: Search, tree: Tree, removed: Array = NO_ROWS) -> Array:
    """Add the tree's hits to a search. Returns (3, leaves): which leaves' `BULK` it read."""
    count, leaves, measure = len(search.rings), len(tree.boxes), search.measure
    queries = search.queries(tree.centre)
    points = np.zeros((COMPONENTS + 1, -(-count // LANES) * LANES), np.float32)
    points[:-1, :count] = coordinates(search.rings, tree.centre, tree.axes)
    points[-1] = _ROUNDING * np.linalg.norm(points[:-1].astype(float), axis=0)
    items, read = Items(tree.rings, tree.panels, tree.rows, removed), np.zeros((3, leaves), bool)
    sharing = measure.threads if search.parts == 1 else 1
    group = min(_GROUP, -(-count // (sharing * LANES)) * LANES)
    job = _Job(
        queries,
        items,
        tree.boxes,
        tree.cells,
        points,
        read,
        group,
        0,
        leaves,
        points[-1],
        points[-1],
    )
    _seed_block(
        job, -(-count // LANES), measure.work(search.rings, 4 * leaves + 16 * LEAF), measure.threads
    )

    search.limits[1:] = search.limits[0]
    near = np.float32(_NEAR) * search.limits[0]
    below, beyond = np.full_like(near, -1), np.full_like(near, np.inf)
    stride = max(1, _VISITS * search.parts // group)
    for floors, ceilings in (below, near), (near, beyond):
        for first in range(0, leaves, stride):
            stop = min(first + stride, leaves)
            sweep = job._replace(first=first, stop=stop, floors=floors, ceilings=ceilings)
            work = measure.work(search.rings, (stop - first) * LEAF) * max(1, 8 // count)
            _sweep_block(sweep, -(-count // group) * search.parts, work, measure.threads)
    return read


class _Job(NamedTuple):
    queries: Queries
    items: Items
    boxes: Array
    cells: Array
    points: Array  # (components + 1, queries): the last row is how far each may be off
    read: Array  # (3, leaves)
    group: int
    first: int  # the leaves of this sweep
    stop: int
    floors: Array  # it takes the leaves whose bound is above a query's floor,
    ceilings: Array  # and at most its ceiling


@step
def _bounds(job: _Job, number: int, first: int) -> Lanes:
    """For 16 queries, the least squared distance that any item of a leaf can have."""
    zero, width = splat(np.float32(0)), job.points.shape[1]
    total = zero
    for component in range(COMPONENTS):
        point = load(job.points, component * width + first)
        low, high = splat(job.boxes[number, 0, component]), splat(job.boxes[number, 1, component])
        gap = maximum(maximum(low - point, point - high), zero)
        total = fma(gap, gap, total)
    distance = maximum(sqrt(total) - load(job.points, COMPONENTS * width + first), zero)
    return distance * distance


@BlockKernel
def _seed_block(job: _Job, block: int) -> None:
    """Give 16 queries a first limit: the k-th best estimate around the leaf nearest to each."""
    queries, first, homes = job.queries, block * LANES, empty_aligned(1, LANES, np.float32)
    nearest, home = splat(np.float32(np.inf)), splat(np.float32(0))
    for number in range(len(job.boxes)):
        bounds = _bounds(job, number, first)
        home, nearest = (
            if_less(bounds, nearest, splat(np.float32(number)), home),
            minimum(bounds, nearest),
        )
    store(homes, 0, home)
    band, heap = new_band(queries.packed, 0), np.empty(queries.heaps.shape[2], np.int64)
    width = min(2 + 2 * len(heap) // LEAF, len(job.boxes))
    for query in range(first, min(first + LANES, len(queries.rings))):
        band.members[0] = query
        for at in range(len(heap)):
            heap[at] = EMPTY
        start = min(max(int(homes[0, query - first]) - width // 2, 0), len(job.boxes) - width)
        for number in range(start, start + width):
            job.read[_PANELS, number] = True
            _offer_estimates(
                job, band, leaf_at(job.items.panels, number * LEAF), number * LEAF, heap
            )
        queries.limits[0, query] = min(
            queries.limits[0, query], worst_distance(heap) * (1 + 2 * RELATIVE_ERROR)
        )


@step
def _offer_estimates(job: _Job, band: Band, leaf: Array, start: int, heap: Array) -> None:
    queries, query = job.queries, band.members[0]
    estimate(queries.tile, band, 1, leaf, 0, False, address(band.estimates, 0))
    for j in range(min(LEAF, len(job.items.rows) - start)):
        at_most = band.estimates[0, j] + margin(queries, query, leaf, j)
        if 0 <= at_most < worst_distance(heap) and is_eligible(
            queries, query, job.items, start + j
        ):
            offer(heap, hit_key(np.float32(at_most), 0))


@BlockKernel
def _sweep_block(job: _Job, block: int) -> None:
    """A group of queries against one part of the leaves."""
    queries, parts = job.queries, len(job.queries.limits)
    group, part = divmod(block, parts)
    top, bottom = group * job.group, min((group + 1) * job.group, len(queries.rings))
    band, members = new_band(queries.packed, 0), np.empty(job.group, np.intp)
    unrolled = np.empty(unrolled_shape(queries.direct, queries.rings.shape[1]))
    near, ready = np.empty(LEAF, np.intp), -1
    for number in range(job.first + part, job.stop, parts):
        count = _gather(job, number, top, bottom, queries.limits[part], members)
        leaf, start = leaf_at(job.items.panels, number * LEAF), number * LEAF
        if count == 1:
            # For one query, reading the leaf takes far longer than the tile. Its cells are a 12th.
            job.read[_CELLS, number] = True
            found = _near_items(job, number, members[0], queries.limits[part, members[0]], near)
            if found <= _FEW_ITEMS:
                ready = _try_items(job, part, members[0], near[:found], unrolled, ready)
                if found:
                    job.read[_RINGS, number] = True
                continue
        for first in range(0, count, BAND):
            rows = min(BAND, count - first)
            for i in range(rows):
                band.members[i] = members[first + i]
            if first == 0:  # the tile reads a leaf out of order, which memory is slow at
                prefetch(leaf)
            ready, job.read[_PANELS, number] = -1, True
            if collect(queries, part, band, rows, job.items, leaf, start, unrolled):
                job.read[_RINGS, number] = True


@step
def _near_items(job: _Job, number: int, query: int, limit: float, near: Array) -> int:
    """List the leaf's items whose cell is within the query's limit, and count them."""
    box, cells, count = job.boxes[number], job.cells[number], 0
    prefetch(cells)
    diagonal = 0.0
    for component in range(COMPONENTS):
        diagonal += (np.float64(box[1, component]) - box[0, component]) ** 2
    reach = math.sqrt(limit) + job.points[COMPONENTS, query] + 0.51 * math.sqrt(diagonal) / CELLS
    for at in range(0, LEAF, LANES):
        total = splat(np.float32(0))
        for component in range(COMPONENTS):
            side = np.float32((box[1, component] - box[0, component]) / CELLS)
            first = np.float32(
                box[0, component] - job.points[component, query]
            ) + side * np.float32(0.5)
            gap = fma(load(cells, component * LEAF + at), splat(side), splat(first))
            total = fma(gap, gap, total)
        bits = bits_not_above(total, splat(np.float32(reach * reach + 1e-37)))
        while bits:
            near[count] = number * LEAF + at + lowest_bit(bits)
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
def _gather(job: _Job, number: int, top: int, bottom: int, limits: Array, members: Array) -> int:
    """List the queries that need this leaf in this sweep, and count them."""
    count = 0
    for first in range(top, bottom, LANES):
        bounds = _bounds(job, number, first)
        bits = bits_not_above(bounds, minimum(load(limits, first), load(job.ceilings, first)))
        bits &= (
            ~bits_not_above(bounds, load(job.floors, first)) & (1 << min(bottom - first, LANES)) - 1
        )
        while bits:
            members[count] = first + lowest_bit(bits)
            count, bits = count + 1, bits & bits - 1
    return count
