"""Rank an index's rows by their distance, and search as deep as a restriction needs."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from omsfast.index.restriction import Restriction
from omsfast.index.scope import Scope, by_file
from omsfast.index.storage.entries import FileEntry
from omsfast.runtime.dask import Client
from omsfast.runtime.memory import Array
from omsfast.search.heap import EMPTY, split_keys

_FIRST_DEPTH = 64  # of a search for all rows within a distance
_GROWTH = 8  # of the depth, where that gave too few
_MOST_KEYS = 1 << 22  # that one pass over the index holds


class Ranking(NamedTuple):
    """One query's rows, best first."""

    ids: Array
    distances: Array

    def at(self, positions: Array | slice) -> Self:
        return type(self)(self.ids[positions], self.distances[positions])


@dataclass(frozen=True)
class Finder:
    scope: Scope
    restriction: Restriction
    client: Client | None = None

    def nearest(self, points: Array, count: int | None, own_ids: Array | None) -> list[Ranking]:
        """For each point, so many rows that the restriction leaves, or all, by (distance, id)."""
        most = sum(entry.count for entry in self.scope.files)
        depth = (count or _FIRST_DEPTH) + (own_ids is not None)
        rankings: dict[int, Ranking] = {}
        # Nobody knows how many rows lie within a distance, or make up so many images.
        while waiting := [query for query in range(len(points)) if query not in rankings]:
            depth = max(1, min(depth, most))
            for query, near in self._rankings(points, waiting, depth):
                found = self.without_repeats(near, None if own_ids is None else own_ids[query])
                is_all = len(near.ids) < depth or depth == most
                if is_all or len(found.ids) >= (count or np.inf):
                    rankings[query] = found.at(np.arange(len(found.ids))[:count])
            depth *= _GROWTH
        return [rankings[query] for query in range(len(points))]

    def without_repeats(self, ranking: Ranking, own_id: int | None) -> Ranking:
        """Leaves out the query's own row; `per_image`, keeps the first row of each other image."""
        if not self.restriction.per_image:
            return ranking if own_id is None else ranking.at(ranking.ids != own_id)
        images, firsts = np.unique(self._images_of(ranking.ids), return_index=True)
        if own_id is not None:
            firsts = firsts[images != self._images_of(np.array([own_id]))]
        return ranking.at(np.sort(firsts))

    def _rankings(self, points: Array, queries: list[int], k: int) -> Iterator[tuple[int, Ranking]]:
        radius = self.restriction.radius
        size = max(1, _MOST_KEYS // k)
        for start in range(0, len(queries), size):
            some = queries[start : start + size]
            if self.client is None:
                keys = self.scope.keys(points[some], k, radius)
            else:
                keys = self.scope.keys_with_dask(self.client, points[some], k, radius)
            distances, ids = split_keys(keys)
            counts = ((keys != EMPTY) & (distances <= np.float64(radius))).sum(1).tolist()
            for row, (query, count) in enumerate(zip(some, counts, strict=True)):
                yield query, Ranking(ids[row, :count], distances[row, :count])

    def _images_of(self, ids: Array) -> Array:
        """For each row, a number that only the rows of its file share."""
        images = np.empty(len(ids), np.int64)
        for entry, own in by_file(self.scope.snapshot.manifest.segments, ids):
            make = functools.partial(self._hashed_paths, entry)
            held, hashes = self.scope.cache.get(entry, "images", make)
            images[own] = hashes[held.searchsorted(ids[own])]
        return images

    def _hashed_paths(self, entry: FileEntry) -> tuple[Array, Array]:
        """A segment's ids, and hashes of their paths."""
        snapshot = self.scope.snapshot
        rows = snapshot.located(entry, snapshot.read(entry, features=False))
        return rows.id, np.fromiter(map(hash, rows.path.tolist()), np.int64)
