"""Exact search that skips most of the collection."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError, whole_number
from omsfast.matching.comparison import Comparison, compare
from omsfast.matching.heap import EMPTY, split_keys
from omsfast.matching.pruning import search_tree
from omsfast.matching.search import Search
from omsfast.matching.tree import Tree, build_tree
from omsfast.runtime.memory import Array, frozen, require_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BATCH = 16384
_FIRST_ROOM, _GROWTH = 32, 8  # hits for each query of a radius search


class NearestNeighbors:
    """Returns what `knn` does, ties included, after laying the collection out once.

    Args:
        n_neighbors: The default `k`.
        substeps, mirror, max_angle, period, orientations, squared, n_jobs: As in `cdist`.

    In every method, `queries=None` means the fitted items, each leaving itself out.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        substeps: int = 1,
        mirror: bool = False,
        max_angle: float | None = None,
        period: float = 180,
        scale_shifts: int = 0,
        orientations: int | None = None,
        squared: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.substeps, self.mirror = n_neighbors, substeps, mirror
        self.max_angle, self.period, self.scale_shifts = max_angle, period, scale_shifts
        self.orientations, self.squared, self.n_jobs = orientations, squared, n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Lay out a copy of features (items, ..., orientations). It takes twice their size."""
        if self.scale_shifts:
            raise InputError("pruning cannot take scale_shifts, which gives no metric; use knn")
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
        keys = self._keys(
            comparison,
            own_rows,
            np.arange(len(own_rows)),
            min(k, len(self.tree_.rows) - (queries is None)),
            radius,
        )
        distances, rows = split_keys(keys if queries is not None else keys[np.argsort(own_rows)])
        unfilled = ~(distances <= radius)
        distances[unfilled], rows[unfilled] = np.inf, -1
        return distances, rows

    def radius_neighbors(
        self, queries: ArrayLike | None, radius: float
    ) -> tuple[list[Array], list[Array]]:
        """For each query, the distances and rows of all items within `radius`, nearest first."""
        comparison, own_rows = self._compare(queries, radius)
        count, room = len(own_rows), _FIRST_ROOM
        waiting = np.arange(count)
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
            waiting, room = waiting[~done], room * _GROWTH
        return [found[query][0] for query in range(count)], [
            found[query][1] for query in range(count)
        ]

    def kneighbors_graph(
        self, queries: ArrayLike | None = None, k: int | None = None, *, radius: float = np.inf
    ) -> "csr_array":
        """Sparse (queries, items): each row's `k` distances, nearest first, zeros included."""
        from scipy.sparse import csr_array

        distances, rows = self.kneighbors(queries, k, radius=radius)
        filled = rows >= 0
        starts = np.concatenate([[0], np.cumsum(filled.sum(1))])
        return csr_array(
            (distances[filled], rows[filled], starts), (len(rows), len(self.tree_.rows))
        )

    def _options(self) -> dict[str, Any]:
        names = "substeps", "mirror", "max_angle", "period", "orientations", "squared", "n_jobs"
        return {name: getattr(self, name) for name in names}

    def _compare(self, queries: ArrayLike | None, radius: float) -> tuple[Comparison, Array]:
        """The queries, and the row that each is itself. Own ones come in the leaves' order."""
        if not hasattr(self, "tree_"):
            raise InputError("this NearestNeighbors is not fitted yet; call fit first")
        if not radius >= 0:
            raise InputError(f"radius must be at least 0, not {radius!r}")
        rings = self.tree_.rings
        options = self._options() | {"orientations": rings.shape[2]}
        comparison = compare(
            rings if queries is None else queries, rings[:1], ("queries", "the fit"), **options
        )
        return comparison, self.tree_.rows if queries is None else np.full(
            len(comparison.first), -1
        )

    def _keys(
        self, comparison: Comparison, own_rows: Array, which: Array, k: int, radius: float
    ) -> Array:
        require_memory(32 * len(which) * k, "the result", "search in batches of queries")
        tree = Tree(*(frozen(part, part.dtype) for part in self.tree_))  # a pickle thaws them
        keys = np.full((len(which), k), EMPTY)
        for start in range(0, len(which) if k else 0, _BATCH):
            batch = which[start : start + _BATCH]
            search = Search(
                frozen(comparison.first[batch]), k, comparison.measure, own_rows[batch], radius
            )
            search_tree(search, tree)
            keys[start : start + _BATCH] = search.keys()
        return keys
