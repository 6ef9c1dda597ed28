"""How an index compares rows under one set of options. A space *places* records as points."""

import abc
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypedDict

import numpy as np

from omsfast.clustering.kmeans import PUBLISHED
from omsfast.embedding.fusion import Fusion
from omsfast.errors import InputError
from omsfast.features.descriptors import GABOR
from omsfast.index.normaliser import State, scalings_of, whitened
from omsfast.index.settings import Settings
from omsfast.index.storage.tree_file import TreeFile
from omsfast.matching.distances import cdist
from omsfast.matching.kernels.packing import Packed, pack_collection
from omsfast.matching.options import compare
from omsfast.matching.pairs import Match, match
from omsfast.matching.turns import Turns
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.dask import Client, spread
from omsfast.runtime.memory import Array, frozen
from omsfast.search.full_scan import knn
from omsfast.search.heap import EMPTY, best_keys, join_keys, least_keys
from omsfast.search.top_k import Search

Batches = Iterable[tuple[Array, Any]]  # ids, and their points as `for_scans` gives them

_BLOCK_QUERIES = 64
_TASK_ROWS = 1024


class SearchOptions(TypedDict, total=False):
    """As in `omsfast.cdist`; `substeps` defaults to the index's. The last two are for photos.

    Attributes:
        weights: Descriptors' weights, in place of the index's.
        rerank: Whether the graph of neighbours refines the first hits; by default it does.
    """

    substeps: int
    mirror: bool
    max_angle: float | None
    scale_shifts: int
    n_jobs: int | None
    weights: Mapping[str, float]
    rerank: bool


def space_for(settings: Settings, normaliser: State | None, options: SearchOptions) -> "Space":
    if unknown := options.keys() - SearchOptions.__annotations__.keys():
        raise InputError(f"a search has no option called {min(unknown)}")
    if settings.fused:
        if options.get("scale_shifts"):
            raise InputError("a photo index cannot take scale_shifts")
        return PhotoSpace(settings, normaliser, options)
    if options.get("weights") or options.get("rerank"):
        raise InputError("weights and rerank are for an index of the photo preset")
    kind = ZoomSpace if options.get("scale_shifts") else TextureSpace
    return kind(settings, normaliser, options)


class Space(abc.ABC):
    placement: Hashable  # equal for spaces of one normaliser that place records alike
    uses_layouts = False
    reranks = False

    def __init__(self, settings: Settings, normaliser: State | None, options: SearchOptions):
        self.settings, self.normaliser = settings, normaliser
        self.keywords: dict[str, Any] = {"substeps": settings.substeps} | {
            name: value for name, value in options.items() if name not in ("weights", "rerank")
        }

    @abc.abstractmethod
    def place(self, records: Array) -> Array: ...

    def for_scans(self, points: Array) -> Any:
        """What `nearest` takes of a batch, and a searcher keeps."""
        return points

    def named(self, points: Array) -> dict[str, Array]:
        """Points taken apart into their descriptors."""
        return {GABOR: points}

    def matrix(
        self, first: Array, second: Array, out: Array | None = None, client: Client | None = None
    ) -> Array:
        bank = self.settings.recipe.bank
        return cdist(first, second, out=out, client=client, bank=bank, **self.keywords)

    @abc.abstractmethod
    def nearest(
        self, queries: Array, k: int, batches: Batches, layouts: Iterable[TreeFile]
    ) -> Array:
        """(queries, k) keys, as `Search.keys` gives them."""

    def explain(self, queries: Array, hits: Array, counts: Array) -> tuple[Match, dict[str, Array]]:
        """For records, so many hits to each query: how each matches, and its distance's parts."""
        first, second = np.repeat(self.place(queries), counts, 0), self.place(hits)
        return match(first, second, bank=self.settings.recipe.bank, **self.keywords), {}

    def for_kmeans(self, points: Array) -> tuple[Array, dict[str, Any]]:
        """What to cluster, and with which of `KMeans`'s options."""
        return points, ({} if self.settings.whiten else PUBLISHED) | self.keywords


