"""The files that a search goes through: it prunes the layouts, and scans any newer rows."""

import functools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from omsfast.embedding.base import Batch, Embedding
from omsfast.index.restriction import Chosen
from omsfast.index.storage.cache import ReadCache
from omsfast.index.storage.entries import FileEntry
from omsfast.index.storage.layout_file import LayoutFile, open_layout
from omsfast.index.storage.manifest import Manifest
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.dask import Client, require_visible, spread
from omsfast.runtime.memory import Array
from omsfast.search.heap import EMPTY, best_keys
from omsfast.search.subset import Subset


@dataclass(frozen=True)
class Scope:
    """Only the files that hold some of the `chosen` rows take part, in order of id."""

    snapshot: Snapshot
    cache: ReadCache
    embedding: Embedding
    chosen: Chosen | None
    files: Sequence[FileEntry]
    first_scanned: int  # the id up to which the layouts reach

    @classmethod
    def of(
        cls, snapshot: Snapshot, cache: ReadCache, embedding: Embedding, chosen: Chosen | None
    ) -> Self:
        layouts = snapshot.manifest.layouts if embedding.uses_layouts else ()
        first_scanned = layouts[-1].stop_id if layouts else 0
        files = [*layouts, *(e for e in snapshot.manifest.segments if e.stop_id > first_scanned)]
        if chosen:
            files = [entry for entry in files if len(entry.own(chosen.ids))]
        return cls(snapshot, cache, embedding, chosen, files, first_scanned)

    def keys(self, points: Array, k: int, radius: float) -> Array:
        """As `Embedding.nearest` gives them."""
        return self.embedding.nearest(points, k, radius, self._batches(), self._layouts())

    def keys_with_dask(self, client: Client, points: Array, k: int, radius: float) -> Array:
        """Each task carries one file's entry, and nothing else of the manifest that is large."""
        manifest = replace(
            self.snapshot.manifest, segments=(), layouts=(), lookups=(), normaliser=None
        )
        embedding = self.embedding.on_one_thread()
        common = self.snapshot.folder, manifest, embedding, self.first_scanned, points, k, radius
        tasks = (
            (entry, self.chosen and Chosen(entry.own(self.chosen.ids)), *common)
            for entry in self.files
        )
        answers = spread(client, _keys_on_worker, tasks)
        return functools.reduce(best_keys, answers, np.full((len(points), k), EMPTY))

    def points_with(self, ids: Array, shape: tuple[int, ...]) -> Array:
        """Of rows that a search has just found, so that they are at hand in a layout or a batch."""
        points = np.empty((len(ids), *shape), np.float32)
        for entry, own in by_file(self.files, ids):
            if entry.arrays:
                points[own] = self._layout(entry).points_with(ids[own]).reshape(-1, *shape)
            elif batch := self.cache.peek(entry, "points", self._variant(entry)):
                points[own] = batch.points[batch.ids.searchsorted(ids[own])]
            else:
                points[own] = self.embedding.place(self.snapshot.rows_with(ids[own]).features)
        return points

    def _layouts(self) -> Iterator[tuple[LayoutFile, Subset | None]]:
        for entry in self.files:
            if entry.arrays:
                layout = self._layout(entry)
                yield layout, self.chosen.subset(entry, layout.subset) if self.chosen else None

    def _batches(self) -> Iterator[tuple[Batch, Subset | None]]:
        """Newest first: those are the segments that a writer may soon replace."""
        for entry in reversed(self.files):
            if not entry.arrays:
                variant = self._variant(entry)
                make = functools.partial(self._batch, entry)
                batch = self.cache.get(entry, "points", make, variant)
                if len(batch.ids):
                    chosen = self.chosen
                    yield batch, chosen.subset(entry, batch.subset, variant) if chosen else None

    def _layout(self, entry: FileEntry) -> LayoutFile:
        return self.cache.get(entry, "layout", lambda: open_layout(self.snapshot.folder, entry))

    def _batch(self, entry: FileEntry) -> Batch:
        if 4 * (entry.stop_id - self.first_scanned) < entry.rows:  # a layout holds most of them
            ids = self.snapshot.column(entry, "id")
            rows = self.snapshot.rows_with(ids[ids >= self.first_scanned])
        else:
            rows = self.cache.get(entry, "rows", lambda: self.snapshot.read(entry))
            rows = rows[int(rows.id.searchsorted(self.first_scanned)) :]
        points = self.embedding.place(rows.features)
        return Batch(rows.id, points, self.embedding.for_scans(points) if len(rows) else None)

    def _variant(self, entry: FileEntry) -> Hashable:
        """What a segment's batch depends on."""
        return self.embedding.placement, max(self.first_scanned, entry.first_id)


def by_file(entries: Sequence[FileEntry], ids: Array) -> Iterator[tuple[FileEntry, Array]]:
    """Of files in order of id, each that is the first to reach some ids, and where those are."""
    files = np.searchsorted([entry.stop_id for entry in entries], ids, "right")
    for number in np.flatnonzero(np.bincount(files)).tolist():
        yield entries[number], np.flatnonzero(files == number)


def _keys_on_worker(
    entry: FileEntry,
    chosen: Chosen | None,
    folder: Path,
    manifest: Manifest,
    embedding: Embedding,
    first_scanned: int,
    points: Array,
    k: int,
    radius: float,
) -> Array:
    require_visible(folder)
    snapshot = Snapshot(folder, replace(manifest, segments=() if entry.arrays else (entry,)))
    cache = ReadCache(snapshot.manifest, None)
    return Scope(snapshot, cache, embedding, chosen, [entry], first_scanned).keys(points, k, radius)
