"""Retrieval and clustering scores. Rankings are streamed, so no full matrix is ever held."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from omsfast.errors import InputError
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.memory import Array
from omsfast.runtime.thread_pool import ThreadPool
from omsfast.search.heap import join_keys, split_keys
from omsfast.tables.names import image_of

RECALL_LEVELS = np.linspace(0, 1, 21)

_BLOCK_DISTANCES = 1 << 24
_LEAST_BLOCK = 4  # queries, which share one pass over a gallery on disk
_LARGEST_BLOCK = 1024
_KEYED_AT_ONCE = 1 << 20
_LAST = np.iinfo(np.int64).max - 1


class Ranking(NamedTuple):
    """One query's."""

    ranks: Array  # of the relevant rows, from 1
    competing: int  # the rows outside its own group
    nearest: Array  # the first few of those
    distances: Array  # to them


# Given the rankings of some queries, it gives each one's nearest rows in a new order.
Reorder = Callable[[list[Ranking]], list[Array]]


@dataclass(frozen=True)
class Items:
    """Named, labelled rows. Those of one group never count as each other's hits."""

    names: Sequence[str]
    labels: Sequence[str]
    groups: Sequence[str] | None = None  # by default, a row's image

    def each_group(self) -> Iterable[str]:
        return self.groups or map(image_of, self.names)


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


class Relevance:
    """Which rows of the gallery each query should find. It keeps two numbers for each row."""

    def __init__(self, queries: Items, gallery: Items) -> None:
        classes: dict[str, int] = {}
        groups: dict[str, int] = {}
        self.query_classes = codes(queries.labels, classes)
        self.gallery_classes = codes(gallery.labels, classes)
        self.classes = [*classes]
        self._query_groups = codes(queries.each_group(), groups)
        self._gallery_groups = np.fromiter((groups.get(g, -1) for g in gallery.each_group()), "i4")

    def ranked(self, query: int, distances: Array, depth: int) -> Ranking:
        # One integer sorts by distance, then by row, and its last bit says if the row is relevant.
        keys = np.empty(len(distances), np.int64)
        for start in range(0, len(keys), _KEYED_AT_ONCE):
            part = distances[start : start + _KEYED_AT_ONCE].astype("f4") + np.float32(0)  # not -0
            keys[start : start + len(part)] = join_keys(part, 2 * (start + np.arange(len(part))))
        keys |= self.gallery_classes == self.query_classes[query]
        excluded = self._gallery_groups == self._query_groups[query]
        keys[excluded] = _LAST
        keys.sort()
        competing = len(keys) - int(np.count_nonzero(excluded))
        distances, places = split_keys(keys[: min(competing, depth)])
        ranks = np.flatnonzero(keys.astype(np.uint8) & 1) + 1
        return Ranking(ranks, competing, places // 2, distances)


class QueryScores:
    """Each query's scores, and the class of its first hit; NaN if it has nothing to find."""

    def __init__(self, count: int, ks: Sequence[int]) -> None:
        self.ks = ks
        self.first_class = np.full(count, -1)
        self._depths = np.array([1, *ks])
        self._table = np.full((count, 2 * len(self._depths) + 2 + len(RECALL_LEVELS)), np.nan)

    def record(self, query: int, ranks: Array, competing: int, first_class: int) -> None:
        self._table[query] = _from_ranks(ranks, self._depths, competing)
        self.first_class[query] = first_class

    def mean(self, queries: Array | slice = slice(None)) -> Scores:
        table = self._table[queries][self.first_class[queries] >= 0]
        if len(table) == 0:
            raise InputError("no query has another image of its class to find")
        ends = np.cumsum([len(self._depths), len(self._depths), 2])
        precision, recall, overall, curve = (p.tolist() for p in np.split(table.mean(0), ends))
        at_k = [dict(zip(self.ks, values[1:], strict=True)) for values in (precision, recall)]
        return Scores(len(table), at_k[0], at_k[1], overall[0], overall[1], precision[0], curve)


def retrieval_scores(
    distances: Callable[[slice], Array],
    queries: Items,
    gallery: Items,
    ks: Sequence[int],
    n_jobs: int | None = None,
) -> Scores:
    """`distances(rows)` gives those queries' distances to the whole gallery. Ties go by row."""
    return score_rankings(distances, Relevance(queries, gallery), ks, n_jobs)[0].mean()


def score_rankings(
    distances: Callable[[slice], Array],
    relevance: Relevance,
    ks: Sequence[int],
    n_jobs: int | None,
    reorder: Reorder | None = None,
    depth: int = 1,
) -> list[QueryScores]:
    """The scores by distance, and then any after `reorder` has re-ranked the first `depth` hits."""
    count = len(relevance.query_classes)
    classes = relevance.gallery_classes
    plain, reranked = QueryScores(count, ks), QueryScores(count, ks)
    rankings: dict[int, Ranking] = {}

    def score(job: tuple[int, Array]) -> None:
        query, row = job
        if len((ranking := relevance.ranked(query, row, depth)).ranks):
            rankings[query] = ranking
            plain.record(query, ranking.ranks, ranking.competing, classes[ranking.nearest[0]])

    rows_in_block = _BLOCK_DISTANCES // len(classes)
    step = min(max(_LEAST_BLOCK, rows_in_block), _LARGEST_BLOCK)
    # Each thread holds a whole ranking, so a very large gallery gets fewer of them.
    with ThreadPool(min(thread_count(n_jobs), max(1, rows_in_block))) as pool:
        for start in range(0, count, step):
            pool.share(score, enumerate(distances(slice(start, start + step)), start))
            orders = reorder([*rankings.values()]) if reorder and rankings else []
            for (query, ranking), nearest in zip(rankings.items(), orders, strict=False):
                first = np.flatnonzero(classes[nearest] == relevance.query_classes[query]) + 1
                ranks = np.concatenate([first, ranking.ranks[len(first) :]])
                reranked.record(query, ranks, ranking.competing, classes[nearest[0]])
            rankings.clear()
    return [plain, reranked] if reorder else [plain]


def clustering_accuracy(labels: Sequence[str] | Array, clusters: Array) -> float:
    """The share of items that the best one-to-one map of clusters to classes gets right."""
    from scipy.optimize import linear_sum_assignment

    classes = codes(labels, {})
    table = np.zeros((classes.max() + 1, clusters.max() + 1), int)
    np.add.at(table, (classes, clusters), 1)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(classes))


def _from_ranks(ranks: Array, depths: Array, candidates: int) -> Array:
    """One query's scores, from the ranks of its relevant rows, counted from 1."""
    relevant = len(ranks)
    found = np.searchsorted(ranks, depths, "right")
    precisions = np.arange(1, relevant + 1) / ranks
    best_from = np.maximum.accumulate(precisions[::-1])[::-1]
    curve = best_from[np.maximum(np.ceil(RECALL_LEVELS * relevant - 1e-9).astype(int) - 1, 0)]
    overall = np.searchsorted(ranks, relevant, "right") / relevant, precisions.mean()
    return np.concatenate(
        [found / np.minimum(depths, candidates), found / relevant, overall, curve]
    )


def codes(values: Iterable[str], numbers: dict[str, int]) -> Array:
    """A number for each value. Those that `numbers` lacks are added to it."""
    return np.fromiter((numbers.setdefault(value, len(numbers)) for value in values), np.int32)