class TextureSpace(Space):
    """OMS on Gabor features, whitened if the index says so."""

    placement = "normalised"
    uses_layouts = True

    def place(self, records: Array) -> Array:
        return whitened(self.normaliser, frozen(records[GABOR]), self.keywords.get("n_jobs"))

    def for_scans(self, points: Array) -> Packed | None:
        """Packing would cost a lone query more than its scan."""
        if len(points) == 0:
            return None
        rings = frozen(points).reshape(len(points), -1, points.shape[-1])
        return pack_collection(rings, thread_count(self.keywords.get("n_jobs")))

    def nearest(
        self, queries: Array, k: int, batches: Batches, layouts: Iterable[TreeFile]
    ) -> Array:
        comparison = compare(queries, queries, ("features", "features"), **self.keywords)
        search = Search(comparison.first, k, comparison.measure)
        for ids, packed in batches:
            if packed is not None:
                search.scan_packed(packed, ids)
        for layout in layouts if len(queries) else ():
            layout.search(search)
        return search.keys()


class ZoomSpace(Space):
    """OMS that also slides along the scales, which whitening would mix."""

    placement = "raw"

    def place(self, records: Array) -> Array:
        return frozen(records[GABOR])

    def nearest(
        self, queries: Array, k: int, batches: Batches, layouts: Iterable[TreeFile]
    ) -> Array:
        keys, bank = np.full((len(queries), k), EMPTY), self.settings.recipe.bank
        for ids, points in batches:
            distances, rows = knn(queries, points, k, bank=bank, **self.keywords)
            keys = best_keys(keys, join_keys(distances, ids[rows]))
        return keys


class PhotoSpace(Space):
    """The fused distance."""

    def __init__(self, settings: Settings, normaliser: State | None, options: SearchOptions):
        super().__init__(settings, normaliser, options)
        turns = {name: value for name, value in self.keywords.items() if name in vars(Turns(2))}
        self.fusion = Fusion(
            scalings_of(normaliser, settings),
            settings.weighed(options.get("weights") or {}),
            Turns(settings.recipe.bank.orientations, **turns),
            thread_count(options.get("n_jobs")),
        )
        self.placement = tuple(self.fusion.scalings)
        self.reranks = bool(options.get("rerank", True))

    def place(self, records: Array) -> Array:
        return self.fusion.place(records)

    def named(self, points: Array) -> dict[str, Array]:
        return {name: points[:, span] for name, span in self.fusion.columns.items()}

    def matrix(
        self, first: Array, second: Array, out: Array | None = None, client: Client | None = None
    ) -> Array:
        if client is None:
            return self.fusion.matrix(first, second, out)
        out = np.empty((len(first), len(second)), np.float32) if out is None else out
        bands, stretches = (
            [slice(at, at + _TASK_ROWS) for at in range(0, length, _TASK_ROWS)]
            for length in out.shape
        )
        blocks = [(band, stretch) for band in bands for stretch in stretches]
        tasks = ((first[band], second[stretch]) for band, stretch in blocks)
        for block, values in zip(blocks, spread(client, self.fusion.matrix, tasks), strict=True):
            out[block] = values
        return out

    def nearest(
        self, queries: Array, k: int, batches: Batches, layouts: Iterable[TreeFile]
    ) -> Array:
        keys = np.full((len(queries), k), EMPTY)
        for ids, points in batches:
            for top in range(0, len(queries), _BLOCK_QUERIES):
                band = slice(top, top + _BLOCK_QUERIES)
                found = join_keys(self.fusion.matrix(queries[band], points), ids)
                keys[band] = best_keys(keys[band], least_keys(found, k))
        return keys

    def explain(self, queries: Array, hits: Array, counts: Array) -> tuple[Match, dict[str, Array]]:
        groups = np.split(self.place(hits), np.cumsum(counts)[:-1])
        found = [
            self.fusion.parts(query[None], group)
            for query, group in zip(self.place(queries), groups, strict=False)
        ]
        parts = {
            name: np.concatenate(
                [each.get(name, np.zeros((1, n)))[0] for each, n in zip(found, counts, strict=True)]
            )
            for name in {name: None for each in found for name in each}
        }
        first = np.sqrt(np.repeat(np.nan_to_num(queries[GABOR]), counts, 0))
        turned = match(first, np.sqrt(hits[GABOR]), **self.keywords)
        distances = np.float32(0) + sum(parts.values(), np.zeros(len(hits), np.float32))
        return Match(distances, turned.angle, turned.mirrored, turned.zoom), parts

    def for_kmeans(self, points: Array) -> tuple[Array, dict[str, Any]]:
        unturned = {"orientations": 2, "max_angle": 0, "substeps": 1}
        return self.fusion.embedding(points), unturned | {"n_jobs": self.keywords.get("n_jobs")}
