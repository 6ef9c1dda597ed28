"""Change an index. Every change is a commit: new files first, then the manifest, in one step."""

import contextlib
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from omsfast.embedding.base import Embedding
from omsfast.features.records import as_records, by_name
from omsfast.index.normaliser import settled
from omsfast.index.storage import hdf5, lookup
from omsfast.index.storage.entries import FileEntry, LookupEntry
from omsfast.index.storage.folder import delete_unneeded, locked, new_name
from omsfast.index.storage.layouts import Span, next_span, with_new_layout
from omsfast.index.storage.manifest import Manifest, read_manifest, write_manifest
from omsfast.index.storage.rows import NEW_ID, Rows
from omsfast.index.storage.snapshot import MERGE_AT, Snapshot
from omsfast.runtime.files import write_whole
from omsfast.runtime.memory import Array

SEGMENT_ROWS = 16384  # 6 MB of textures, which bounds the memory and the time of any one step
# Fewer rows than the first are quick to scan. The second bounds the memory of a build.
LAYOUT_ROWS = 1 << 17, 1 << 19
SKETCH_ROWS = 1 << 11, 1 << 15  # the same for fused points, which are ten times as large


@contextlib.contextmanager
def writing(folder: Path, n_jobs: int | None = None) -> Iterator["Writer"]:
    """Be the index's only writer."""
    read_manifest(folder)  # so that no lock file appears in a folder that is not an index
    with locked(folder):
        writer = Writer(folder, n_jobs)
        try:
            yield writer
        finally:
            writer.sweep()


