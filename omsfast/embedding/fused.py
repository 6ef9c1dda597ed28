"""The embedding that compares several descriptors together."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from omsfast.embedding.base import Batches, Embedding, Layouts
from omsfast.embedding.fused_search import FusedSearch
from omsfast.embedding.fusion import Fusion
from omsfast.embedding.sketch import Sketch, build_sketch
from omsfast.embedding.whitening import whitened
from omsfast.matching.pairs import Match, match
from omsfast.runtime.dask import Client, fill_by_blocks
from omsfast.runtime.memory import Array
from omsfast.search.reranking import PHOTO_RERANKER


class FusedEmbedding(Embedding):
    def __init__(self, main: str, keywords: dict[str, Any], reranks: bool, fusion: Fusion) -> None:
        super().__init__(main, keywords, reranks)
        self.fusion = fusion
        self.placement = tuple(fusion.scalings)
        if not fusion.is_ring_scaled:
            self.reranker = PHOTO_RERANKER
            self.reports_pull = True

    def on_one_thread(self) -> Self:
        other = super().on_one_thread()
        other.fusion = copy.copy(self.fusion)
        other.fusion.threads = 1
        return other

    def place(self, records: Array) -> Array:
        return self.fusion.place(records)

    def by_descriptor(self, points: Array) -> dict[str, Array]:
        return {name: points[:, span] for name, span in self.fusion.columns.items()}

    def matrix(
        self, first: Array, second: Array, out: Array | None = None, client: Client | None = None
    ) -> Array:
        if client is None:
            return self.fusion.matrix(first, second, out)
        out = np.empty((len(first), len(second)), np.float32) if out is None else out
        fill_by_blocks(out, self.fusion.matrix, first, second, client)
        return out

    def among(self, points: Array) -> Array:
        return self.fusion.among(points)

    def lay_out(self, points: Array, ids: Array) -> Sketch:
        return build_sketch(self.fusion, points, ids)

    def nearest(
        self, queries: Array, k: int, radius: float, batches: Batches, layouts: Layouts
    ) -> Array:
        search = FusedSearch(self.fusion, queries, k, radius)
        for batch, subset in batches:
            search.scan(*batch.only(subset))
        for layout, subset in layouts:
            layout.search(search, subset)
        return search.keys

    def explain(self, queries: Array, hits: Array, counts: Array) -> tuple[Match, dict[str, Array]]:
        points = self.place(hits)
        parts: dict[str, Array] = {}
        for query, stop, count in zip(self.place(queries), np.cumsum(counts), counts, strict=True):
            own = slice(stop - count, stop)
            for name, part in self.fusion.parts(query[None], points[own]).items():
                parts.setdefault(name, np.zeros(len(hits), np.float32))[own] = part[0]
        repeated = np.repeat(self._rings(queries), counts, 0)
        turned = match(repeated, self._rings(hits), **self.keywords)
        return replace(turned, distance=sum(parts.values(), np.zeros(len(hits), "f4"))), parts

    def for_kmeans(self, points: Array) -> tuple[Array, dict[str, Any]]:
        if self.fusion.is_ring_scaled:
            # The turns of a texture matter more than the vectors that were attached to it.
            return self.by_descriptor(points)[self.main], self.keywords
        unturned = {"orientations": 2, "max_angle": 0, "substeps": 1}
        return self.fusion.as_euclidean(points), unturned | {"n_jobs": self.keywords.get("n_jobs")}

    def _rings(self, records: Array) -> Array:
        """Those that give a hit its angle. A query may lack them."""
        rings = np.nan_to_num(records[self.main])
        if self.fusion.all_scalings[self.main].metric == "oms":
            return np.sqrt(rings)  # so that the coarsest scale does not decide alone
        return whitened(rings, self.fusion.whitening, self.keywords.get("n_jobs"))
