"""The K-means estimator."""

import warnings
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from omsfast.clustering.lloyd import iterate
from omsfast.clustering.members import Members
from omsfast.clustering.remote import RemoteMembers
from omsfast.clustering.seeding import STARTS
from omsfast.errors import InputError, whole_number
from omsfast.matching.comparison import Measure, compare
from omsfast.matching.rings import as_ring_pair
from omsfast.runtime.cluster import Client
from omsfast.runtime.memory import Array, frozen, require_memory

PUBLISHED = {"update": "paper", "substeps": 1, "init": "random", "n_init": 1}

_VARIANCE_SAMPLE = 4096


class KMeans:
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
        substeps, mirror, max_angle, period, orientations, n_jobs, client: As in `cdist`.

    Attributes:
        labels_: (items,), each item's cluster.
        cluster_centers_: (n_clusters, ...), in the shape of the items.
        distances_, angles_, mirrored_: (items,), from each item to its centre, as in `match`.
        inertia_: The summed squared distances to the centres.
        n_iter_: The updates that the winning start ran. A cycle is cut short, to the same end.
        converged_: Whether it stopped before `max_iter`, other than in a cycle.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        update: Literal["aligned", "paper"] = "aligned",
        init: Literal["k-means++", "random"] | ArrayLike = "k-means++",
        n_init: int = 10,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: int | np.random.Generator | None = 0,
        substeps: int = 2,
        mirror: bool = False,
        max_angle: float | None = None,
        period: float = 180,
        scale_shifts: int = 0,
        orientations: int | None = None,
        n_jobs: int | None = None,
        client: Client | None = None,
    ) -> None:
        self.client = client
        self.n_clusters, self.update, self.init, self.n_init = n_clusters, update, init, n_init
        self.max_iter, self.tol, self.random_state = max_iter, tol, random_state
        self.substeps, self.mirror, self.max_angle, self.period = (
            substeps,
            mirror,
            max_angle,
            period,
        )
        self.scale_shifts, self.orientations, self.n_jobs = scale_shifts, orientations, n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster features (items, ..., orientations). A float32 memory map stays on disk."""
        if self.scale_shifts:
            raise InputError("K-means cannot take scale_shifts: that distance is no metric")
        if self.update not in ("aligned", "paper"):
            raise InputError(f"update must be 'aligned' or 'paper', not {self.update!r}")
        if not self.tol >= 0:
            raise InputError(f"tol must be at least 0, not {self.tol!r}")
        max_iter = whole_number("max_iter", self.max_iter, 1)
        comparison = compare(X, X, ("X", "X"), squared=True, **self._options())
        rings, measure = comparison.first, comparison.measure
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
        members = (
            Members(rings, measure)
            if self.client is None
            else RemoteMembers(rings, measure, self.client)
        )
        tolerance = self.tol * sample.var((0, 2), float).mean()
        runs = (
            iterate(members, frozen(start), self.update == "aligned", max_iter, tolerance)
            for start in self._starts(rings, clusters, measure)
        )
        best = min(runs, key=lambda run: run.inertia)

        self.labels_, self.inertia_ = best.labels.astype(np.int64), best.inertia
        self.distances_ = np.sqrt(best.squared)
        self.cluster_centers_ = best.centres.reshape(clusters, *np.shape(X)[1:]).copy()
        self.angles_, self.mirrored_ = measure.turns.describe(best.turns)
        self.n_iter_, self.converged_ = best.iterations, best.converged
        if (found := np.count_nonzero(np.bincount(self.labels_))) < clusters:
            message = (
                f"found only {found} of {clusters} clusters; there may be too few distinct items"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The nearest centre of each item."""
        if not hasattr(self, "cluster_centers_"):
            raise InputError("this KMeans is not fitted yet; call fit first")
        comparison = compare(X, self.cluster_centers_, ("X", "the fit"), **self._options())
        if len(comparison.first) == 0:
            return np.empty(0, np.int64)
        members, centres = Members(comparison.first, comparison.measure), comparison.second
        members.restart(centres)
        return members.places()[0].astype(np.int64)

    def fit_predict(self, X: ArrayLike, y: object = None) -> Array:
        return self.fit(X).labels_

    def _options(self) -> dict[str, Any]:
        names = "substeps", "mirror", "max_angle", "period", "orientations", "n_jobs"
        return {name: getattr(self, name) for name in names}

    def _starts(self, rings: Array, clusters: int, measure: Measure) -> Iterator[Array]:
        if not isinstance(self.init, str):
            given = as_ring_pair(self.init, rings[:1], ("init", "X"), rings.shape[2])[0]
            if len(given) != clusters:
                raise InputError(f"init holds {len(given)} centres, but n_clusters is {clusters}")
            return iter([given])
        if self.init not in STARTS:
            raise InputError(f"init must be 'k-means++', 'random' or centres, not {self.init!r}")
        start, generator = STARTS[self.init], np.random.default_rng(self.random_state)
        return (
            start(rings, clusters, generator, measure)
            for _ in range(whole_number("n_init", self.n_init, 1))
        )
