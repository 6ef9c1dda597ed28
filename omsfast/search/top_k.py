"""One top-k search in progress, which may go through several scans and trees."""

import numpy as np

from omsfast.matching.kernels.exact import unrolled_shape
from omsfast.matching.kernels.microkernel import BAND, RELATIVE_ERROR, leaf_at, new_band, read_ahead
from omsfast.matching.kernels.packing import LEAF, Packed, centre_of, pack, pack_queries
from omsfast.matching.options import Measure
from omsfast.matching.pairs import best_turns
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.memory import Array, frozen, require_memory
from omsfast.runtime.rounding import ceil_div, round_up
from omsfast.runtime.simd.vector import LANES
from omsfast.search.collectors import Items, Queries, collect, is_masked_out
from omsfast.search.heap import EMPTY, best_keys, join_keys, sorted_keys, split_keys
from omsfast.search.subset import NO_MASK, Subset

# A scan packs this many values at a time: 6 MB, which stays in the last cache.
_CHUNK_VALUES = 32768 * 48
_FEW_HITS = 1 << 14
FEW_PAIRS = 1000  # the exact kernel scores so many before the microkernel is ready for them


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
        count = len(rings)
        # Threads that share out the collection read each item once, but each keeps its own hits.
        shares_items = count < 2 * BAND * measure.threads or count * k <= _FEW_HITS
        self.parts = measure.threads if shares_items else 1
        require_memory(
            count * k * (8 * self.parts + 20), "the result", "search in batches of queries"
        )
        self.rings = rings
        self.measure = measure
        self._own_rows = frozen(np.full(count, -1) if own_rows is None else own_rows, np.int64)
        self._heaps = np.full((count, self.parts, k), EMPTY)
        limit = self._limit_for(np.array(min(radius, 1e38), float))
        # Padded to whole vectors.
        self.limits = np.full((self.parts, round_up(count, LANES)), limit, np.float32)

    def queries(self, centre: Array) -> Queries:
        """As kernels take them, for items that were packed about this centre."""
        measure = self.measure
        packed = pack_queries(self.rings, centre, measure.turns, measure.threads)
        self.share_limits()
        found = self._own_rows, self._heaps, self.limits
        return Queries(*measure.kernels(self.rings), measure.squared, self.rings, packed, *found)

    def share_limits(self) -> None:
        """Give each part of a query the limit that the hits of all its parts set together."""
        count, parts, k = self._heaps.shape
        if parts > 1 and k:
            last = np.partition(self._heaps.reshape(count, parts * k), k - 1)[:, k - 1]
            worst = np.where(last == EMPTY, np.inf, split_keys(last)[0]).astype(float)
            self.limits[0, :count] = np.minimum(self.limits[0, :count], self._limit_for(worst))
            self.limits[:] = self.limits.min(0)

    def _limit_for(self, distances: Array) -> Array:
        limits = (distances if self.measure.squared else distances**2) * (1 + RELATIVE_ERROR)
        return np.where(limits < 1e38, limits, np.inf)

    def is_small(self, items: int) -> bool:
        """Whether scoring so many items exactly is quicker than preparing for the microkernel."""
        return len(self.rings) * items * self.measure.turns.substeps <= FEW_PAIRS

    def scan(self, rings: Array, rows: Array | None = None, subset: Subset | None = None) -> None:
        """Try all these items, or a subset. They are reported as `rows`, or else by position."""
        count = len(rings if subset is None else subset.positions)
        if self._heaps.size == 0 or count == 0:
            return
        length = ceil_div(_CHUNK_VALUES, rings[0].size * LEAF) * LEAF
        queries = centre = None
        for start in range(0, count, length):
            if subset is None:
                positions = np.arange(start, min(start + length, count))
                chunk = rings[start : start + length]
            else:
                positions = subset.positions[start : start + length]
                chunk = frozen(rings.take(positions, 0))
            numbers = frozen(positions if rows is None else rows[positions], np.int64)
            if self.is_small(count):
                self._score_all(chunk, numbers)
                continue
            if queries is None or centre is None:
                centre = centre_of(chunk if subset else rings)
                queries = self.queries(centre)
            panels = pack(chunk, centre, self.measure.threads)
            self._scan(queries, Items(chunk, panels, numbers, NO_MASK))

    def scan_packed(self, packed: Packed, rows: Array, subset: Subset | None = None) -> None:
        """`scan` for items that were packed before."""
        if subset and subset.is_scattered(len(self.rings)):
            self.scan(packed.rings, rows, subset)
        elif self._heaps.size:
            mask = subset.mask if subset else NO_MASK
            items = Items(packed.rings, packed.panels, frozen(rows, np.int64), mask)
            self._scan(self.queries(packed.centre), items)

    def _scan(self, queries: Queries, items: Items) -> None:
        blocks = ceil_div(len(self.rings), BAND) * self.parts
        work = self.measure.work(self.rings, len(items.rows))
        _scan_block((queries, items), blocks, work, self.measure.threads)

    def _score_all(self, rings: Array, rows: Array) -> None:
        first = self.rings
        second = rings
        if len(self.rings) > 1:
            first = frozen(self.rings.repeat(len(rings), 0))
            second = frozen(np.tile(rings, (len(self.rings), 1, 1)))
        distances = best_turns(first, second, self.measure)[0].reshape(-1, len(rings))
        keys = np.where(rows == self._own_rows[:, None], EMPTY, join_keys(distances, rows))
        # Keys in falling order are a heap.
        self._heaps[:, 0] = best_keys(self._heaps[:, 0], keys)[:, ::-1]

    def keys(self) -> Array:
        """(queries, k), best first, ending in `EMPTY` where there were too few."""
        return sorted_keys(self._heaps)


@BlockKernel
def _scan_block(job: tuple[Queries, Items], block: int) -> None:
    """A band of queries against one part of the items."""
    queries, items = job
    parts = len(queries.limits)
    leaves = ceil_div(len(items.rows), LEAF)
    number, part = divmod(block, parts)
    band = new_band(queries.packed, number * BAND)
    count = min(BAND, len(queries.rings) - number * BAND)
    unrolled = np.empty(unrolled_shape(queries.exact, queries.rings.shape[1]))
    for leaf in range(leaves * part // parts, leaves * (part + 1) // parts):
        if not is_masked_out(items, leaf):
            start = leaf * LEAF
            panels = leaf_at(items.panels, start)
            read_ahead(band, items.panels, start + LEAF)
            collect(queries, part, band, count, items, panels, start, unrolled)
