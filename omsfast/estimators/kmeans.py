"""K-means as a scikit-learn clusterer."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin

from omsfast.clustering import kmeans
from omsfast.estimators.base import Estimator, Transformer
from omsfast.matching.distances import cdist
from omsfast.matching.rings import as_rings
from omsfast.runtime.memory import Array, require_memory

_BLOCK_VALUES = 1 << 20


class KMeans(ClassNamePrefixFeaturesOutMixin, Transformer, ClusterMixin, Estimator, kmeans.KMeans):
    """K-means under the OMS distance. One seed gives one result, on any number of threads.

    Args:
        n_clusters: How many clusters to find.
        update: "aligned" turns each member to its centre before averaging, so inertia never
            rises. "paper" averages members as they are, as published, and often cycles.
        init: "k-means++" (greedy), "random" items, or an array of centres.
        n_init: Starts to try; the least inertia wins. Given centres are one start.
        max_iter: The most updates of one start.
        tol: Stop when the centres' squared moves add up to this share of a value's variance.
        random_state: A seed, a NumPy generator, or None for a fresh one.
        substeps: As in `cdist`, but 2 by default.
        mirror, max_angle, period, orientations, n_jobs: As in `cdist`.
        client: A Dask client. A clone shares it, and a pickle leaves it out.

    Attributes:
        labels_: (items,), each item's cluster.
        cluster_centers_: (n_clusters, ...), in the shape of the items.
        distances_, angles_, mirrored_: (items,), from each item to its centre, as in `match`.
        inertia_: The summed squared distances to the centres.
        n_iter_: The updates that the winning start ran. A cycle is cut short, to the same end.
        converged_: Whether it stopped before `max_iter`, other than in a cycle.

    Example:
        >>> X = [[9, 0, 0, 0], [0, 0, 9, 0], [5, 5, 0, 0], [0, 5, 5, 0]]
        >>> model = omsfast.KMeans(2, init=X[::2], orientations=4).fit(X)
        >>> model.labels_, model.angles_
        (array([0, 0, 1, 1]), array([  0.,  90.,   0., 135.]))
    """

    def transform(self, X: ArrayLike) -> Array:
        """float32 of shape (items, n_clusters): the distance to each centre."""
        rings = self._rings(X)
        size = 8 * len(rings) * len(self.cluster_centers_)  # the blocks, and their whole
        require_memory(size, "the result", "transform in batches, or use cdist with out=")
        return np.concatenate(list(self._distances(rings)))

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Minus the inertia of `X`, so that greater is better."""
        nearest = np.concatenate([block.min(1) for block in self._distances(self._rings(X))])
        return -float(np.square(nearest, dtype=float).sum())

    def _rings(self, X: ArrayLike) -> Array:
        return as_rings(self._to_use(X), "X", self.orientations)

    def _distances(self, rings: Array) -> Iterator[Array]:
        """A block of rows at a time, because `cdist` packs a copy of all that it is given."""
        options = self._options() | {"orientations": rings.shape[2]}
        for block in np.array_split(rings, rings.size // _BLOCK_VALUES + 1):
            yield cdist(block, self.cluster_centers_, **options)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"client": None}

    def __sklearn_clone__(self) -> Self:
        unconnected = copy.copy(self)  # through __getstate__
        return Transformer.__sklearn_clone__(unconnected).set_params(client=self.client)
