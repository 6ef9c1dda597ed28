"""One top-k search in progress, which may go through several scans and trees."""

import numpy as np

from omsfast.matching.kernels.exact import unrolled_shape
from omsfast.matching.kernels.microkernel import BAND, RELATIVE_ERROR, leaf_at, new_band, read_ahead
from omsfast.matching.kernels.packing import LEAF, Packed, centre_of, pack, pack_queries
from omsfast.matching.options import Measure
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.jit import allocating_kernel
from omsfast.runtime.memory import Array, frozen, require_memory
from omsfast.runtime.rounding import ceil_div, round_up
from omsfast.runtime.simd.vector import LANES
from omsfast.search.collectors import Items, Queries, collect, is_eligible, try_item
from omsfast.search.heap import EMPTY, sorted_keys

NO_ROWS = frozen(np.empty(0), np.int64)

# A scan packs this many values at a time: 6 MB, which stays in the last cache.
_CHUNK_VALUES = 32768 * 48
_FEW_PAIRS = 1000
_UNPACKED, _NO_PANELS = frozen(np.empty((0, 0))), frozen(np.empty((0, 0, 0)))


class Search:
    """`own_rows` gives each query a row that it must not find. Hits past `radius` may be missed."""

    def __init__(
        self,
        rings: Array,
        k: int,
        measure: Measure,
        own_rows: Array | None = None,
        radius: float = np.inf,
    ) -> None:
        count, threads = len(rings), measure.threads
        # With too few queries to keep the threads busy, they share out the collection as well.
        self.parts = threads if count < 2 * BAND * threads else 1
        require_memory(
            count * k * (8 * self.parts + 20), "the result", "search in batches of queries"
        )
        self.rings, self.measure = rings, measure
        self._own_rows = frozen(np.full(count, -1) if own_rows is None else own_rows, np.int64)
        self._heaps = np.full((count, self.parts, k), EMPTY)
        limit = (radius if measure.squared else radius * radius) * (1 + RELATIVE_ERROR)
        # Padded to whole vectors.
        self.limits = np.full(
            (self.parts, round_up(count, LANES)), limit if limit < 1e38 else np.inf, np.float32
        )

    def queries(self, centre: Array | None) -> Queries:
        """As kernels take them, for items that were packed about this centre, if any were."""
        measure, packed = self.measure, _UNPACKED
        if centre is not None:
            packed = pack_queries(self.rings, centre, measure.turns, measure.threads)
        if self.parts > 1:
            self.limits[:] = self.limits.min(0)
        found = self._own_rows, self._heaps, self.limits
        return Queries(*measure.kernels(self.rings), measure.squared, self.rings, packed, *found)

    def is_small(self, items: int) -> bool:
        """Whether scoring so many items exactly is quicker than preparing for the microkernel."""
        return len(self.rings) * items * self.measure.turns.substeps <= _FEW_PAIRS

    def scan(self, rings: Array, rows: Array | None = None) -> None:
        """Try every one of these items, which are reported as `rows`, or else by position."""
        if self._heaps.size == 0 or len(rings) == 0:
            return
        length = ceil_div(_CHUNK_VALUES, rings[0].size * LEAF) * LEAF
        centre = None if self.is_small(len(rings)) else centre_of(rings)
        queries = self.queries(centre)
        for start in range(0, len(rings), length):
            chunk = rings[start : start + length]
            numbers = start + np.arange(len(chunk)) if rows is None else rows[start:][:length]
            if centre is None:
                _try_all(queries, Items(chunk, _NO_PANELS, frozen(numbers, np.int64), NO_ROWS))
            else:
                self._scan(queries, chunk, pack(chunk, centre, self.measure.threads), numbers)

    def scan_packed(self, packed: Packed, rows: Array) -> None:
        """`scan` for items that were packed before."""
        if self._heaps.size:
            self._scan(self.queries(packed.centre), packed.rings, packed.panels, rows)

    def _scan(self, queries: Queries, rings: Array, panels: Array, rows: Array) -> None:
        items = Items(rings, panels, frozen(rows, np.int64), NO_ROWS)
        blocks = ceil_div(len(self.rings), BAND) * self.parts
        work = self.measure.work(self.rings, len(rings))
        _scan_block((queries, items), blocks, work, self.measure.threads)

    def keys(self) -> Array:
        """(queries, k), best first, ending in `EMPTY` where there were too few."""
        return sorted_keys(self._heaps)


@allocating_kernel
def _try_all(queries: Queries, items: Items) -> None:
    unrolled, ready = np.empty(unrolled_shape(queries.exact, queries.rings.shape[1])), -1
    for query in range(len(queries.rings)):
        for item in range(len(items.rows)):
            if is_eligible(queries, query, items, item):
                ready = try_item(queries, 0, query, items, item, unrolled, ready)


@BlockKernel
def _scan_block(job: tuple[Queries, Items], block: int) -> None:
    """A band of queries against one part of the items."""
    queries, items = job
    parts, leaves = len(queries.limits), ceil_div(len(items.rows), LEAF)
    number, part = divmod(block, parts)
    band = new_band(queries.packed, number * BAND)
    count = min(BAND, len(queries.rings) - number * BAND)
    unrolled = np.empty(unrolled_shape(queries.exact, queries.rings.shape[1]))
    for start in range(leaves * part // parts * LEAF, leaves * (part + 1) // parts * LEAF, LEAF):
        read_ahead(band, items.panels, start + LEAF)
        collect(queries, part, band, count, items, leaf_at(items.panels, start), start, unrolled)
