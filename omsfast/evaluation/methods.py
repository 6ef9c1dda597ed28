"""Ways to compare items, behind one interface: omsfast's own, and a user's features or matrix."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from omsfast.clustering.kmeans import PUBLISHED, KMeans
from omsfast.embedding.base import Embedding
from omsfast.errors import InputError
from omsfast.matching.distances import cdist
from omsfast.runtime.memory import Array


@dataclass(frozen=True)
class Method:
    name: str
    distances: Callable[[slice], Array]  # from those queries to the whole gallery
    cluster: Callable[..., Array] | None  # labels for the gallery, given `KMeans`'s arguments


def by_oms(
    name: str,
    queries: Array,
    gallery: Array,
    clustering: dict[str, Any] | None = None,
    **options: Any,
) -> Method:
    """With `cdist`'s options, and any that only K-means takes."""

    def cluster(count: int, **arguments: Any) -> Array:
        return _cluster(
            gallery, count, {"substeps": 1, **options, **(clustering or {}), **arguments}
        )

    return Method(name, lambda rows: cdist(queries[rows], gallery, **options), cluster)


def by_embedding(name: str, embedding: Embedding, queries: Array, gallery: Array) -> Method:
    """For records, as an index's searches rank them."""
    first = embedding.place(queries)
    second = first if gallery is queries else embedding.place(gallery)

    def distances(rows: slice) -> Array:
        block = embedding.matrix(first[rows], second)
        for row in block if embedding.reranks else ():
            row[:] = embedding.pulled(row, second)
        return block

    def cluster(count: int, **arguments: Any) -> Array:
        points, options = embedding.for_kmeans(second)
        return _cluster(points, count, options | arguments)

    return Method(name, distances, None if embedding.keywords.get("scale_shifts") else cluster)


def _cluster(points: Array, count: int, options: dict[str, Any]) -> Array:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # it scores low
        return KMeans(count, **options).fit(points).labels_


def baselines(queries: Array, gallery: Array, n_jobs: int | None) -> list[Method]:
    """The first paper's two methods, on raw Gabor features with or without polarity."""
    first, second = (np.ascontiguousarray(features[:, :, :2]) for features in (queries, gallery))
    return [
        by_oms("plain", first, second, PUBLISHED, max_angle=0, n_jobs=n_jobs),
        by_oms("paper", first, second, PUBLISHED, n_jobs=n_jobs),
    ]


def by_features(name: str, queries: Array, gallery: Array, metric: str, **options: Any) -> Method:
    """`metric` is "oms", with `cdist`'s options, or the name of one of SciPy's."""
    if metric == "oms":
        return by_oms(name, queries, gallery, **options)
    first, second = (features.reshape(len(features), -1) for features in (queries, gallery))
    if metric in ("euclidean", "cosine"):
        first, second = (_as_pairs(flat, name, metric == "cosine") for flat in (first, second))
        return by_oms(
            name, first, second, orientations=2, max_angle=0, n_jobs=options.get("n_jobs")
        )
    from scipy.spatial import distance

    return Method(
        name, lambda rows: _without_nan(distance.cdist(first[rows], second, metric), name), None
    )


def by_matrix(name: str, matrix: Array, rows: Array, columns: Array, similarities: bool) -> Method:
    """`rows` and `columns` say where each query and gallery item is in the matrix."""

    def distances(part: slice) -> Array:
        block = _without_nan(np.asarray(matrix[rows[part]][:, columns], float), name)
        if similarities:
            block = -block
        # Scores are ranked in float32, which is finest near 0; so start each row there.
        return block - np.where(np.isfinite(block), block, np.inf).min(
            1, keepdims=True, initial=1e300
        )

    return Method(name, distances, None)


def _as_pairs(flat: Array, name: str, unit: bool) -> Array:
    """Rings of two that may not turn: the Euclidean distance, on the fast kernels."""
    if unit:  # on unit vectors it ranks as the cosine does
        lengths = np.linalg.norm(flat.astype(float), axis=1, keepdims=True)
        if not lengths.all():
            raise InputError(f"{name} has a row of zeros, which has no cosine")
        flat = flat / lengths
    return np.pad(flat, [(0, 0), (0, flat.shape[1] % 2)]).astype(np.float32)


def _without_nan(block: Array, name: str) -> Array:
    if np.isnan(block).any():
        raise InputError(f"{name} gives a distance that is NaN")
    return block