class Writer:
    """Changes are staged, which only this writer's snapshot sees, and then committed together."""

    def __init__(self, folder: Path, n_jobs: int | None) -> None:
        self.folder = folder
        self.n_jobs = n_jobs
        self.snapshot = Snapshot(folder, read_manifest(folder))
        self._committed = self.snapshot
        self._stale: set[str] = set()  # the layouts that hold features which rows no longer have
        self._renewed: set[str] = set()  # those that were built in the place of stale ones

    @property
    def manifest(self) -> Manifest:
        return self.snapshot.manifest

    def stage(self, rows: Rows) -> Array:
        """Put each row in the place of its id, or give it the next id. Returns the ids.

        A row that is already there keeps the descriptors that these rows' records lack.
        """
        if len(rows) == 0:
            return rows.id
        manifest = self.manifest
        is_new = rows.id == NEW_ID
        ids = np.where(is_new, manifest.next_id - 1 + np.cumsum(is_new), rows.id)
        rows = replace(rows, id=ids)[np.argsort(ids)]
        replaced = {entry.file: own for entry, own in self.snapshot.segments_of(rows.id)}
        starts = np.searchsorted(rows.id, [entry.first_id for entry in manifest.segments])
        segments: list[FileEntry] = []
        done = 0
        for entry, start in zip(manifest.segments, starts.tolist(), strict=True):
            if start > done:
                segments += self._store_over(None, rows[done:start])
            done = start + len(replaced.get(entry.file, ()))
            segments += self._store_over(entry, rows[start:done]) if done > start else [entry]
        segments += self._store_over(None, rows[done:])
        given = rows.features.dtype.names or ()
        if manifest.settings.main in given or (given and manifest.settings.scheme.always_fused):
            reached = np.searchsorted(rows.id, [0, *(each.stop_id for each in manifest.layouts)])
            self._stale.update(manifest.layouts[at].file for at in np.flatnonzero(np.diff(reached)))
        next_id = max(manifest.next_id, int(ids.max()) + 1)
        self.stage_fields(segments=tuple(segments), next_id=next_id)
        return ids

    def stage_removal(self, ids: Sequence[int] | Array) -> None:
        """Of live ids."""
        gone = np.unique(np.asarray(ids, np.int64))
        changed = {entry.file: entry.without(own) for entry, own in self.snapshot.segments_of(gone)}
        segments = (changed.get(entry.file, entry) for entry in self.manifest.segments)
        trees = (entry.without(gone) for entry in self.manifest.layouts)
        self.stage_fields(
            segments=tuple(entry for entry in segments if entry.count),
            layouts=tuple(entry for entry in trees if entry.count),
        )

    def stage_fields(self, **changes: Any) -> None:
        """Of the manifest."""
        manifest = replace(self.manifest, **changes)
        if manifest.layouts and _layout_basis(manifest) != _layout_basis(self.manifest):
            manifest = replace(manifest, layouts=())
        staged = Snapshot(self.folder, manifest)
        staged.moves = self.snapshot.moves  # so that one run sees each file in one place
        self.snapshot = staged

    def commit(self, **changes: Any) -> None:
        """Publish what is staged, with any further changes to the manifest."""
        self.stage_fields(commit=self.manifest.commit + 1, **changes)
        self._renew_stale_layouts()
        write_manifest(self.folder, self.manifest)
        self._committed = self.snapshot

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Commits what a `with` block stages, if anything. An error in the block discards it."""
        try:
            yield
        except BaseException:
            self.snapshot = self._committed
            raise
        if self.manifest != self._committed.manifest:
            self.commit()

    def compact(self, thorough: bool = False) -> None:
        """Merge small neighbours, and drop removed rows: where it pays, or everywhere."""
        for group in list(self._groups()):
            if len(group) == 1 and not (thorough or group[0].removed):
                continue
            dead = sum(entry.removed_count for entry in group)
            pays = len(group) >= MERGE_AT or 4 * dead > sum(entry.rows for entry in group)
            if pays or (thorough and (dead or len(group) > 1 or not group[0].footer)):
                parts = [self.snapshot.located(entry, self.snapshot.read(entry)) for entry in group]
                segments = list(self.manifest.segments)
                start = segments.index(group[0])
                segments[start : start + len(group)] = [self.store(Rows.joined(parts))]
                self.commit(segments=tuple(segments))
                self.sweep()

    def update_lookups(self, afresh: bool = False) -> None:
        """Cover segments with lookup tables, once enough of them lack one."""
        if afresh and self.manifest.lookups:
            self.commit(lookups=())
        while segments := lookup.next_table(self.manifest):
            data, footer = hdf5.with_footer(lookup.table_for(self.snapshot, segments))
            names = tuple(entry.file for entry in segments)
            new = LookupEntry(*self.store_bytes(data), str(self.folder), names, footer=footer)
            others = {entry.file for entry in self.manifest.segments}.difference(names)
            needed = (old for old in self.manifest.lookups if not others.isdisjoint(old.segments))
            self.commit(lookups=(*needed, new))

    def tidy(self) -> None:
        """End a change that added no rows."""
        self.compact()
        self.update_lookups()
        self.lay_out()

    def settle(self) -> None:
        """End a completed run. The first to leave enough rows fixes the normaliser."""
        self.compact()
        self.update_lookups()
        if (normaliser := settled(self.snapshot)) != self.manifest.normaliser:
            self.commit(normaliser=normaliser)
        self.lay_out()

    def lay_out(self, afresh: bool = False) -> None:
        """Cover rows with layouts, where any are due."""
        scheme = self.manifest.settings.scheme
        if (embedding := scheme.layout_embedding(self.manifest.normaliser, self.n_jobs)) is None:
            return
        if afresh and self.manifest.layouts:
            self.commit(layouts=())
            self.sweep()
        while span := next_span(self.manifest, *self._layout_rows):
            self._stage_layout(embedding, span)
            self.commit()

    def store(self, rows: Rows) -> FileEntry:
        data, footer = hdf5.with_footer(rows.datasets())
        return replace(self.store_file(data, rows.id), footer=footer)

    def store_file(self, data: bytes, ids: Array) -> FileEntry:
        """Write a file about these rows. It is part of the index once a commit names it."""
        return FileEntry(*self.store_bytes(data), *_extent(ids), str(self.folder))

    def sweep(self) -> None:
        """Delete this index's own files that no commit needs any more."""
        manifest = read_manifest(self.folder)  # from disk: an interrupt may follow any step
        for move in self.snapshot.moves.values():
            move.witnesses()  # now, for they may lie in the files that are about to go
        delete_unneeded(self.folder, manifest)

    def store_bytes(self, data: bytes) -> tuple[str, int, int]:
        """A new file's name, size and checksum."""
        name = new_name(self.manifest)
        write_whole(self.folder / name, data)
        return name, len(data), zlib.crc32(data)

    @property
    def _layout_rows(self) -> tuple[int, int]:
        return SKETCH_ROWS if self.manifest.settings.scheme.always_fused else LAYOUT_ROWS

    def _stage_layout(self, embedding: Embedding, span: Span) -> str:
        """Returns its file's name."""
        path = self.folder / new_name(self.manifest)
        most = self._layout_rows[1]
        self.stage_fields(layouts=with_new_layout(self.snapshot, embedding, span, most, path))
        return path.name

    def _renew_stale_layouts(self) -> None:
        """No commit may serve the features that an id used to have, so these are built again.

        If one goes stale twice, many rows are changing. It is then dropped with those after it,
        and searches scan their rows until the run ends.
        """
        manifest = self.manifest
        starts = [0, *(entry.stop_id for entry in manifest.layouts)]
        for at, old in enumerate(manifest.layouts):
            if old.file not in self._stale:
                continue
            embedding = manifest.settings.scheme.layout_embedding(manifest.normaliser, self.n_jobs)
            if embedding is None or old.file in self._renewed:
                self.stage_fields(layouts=self.manifest.layouts[:at])
                return
            self._renewed.add(self._stage_layout(embedding, Span(starts[at], old.stop_id)))

    def _store_over(self, entry: FileEntry | None, rows: Rows) -> list[FileEntry]:
        """Segments for sorted rows, together with the other rows of one that they replace."""
        record_type = self.manifest.settings.record_type
        given = rows.features
        if given.dtype != record_type:
            rows = replace(rows, features=as_records(by_name(given), len(rows), record_type))
        if entry is not None:
            old = self.snapshot.located(entry, self.snapshot.read(entry))
            is_replaced = np.isin(old.id, rows.id)
            was_there = np.isin(rows.id, old.id)
            for name in {*(record_type.names or ())} - {*(given.dtype.names or ())}:
                rows.features[name][was_there] = old.features[name][is_replaced]
            rows = Rows.joined([old[~is_replaced], rows])
            rows = rows[np.argsort(rows.id)]
        starts = range(0, len(rows), SEGMENT_ROWS)
        return [self.store(rows[start : start + SEGMENT_ROWS]) for start in starts]

    def _groups(self) -> Iterator[list[FileEntry]]:
        """Runs of segments whose live rows fit in one."""
        group: list[FileEntry] = []
        room = SEGMENT_ROWS
        for entry in self.manifest.segments:
            if entry.count > room and group:
                yield group
                group = []
                room = SEGMENT_ROWS
            group.append(entry)
            room -= entry.count
        if group:
            yield group


def _layout_basis(manifest: Manifest) -> object:
    return manifest.settings.scheme.layout_basis(manifest.normaliser)


def _extent(ids: Array) -> tuple[int, int, int]:
    """How many sorted ids there are, the first, and the one after the last."""
    return len(ids), int(ids[0]), int(ids[-1]) + 1
