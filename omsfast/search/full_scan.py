"""Exact nearest neighbours by a full scan, without the matrix."""

import functools
import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError, whole_number
from omsfast.matching.options import Measure, compare
from omsfast.runtime.dask import TASK_VALUES, Client, spread
from omsfast.runtime.memory import Array, frozen
from omsfast.search.heap import ROW_BITS, best_keys, merge_keys, split_keys
from omsfast.search.top_k import Search


def knn(
    queries: ArrayLike | None,
    X: ArrayLike,
    k: int,
    *,
    client: Client | None = None,
    **options: Any,
) -> tuple[Array, Array]:
    """The `k` items of `X` nearest to each query, exactly. Options as in `cdist`.

    With `queries=None` the queries are `X` itself, and no row finds itself.

    Returns:
        (distances, rows), float32 and int64 of shape (queries, k), ordered by (distance, row).
        If `X` has fewer than `k` items to offer, there are fewer columns.

    Example:
        >>> X = [[1, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 7]]
        >>> omsfast.knn(None, X, 1, orientations=4)[1].ravel().tolist()
        [1, 0, 1]
    """
    own = queries is None
    names = "X" if own else "queries", "X"
    comparison = compare(X if queries is None else queries, X, names, **options)
    if (count := len(comparison.second)) > 1 << ROW_BITS:
        raise InputError(f"a search takes at most {1 << ROW_BITS:,} items, not {count:,}")
    k = min(whole_number("k", k, 1), max(0, count - own))
    own_rows = np.arange(count) if own else np.full(len(comparison.first), -1)
    found = (
        _nearest(s.first, own_rows, s.second, k, comparison.measure, client)
        for s in comparison.slides
    )
    return split_keys(functools.reduce(merge_keys, found))


def _nearest(
    first: Array, own_rows: Array, second: Array, k: int, measure: Measure, client: Client | None
) -> Array:
    if client is None or k * len(first) == 0:
        return _scan(first, own_rows, second, 0, k, measure)
    size, alone = max(1, TASK_VALUES // max(first[0].size, k)), replace(measure, threads=1)
    tops, starts = range(0, len(first), size), range(0, len(second), size)
    tasks = (
        (
            first[top : top + size],
            own_rows[top : top + size],
            second[start : start + size],
            start,
            k,
            alone,
        )
        for top, start in itertools.product(tops, starts)
    )
    answers = spread(client, _scan, tasks)
    return np.concatenate(
        [functools.reduce(best_keys, itertools.islice(answers, len(starts))) for _ in tops]
    )


def _scan(
    first: Array, own_rows: Array, second: Array, start: int, k: int, measure: Measure
) -> Array:
    search = Search(frozen(first), k, measure, own_rows)
    search.scan(frozen(second), start + np.arange(len(second)) if start else None)
    return search.keys()
