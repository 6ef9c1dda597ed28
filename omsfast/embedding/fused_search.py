"""One top-k search by the fused distance, which may go through several batches and sketches."""

from collections.abc import Callable

import numpy as np

from omsfast.embedding.fusion import Fusion
from omsfast.embedding.sketch import Sketch, lower_bounds
from omsfast.runtime.memory import Array
from omsfast.search.heap import EMPTY, best_keys, join_keys, least_keys, split_keys
from omsfast.search.subset import Subset

_BLOCK_PAIRS = 1 << 20
_FIRST_TRIES = 2  # times k: the rows of least bound, which give a query its limit
_MOST_COPIED = 2048  # points at once, which then stay in the cache


class FusedSearch:
    """Hits past `radius` may be missed."""

    def __init__(self, fusion: Fusion, queries: Array, k: int, radius: float) -> None:
        self.keys = np.full((len(queries), k), EMPTY)  # as `Search.keys` gives them
        self._fusion = fusion
        self._queries = queries
        self._radius = radius

    def scan(self, ids: Array, points: Array) -> None:
        for band in self._bands(len(ids)):
            self._offer(band, ids, points)

    def scan_sketch(
        self, sketch: Sketch, subset: Subset | None, points_at: Callable[[Array], Array]
    ) -> None:
        """Measure only the rows whose bound is within a query's limit."""
        positions = subset.positions if subset else np.arange(len(sketch.rows))

        def measure(query: int, chosen: Array) -> None:
            for start in range(0, len(chosen), _MOST_COPIED):
                some = positions[chosen[start : start + _MOST_COPIED]]
                self._offer(slice(query, query + 1), sketch.rows[some], points_at(some))

        first = _FIRST_TRIES * self.keys.shape[1]
        for band in self._bands(len(positions)):
            bounds = lower_bounds(self._fusion, self._queries[band], sketch, positions)
            for query, row in enumerate(bounds, band.start):
                near = np.flatnonzero(row <= self._limit(query))
                if len(near) > 2 * first:
                    near = near[np.argpartition(row[near], first)]
                    measure(query, near[:first])
                    near = np.sort(near[first:][row[near[first:]] <= self._limit(query)])
                measure(query, near)

    def _bands(self, items: int) -> list[slice]:
        height = max(1, _BLOCK_PAIRS // max(items, 1))
        return [slice(top, top + height) for top in range(0, len(self._queries), height)]

    def _offer(self, band: slice, ids: Array, points: Array) -> None:
        found = join_keys(self._fusion.matrix(self._queries[band], points), ids)
        self.keys[band] = best_keys(self.keys[band], least_keys(found, self.keys.shape[1]))

    def _limit(self, query: int) -> np.float64:
        """The greatest distance that could still be a hit."""
        last = self.keys[query, -1:]
        worst = np.inf if last == EMPTY else split_keys(last)[0].item()
        return np.float64(min(self._radius, worst))
