"""Search a tree, skipping the items that are farther than a query's worst hit.

The sooner a query's limit is tight, the more it skips. So it first gets a limit from the leaves
around its own place, then visits the near leaves, and only then the rest. Each sweep goes leaf by
leaf, with all the queries that need that leaf, so that memory is read once for many of them.

A leaf's box rules out most queries, and its items' cells most of the others. Each quarter of the
leaf then goes through the microkernel, with the queries that may have a hit in it.
"""

from typing import NamedTuple

import numpy as np

from omsfast.matching.kernels.exact import new_unrolled
from omsfast.matching.kernels.microkernel import BAND, WORD, Band, new_band, read_ahead
from omsfast.matching.kernels.packing import LEAF
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import lowest_bit, prefetch
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.lanes import bits_not_above, load, minimum
from omsfast.runtime.simd.vector import LANES
from omsfast.search.bounds import OpenLeaf, bounds_for, near_items, new_open_leaf, to_box
from omsfast.search.collectors import (
    Items,
    collect,
    is_eligible,
    is_masked_out,
    leaf_mask,
    try_item,
)
from omsfast.search.seeding import TreeSearch, seed_block
from omsfast.search.subset import NO_MASK, Subset
from omsfast.search.top_k import Search
from omsfast.search.tree import BULK, CELLS, PANELS, RINGS, Tree

_QUARTERS = 4
_QUARTER = LEAF // _QUARTERS  # items
_QUARTER_BITS = (1 << _QUARTER) - 1

_FEW_ITEMS = 32  # that a lone query scores sooner than it reads their panels
_CROWD = 100  # queries, which between them need nearly every leaf
_GROUP = 1024  # the most queries in a block
_VISITS = 1 << 20  # (query, leaf) pairs in a block: 0.1 s if nothing is skipped
_NEAR = 0.05  # of the first limit: where the first sweep ends
_VISITED = 0.3  # of the leaves: a high guess, for the choice between a mask and a scan
_TRIAL = 12  # if so many queries in a row need the whole leaf, the rest are taken to


