"""Ways to compare items, behind one interface: omsfast's presets, and a user's own."""

import abc
import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from omsfast.clustering.kmeans import KMeans
from omsfast.embedding.base import SearchOptions
from omsfast.embedding.fusion import Fusion
from omsfast.embedding.ridge import Ridge
from omsfast.embedding.scaling import Scaling
from omsfast.embedding.scheme import Normaliser
from omsfast.errors import InputError
from omsfast.evaluation.collection import Records
from omsfast.evaluation.describing import Describer
from omsfast.features.descriptors import GABOR, Metric
from omsfast.features.records import as_records, by_name, present_names, record_type
from omsfast.index.normaliser import sample_positions
from omsfast.index.settings import Settings
from omsfast.matching.distances import cdist
from omsfast.matching.turns import Turns
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.memory import Array
from omsfast.search.reranking import Reranker

Classifier = Callable[[Array], Array]  # from records to labels

# The metric under which the classifier takes a user's features, as if they had been attached.
_ATTACHED_AS: dict[str, Metric] = {"cosine": "cosine", "euclidean": "euclidean", "chi2": "jeffrey"}


class Space(NamedTuple):
    """A method after any fitting. It places records as points, and measures among those."""

    place: Callable[[Array], Array]
    matrix: Callable[[Array, Array], Array]
    for_kmeans: Callable[[Array], tuple[Array, dict[str, Any]]] | None = None
    is_fitted: bool = False
    reranker: Reranker = Reranker()

    def clusters(self, points: Array, count: int, **arguments: Any) -> Array:
        assert self.for_kmeans is not None
        points, options = self.for_kmeans(points)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # it scores low
            return KMeans(count, **options | arguments).fit(points).labels_


@dataclass(eq=False, kw_only=True)
class Method(abc.ABC):
    """Without a `describer`, its records come from a user's file."""

    name: str
    describer: Describer | None = None
    can_rerank: bool = True

    @abc.abstractmethod
    def space(self, gallery: Records, queries: Array) -> Space:
        """Fitted on the gallery alone, without its labels."""

    @abc.abstractmethod
    def facts(self) -> dict[str, Any]:
        """Its settings, for whoever repeats the run."""

    def classifier(self, records: Array, labels: Array) -> Classifier | None:
        """omsfast's own, trained on these; None if it cannot take this method's records."""
        return None

    def own(self, records: Array) -> Array:
        """What it keeps of the records that its describer or an index gives."""
        return records


@dataclass(eq=False, kw_only=True)
class Preset(Method):
    """Compares as an index with these settings would, and with its `normaliser` if there is one."""

    settings: Settings
    options: SearchOptions
    normaliser: Normaliser | None = None

    def space(self, gallery: Records, queries: Array) -> Space:
        scheme, normaliser = self.settings.scheme, self.normaliser
        if normaliser is None and self.settings.normalised:
            normaliser = scheme.fitted(gallery[sample_positions(len(gallery))])
        embedding = scheme.embedding(normaliser, self.options, present_names(queries))
        if self.options.get("scale_shifts"):  # it compares raw features
            return Space(embedding.place, embedding.matrix)
        return Space(
            embedding.place,
            embedding.matrix,
            embedding.for_kmeans,
            bool(normaliser),
            embedding.reranker,
        )

    def facts(self) -> dict[str, Any]:
        return {"settings": self.settings.as_dict(), "options": self.options}

    def classifier(self, records: Array, labels: Array) -> Classifier | None:
        """As `train` makes it, which takes no options."""
        if any(value is not None for name, value in self.options.items() if name != "n_jobs"):
            return None
        scheme = self.settings.scheme
        if len(np.unique(labels)) == len(labels) and not scheme.always_fused:
            return None  # single examples do not show what varies within a class
        learnt = scheme.learnt(records, records, labels, None)
        return ridge(scheme.fusion(learnt, self.options.get("n_jobs")), records, labels)

    def own(self, records: Array) -> Array:
        """Attached vectors may be missing, and the paper's methods leave polarity out."""
        wanted = self.settings.record_type
        if records.dtype == wanted:
            return records
        parts = by_name(records)
        if GABOR in parts:
            parts[GABOR] = parts[GABOR][:, :, : wanted[GABOR].shape[1]]
        return as_records(parts, len(records), wanted)


