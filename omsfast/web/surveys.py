"""Work on all rows of an index. Each kind has a limit, and its result is kept for the commit."""

import threading
from collections.abc import Hashable
from dataclasses import replace

import cachetools
import numpy as np

from omsfast.errors import InputError
from omsfast.index.index import Index
from omsfast.index.searcher import Searcher
from omsfast.index.storage.rows import Item, items_of
from omsfast.index.tasks.cluster import Grouping, group
from omsfast.index.tasks.duplicates import Duplicates
from omsfast.index.tasks.outliers import Outlier

_THOROUGH_BYTES = 8_000_000  # of rows; up to here, K-means runs as `omsfast cluster` runs it
_BRIEF_KMEANS = {"n_init": 1, "max_iter": 30}
_MOST_CLUSTERED_BYTES = 400_000_000
_MOST_SCORED_BYTES = 100_000_000
_KEPT_OUTLIERS = 480
# Duplicates are proved on pixels, so every image is read again.
_MOST_COPY_ROWS = 20_000
_MOST_COPY_PIXELS = 5 * 10**9

Member = tuple[Item, float]  # with its distance to the centre


def _key(index: Index, *arguments: Hashable) -> Hashable:
    manifest = index.read(lambda searcher: searcher.snapshot.manifest)
    return index.path, manifest.name, manifest.commit, *arguments


@cachetools.cached(cachetools.LRUCache(4), _key, threading.Lock())
def grouping(index: Index, clusters: int | None) -> Grouping:
    """None chooses the number. The rows are read later, so use the result within `index.read`."""
    size = _stored_bytes(index)
    if size > _MOST_CLUSTERED_BYTES:
        raise _too_large("cluster")
    effort = {} if size <= _THOROUGH_BYTES else _BRIEF_KMEANS
    return index.read(lambda searcher: group(searcher, clusters, **effort))


def members(grouping: Grouping, number: int, start: int, count: int) -> tuple[int, list[Member]]:
    """A cluster's size, and some of its members, in order of their distance to its centre."""
    distances = grouping.model.distances_
    own = np.flatnonzero(grouping.model.labels_ == number)
    chosen = np.sort(own[np.argsort(distances[own], kind="stable")][start:][:count])
    items = items_of(grouping.snapshot.rows_at(chosen, features=False))
    found = zip(items, distances[chosen].tolist(), strict=True)
    return len(own), sorted(found, key=lambda member: member[1])


@cachetools.cached(cachetools.LRUCache(1), _key, threading.Lock())
def duplicates(index: Index) -> Duplicates:
    if len(index) > _MOST_COPY_ROWS or index.read(_pixels) > _MOST_COPY_PIXELS:
        raise _too_large("duplicates")
    return index.duplicates(n_jobs=1)  # one image is decoded at a time, as for thumbnails


@cachetools.cached(cachetools.LRUCache(1), _key, threading.Lock())
def outliers(index: Index) -> list[Outlier]:
    """The oddest images, with only the oddest tile of each."""
    if _stored_bytes(index) > _MOST_SCORED_BYTES:
        raise _too_large("outliers")
    return [replace(outlier, tiles=[]) for outlier in index.outliers(k=_KEPT_OUTLIERS)]


def _stored_bytes(index: Index) -> int:
    segments = index.read(lambda searcher: searcher.snapshot.manifest.segments)
    return sum(entry.size for entry in segments)


def _pixels(searcher: Searcher) -> int:
    return sum(rows.box[:, 2:].prod(1).sum() for rows in searcher.snapshot.scan(features=False))


def _too_large(command: str) -> InputError:
    return InputError(f"this index is too large for that in a request; use `omsfast {command}`")
