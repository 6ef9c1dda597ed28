"""Rank the gallery for each query, by distance and re-ranked, and cluster it."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from omsfast.evaluation.collection import Column, Records
from omsfast.evaluation.methods import Entry, Space
from omsfast.evaluation.results import Record, Results, confusion_of, title
from omsfast.evaluation.scores import (
    QueryScores,
    Ranking,
    Relevance,
    Scores,
    clustering_accuracy,
    score_rankings,
)
from omsfast.runtime.memory import Array

_MOST_CLUSTERS = 2000
_WARM_UP_ROWS = 64


class Gallery:
    """One method's points. Those of a large index are placed a segment at a time, and not kept."""

    def __init__(self, space: Space, records: Records) -> None:
        self.space = space
        self.records = records
        self.points = None if isinstance(records, Column) else space.place(records)

    def distances(self, queries: Array) -> Array:
        if self.points is not None:
            return self.space.matrix(queries, self.points)
        assert isinstance(self.records, Column)
        matrix = np.empty((len(queries), len(self.records)), np.float32)
        done = 0
        for block in filter(len, self.records.blocks()):
            matrix[:, done : done + len(block)] = self.space.matrix(
                queries, self.space.place(block)
            )
            done += len(block)
        return matrix

    def reranked(self, rankings: list[Ranking]) -> list[Array]:
        """Each query's nearest rows, in the order that a search would give them."""
        wanted = np.unique(np.concatenate([ranking.nearest for ranking in rankings]))
        points = self.space.place(self.records[wanted])

        def reordered(ranking: Ranking) -> Array:
            def among(positions: Array) -> Array:
                nodes = points[np.searchsorted(wanted, ranking.nearest[positions])]
                return self.space.matrix(nodes, nodes)

            pulled = self.space.reranker.pulled(ranking.distances, among)
            return ranking.nearest[np.argsort(pulled, kind="stable")]

        return [*map(reordered, rankings)]


@dataclass(frozen=True)
class Retrieval:
    """`fitted_on` says what the gallery is to the queries, for methods that fit anything."""

    relevance: Relevance
    ks: Sequence[int] = ()
    rerank: bool = True
    cluster: bool = False
    fitted_on: str = "all images"
    n_jobs: int | None = None

    def run(self, entry: Entry, changed: Sequence[tuple[Record, Array]], results: Results) -> None:
        """Add a method's rows. `changed` has the records of the queries after each perturbation."""
        method = entry.method
        gallery = Gallery(method.space(entry.gallery, entry.queries), entry.gallery)
        rerank = self.rerank and method.can_rerank
        found, seconds = self.rankings(gallery, entry.queries, rerank)
        clustering = self._clustering(gallery)
        for reranked, (scores, time_taken) in enumerate(zip(found, seconds, strict=False)):
            row = {"method": method.name, "reranked": bool(reranked)}
            mean = scores.mean()
            results.rankings[title(row)] = asdict(mean) | {"clustering_accuracy": clustering}
            results.append(
                row
                | _flat(mean)
                | {"clustering_accuracy": None if reranked else clustering}
                | {"fitted_on": self.fitted_on if gallery.space.is_fitted else None}
                | entry.costs(len(entry.queries) / time_taken)
            )
            self._add_classes(row, scores, results)
        for change, queries in changed:
            for reranked, scores in enumerate(self.rankings(gallery, queries, rerank)[0]):
                row = {"method": method.name, "reranked": bool(reranked)}
                results.robustness.append(row | change | _flat(scores.mean()))

    def rankings(
        self, gallery: Gallery, queries: Array, rerank: bool
    ) -> tuple[list[QueryScores], Array]:
        """The scores without re-ranking and with it, and the seconds that each search took."""
        seconds = np.zeros(2)
        _warm_up(gallery, queries, rerank)

        def distances(rows: slice) -> Array:
            start = time.perf_counter()
            block = gallery.distances(gallery.space.place(queries[rows]))
            seconds[:] += time.perf_counter() - start
            return block

        def reorder(rankings: list[Ranking]) -> list[Array]:
            start = time.perf_counter()
            ordered = gallery.reranked(rankings)
            seconds[1] += time.perf_counter() - start
            return ordered

        reranking = (reorder, gallery.space.reranker.shortlist) if rerank else (None, 1)
        return score_rankings(distances, self.relevance, self.ks, self.n_jobs, *reranking), seconds

    def _clustering(self, gallery: Gallery) -> float | None:
        if not (self.cluster and gallery.space.for_kmeans) or gallery.points is None:
            return None
        classes = self.relevance.gallery_classes
        if (count := len(np.unique(classes))) > _MOST_CLUSTERS:
            return None
        return clustering_accuracy(
            classes, gallery.space.clusters(gallery.points, count, n_init=10)
        )

    def _add_classes(self, row: Record, scores: QueryScores, results: Results) -> None:
        names = np.array(self.relevance.classes, object)
        classes = self.relevance.query_classes
        scored = scores.first_class >= 0
        for number in sorted(np.unique(classes[scored]), key=names.__getitem__):
            own = _flat(scores.mean(classes == number))
            results.classes.append(row | {"class": names[number]} | own)
        pairs = names[classes[scored]], names[scores.first_class[scored]]
        results.confusion += confusion_of(row, *pairs)


def _warm_up(gallery: Gallery, queries: Array, rerank: bool) -> None:
    """So that compiling and loading kernels is not timed."""
    rows = np.arange(min(len(gallery.records), _WARM_UP_ROWS))
    points = gallery.space.place(gallery.records[rows])
    distances = gallery.space.matrix(gallery.space.place(queries[:_WARM_UP_ROWS]), points)
    if rerank:
        gallery.reranked([Ranking(rows, len(rows), rows, distances[0])])


def _flat(scores: Scores) -> Record:
    at_k = {
        f"{name}_at_{k}": getattr(scores, name)[k]
        for k in scores.precision
        for name in ("precision", "recall")
    }
    overall = "r_precision", "mean_average_precision", "nearest_neighbour"
    return {"queries": scores.queries, **at_k, **{name: getattr(scores, name) for name in overall}}
