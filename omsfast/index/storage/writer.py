"""Change an index. Every change is a commit: new files first, then the manifest, in one step."""

import contextlib
import secrets
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from omsfast.embedding.base import Embedding
from omsfast.errors import StorageError
from omsfast.index.normaliser import settled
from omsfast.index.settings import Settings
from omsfast.index.storage import hdf5
from omsfast.index.storage.manifest import NAME, FileEntry, Manifest, read_manifest, write_manifest
from omsfast.index.storage.rows import Rows
from omsfast.index.storage.snapshot import MERGE_AT, Snapshot
from omsfast.index.storage.tree_file import write_tree
from omsfast.matching.rings import as_rings
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.files import PARTIAL, write_whole
from omsfast.runtime.memory import Array
from omsfast.search.tree import build_tree

SEGMENT_ROWS = 16384  # 6 MB of textures, which bounds the memory and the time of any one step
# Fewer rows than the first are quick to scan. The second bounds the memory of a build.
LAYOUT_ROWS = 1 << 17, 1 << 19

_LOCK = "omsfast.lock"


def create(folder: Path, settings: Settings) -> None:
    if (folder / NAME).exists():
        raise StorageError(f"{folder} already holds an index")
    # What an interrupted creation leaves behind is no obstacle.
    if folder.exists() and (
        not folder.is_dir()
        or any(not path.name.endswith((_LOCK, PARTIAL)) for path in folder.iterdir())
    ):
        raise StorageError(f"{folder} exists and is not an index; choose a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        if (folder / NAME).exists():
            raise StorageError(f"{folder} already holds an index")
        write_manifest(folder, Manifest(secrets.token_hex(4), settings))


@contextlib.contextmanager
def writing(folder: Path, n_jobs: int | None = None) -> Iterator["Writer"]:
    """Be the index's only writer. The system drops the lock if the process dies."""
    read_manifest(folder)  # so that no lock file appears in a folder that is not an index
    with _locked(folder):
        writer = Writer(folder, n_jobs)
        try:
            yield writer
        finally:
            writer.sweep()


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = filelock.FileLock(folder / _LOCK, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise StorageError(
            f"another process or thread is writing to {folder}; wait for it to finish"
        ) from None
    except OSError as error:
        raise StorageError(
            f"cannot lock {folder} for writing: {error.strerror}. Keep the index on a writable "
            "disk that has locks, such as a local one; a copy of it can be searched anywhere"
        ) from None
    try:
        yield
    finally:
        lock.release()


class Writer:
    def __init__(self, folder: Path, n_jobs: int | None) -> None:
        self.folder, self.n_jobs = folder, n_jobs
        self.snapshot = Snapshot(folder, read_manifest(folder))

    @property
    def manifest(self) -> Manifest:
        return self.snapshot.manifest

    def append(self, rows: Rows, replacing: Sequence[int] | Array = ()) -> Array:
        """Add rows and remove live ids, in one commit. Returns the new rows' ids."""
        ids = self.manifest.next_id + np.arange(len(rows))
        rows, gone = replace(rows, id=ids), np.unique(np.asarray(replacing, np.int64))
        new = [self.store(rows[at : at + SEGMENT_ROWS]) for at in range(0, len(rows), SEGMENT_ROWS)]
        segments, layouts = (
            tuple(left for entry in entries if (left := entry.without(gone)).count)
            for entries in (self.manifest.segments, self.manifest.layouts)
        )
        self.commit(
            segments=(*segments, *new), layouts=layouts, next_id=self.manifest.next_id + len(rows)
        )
        return ids

    def compact(self, thorough: bool = False) -> None:
        """Merge small neighbours, and drop removed rows: where it pays, or everywhere."""
        for group in list(self._groups()):
            dead = sum(entry.rows - entry.count for entry in group)
            pays = len(group) >= MERGE_AT or 4 * dead > sum(entry.rows for entry in group)
            if pays or (thorough and (dead or len(group) > 1)):
                parts = [self.snapshot.located(entry, self.snapshot.read(entry)) for entry in group]
                segments = list(self.manifest.segments)
                start = segments.index(group[0])
                segments[start : start + len(group)] = [self.store(Rows.joined(parts))]
                self.commit(segments=tuple(segments))
                self.sweep()

    def settle(self) -> None:
        """End a completed run. The first to leave enough rows fixes the normaliser."""
        self.compact()
        if (normaliser := settled(self.snapshot)) != self.manifest.normaliser:
            self.commit(normaliser=normaliser)
        self.lay_out()

    def lay_out(self, afresh: bool = False) -> None:
        """Cover rows with layouts: anew where a quarter are removed, and new rows once many."""
        scheme = self.manifest.settings.scheme
        if (embedding := scheme.tree_embedding(self.manifest.normaliser, self.n_jobs)) is None:
            return
        if afresh and self.manifest.layouts:
            self.commit(layouts=())
            self.sweep()
        for old in self.manifest.layouts:
            if 4 * old.count < 3 * old.rows:
                new = self._layout(embedding, old.first_id, old.stop_id)
                self.commit(
                    layouts=tuple(new if entry == old else entry for entry in self.manifest.layouts)
                )
        while True:
            layouts = self.manifest.layouts
            if self.manifest.count - sum(entry.count for entry in layouts) < LAYOUT_ROWS[0]:
                return
            new = self._layout(
                embedding, layouts[-1].stop_id if layouts else 0, self.manifest.next_id
            )
            self.commit(layouts=(*layouts, new))

    def _layout(self, embedding: Embedding, first_id: int, stop_id: int) -> FileEntry:
        """Of the rows with these ids, or of as many of the first as one layout takes."""
        parts = []
        ids: list[Array] = []
        for entry in self.manifest.segments:
            if (
                entry.stop_id > first_id
                and entry.first_id < stop_id
                and sum(map(len, ids)) < LAYOUT_ROWS[1]
            ):
                rows = self.snapshot.read(entry)
                rows = rows[(first_id <= rows.id) & (rows.id < stop_id)]
                ids.append(rows.id)
                parts.append(embedding.place(rows.features))
        numbers = np.concatenate(ids)
        rings = as_rings(np.concatenate(parts), "features", parts[0].shape[-1])
        parts.clear()
        name = self.new_name(".h5")
        tree = build_tree(rings, thread_count(self.n_jobs), numbers)
        size, checksum, arrays = write_tree(self.folder / name, tree)
        return FileEntry(name, size, checksum, *_extent(numbers), home="", arrays=arrays)

    def store(self, rows: Rows) -> FileEntry:
        return self.store_file(hdf5.encode(rows), rows.id)

    def store_file(self, data: bytes, ids: Array) -> FileEntry:
        """Write a file about these rows. It is part of the index once a commit names it."""
        name = self.new_name(".h5")
        write_whole(self.folder / name, data)
        return FileEntry(name, len(data), zlib.crc32(data), *_extent(ids), str(self.folder))

    def commit(self, **changes: Any) -> None:
        manifest = replace(self.manifest, commit=self.manifest.commit + 1, **changes)
        write_manifest(self.folder, manifest)
        self.snapshot = Snapshot(self.folder, manifest)

    def new_name(self, suffix: str) -> str:
        return f"{self.manifest.name}-{secrets.token_hex(6)}{suffix}"

    def sweep(self) -> None:
        """Delete this index's own files that no commit needs any more."""
        manifest = read_manifest(self.folder)  # from disk: an interrupt may follow any step
        own = [
            *self.folder.glob(f"{manifest.name}-{'[0-9a-f]' * 12}.h5"),
            *self.folder.glob(f".*{PARTIAL}"),
        ]
        needed = manifest.files
        for path in own:
            if path.name not in needed:
                with contextlib.suppress(PermissionError):  # Windows, while a reader has it open
                    path.unlink()

    def _groups(self) -> Iterator[list[FileEntry]]:
        """Runs of segments whose live rows fit in one."""
        group: list[FileEntry] = []
        room = SEGMENT_ROWS
        for entry in self.manifest.segments:
            if entry.count > room and group:
                yield group
                group, room = [], SEGMENT_ROWS
            group.append(entry)
            room -= entry.count
        if group:
            yield group


def _extent(ids: Array) -> tuple[int, int, int]:
    """How many sorted ids there are, the first, and the one after the last."""
    return len(ids), int(ids[0]), int(ids[-1]) + 1
