"""What an index, its commands and its server may ask of the way in which rows are compared."""

import abc
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Protocol, TypedDict

from omsfast.matching.pairs import Match
from omsfast.runtime.dask import Client
from omsfast.runtime.memory import Array
from omsfast.search.top_k import Search

Batches = Iterable[tuple[Array, Any]]  # ids, and their points as `for_scans` gives them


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


class StoredTree(Protocol):
    def search(self, search: Search) -> None: ...


class Embedding(abc.ABC):
    """It *places* records of raw descriptors as points, and measures distances between those.

    Attributes:
        main: The name of the descriptor whose rings give a hit its angle.
        keywords: The options of `omsfast.cdist` under which rings are compared.
        reranks: Whether searches refine their hits by the graph of neighbours.
        placement: Equal for the embeddings of one normaliser that place records alike.
        uses_trees: Whether its points are those that the index's search trees hold.
    """

    placement: Hashable
    uses_trees = False

    def __init__(self, main: str, keywords: dict[str, Any], reranks: bool) -> None:
        self.main = main
        self.keywords = keywords
        self.reranks = reranks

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

    def for_scans(self, points: Array) -> Any:
        """A batch of points in the form that `nearest` takes, and that a searcher keeps."""
        return points

    @abc.abstractmethod
    def nearest(
        self, queries: Array, k: int, batches: Batches, trees: Iterable[StoredTree]
    ) -> Array:
        """(queries, k) keys, as `Search.keys` gives them."""

    @abc.abstractmethod
    def explain(self, queries: Array, hits: Array, counts: Array) -> tuple[Match, dict[str, Array]]:
        """How each hit matches its query, and the parts of its distance, if there are several.

        Both are records. The first `counts[0]` hits belong to the first query, and so on.
        """

    @abc.abstractmethod
    def for_kmeans(self, points: Array) -> tuple[Array, dict[str, Any]]:
        """What to cluster, and with which of `KMeans`'s options."""
