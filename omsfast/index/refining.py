"""Rankings that go beyond the plain distance: by the graph of neighbours, or by feedback."""

import numpy as np

from omsfast.index.finder import Finder, Ranking
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.memory import Array
from omsfast.runtime.thread_pool import ThreadPool
from omsfast.search.feedback import CANDIDATES, Examples, feedback_distances


def reranked(finder: Finder, points: Array, k: int | None, own_ids: Array | None) -> list[Ranking]:
    """The shortlist does not depend on `k`, so more hits only add to fewer."""
    embedding = finder.scope.embedding
    length = embedding.reranker.shortlist
    threads = thread_count(embedding.keywords.get("n_jobs"))
    if len(points) >= threads:  # whole queries share out better than their small matrices
        embedding = embedding.on_one_thread()

    def rerank(ranking: Ranking) -> Ranking:
        shortlist = finder.scope.points_with(ranking.ids[:length], points.shape[1:])
        pulled = embedding.pulled(ranking.distances, shortlist)
        best = np.argsort(pulled, kind="stable")[:k]
        return Ranking(ranking.ids, pulled.astype(np.float32)).at(best)

    nearest = finder.nearest(points, k and max(k, length), own_ids)
    with ThreadPool(threads) as pool:
        batches = pool.stream(lambda batch: [*map(rerank, batch)], nearest, len(points))
        return [ranking for batch in batches for ranking in batch]


def by_feedback(
    finder: Finder, points: Array, k: int | None, own_ids: Array | None, examples: Examples
) -> list[Ranking]:
    """The candidates are the rows around the query and around each liked example."""
    matrix = finder.scope.embedding.matrix
    depth = k and max(k + len(examples.unliked), CANDIDATES)
    around_liked = [ranking.ids for ranking in finder.nearest(examples.liked, depth, None)]
    rankings = []
    for query, around_query in enumerate(finder.nearest(points, depth, own_ids)):
        point = points[query : query + 1]
        ids = np.unique(np.concatenate([around_query.ids, *around_liked]))
        candidates = finder.scope.points_with(ids, points.shape[1:])
        with_query = examples._replace(liked=np.concatenate([point, examples.liked]))
        distances = feedback_distances(matrix, with_query, candidates)
        is_near = matrix(point, candidates)[0] <= finder.restriction.radius
        is_kept = np.isfinite(distances) & (is_near | np.isin(ids, around_query.ids))
        ranking = Ranking(ids, distances).at(is_kept)
        ranking = ranking.at(np.argsort(ranking.distances, kind="stable"))
        own_id = None if own_ids is None else own_ids[query]
        rankings.append(finder.without_repeats(ranking, own_id).at(slice(k)))
    return rankings