@dataclass(eq=False, kw_only=True)
class Features(Method):
    """`metric` is "oms", with `cdist`'s options; "chi2"; or the name of one of SciPy's."""

    metric: str
    options: dict[str, Any] = field(default_factory=dict)

    def space(self, gallery: Records, queries: Array) -> Space:
        if self.metric == "oms":
            return _under_oms(np.asarray, self.options)
        if self.metric in ("euclidean", "cosine"):
            # Rings of two that may not turn give the Euclidean distance, on the fast kernels.
            unturned = {"orientations": 2, "max_angle": 0, "n_jobs": self.options.get("n_jobs")}
            return _under_oms(self._as_pairs, unturned)
        return Space(self._flat, self._distances)

    def facts(self) -> dict[str, Any]:
        return {"metric": self.metric, "options": self.options}

    def classifier(self, records: Array, labels: Array) -> Classifier | None:
        if self.metric not in _ATTACHED_AS:
            return None
        values, turns = self._flat(records), Turns(8)
        scaling = Scaling.plain(_ATTACHED_AS[self.metric], values.shape[1:]).fitted(values, turns)
        threads = thread_count(self.options.get("n_jobs"))
        fusion = Fusion({"own": scaling}, {"own": 1}, turns, threads)

        def as_attached(rows: Array) -> Array:
            dtype = record_type({"own": values.shape[1:]})
            return as_records({"own": self._flat(rows)}, len(rows), dtype)

        predict = ridge(fusion, as_attached(records), labels)
        return lambda rows: predict(as_attached(rows))

    def _flat(self, records: Array) -> Array:
        if self.metric == "chi2" and records.min() < 0:
            raise InputError(f"{self.name} has a negative value, so it is no histogram")
        return np.array(records.reshape(len(records), -1), np.result_type(records, np.float32))

    def _as_pairs(self, records: Array) -> Array:
        flat = self._flat(records)
        if self.metric == "cosine":  # on unit vectors, the Euclidean distance ranks as it does
            lengths = np.linalg.norm(flat.astype(float), axis=1, keepdims=True)
            if not lengths.all():
                raise InputError(f"{self.name} has a row of zeros, which has no cosine")
            flat = flat / lengths
        return np.pad(flat, [(0, 0), (0, flat.shape[1] % 2)]).astype(np.float32)

    def _distances(self, first: Array, second: Array) -> Array:
        if self.metric == "chi2":
            from sklearn.metrics.pairwise import additive_chi2_kernel

            return (additive_chi2_kernel(first, second) / -2).astype(np.float32)
        from scipy.spatial import distance

        return _without_nan(distance.cdist(first, second, self.metric), self.name).astype("f4")


@dataclass(eq=False, kw_only=True)
class Matrix(Method):
    """A user's own. The records are the numbers of its rows and columns."""

    values: Array
    holds: str
    can_rerank: bool = False

    def space(self, gallery: Records, queries: Array) -> Space:
        return Space(np.asarray, self._distances)

    def facts(self) -> dict[str, Any]:
        return {"holds": self.holds}

    def _distances(self, rows: Array, columns: Array) -> Array:
        block = _without_nan(np.asarray(self.values[rows][:, columns], float), self.name)
        block = -block if self.holds == "similarities" else block
        # Scores are ranked in float32, which is finest near 0; so start each row there.
        return block - block.min(1, keepdims=True, initial=1e300, where=np.isfinite(block))


@dataclass(frozen=True)
class Entry:
    """A method with its records of the items."""

    method: Method
    queries: Array
    gallery: Records
    images_per_second: float | None = None

    def costs(self, queries_per_second: float) -> dict[str, float | None]:
        """A user's matrix was computed elsewhere, at a cost that is not known."""
        is_known = not isinstance(self.method, Matrix)
        return {
            "images_per_second": self.images_per_second,
            "bytes_per_item": self.queries[:1].nbytes if is_known else None,
            "queries_per_second": float(queries_per_second) if is_known else None,
        }


def ridge(fusion: Fusion, records: Array, labels: Array) -> Classifier:
    model = Ridge.fit(fusion, records, labels)
    return lambda rows: model.predict(rows)[0]


def _under_oms(place: Callable[[Array], Array], options: dict[str, Any]) -> Space:
    matrix = functools.partial(cdist, **options)
    return Space(place, matrix, lambda points: (points, {"substeps": 1, **options}))


def _without_nan(block: Array, name: str) -> Array:
    if np.isnan(block).any():
        raise InputError(f"{name} gives a distance that is NaN")
    return block