def search_tree(search: Search, tree: Tree, subset: Subset | None = None) -> Array:
    """Add the tree's hits to a search. Returns, for each of `BULK`, which leaves it read."""
    count = len(search.rings)
    leaves = len(tree.boxes)
    measure = search.measure
    read = np.zeros((len(BULK), leaves), bool)
    if subset and subset.is_scattered(count, _VISITED):
        search.scan(tree.rings, tree.rows, subset)
        read[RINGS] = subset.mask.any(1)
        return read

    items = Items(tree.rings, tree.panels, tree.rows, subset.mask if subset else NO_MASK)
    common = TreeSearch(search.queries(tree.centre), items, bounds_for(tree, search.rings), read)
    work = measure.work(search.rings, 4 * leaves + 16 * LEAF)
    seed_block(common, ceil_div(count, LANES), work, measure.threads)

    sharing = measure.threads if search.parts == 1 else 1
    group = min(_GROUP, ceil_div(count, sharing * LANES) * LANES)
    stride = max(1, _VISITS * search.parts // group)
    below, beyond = (np.full_like(search.limits[0], end) for end in (-1, np.inf))
    near = np.float32(_NEAR) * search.limits[0]
    for floors, ceilings in (below, near), (near, beyond):
        for first in range(0, leaves, stride):
            search.share_limits()
            stop = min(first + stride, leaves)
            sweep = _Sweep(common, group, first, stop, floors, ceilings)
            work = measure.work(search.rings, (stop - first) * LEAF) * max(1, 8 // count)
            _sweep_block(sweep, ceil_div(count, group) * search.parts, work, measure.threads)
    return read


class _Sweep(NamedTuple):
    search: TreeSearch
    group: int
    first: int  # its leaves
    stop: int
    floors: Array  # it takes the leaves whose bound is above a query's floor,
    ceilings: Array  # and at most its ceiling


class _Scratch(NamedTuple):
    """About the leaf at hand."""

    active: Array  # the queries that are near its box
    opened: OpenLeaf
    waiting: Array  # for each quarter, the queries that are near one of its items
    counts: Array  # of those
    items: Array  # those that a lone query is near
    unrolled: Array
    band: Band


@BlockKernel
def _sweep_block(sweep: _Sweep, block: int) -> None:
    """A group of queries against one part of the leaves."""
    search = sweep.search
    queries = search.queries
    parts = len(queries.limits)
    group, part = divmod(block, parts)
    top = group * sweep.group
    bottom = min(top + sweep.group, len(queries.rings))
    scratch = _Scratch(
        np.empty(sweep.group, np.intp),
        new_open_leaf(search.bounds),
        np.empty((_QUARTERS, sweep.group), np.intp),
        np.empty(_QUARTERS, np.intp),
        np.empty(LEAF, np.intp),
        new_unrolled(queries.exact, queries.rings.shape[1]),
        new_band(queries.packed, 0),
    )
    ahead = parts * LEAF if bottom - top >= _CROWD else 0
    unrolled_query = -1
    for leaf in range(sweep.first + part, sweep.stop, parts):
        if is_masked_out(search.items, leaf):
            continue
        count = _gather(sweep, leaf, top, bottom, queries.limits[part], scratch.active)
        if count == 0:
            continue
        search.read[CELLS, leaf] = True
        low, high = _sift(search, leaf, queries.limits[part], scratch, count)
        found = _list_items(low, high, leaf, scratch.items) if count == 1 else LEAF
        if found <= _FEW_ITEMS:
            search.read[RINGS, leaf] |= found > 0
            unrolled_query = _score(search, part, scratch, found, unrolled_query)
        else:
            _scan_quarters(search, part, leaf, scratch, ahead)
            unrolled_query = -1


@step
def _gather(sweep: _Sweep, leaf: int, top: int, bottom: int, limits: Array, active: Array) -> int:
    """List the queries that need this leaf in this sweep, and count them."""
    count = 0
    for first in range(top, bottom, LANES):
        bounds = to_box(sweep.search.bounds, leaf, first)
        bits = bits_not_above(bounds, minimum(load(limits, first), load(sweep.ceilings, first)))
        bits &= ~bits_not_above(bounds, load(sweep.floors, first))
        count = _list_bits(bits & (1 << min(bottom - first, LANES)) - 1, first, active, count)
    return count


@step
def _sift(
    search: TreeSearch, leaf: int, limits: Array, scratch: _Scratch, count: int
) -> tuple[int, int]:
    """Put each active query on the lists of its quarters. Returns the bits of the last's items."""
    low, high = allowed = leaf_mask(search.items, leaf)
    for quarter in range(_QUARTERS):
        scratch.counts[quarter] = 0
    stages = whole = 0
    for at in range(count):
        query = scratch.active[at]
        if at < _TRIAL or whole < _TRIAL:
            low, high, stages = near_items(
                search.bounds, leaf, scratch.opened, stages, query, limits[query]
            )
            low &= allowed[0]
            high &= allowed[1]
        if low | high:
            needed = 0
            for quarter in range(_QUARTERS):
                word = low if quarter < _QUARTERS // 2 else high
                is_near = word >> quarter * _QUARTER % WORD & _QUARTER_BITS != 0
                scratch.waiting[quarter, np.uint64(scratch.counts[quarter])] = query
                scratch.counts[quarter] += is_near
                needed += is_near
            whole += needed == _QUARTERS and whole == at
    return low, high


@step
def _score(search: TreeSearch, part: int, scratch: _Scratch, count: int, unrolled: int) -> int:
    """The lone query's items, one by one. `unrolled` and the result are as in `try_item`."""
    queries = search.queries
    items = search.items
    query = scratch.active[0]
    for item in scratch.items[:count]:
        prefetch(items.rings[min(item, len(items.rows) - 1)])
    for item in scratch.items[:count]:
        if is_eligible(queries, query, items, item):
            unrolled = try_item(queries, part, query, items, item, scratch.unrolled, unrolled)
    return unrolled


@step
def _scan_quarters(search: TreeSearch, part: int, leaf: int, scratch: _Scratch, ahead: int) -> None:
    """Meanwhile, fetch the items that lie so many `ahead`, unless that is 0."""
    queries, items, band = search.queries, search.items, scratch.band
    for quarter in range(_QUARTERS):
        start = leaf * LEAF + quarter * _QUARTER
        count = scratch.counts[quarter]
        if count == 0 or start >= len(items.rows):
            continue
        search.read[PANELS, leaf] = True
        panels = items.panels[start // LANES : (start + _QUARTER) // LANES]
        if ahead:
            read_ahead(band, items.panels, start + ahead)
        else:  # the microkernel reads its panels out of order, which memory is slow at
            prefetch(panels)
        for first in range(0, count, BAND):
            rows = min(BAND, count - first)
            for i in range(rows):
                band.query_rows[i] = scratch.waiting[quarter, first + i]
            if collect(queries, part, band, rows, items, panels, start, scratch.unrolled):
                search.read[RINGS, leaf] = True


@step
def _list_items(low: int, high: int, leaf: int, out: Array) -> int:
    return _list_bits(high, leaf * LEAF + WORD, out, _list_bits(low, leaf * LEAF, out, 0))


@step
def _list_bits(bits: int, first: int, out: Array, count: int) -> int:
    """Append the number of each set bit, counted from `first`. Returns the new count."""
    while bits:
        out[count] = first + lowest_bit(bits)
        count += 1
        bits &= bits - 1
    return count
