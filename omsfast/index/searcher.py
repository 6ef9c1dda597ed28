"""Search one commit of an index: its layouts by pruning, and any newer rows by a full scan."""

import functools
import io
import itertools
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from omsfast.embedding.base import Batches, Embedding, SearchOptions
from omsfast.embedding.scheme import Normaliser
from omsfast.errors import whole_number
from omsfast.features.records import by_name, present_names
from omsfast.index.normaliser import normaliser_of
from omsfast.index.storage.cache import ReadCache
from omsfast.index.storage.entries import FileEntry
from omsfast.index.storage.manifest import Manifest
from omsfast.index.storage.rows import Item, Rows, items_of
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.storage.tree_file import TreeFile
from omsfast.matching.pairs import Match
from omsfast.runtime.dask import Client, require_visible, spread
from omsfast.runtime.memory import Array, fits_easily, require_memory
from omsfast.search.heap import EMPTY, best_keys, split_keys
from omsfast.search.reranking import SHORTLIST, Examples, rank

_HIT_BYTES = 1000
_CACHED_SEGMENTS = 16  # of more, most hits' segments would have to be read again, whole


@dataclass(frozen=True)
class Hit(Item):
    """`angle`, `mirrored` and `zoom` take the query to this item, as in `omsfast.match`.

    For photos, and with feedback, `parts` add up to `distance`: one for each descriptor, and
    what "feedback" and the graph of "neighbours" added.
    """

    distance: float
    angle: float
    mirrored: bool
    zoom: float
    parts: dict[str, float] = field(default_factory=dict, hash=False)


class Scope(NamedTuple):
    """What a search goes through."""

    layouts: Sequence[FileEntry]
    segments: Sequence[FileEntry]
    first_id: int  # of the segments' rows; the layouts cover those before it
    labelled: bool  # only rows with a label


