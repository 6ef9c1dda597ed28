"""Give each query of a tree search a first limit, from the leaves around its own place."""

from typing import NamedTuple

import numpy as np

from omsfast.matching.kernels.microkernel import RELATIVE_ERROR, Band, estimate, leaf_at, new_band
from omsfast.matching.kernels.packing import LEAF
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, empty_aligned
from omsfast.runtime.simd.lanes import if_less, minimum, splat, store
from omsfast.runtime.simd.vector import LANES
from omsfast.search.bounds import Bounds, to_box
from omsfast.search.collectors import Items, Queries, is_eligible, is_masked_out, margin
from omsfast.search.heap import EMPTY, hit_key, offer, worst_distance
from omsfast.search.tree import PANELS


class TreeSearch(NamedTuple):
    queries: Queries
    items: Items
    bounds: Bounds
    read: Array  # (bulky arrays, leaves): what has been read of the tree


@BlockKernel
def seed_block(search: TreeSearch, block: int) -> None:
    """For 16 queries."""
    queries = search.queries
    first = block * LANES
    homes = empty_aligned(1, LANES, np.float32)
    _find_nearest_leaves(search, first, homes)
    band = new_band(queries.packed, 0)
    heap = np.empty(queries.heaps.shape[2], np.int64)
    for query in range(first, min(first + LANES, len(queries.rings))):
        band.query_rows[0] = query
        limit = _kth_estimate(search, band, int(homes[0, query - first]), heap)
        queries.limits[0, query] = min(queries.limits[0, query], limit * (1 + 2 * RELATIVE_ERROR))


@step
def _find_nearest_leaves(search: TreeSearch, first: int, out: Array) -> None:
    least = splat(np.float32(np.inf))
    nearest = splat(np.float32(0))
    for leaf in range(len(search.bounds.boxes)):
        if not is_masked_out(search.items, leaf):
            bounds = to_box(search.bounds, leaf, first)
            nearest = if_less(bounds, least, splat(np.float32(leaf)), nearest)
            least = minimum(bounds, least)
    store(out, 0, nearest)


@step
def _kth_estimate(search: TreeSearch, band: Band, home: int, heap: Array) -> float:
    """Among the items of enough leaves to either side of one. It errs on the far side."""
    for at in range(len(heap)):
        heap[at] = EMPTY
    leaves = len(search.bounds.boxes)
    wanted = 2 * (LEAF + len(heap))
    for visit in range(2 * leaves):
        leaf = home + (visit + 1) // 2 if visit % 2 else home - visit // 2
        if 0 <= leaf < leaves and not is_masked_out(search.items, leaf):
            wanted -= _offer_estimates(search, band, leaf, heap)
            if wanted <= 0:
                break
    return worst_distance(heap)


@step
def _offer_estimates(search: TreeSearch, band: Band, leaf: int, heap: Array) -> int:
    """Returns how many of the leaf's items may be hits."""
    queries = search.queries
    query = band.query_rows[0]
    panels = leaf_at(search.items.panels, leaf * LEAF)
    search.read[PANELS, leaf] = True
    estimate(queries.microkernel, band, 1, panels, 0, False, address(band.estimates, 0))
    count = 0
    for j in range(LEAF):
        if is_eligible(queries, query, search.items, leaf * LEAF + j):
            count += 1
            at_most = band.estimates[0, j] + margin(queries, query, panels, j)
            if 0 <= at_most < worst_distance(heap):
                offer(heap, hit_key(np.float32(at_most), 0))
    return count
