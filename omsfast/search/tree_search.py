"""Exact search that skips most of the collection."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError, whole_number
from omsfast.matching.model import MatchingModel
from omsfast.matching.options import Comparison, compare
from omsfast.runtime.memory import Array, frozen, require_memory
from omsfast.search.heap import EMPTY, split_keys
from omsfast.search.pruning import search_tree
from omsfast.search.top_k import Search
from omsfast.search.tree import Tree, build_tree

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BATCH = 16384
_FIRST_ROOM = 32  # hits for each query of a radius search
_GROWTH = 8


@dataclass(eq=False, repr=False)
class NearestNeighbors(MatchingModel):
    """The algorithm of `omsfast.NearestNeighbors`, whose docstring gives the arguments."""

    n_neighbors: int = 5
    _: KW_ONLY
    squared: bool = False

    _LEARNT = "tree_"

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Lay out a copy of features (items, ..., orientations). It takes twice their size."""
        if self.scale_shifts:
            raise InputError("pruning cannot take scale_shifts, which gives no metric; use knn")
        whole_number("n_neighbors", self.n_neighbors, 1)
        X = self._to_fit(X)
        comparison = compare(X, X, ("X", "X"), **self._options())
        rings = comparison.first
        if len(rings) == 0:
            raise InputError("NearestNeighbors needs at least one item to fit")
        require_memory(3 * rings.nbytes, "the layout", "an Index keeps it on disk")
        self.tree_ = build_tree(rings, comparison.measure.threads)
        return self

    def kneighbors(
        self, queries: ArrayLike | None = None, k: int | None = None, *, radius: float = np.inf
    ) -> tuple[Array, Array]:
        """(distances, rows) of shape (queries, k), as from `knn`.

        Places that `radius` leaves unfilled have the distance infinity and the row -1.
        """
        comparison, own_rows = self._compare(queries, radius)
        k = whole_number("k", self.n_neighbors if k is None else k, 1)
        k = min(k, len(self.tree_.rows) - (queries is None))
        keys = self._keys(comparison, own_rows, np.arange(len(own_rows)), k, radius)
        distances, rows = split_keys(keys if queries is not None else keys[np.argsort(own_rows)])
        unfilled = ~(distances <= radius)
        distances[unfilled] = np.inf
        rows[unfilled] = -1
        return distances, rows

    def radius_neighbors(
        self, queries: ArrayLike | None, radius: float
    ) -> tuple[list[Array], list[Array]]:
        """For each query, the distances and rows of all items within `radius`, nearest first."""
        comparison, own_rows = self._compare(queries, radius)
        waiting = np.arange(len(own_rows))
        room = _FIRST_ROOM
        found: dict[int, tuple[Array, Array]] = {}
        while len(waiting):
            room = min(room, len(self.tree_.rows))
            distances, rows = split_keys(self._keys(comparison, own_rows, waiting, room, radius))
            sizes = (distances <= radius).sum(1)
            done = (sizes < room) | (room == len(self.tree_.rows))
            places = (own_rows[waiting] if queries is None else waiting).tolist()
            found |= {
                places[i]: (distances[i, : sizes[i]].copy(), rows[i, : sizes[i]].copy())
                for i in np.flatnonzero(done)
            }
            waiting = waiting[~done]
            room *= _GROWTH
        hits = [found[query] for query in range(len(own_rows))]
        return [distances for distances, _ in hits], [rows for _, rows in hits]

    def kneighbors_graph(
        self, queries: ArrayLike | None = None, k: int | None = None, *, radius: float = np.inf
    ) -> "csr_array":
        """Sparse (queries, items): each row's `k` distances, nearest first, zeros included."""
        distances, rows = self.kneighbors(queries, k, radius=radius)
        filled = rows >= 0
        return self._graph(distances[filled], rows[filled], filled.sum(1))

    def radius_neighbors_graph(self, queries: ArrayLike | None, radius: float) -> "csr_array":
        """Likewise, with all items within `radius`."""
        distances, rows = self.radius_neighbors(queries, radius)
        sizes = np.array([len(hits) for hits in rows])
        nothing = [np.empty(0, np.float32)]
        return self._graph(
            np.concatenate(distances or nothing), np.concatenate(rows or nothing), sizes
        )

    def _graph(self, distances: Array, rows: Array, sizes: Array) -> "csr_array":
        from scipy.sparse import csr_array

        shape = len(sizes), len(self.tree_.rows)
        # Some of scikit-learn's and SciPy's graph routines take only 32-bit indices.
        kind = np.int32 if max(len(rows), *shape) < 1 << 31 else np.int64
        starts = np.concatenate([[0], np.cumsum(sizes)])
        return csr_array((distances, rows.astype(kind), starts.astype(kind)), shape)

    def _compare(self, queries: ArrayLike | None, radius: float) -> tuple[Comparison, Array]:
        """The comparison, and for each query the row that it must not find, or -1.

        Without `queries`, the fitted items are the queries, in the order that the tree has them.
        """
        self._require_fit()
        if not (isinstance(radius, Real) and radius >= 0):
            raise InputError(f"radius must be at least 0, not {radius!r}")
        rings = self.tree_.rings
        asked = rings if queries is None else self._to_use(queries)
        options = self._options() | {"orientations": rings.shape[2]}
        comparison = compare(asked, rings[:1], ("queries", "the fit"), **options)
        own_rows = self.tree_.rows if queries is None else np.full(len(comparison.first), -1)
        return comparison, own_rows

    def _keys(
        self, comparison: Comparison, own_rows: Array, which: Array, k: int, radius: float
    ) -> Array:
        require_memory(32 * len(which) * k, "the result", "search in batches of queries")
        if self.tree_.rings.flags.writeable:  # a pickle thaws them
            self.tree_ = Tree(*(frozen(part, part.dtype) for part in self.tree_))
        tree = self.tree_
        keys = np.full((len(which), k), EMPTY)
        for start in range(0, len(which) if k else 0, _BATCH):
            batch = which[start : start + _BATCH]
            search = Search(
                frozen(comparison.first[batch]), k, comparison.measure, own_rows[batch], radius
            )
            if search.is_small(len(tree.rows)):
                search.scan(tree.rings, tree.rows)
            else:
                search_tree(search, tree)
            keys[start : start + _BATCH] = search.keys()
        return keys