class Searcher:
    """Keeps what it has read of one commit, for the next query."""

    def __init__(self, snapshot: Snapshot, previous: "Searcher | None" = None) -> None:
        self.snapshot, self.settings = snapshot, snapshot.manifest.settings
        self.cache: ReadCache = ReadCache(snapshot.manifest, previous.cache if previous else None)

    @functools.cached_property
    def normaliser(self) -> Normaliser | None:
        return normaliser_of(self.snapshot)

    @functools.cached_property
    def rows(self) -> Rows:
        size = 3 * sum(entry.size for entry in self.snapshot.manifest.segments)
        require_memory(size, "the index", "use a larger machine, or split the collection")
        return self.snapshot.all_rows()

    def embedding(self, options: SearchOptions, present: Sequence[str] | None = None) -> Embedding:
        """`present` names the descriptors that the queries have, if they are known."""
        return self.settings.scheme.embedding(self.normaliser, options, present)

    def points(self, embedding: Embedding, snapshot: Snapshot | None = None) -> Array:
        """All rows, or another index's, placed: in a temporary file, if memory is short."""
        snapshot = snapshot or self.snapshot
        shape = (
            snapshot.manifest.count,
            *embedding.place(self.snapshot.no_rows().features).shape[1:],
        )
        small = fits_easily(4 * math.prod(shape))
        with io.BytesIO() if small else tempfile.TemporaryFile() as file:
            for rows in snapshot.scan(locate=False):
                file.write(embedding.place(rows.features).data)
            file.flush()
            if isinstance(file, io.BytesIO):
                return np.frombuffer(file.getvalue(), np.float32).reshape(shape)
            return np.memmap(file, np.float32, "r", shape=shape)

    def descriptors(self, normalised: bool) -> dict[str, Array]:
        """Of all rows: raw, or as distances see them."""
        if not normalised:
            return by_name(self.rows.features)
        embedding = self.embedding({})
        return embedding.by_descriptor(self.points(embedding))

    def rows_with(self, ids: Array) -> Rows:
        is_small = len(self.snapshot.manifest.segments) <= _CACHED_SEGMENTS
        return self.snapshot.rows_with(ids, self._read if is_small else None)

    def search(
        self,
        queries: Array,
        k: int,
        options: SearchOptions,
        *,
        feedback: Examples | None = None,
        labelled: bool = False,
        client: Client | None = None,
    ) -> list[list[Hit]]:
        """Queries and feedback are records."""
        present = present_names(np.concatenate([queries, *(feedback or ())]))
        embedding = self.embedding(options, present)
        manifest = self.snapshot.manifest
        k = min(whole_number("k", k, 1), max(manifest.count, 1))
        require_memory(len(queries) * k * _HIT_BYTES, "the result", "search in batches of queries")
        layouts = manifest.layouts if embedding.uses_trees and not labelled else ()
        first_id = layouts[-1].stop_id if layouts else 0
        # Newest first: those are the segments that a writer may soon replace.
        segments = [entry for entry in manifest.segments[::-1] if entry.stop_id > first_id]
        scope = Scope(layouts, segments, first_id, labelled)

        def nearest(points: Array, depth: int) -> list[Array]:
            if client is None:
                keys = self.keys(embedding, points, depth, scope)
            else:
                keys = self._keys_with_dask(options, present, points, depth, scope, client)
            return [split_keys(row[row != EMPTY])[1] for row in keys]

        points = embedding.place(queries)
        if feedback is None and not embedding.reranks:
            return self._hits(embedding, queries, nearest(points, k))
        liked, unliked = map(embedding.place, feedback or (queries[:0], queries[:0]))
        shortlists = nearest(np.concatenate([points, liked]), max(k + len(unliked), SHORTLIST))
        return [
            self._refined(
                embedding,
                queries[at : at + 1],
                Examples(np.concatenate([points[at : at + 1], liked]), unliked),
                np.unique(np.concatenate([shortlists[at], *shortlists[len(points) :]])),
                k,
            )
            for at in range(len(queries))
        ]

    def keys(self, embedding: Embedding, points: Array, k: int, scope: Scope) -> Array:
        layouts = (
            self.cache.get(
                entry, "layout", functools.partial(TreeFile, self.snapshot.folder, entry)
            )
            for entry in scope.layouts
        )
        return embedding.nearest(points, k, self._batches(embedding, scope), layouts)

    def verify(self) -> None:
        self.snapshot.verify(lambda entry: TreeFile(self.snapshot.folder, entry).verify())

    def _read(self, entry: FileEntry) -> Rows:
        return self.cache.get(entry, "rows", lambda: self.snapshot.read(entry))

    def _batches(self, embedding: Embedding, scope: Scope) -> Batches:
        def place(entry: FileEntry) -> tuple[Array, Any]:
            rows = self._read(entry)
            wanted = (rows.id >= scope.first_id) & ((rows.label != b"") | (not scope.labelled))
            rows = rows if wanted.all() else rows[wanted]
            return rows.id, embedding.for_scans(embedding.place(rows.features))

        for entry in scope.segments:
            variant = embedding.placement, max(scope.first_id, entry.first_id), scope.labelled
            yield self.cache.get(entry, "points", functools.partial(place, entry), variant)

    def _keys_with_dask(
        self,
        options: SearchOptions,
        present: list[str],
        points: Array,
        k: int,
        scope: Scope,
        client: Client,
    ) -> Array:
        shares = [scope._replace(layouts=[entry], segments=[]) for entry in scope.layouts]
        shares += [scope._replace(layouts=[], segments=[entry]) for entry in scope.segments]
        manifest = replace(
            self.snapshot.manifest, segments=(), layouts=(), normaliser=self.normaliser
        )
        common = self.snapshot.folder, manifest, options | {"n_jobs": 1}, present, points, k
        answers = spread(client, _keys_on_worker, ((*common, share) for share in shares))
        return functools.reduce(best_keys, answers, np.full((len(points), k), EMPTY))

    def _hits(self, embedding: Embedding, queries: Array, found: list[Array]) -> list[list[Hit]]:
        counts = np.array([len(ids) for ids in found], np.intp)
        rows = self.rows_with(np.concatenate([np.empty(0, np.int64), *found]))
        best, parts = embedding.explain(queries, rows.features, counts)
        hits = _as_hits(rows, best, parts)
        return [list(itertools.islice(hits, count)) for count in counts.tolist()]

    def _refined(
        self, embedding: Embedding, query: Array, examples: Examples, shortlist: Array, k: int
    ) -> list[Hit]:
        rows = self.rows_with(shortlist)
        ranking = rank(
            embedding.matrix, examples, embedding.place(rows.features), embedding.reranks
        )
        first = ranking.order[:k]
        best, parts = embedding.explain(query, rows.features[first], np.array([len(first)]))
        parts = parts or {embedding.main: best.distance}
        parts |= {name: added[first] for name, added in ranking.adjustments.items()}
        best = replace(best, distance=ranking.distances[first])
        return list(_as_hits(rows[first], best, parts))


def _as_hits(rows: Rows, best: Match, parts: dict[str, Array]) -> Iterator[Hit]:
    measures = {name: column.tolist() for name, column in vars(best).items()}
    shares = {name: part.tolist() for name, part in parts.items()}
    for at, item in enumerate(items_of(rows)):
        yield Hit(
            **vars(item),
            **{name: column[at] for name, column in measures.items()},
            parts={name: share[at] for name, share in shares.items()},
        )


def _keys_on_worker(
    folder: Path, manifest: Manifest, options: SearchOptions, present: list[str], *task: Any
) -> Array:
    require_visible(folder)
    searcher = Searcher(Snapshot(folder, manifest))
    return searcher.keys(searcher.embedding(options, present), *task)
