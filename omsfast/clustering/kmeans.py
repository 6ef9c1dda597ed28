"""K-means: check the settings, try each start, and keep the best."""

import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from omsfast.clustering.dask_partition import DaskPartition
from omsfast.clustering.lloyd import iterate
from omsfast.clustering.partition import Partition
from omsfast.clustering.seeding import STARTS
from omsfast.errors import InputError, whole_number
from omsfast.matching.model import MatchingModel
from omsfast.matching.options import Measure, compare
from omsfast.matching.rings import as_ring_pair
from omsfast.runtime.dask import Client
from omsfast.runtime.memory import Array, frozen, require_memory

PUBLISHED = {"update": "paper", "substeps": 1, "init": "random", "n_init": 1}

_VARIANCE_SAMPLE = 4096


@dataclass(eq=False, repr=False)
class KMeans(MatchingModel):
    """The algorithm of `omsfast.KMeans`, whose docstring gives the arguments and attributes."""

    n_clusters: int = 8
    _: KW_ONLY
    update: Literal["aligned", "paper"] = "aligned"
    init: Literal["k-means++", "random"] | ArrayLike = "k-means++"
    n_init: int = 10
    max_iter: int = 300
    tol: float = 1e-4
    random_state: int | np.random.Generator | np.random.RandomState | None = 0
    substeps: int = 2
    client: Client | None = None

    _LEARNT = "cluster_centers_"

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster features (items, ..., orientations). A float32 memory map stays on disk."""
        if self.scale_shifts:
            raise InputError("K-means cannot take scale_shifts: that distance is no metric")
        if self.update not in ("aligned", "paper"):
            raise InputError(f"update must be 'aligned' or 'paper', not {self.update!r}")
        if not (isinstance(self.tol, Real) and self.tol >= 0):
            raise InputError(f"tol must be at least 0, not {self.tol!r}")
        max_iter = whole_number("max_iter", self.max_iter, 1)
        X = self._to_fit(X)
        comparison = compare(X, X, ("X", "X"), squared=True, **self._options())
        rings = comparison.first
        measure = comparison.measure
        clusters = whole_number("n_clusters", self.n_clusters, 1)
        if clusters > len(rings):
            raise InputError(
                f"{clusters:,} clusters need at least as many items, not {len(rings):,}"
            )
        require_memory(
            40 * clusters * rings[0].size * measure.turns.allowed.size + 40 * len(rings),
            "K-means",
            "ask for fewer clusters",
        )

        sample = rings[:: len(rings) // _VARIANCE_SAMPLE + 1]
        partition = (
            Partition(rings, measure)
            if self.client is None
            else DaskPartition(rings, measure, self.client)
        )
        tolerance = self.tol * sample.var((0, 2), float).mean()
        runs = (
            iterate(partition, frozen(start), self.update == "aligned", max_iter, tolerance)
            for start in self._starts(rings, clusters, measure)
        )
        best = min(runs, key=lambda run: run.inertia)

        self.labels_: Array = best.labels.astype(np.int64)
        self.inertia_: float = best.inertia
        self.distances_: Array = np.sqrt(best.squared)
        self.cluster_centers_: Array = best.centres.reshape(clusters, *np.shape(X)[1:]).copy()
        angles, mirrored = measure.turns.describe(best.turns)
        self.angles_: Array = angles
        self.mirrored_: Array = mirrored
        self.n_iter_: int = best.iterations
        self.converged_: bool = best.converged
        if (found := np.count_nonzero(np.bincount(self.labels_))) < clusters:
            message = (
                f"found only {found} of {clusters} clusters; there may be too few distinct items"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The nearest centre of each item."""
        X = self._to_use(X)
        comparison = compare(X, self.cluster_centers_, ("X", "the fit"), **self._options())
        if len(comparison.first) == 0:
            return np.empty(0, np.int64)
        partition = Partition(comparison.first, comparison.measure)
        partition.restart(comparison.second)
        return partition.places()[0].astype(np.int64)

    def fit_predict(self, X: ArrayLike, y: object = None) -> Array:
        return self.fit(X).labels_

    def _starts(self, rings: Array, clusters: int, measure: Measure) -> Iterator[Array]:
        if not isinstance(self.init, str):
            given = as_ring_pair(self.init, rings[:1], ("init", "X"), rings.shape[2])[0]
            if len(given) != clusters:
                raise InputError(f"init holds {len(given)} centres, but n_clusters is {clusters}")
            return iter([given])
        if self.init not in STARTS:
            raise InputError(f"init must be 'k-means++', 'random' or centres, not {self.init!r}")
        try:
            generator = np.random.default_rng(self.random_state)
        except (TypeError, ValueError) as error:
            raise InputError(f"random_state cannot seed a generator: {error}") from None
        return (
            STARTS[self.init](rings, clusters, generator, measure)
            for _ in range(whole_number("n_init", self.n_init, 1))
        )
