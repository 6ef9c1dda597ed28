"""Retrieval and clustering scores. Rankings are streamed, so no full matrix is ever held."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from omsfast.errors import InputError
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.memory import Array
from omsfast.runtime.thread_pool import ThreadPool
from omsfast.search.heap import join_keys
from omsfast.tables.names import image_of

RECALL_LEVELS = np.linspace(0, 1, 21)

_BLOCK_DISTANCES = 1 << 24
_LAST = np.iinfo(np.int64).max - 1


@dataclass(frozen=True)
class Items:
    """Named, labelled rows. Those of one image never count as each other's hits."""

    names: Sequence[str]
    labels: Sequence[str]


@dataclass(frozen=True)
class Scores:
    """Means over the queries that have something to find, as shares of 1."""

    queries: int
    precision: dict[int, float]  # at each k
    recall: dict[int, float]
    r_precision: float
    mean_average_precision: float
    nearest_neighbour: float
    precision_by_recall: list[float]  # interpolated, at `RECALL_LEVELS`


def retrieval_scores(
    distances: Callable[[slice], Array],
    queries: Items,
    gallery: Items,
    ks: Sequence[int],
    n_jobs: int | None = None,
) -> Scores:
    """`distances(rows)` gives those queries' distances to the whole gallery. Ties go by row."""
    count, size = len(queries.names), len(gallery.names)
    classes = _codes([*queries.labels, *gallery.labels])
    images = _codes([image_of(name) for name in (*queries.names, *gallery.names)])
    depths, places = np.array([1, *ks]), 2 * np.arange(size)

    def score(job: tuple[int, Array]) -> None:
        query, row = job
        excluded = images[count:] == images[query]
        # One integer sorts by distance, then by row, and its last bit says if the row is relevant.
        keys = join_keys(row.astype(np.float32) + np.float32(0), places)  # -0 becomes 0
        keys |= classes[count:] == classes[query]
        keys[excluded] = _LAST
        keys.sort()
        if len(ranks := np.flatnonzero(keys & 1) + 1):
            results[query] = _from_ranks(ranks, depths, size - int(excluded.sum()))

    results = np.full((count, 2 * len(depths) + 2 + len(RECALL_LEVELS)), np.nan)
    step = max(1, _BLOCK_DISTANCES // max(size, 1))
    with ThreadPool(thread_count(n_jobs)) as pool:
        for start in range(0, count, step):
            pool.share(score, enumerate(distances(slice(start, start + step)), start))
    results = results[~np.isnan(results[:, 0])]
    if len(results) == 0:
        raise InputError("no query has another image of its class to find")
    precision, recall, (r_precision, average), curve = (
        part.tolist()
        for part in np.split(results.mean(0), np.cumsum([len(depths), len(depths), 2]))
    )
    at_k = [dict(zip(ks, values[1:], strict=True)) for values in (precision, recall)]
    return Scores(len(results), at_k[0], at_k[1], r_precision, average, precision[0], curve)


def clustering_accuracy(labels: Sequence[str] | Array, clusters: Array) -> float:
    """The share of items that the best one-to-one map of clusters to classes gets right."""
    from scipy.optimize import linear_sum_assignment

    classes = _codes(labels)
    table = np.zeros((classes.max() + 1, clusters.max() + 1), int)
    np.add.at(table, (classes, clusters), 1)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(classes))


def _from_ranks(ranks: Array, depths: Array, candidates: int) -> Array:
    """One query's scores, from the ranks of its relevant rows, counted from 1."""
    relevant = len(ranks)
    found, precisions = np.searchsorted(ranks, depths, "right"), np.arange(1, relevant + 1) / ranks
    best_from = np.maximum.accumulate(precisions[::-1])[::-1]
    curve = best_from[np.maximum(np.ceil(RECALL_LEVELS * relevant - 1e-9).astype(int) - 1, 0)]
    overall = np.searchsorted(ranks, relevant, "right") / relevant, precisions.mean()
    return np.concatenate(
        [found / np.minimum(depths, candidates), found / relevant, overall, curve]
    )


def _codes(values: Sequence[str] | Array) -> Array:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int32)
