"""What an index, its commands and its server may ask of the way in which rows are compared."""

import abc
import copy
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol, Self, TypedDict

import numpy as np

from omsfast.embedding.sketch import Sketch
from omsfast.matching.pairs import Match
from omsfast.runtime.dask import Client
from omsfast.runtime.memory import Array
from omsfast.search.reranking import Reranker
from omsfast.search.subset import Subset
from omsfast.search.tree import Tree

Layout = Tree | Sketch  # points, arranged for searching


class SearchOptions(TypedDict, total=False):
    """As in `omsfast.cdist`, where `substeps` defaults to the index's; and two more.

    Attributes:
        weights: Descriptors' weights, in place of the index's.
        rerank: Whether the graph of neighbours refines the first hits; by default the index's.
    """

    substeps: int
    mirror: bool
    max_angle: float | None
    scale_shifts: int
    n_jobs: int | None
    weights: Mapping[str, float]
    rerank: bool


class Batch(NamedTuple):
    """Rows that a search scans."""

    ids: Array
    points: Array
    prepared: Any  # what `Embedding.for_scans` made of the points

    def subset(self, ids: Array) -> Subset:
        """Its rows among some ids."""
        return Subset(np.flatnonzero(np.isin(self.ids, ids)), len(self.ids))

    def only(self, subset: Subset | None) -> tuple[Array, Array]:
        """The ids and points of a subset, or of all."""
        chosen = subset.positions if subset else slice(None)
        return self.ids[chosen], self.points[chosen]


class StoredLayout(Protocol):
    def search(self, search: Any, subset: Subset | None) -> None: ...


# Each comes with the subset of its rows that may be hits, unless all may.
Batches = Iterable[tuple[Batch, Subset | None]]
Layouts = Iterable[tuple[StoredLayout, Subset | None]]


class Embedding(abc.ABC):
    """It *places* records of raw descriptors as points, and measures distances between those.

    Attributes:
        main: The name of the descriptor whose rings give a hit its angle.
        keywords: The options of `omsfast.cdist` under which rings are compared.
        reranks: Whether searches refine their hits by the graph of neighbours.
        reranker: How they do, if so.
        reports_pull: Whether that changes the hits' distances, and not only their order.
        placement: Equal for the embeddings of one normaliser that place records alike.
        uses_layouts: Whether its points are those that the index's layouts hold.
    """

    placement: Hashable
    uses_layouts = False
    reranker = Reranker()
    reports_pull = False

    def __init__(self, main: str, keywords: dict[str, Any], reranks: bool) -> None:
        self.main = main
        self.keywords = keywords
        self.reranks = reranks

    def on_one_thread(self) -> Self:
        """A copy for a Dask task."""
        other = copy.copy(self)
        other.keywords = self.keywords | {"n_jobs": 1}
        return other

    @abc.abstractmethod
    def place(self, records: Array) -> Array:
        """A point for each record."""

    @abc.abstractmethod
    def by_descriptor(self, points: Array) -> dict[str, Array]:
        """Points, taken apart."""

    @abc.abstractmethod
    def matrix(
        self, first: Array, second: Array, out: Array | None = None, client: Client | None = None
    ) -> Array:
        """The distances between two sets of points."""

    def pulled(self, distances: Array, points: Array) -> Array:
        """A query's distances to these points, as `Reranker.pulled` gives them."""
        return self.reranker.pulled(distances, lambda near: self.among(points[near]))

    def among(self, points: Array) -> Array:
        """Their square matrix."""
        return self.matrix(points, points)

    @abc.abstractmethod
    def lay_out(self, points: Array, ids: Array) -> Layout:
        """What an index stores of these points, so that a search need not read them all."""

    def for_scans(self, points: Array) -> Any:
        """Whatever speeds up a scan of these points, and is worth keeping between searches."""
        return None

    @abc.abstractmethod
    def nearest(
        self, queries: Array, k: int, radius: float, batches: Batches, layouts: Layouts
    ) -> Array:
        """(queries, k) keys, as `Search.keys` gives them. Hits past `radius` may be missed."""

    @abc.abstractmethod
    def explain(self, queries: Array, hits: Array, counts: Array) -> tuple[Match, dict[str, Array]]:
        """How each hit matches its query, and the parts of its distance, if there are several.

        Both are records. The first `counts[0]` hits belong to the first query, and so on.
        """

    @abc.abstractmethod
    def for_kmeans(self, points: Array) -> tuple[Array, dict[str, Any]]:
        """What to cluster, and with which of `KMeans`'s options."""
