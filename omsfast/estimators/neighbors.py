"""Pruned search as scikit-learn estimators: the search, its graph, and a vote."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, validate_data

from omsfast.errors import InputError, whole_number
from omsfast.estimators.base import Estimator, Transformer
from omsfast.runtime.memory import Array
from omsfast.search import tree_search
from omsfast.search.voting import vote_shares


class NearestNeighbors(Estimator, tree_search.NearestNeighbors):
    """Returns what `knn` does, ties included, after laying the collection out once.

    In every method, `queries=None` means the fitted items, each leaving itself out.

    Args:
        n_neighbors: The default `k`.
        substeps, mirror, max_angle, period, orientations, squared, n_jobs: As in `cdist`.

    Attributes:
        n_samples_fit_: How many items there are to find.

    Example:
        >>> model = omsfast.NearestNeighbors(orientations=3).fit([[1, 0, 0], [5, 0, 0], [9, 9, 9]])
        >>> model.kneighbors([[0, 4, 0]], k=2)
        (array([[1., 3.]], dtype=float32), array([[1, 0]]))
    """

    @property
    def n_samples_fit_(self) -> int:
        return len(self.tree_.rows)

    def kneighbors(
        self,
        queries: ArrayLike | None = None,
        k: int | None = None,
        return_distance: bool = True,
        *,
        n_neighbors: int | None = None,
        radius: float = np.inf,
    ) -> Any:
        """(distances, rows) of shape (queries, k), as from `knn`; or the rows alone.

        `n_neighbors` is scikit-learn's name for `k`. Places that `radius` leaves unfilled have the
        distance infinity and the row -1.
        """
        distances, rows = super().kneighbors(queries, _either(k, n_neighbors), radius=radius)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self,
        queries: ArrayLike | None = None,
        k: int | None = None,
        mode: Literal["distance", "connectivity"] = "distance",
        *,
        n_neighbors: int | None = None,
        radius: float = np.inf,
    ) -> csr_array:
        """Sparse (queries, items): each row's `k` distances, nearest first, zeros included.

        With `mode="connectivity"` every entry is 1.
        """
        _check_choice("mode", mode, "distance", "connectivity")
        graph = super().kneighbors_graph(queries, _either(k, n_neighbors), radius=radius)
        if mode == "connectivity":
            graph.data[:] = 1
        return graph


@dataclass(kw_only=True, eq=False, repr=False)
class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, Transformer, NearestNeighbors):
    """Features to their sparse neighbour graph, for estimators that take `metric="precomputed"`.

    As in scikit-learn, a fitted item is its own neighbour, and a graph of distances has one more
    entry a row to make up for it. Rows are sorted by distance, and zeros are stored.

    Args:
        mode: "distance", or "connectivity" for ones.
        n_neighbors, and the rest: As in `NearestNeighbors`.

    Example:
        >>> X = [[1, 0, 0], [0, 5, 0], [0, 0, 7]]
        >>> graph = omsfast.KNeighborsTransformer(1, orientations=3).fit_transform(X)
        >>> graph.indices, graph.data
        (array([0, 1, 1, 2, 2, 1], dtype=int32), array([0., 4., 0., 2., 0., 2.], dtype=float32))
    """

    mode: Literal["distance", "connectivity"] = "distance"

    def transform(self, X: ArrayLike) -> csr_array:
        """float32 of shape (items, fitted items)."""
        k = whole_number("n_neighbors", self.n_neighbors, 1) + (self.mode == "distance")
        return self.kneighbors_graph(X, k, self.mode)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


@dataclass(kw_only=True, eq=False, repr=False)
class KNeighborsClassifier(ClassifierMixin, NearestNeighbors):
    """Labels an item by a vote of its nearest fitted items. A tie goes to the first class.

    Args:
        weights: "uniform", or "distance" for votes of 1 / distance. Then neighbours at distance 0,
            if there are any, vote alone.
        n_neighbors, and the rest: As in `NearestNeighbors`.

    Attributes:
        classes_: The labels, sorted.

    Example:
        >>> model = omsfast.KNeighborsClassifier(1, orientations=3)
        >>> model.fit([[9, 0, 0], [3, 3, 3]], ["striped", "even"]).predict([[1, 1, 8]]).tolist()
        ['striped']
    """

    weights: Literal["uniform", "distance"] = "uniform"

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn features of shape (items, ..., orientations), and one label for each."""
        _check_choice("weights", self.weights, "uniform", "distance")
        try:
            labels = validate_data(self, y=y)
            check_classification_targets(labels)
            check_consistent_length(X, labels)
        except ValueError as error:
            raise InputError(str(error)) from None
        super().fit(X)
        self.classes_, self._class_of_row = np.unique(labels, return_inverse=True)
        return self

    def predict(self, X: ArrayLike | None) -> Array:
        """The label of each item. None means the fitted items, each leaving itself out."""
        winners = self.predict_proba(X).argmax(1)
        return self.classes_[winners]

    def predict_proba(self, X: ArrayLike | None) -> Array:
        """(items, classes): each class's share of the votes."""
        distances, rows = self.kneighbors(X)
        power = 1 if self.weights == "distance" else 0
        return vote_shares(distances, self._class_of_row[rows], len(self.classes_), power)


def _either(k: int | None, n_neighbors: int | None) -> int | None:
    if k is not None and n_neighbors is not None:
        raise InputError("k and n_neighbors are two names for one number; give only one")
    return n_neighbors if k is None else k


def _check_choice(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
