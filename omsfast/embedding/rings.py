"""Embeddings that compare one descriptor under OMS."""

from typing import Any

import numpy as np

from omsfast.embedding.base import Batches, Embedding, Layouts
from omsfast.embedding.whitening import Whitening, whitened
from omsfast.matching.distances import cdist
from omsfast.matching.kernels.packing import Packed, pack_collection
from omsfast.matching.options import compare
from omsfast.matching.pairs import Match, match
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.dask import Client
from omsfast.runtime.memory import Array, frozen
from omsfast.search.full_scan import knn
from omsfast.search.heap import EMPTY, best_keys, join_keys
from omsfast.search.top_k import FEW_PAIRS, Search
from omsfast.search.tree import Tree, build_tree


class RingEmbedding(Embedding):
    """The points are the main descriptor's rings, whitened if the index has a whitening."""

    placement = "whitened"
    uses_layouts = True

    def __init__(
        self,
        main: str,
        keywords: dict[str, Any],
        reranks: bool,
        whitening: Whitening | None = None,
        kmeans_options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(main, keywords, reranks)
        self.whitening = whitening
        self.kmeans_options = kmeans_options or {}

    def place(self, records: Array) -> Array:
        return whitened(frozen(records[self.main]), self.whitening, self.keywords.get("n_jobs"))

    def by_descriptor(self, points: Array) -> dict[str, Array]:
        return {self.main: points}

    def matrix(
        self, first: Array, second: Array, out: Array | None = None, client: Client | None = None
    ) -> Array:
        return cdist(first, second, out=out, client=client, **self.keywords)

    def lay_out(self, points: Array, ids: Array) -> Tree:
        return build_tree(_as_rings(points), thread_count(self.keywords.get("n_jobs")), ids)

    def for_scans(self, points: Array) -> Packed | None:
        """Packing would cost a lone query more than its scan, but few points need none."""
        if len(points) <= FEW_PAIRS:
            return None
        return pack_collection(_as_rings(points), thread_count(self.keywords.get("n_jobs")))

    def nearest(
        self, queries: Array, k: int, radius: float, batches: Batches, layouts: Layouts
    ) -> Array:
        comparison = compare(queries, queries, ("features", "features"), **self.keywords)
        search = Search(comparison.first, k, comparison.measure, radius=radius)
        for batch, subset in batches:
            if batch.prepared is None:
                search.scan(_as_rings(batch.points), batch.ids, subset)
            else:
                search.scan_packed(batch.prepared, batch.ids, subset)
        for layout, subset in layouts:
            layout.search(search, subset)
        return search.keys()

    def explain(self, queries: Array, hits: Array, counts: Array) -> tuple[Match, dict[str, Array]]:
        repeated = np.repeat(self.place(queries), counts, 0)
        return match(repeated, self.place(hits), **self.keywords), {}

    def for_kmeans(self, points: Array) -> tuple[Array, dict[str, Any]]:
        return points, self.kmeans_options | self.keywords


class ZoomEmbedding(RingEmbedding):
    """OMS that also slides along the scales. Whitening would mix those, so the rings stay raw."""

    placement = "raw"
    uses_layouts = False

    def for_scans(self, points: Array) -> None:
        return None

    def nearest(
        self, queries: Array, k: int, radius: float, batches: Batches, layouts: Layouts
    ) -> Array:
        keys = np.full((len(queries), k), EMPTY)
        for batch, subset in batches:
            ids, points = batch.only(subset)
            distances, rows = knn(queries, points, k, **self.keywords)
            keys = best_keys(keys, join_keys(distances, ids[rows]))
        return keys


def _as_rings(points: Array) -> Array:
    """(points, channels, orientations)"""
    return frozen(points).reshape(len(points), -1, points.shape[-1])
