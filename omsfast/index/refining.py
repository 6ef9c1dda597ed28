"""Rankings that go beyond the plain distance: by the graph of neighbours, or by feedback."""

import numpy as np

from omsfast.index.finder import Finder, Ranking
from omsfast.runtime.memory import Array
from omsfast.search.feedback import CANDIDATES, Examples, feedback_distances


def reranked(finder: Finder, points: Array, k: int | None, own_ids: Array | None) -> list[Ranking]:
    """The shortlist does not depend on `k`, so more hits only add to fewer."""
    embedding = finder.scope.embedding
    length = embedding.reranker.shortlist
    rankings = []
    for ids, distances in finder.nearest(points, k and max(k, length), own_ids):
        shortlist = finder.scope.points_with(ids[:length], points.shape[1:])
        pulled = embedding.pulled(distances, shortlist)
        best = np.argsort(pulled, kind="stable")[:k]
        rankings.append(Ranking(ids, pulled.astype(np.float32)).at(best))
    return rankings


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
